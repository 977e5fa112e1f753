#include <descent/descent.hpp>

#include "functions.hpp"
#include "support/parabola_grid.hpp"

namespace {

constexpr int steps = 10;

descent::Trace<double> run(double rate, double decay) {
  descent::DecayedGradientDescent<double> optimizer({.learning_rate = rate, .decay = decay});
  descent::Trace<double> trace;
  descent::minimize(optimizer, functions::parabola, -5.0, {.max_iterations = steps}, trace);
  return trace;
}

void draw_rates() {
  support::Panel panel{.title = "The rate 1 / (1 + decay i)",
                       .x = {.label = "step i"},
                       .y = {.label = "learning rate", .range = {{0, 1.05}}},
                       .legend = support::Legend::beside};
  for (const double decay : {0.0, 0.001, 0.1, 0.5, 0.9, 0.99}) {
    descent::DecayedGradientDescent<double> optimizer({.learning_rate = 1.0, .decay = decay});
    support::Points rates;
    for (double x = 0; optimizer.steps() <= 300; optimizer.step(x, 0.0)) {
      rates.push_back({static_cast<double>(optimizer.steps()), optimizer.learning_rate()});
    }
    panel.add(fmt::format("decay {}", decay), rates);
  }
  support::draw("decay_rates", panel);
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Gradient descent at the rate lr / (1 + decay i) in step i. Decay stops the "
                    "zigzag of a rate that is too large, and slows a small rate further.");
  support::show({.optimizer = "DecayedGradientDescent",
                 .option = "decay",
                 .steps = steps,
                 .rates = {0.1, 0.3, 0.9, 0.99},
                 .values = {0, 0.01, 0.5, 0.9}},
                run);
  draw_rates();
}
