#pragma once

#include "descent/core/evaluator.hpp"

namespace descent::detail {

/// The step s between two points and the change y of the gradient along it.
template <Real T>
struct Secant {
  const PointView<T>& from;
  const PointView<T>& to;
  const Box<T>& box;
  T y_scale = 1;  ///< turns the mean curvature over the step into that at its end

  template <class P>
  [[nodiscard]] DESCENT_INLINE P s(const At<P>& at) const {
    return at(to.x) - at(from.x);
  }

  /// Variables that stay on a bound are left out: their gradient says nothing about the curvature
  /// among those that move.
  template <class P>
  [[nodiscard]] DESCENT_INLINE P y(const At<P>& at) const {
    const P change = (at(to.g) - at(from.g)) * y_scale;
    if (!box) return change;
    const P room = minimum(at(to.x) - box.lower(at), box.upper(at) - at(to.x));
    return select(maximum(abs(s(at)), room) > 0, change, 0);
  }
};

}  // namespace descent::detail
