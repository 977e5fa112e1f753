#include <descent/descent.hpp>

#include "functions.hpp"
#include "support/paths.hpp"
#include "support/table.hpp"

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "One run finds the nearest minimum. Runs from many starts find the deepest.");
  const double lower = -4.5;
  const double upper = 6;
  const descent::MinimizeOptions<double> options{.bounds = {lower, upper}};
  descent::GradientDescent<double> optimizer({.learning_rate = 0.2});

  descent::Trace<double> trace;
  const auto single = descent::minimize(optimizer, functions::wave, -4.0, options, trace);
  const auto runs = descent::multi_start(
      optimizer, functions::wave, descent::starts_in_box(lower, upper, 8, 1), {.each = options});

  support::Table table("x cos(pi x / 4) on [-4.5, 6], best first", {"run", "start", "x", "f"});
  auto panel = support::curve_panel(
      "Gradient descent at rate 0.2 on f = x cos(πx / 4), bounded to [-4.5, 6]", functions::wave,
      {lower, upper});
  support::Points starts;
  for (const auto& run : runs) {
    table.add_row(run.start_index, run.start, run.x, run.value);
    double slope = 0;
    starts.push_back({run.start, functions::wave(run.start, slope)});
  }
  table.add_row("single", -4, single.x, single.value);
  table.print();

  panel.add("GradientDescent from -4 alone", support::path_of(trace), support::Style::steps);
  panel.add("eight starts, seed 1", starts, support::Style::start);
  panel.add("best of the eight", {{runs.front().x, runs.front().value}}, support::Style::landmark);
  support::draw("multi_start", panel);
}
