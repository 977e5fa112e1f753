#include <descent/descent.hpp>

#include "functions.hpp"
#include "support/paths.hpp"
#include "support/table.hpp"

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Gradient descent on a parabola at four learning rates. A small rate is slow, "
                    "a large one zigzags, and any rate above 1 diverges.");
  support::Table table("Gradient descent on x^2", {"rate", "x0", "x1", "x2", "x3", "x4", "x5"});
  support::Figure figure{.title = "Five steps of gradient descent on f = x², from -5",
                         .columns = 2};

  for (const auto& [rate, verdict] : {std::pair{0.1, "too slow"}, std::pair{0.3, "about right"},
                                      std::pair{0.9, "zigzags"}, std::pair{1.1, "diverges"}}) {
    descent::GradientDescent<double> optimizer({.learning_rate = rate});
    descent::Trace<double> trace;
    descent::minimize(optimizer, functions::parabola, -5.0, {.max_iterations = 5}, trace);

    table.add_row(rate);
    for (const auto& step : trace.points()) table.extend_row(step.x);
    auto panel = support::curve_panel(fmt::format("rate {}: {}", rate, verdict),
                                      functions::parabola, {-9, 9});
    panel.y.range = {-3, 81};
    panel.legend = support::Legend::none;
    panel.add("GradientDescent", support::path_of(trace), support::Style::steps);
    figure.panels.push_back(panel.add("start", {{-5, 25}}, support::Style::start));
  }
  table.print();
  support::draw("learning_rate", figure);
}
