#include <descent/descent.hpp>

#include "functions.hpp"
#include "support/parabola_grid.hpp"

int main(int argc, char** argv) {
  support::describe(
      argc, argv,
      "Momentum speeds up a small learning rate, and too much of it overshoots the minimum.");
  constexpr int steps = 6;
  const auto run = [](double rate, double momentum) {
    descent::Momentum<double> optimizer({.learning_rate = rate, .momentum = momentum});
    descent::Trace<double> trace;
    descent::minimize(optimizer, functions::parabola, -5.0, {.max_iterations = steps}, trace);
    return trace;
  };
  support::show({.optimizer = "Momentum",
                 .option = "momentum",
                 .steps = steps,
                 .rates = {0.01, 0.1, 0.6, 0.9},
                 .values = {0, 0.1, 0.5, 0.9}},
                run);
}
