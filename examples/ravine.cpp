#include <descent/descent.hpp>

#include "functions.hpp"
#include "support/paths.hpp"
#include "support/table.hpp"

using Eigen::Vector2d;

namespace {

// A loop of one's own, in place of minimize().
support::Points descend(auto optimizer) {
  Vector2d x(150, 75);
  Vector2d g;
  support::Points path{{x.x(), x.y()}};
  while (optimizer.steps() < 50) {
    functions::ravine(x, g);
    optimizer.step(x, g);
    // Nesterov keeps its look-ahead point in x; estimate() gives the textbook's iterate.
    Vector2d iterate = x;
    if constexpr (requires { optimizer.estimate(x); }) iterate = optimizer.estimate(x);
    path.push_back({iterate.x(), iterate.y()});
  }
  return path;
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "In a narrow valley, gradient descent is slow and momentum oscillates between "
                    "the sides. Nesterov's method damps the oscillation.");
  support::Table table("x^2 + 50 y^2 after 50 steps", {"optimizer", "x", "y", "f"});
  auto panel = support::contour_panel("The ravine f = x² + 50 y²: 50 steps at rate 0.012",
                                      functions::ravine, {-60, 160}, {-90, 90});
  const auto report = [&](const char* name, const support::Points& path) {
    const auto [x, y] = path.back();
    table.add_row(name, x, y, panel.landscape(x, y));
    panel.add(name, path, support::Style::steps);
  };

  const double rate = 0.012;
  report("Momentum",
         descend(descent::Momentum<Vector2d>({.learning_rate = rate, .momentum = 0.9})));
  report("Nesterov",
         descend(descent::Nesterov<Vector2d>({.learning_rate = rate, .momentum = 0.9})));
  report("GradientDescent", descend(descent::GradientDescent<Vector2d>({.learning_rate = rate})));

  table.print();
  panel.add("start", {{150, 75}}, support::Style::start);
  support::draw("ravine", panel.add("minimum", {{0, 0}}, support::Style::landmark));
}
