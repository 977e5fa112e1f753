#include "custom_rule.hpp"

#include <descent/descent.hpp>

#include "functions.hpp"
#include "support/paths.hpp"
#include "support/table.hpp"

using Eigen::Vector2d;

int main(int argc, char** argv) {
  support::describe(
      argc, argv,
      "A rule that is defined outside the library, in custom_rule.hpp, beside gradient descent.");
  support::Table table("x^2 + 50 y^2 from (150, 75)", {"optimizer", "stop", "steps", "f"});
  support::Panel panel{.title = "A rule of one's own on f = x² + 50 y², from (150, 75)",
                       .x = {.label = "step"},
                       .y = {.label = "f", .log = true}};

  const auto run = [&](auto optimizer) {
    descent::Trace<Vector2d> trace;
    const auto result =
        descent::minimize(optimizer, functions::ravine, Vector2d(150, 75), {}, trace);
    table.add_row(optimizer.name(), to_string(result.stop), result.iterations, result.value);
    panel.add(support::label_of(optimizer), support::values_of(trace));
  };

  run(descent::GradientDescent<Vector2d>({.learning_rate = 0.015}));
  run(descent::RuleOptimizer<QuasiHyperbolic, Vector2d>(
      {.learning_rate = 0.015, .beta = 0.9, .nu = 0.7}));

  table.print();
  support::draw("custom_rule", panel);
}
