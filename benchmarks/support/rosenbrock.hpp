// Adam on Rosenbrock's function in two variables.
#pragma once

#include <Eigen/Core>
#include <descent/minimize.hpp>
#include <descent/rules/adam.hpp>

namespace bench {

inline constexpr int rosenbrock_iterations = 5000;
inline const Eigen::Vector2d rosenbrock_start(-1.2, 1);

template <descent::Parameter V>
Eigen::Vector2d adam_by_minimize() {
  const auto f = [](const V& x, V& g) {
    const double across = x[1] - (x[0] * x[0]);
    g[0] = (-400 * x[0] * across) - (2 * (1 - x[0]));
    g[1] = 200 * across;
    return (100 * across * across) + ((1 - x[0]) * (1 - x[0]));
  };
  return descent::minimize(descent::Adam<V>(), f, rosenbrock_start,
                           {.max_iterations = rosenbrock_iterations})
      .x;
}

}  // namespace bench
