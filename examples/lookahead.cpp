#include "lookahead.hpp"

#include <descent/descent.hpp>

#include "functions.hpp"
#include "support/paths.hpp"
#include "support/table.hpp"

using Eigen::Vector2d;

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "An optimizer that is defined outside the library, in lookahead.hpp. It wraps "
                    "any other, and here damps the swings of momentum.");
  support::Table table("x^2 + 50 y^2 from (150, 75)", {"optimizer", "stop", "steps", "f"});
  support::Panel panel{.title = "Lookahead on f = x² + 50 y², from (150, 75)",
                       .x = {.label = "step"},
                       .y = {.label = "f", .log = true}};

  const auto run = [&](const std::string& label, auto optimizer) {
    descent::Trace<Vector2d> trace;
    const auto result =
        descent::minimize(optimizer, functions::ravine, Vector2d(150, 75), {}, trace);
    table.add_row(label, to_string(result.stop), result.iterations, result.value);
    panel.add(label, support::values_of(trace));
  };

  const descent::Momentum<Vector2d> momentum({.learning_rate = 0.01, .momentum = 0.95});
  run(support::label_of(momentum), momentum);
  run("the same in Lookahead, period 5, share 0.5", Lookahead(momentum));

  table.print();
  support::draw("lookahead", panel);
}
