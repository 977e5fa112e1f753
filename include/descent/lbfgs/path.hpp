#pragma once

#include "descent/lbfgs/geometry.hpp"

namespace descent::detail {

/// The points x + step d, projected into the box. So the path bends along each wall that it meets,
/// and one step can reach any number of walls.
template <Real T, Index Size>
struct Path {
  Space<T, Size> space;
  Walls<T> walls;
  Site<T> origin;
  const T* d;

  struct Placement {
    T distance;    ///< from the origin, in the 1-norm; not finite if the point is not
    T deflection;  ///< the same from where the point would be without walls
    T promised;    ///< with walls, the decrease that the gradient at the origin predicts
  };

  Placement place(T step, T* point) const {
    const auto [distance, deflection, change] =
        space.template reduce<3>([step, point, path = *this](const auto& at) DESCENT_INLINE_LAMBDA {
          const auto straight = at(path.origin.x) + (step * at(path.d));
          const auto there = path.walls.project(at, straight);
          const auto move = there - at(path.origin.x);
          at.set(point, there);
          return std::array{abs(move), abs(there - straight),
                            path.walls.exist() ? at(path.origin.g) * move : 0};
        });
    return {distance, deflection, -change};
  }

  /// At a site on the path: the slope, which is not finite if the gradient is not, and the largest
  /// entry of the projected gradient.
  [[nodiscard]] std::array<T, 2> slope_and_norm(const Site<T>& site) const {
    return space.template reduce<2, 1>([site, path = *this](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto tangent =
          path.walls.exist() ? path.walls.allow(at, at(site.x), at(path.d)) : at(path.d);
      return std::array{at(site.g) * tangent, path.walls.pull(at, site)};
    });
  }
};

}  // namespace descent::detail
