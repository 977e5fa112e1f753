#pragma once

#include <array>
#include <cmath>

#include "descent/support/real.hpp"

namespace descent::detail {

/// The parabola through the values of a function at x, a and b, about x.
template <Real T>
struct Parabola {
  using W = Wide<T>;

  W slope = 0;
  W curvature = 0;
  W step = 0;  ///< how far apart the points are
  T a = 0;
  T b = 0;  ///< equals a if there are only two points

  [[nodiscard]] bool finite() const { return is_finite(slope) && is_finite(curvature); }

  /// The most that it rises or falls within a distance.
  [[nodiscard]] W amplitude(W distance) const {
    return (std::abs(slope) + (std::abs(curvature) * distance / 2)) * distance;
  }
  [[nodiscard]] W amplitude() const { return amplitude(step); }

  /// By how much it misses the values that a finer one went through.
  [[nodiscard]] W miss(const Parabola& finer) const {
    return Parabola{slope - finer.slope, curvature - finer.curvature}.amplitude(finer.step);
  }
};

/// The slope at x is the sum of these weights times f(a) - f(x) and f(b) - f(x).
template <Real T>
std::array<T, 2> slope_weights(T to_a, T to_b) {
  return {to_b / (to_b - to_a) / to_a, -to_a / (to_b - to_a) / to_b};
}

}  // namespace descent::detail
