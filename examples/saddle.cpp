#include <algorithm>
#include <cmath>
#include <descent/descent.hpp>

#include "functions.hpp"
#include "support/paths.hpp"
#include "support/table.hpp"

using Eigen::Vector2d;

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Near a saddle, the slope in the downhill direction is almost 0. Rules that "
                    "rescale each coordinate leave it soonest.");
  support::Table table("x^2 - y^2 from (0.9, 1e-6)",
                       {"optimizer", "rate", "steps until |y| > 0.1"});
  auto panel = support::contour_panel("f = x² − y² from (0.9, 1e-6), with no stopping test",
                                      functions::saddle, {-1, 1}, {-1, 1});
  panel.in_3d = true;
  support::Panel distances{.title = "Distance from the ridge y = 0, with no stopping test",
                           .x = {.label = "step"},
                           .y = {.label = "|y|", .log = true},
                           .legend = support::Legend::bottom_right};

  const auto stop_near_edge = [](const auto& view) {
    return std::abs(view.x.y()) > 0.9 ? descent::Control::stop : descent::Control::proceed;
  };
  const auto run = [&](auto optimizer) {
    const auto label = support::label_of(optimizer);
    descent::Trace<Vector2d> trace;
    descent::minimize(optimizer, functions::saddle, Vector2d(0.9, 1e-6),
                      {.max_iterations = 1000, .gradient_tolerance = 0}, trace, stop_near_edge);
    const auto path = support::path_of(trace);
    const auto escape =
        std::find_if(path.begin(), path.end(), [](auto p) { return std::abs(p.y) > 0.1; });
    table.add_row(optimizer.name(), optimizer.learning_rate(), escape - path.begin());
    panel.add(label, path);
    support::Points distance;
    for (const auto& p : path)
      distance.push_back({static_cast<double>(distance.size()), std::abs(p.y)});
    distances.add(label, distance);
  };

  run(descent::GradientDescent<Vector2d>({.learning_rate = 0.01}));
  run(descent::Momentum<Vector2d>({.learning_rate = 0.01}));
  run(descent::Nesterov<Vector2d>({.learning_rate = 0.01}));
  run(descent::AdaGrad<Vector2d>({.learning_rate = 0.1}));
  run(descent::RMSProp<Vector2d>({.learning_rate = 0.01}));
  run(descent::Adam<Vector2d>({.learning_rate = 0.01}));
  run(descent::Adadelta<Vector2d>({.learning_rate = 1.0}));

  table.print();
  panel.add("start", {{0.9, 0}}, support::Style::start);
  panel.add("saddle point", {{0, 0}}, support::Style::landmark);
  support::draw("saddle", panel);
  support::draw("saddle_distance", distances);
  support::animate("saddle", panel);
}
