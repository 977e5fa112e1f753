#pragma once

#include "descent/detail/lbfgs/geometry.hpp"

namespace descent::detail {

/// The points x + step d, projected into the box. So the path bends along each wall that it meets,
/// and one step can reach any number of box.
template <Real T, Index Size>
struct Path {
  const Passes<T, Size>& passes;
  const Box<T>& box;
  const Site<T>& origin;
  const T* d;

  struct Placement {
    T distance;    ///< from the origin, in the 1-norm; not finite if the point is not
    T deflection;  ///< the same from where the point would be without walls
    T promised;    ///< with box, the decrease that the gradient at the origin predicts
  };

  DESCENT_INLINE Placement place(T step, T* point) const {
    const auto [distance, deflection, change] =
        passes.template reduce<3>([&](const auto& at) DESCENT_INLINE_LAMBDA {
          const auto straight = at(origin.x) + (step * at(d));
          const auto there = box.project(at, straight);
          const auto move = there - at(origin.x);
          at.set(point, there);
          return std::array{abs(move), abs(there - straight), box ? at(origin.g) * move : 0};
        });
    return {distance, deflection, -change};
  }

  /// At a site on the path: the slope, which is not finite if the gradient is not, and the largest
  /// entry of the projected gradient.
  [[nodiscard]] DESCENT_INLINE std::array<T, 2> slope_and_norm(const Site<T>& site) const {
    const auto [straight, bent, norm] =
        passes.template reduce<3, 1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
          const auto g = at(site.g);
          return std::array{g * at(d), box ? g * box.feasible_move(at, at(site.x), at(d)) : 0,
                            pull(box, at, site)};
        });
    // Only the straight slope is sure to meet every entry of the gradient.
    return {box && is_finite(straight) ? bent : straight, norm};
  }
};

}  // namespace descent::detail
