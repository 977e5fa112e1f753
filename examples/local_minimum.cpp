#include <descent/descent.hpp>

#include "functions.hpp"
#include "support/paths.hpp"
#include "support/table.hpp"

int main(int argc, char** argv) {
  support::describe(
      argc, argv,
      "With enough momentum, a rule passes through a shallow minimum in which the others stop.");
  support::Table table("x cos(pi x / 4) from -4",
                       {"optimizer", "x1", "x2", "x10", "x50", "f(x50)"});
  support::Figure figure{
      .title = "Fifty steps on f = x cos(πx / 4), from -4, with no stopping test", .columns = 2};

  const auto run = [&](auto optimizer) {
    const auto name = optimizer.name();
    const auto title = support::label_of(optimizer);
    descent::Trace<double> trace;
    const auto result = descent::minimize(optimizer, functions::wave, -4.0,
                                          {.max_iterations = 50, .gradient_tolerance = 0}, trace);
    const auto path = support::path_of(trace);
    table.add_row(title, path.at(1).x, path.at(2).x, path.at(10).x, result.x, result.value);
    figure.panels.push_back(support::curve_panel(title, functions::wave, {-5, 7})
                                .add(name, path, support::Style::steps)
                                .add("end", {path.back()}, support::Style::landmark));
  };

  run(descent::GradientDescent<double>({.learning_rate = 0.4}));
  run(descent::AdaGrad<double>({.learning_rate = 0.4, .epsilon = 1e-6, .average_squares = true}));
  run(descent::RMSProp<double>(
      {.learning_rate = 0.4, .rho = 0.9, .epsilon = 0, .start_from_first_gradient = true}));
  run(descent::Momentum<double>({.learning_rate = 0.4, .momentum = 0.9}));
  run(descent::Adam<double>({.learning_rate = 0.9}));
  run(descent::Adam<double>(
      {.learning_rate = 0.9, .beta1 = 0.99, .beta2 = 0.999, .epsilon = 1e-6}));

  table.print();
  support::draw("local_minimum", figure);
}
