#pragma once

#include "descent/core/evaluator.hpp"

namespace descent::detail {

/// The points x + step d, projected into the box. So the path bends along each bound that it meets,
/// and one step can reach any number of them.
template <Real T, Index Size>
struct ProjectedPath {
  const Passes<T, Size>& passes;
  const Box<T>& box;
  const PointView<T>& origin;
  const T* d;

  struct Placement {
    T distance;    ///< from the origin, in the 1-norm; not finite if the point is not
    T deflection;  ///< the same from where the point would be without bounds
    T predicted;   ///< with bounds, the decrease that the gradient at the origin predicts
  };

  DESCENT_INLINE Placement place(T step, T* point) const {
    const auto [distance, deflection, change] =
        passes.backward().template reduce<3>([&](const auto& at) DESCENT_INLINE_LAMBDA {
          const auto straight = at(origin.x) + (step * at(d));
          const auto there = box.project(at, straight);
          const auto move = there - at(origin.x);
          at.set(point, there);
          return std::array{abs(move), abs(there - straight), box ? at(origin.g) * move : 0};
        });
    return {distance, deflection, -change};
  }

  /// At a point on the path: the slope, which is not finite if the gradient is not, and the largest
  /// entry of the projected gradient.
  [[nodiscard]] DESCENT_INLINE std::array<T, 2> slope_and_norm(const PointView<T>& point) const {
    const auto [slope, norm] =
        passes.backward().template reduce<2, 1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
          const auto g = at(point.g);
          if (!box) return std::array{g * at(d), abs(g)};
          // A blocked entry is multiplied by 0, so a NaN there still shows.
          return std::array{g * box.feasible_move(at, at(point.x), at(d)),
                            abs(box.projected_gradient(at, at(point.x), g))};
        });
    return {slope, norm};
  }
};

}  // namespace descent::detail
