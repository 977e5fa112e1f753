#pragma once

#include "descent/lbfgs/geometry.hpp"

namespace descent::detail {

/// The points x + step d, projected into the box. So the path bends along each wall that it meets,
/// and one step can reach any number of walls.
template <Real T, Index Size>
struct Path {
  const Space<T, Size>& space;
  const Walls<T>& walls;
  const Site<T>& origin;
  const T* d;

  struct Placement {
    T distance;    ///< from the origin, in the 1-norm; not finite if the point is not
    T deflection;  ///< the same from where the point would be without walls
    T promised;    ///< with walls, the decrease that the gradient at the origin predicts
  };

  DESCENT_INLINE Placement place(T step, T* point) const {
    const auto [distance, deflection,
                change] = space.template reduce<3>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto straight = at(origin.x) + (step * at(d));
      const auto there = walls.project(at, straight);
      const auto move = there - at(origin.x);
      at.set(point, there);
      return std::array{abs(move), abs(there - straight), walls.exist() ? at(origin.g) * move : 0};
    });
    return {distance, deflection, -change};
  }

  /// At a site on the path: the slope, which is not finite if the gradient is not, and the largest
  /// entry of the projected gradient.
  [[nodiscard]] DESCENT_INLINE std::array<T, 2> slope_and_norm(const Site<T>& site) const {
    return space.template reduce<2, 1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto tangent = walls.exist() ? walls.allow(at, at(site.x), at(d)) : at(d);
      return std::array{at(site.g) * tangent, walls.pull(at, site)};
    });
  }
};

}  // namespace descent::detail
