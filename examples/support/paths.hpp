// Turns traces and objectives into things to draw.
#pragma once

#include <Eigen/Core>
#include <descent/descent.hpp>
#include <string>

#include "support/figure.hpp"
#include "support/labels.hpp"

namespace support {

inline Points path_of(const descent::Trace<double>& trace) {
  Points points;
  for (const auto& step : trace.points()) points.push_back({.x = step.x, .y = step.value});
  return points;
}

inline Points path_of(const descent::Trace<Eigen::Vector2d>& trace) {
  Points points;
  for (const auto& step : trace.points()) points.push_back({.x = step.x.x(), .y = step.x.y()});
  return points;
}

template <class V>
Points values_of(const descent::Trace<V>& trace) {
  Points points;
  for (const auto& step : trace.points()) {
    points.push_back({.x = static_cast<double>(step.iteration), .y = step.value});
  }
  return points;
}

// A panel that shows a function of one variable, ready for paths.
inline Panel curve_panel(const std::string& title, double (*f)(double, double&), Range range) {
  const auto value = [f](double x) {
    double unused = 0;
    return f(x, unused);
  };
  return {.title = title,
          .x = {.label = "x", .range = range},
          .y = {.label = "f(x)"},
          .series = {{.label = "f", .points = sample(value, range), .style = Style::backdrop}},
          .legend = Legend::top_centre};
}

// The same for two variables.
inline Panel contour_panel(const std::string& title,
                           double (*f)(const Eigen::Vector2d&, Eigen::Vector2d&), Range x_range,
                           Range y_range) {
  const auto value = [f](double x, double y) {
    Eigen::Vector2d unused;
    return f({x, y}, unused);
  };
  return {.title = title,
          .x = {.label = "x", .range = x_range},
          .y = {.label = "y", .range = y_range},
          .legend = Legend::beside,
          .landscape = value};
}

}  // namespace support
