#pragma once

#include <cmath>

#include "descent/detail/simd/box.hpp"
#include "descent/detail/support/function_ref.hpp"
#include "descent/detail/support/precision.hpp"

namespace descent::detail {

/// A point and the gradient there, borrowed.
template <Real T>
struct Site {
  const T* x;
  const T* g;
};

/// A point with all that is known of it.
template <Real T>
struct Station {
  Site<T> site;
  Wide<T> value;
  T gradient_norm;
};

/// How far rounding may have moved this value of the objective.
template <Real T>
Wide<T> noise_in(Wide<T> value) {
  constexpr T relative = root_of_epsilon<T>(2) * root_of_epsilon<T>(4);
  return relative * std::abs(value);
}

/// The objective at a trial point.
template <Real T>
struct Evaluation {
  Wide<T> value;
  const T* g;
};

/// Where trial points are written, and how the objective is evaluated there.
template <Real T>
struct Trial {
  T* x;
  FunctionRef<bool()> is_possible;  ///< whether an evaluation is left
  FunctionRef<Evaluation<T>()> evaluate;
};

/// 1 where `move` is not 0 and takes x to a bound, else 0.
template <Real T, class P>
DESCENT_INLINE P lands(const Box<T>& box, const At<P>& at, const P& x, const P& move) {
  const P room = select(move < 0, x - box.lower(at), box.upper(at) - x);
  return select(abs(move) < room, 0, sign(abs(move)));
}

/// The size of each entry of the projected gradient.
template <Real T, class P>
DESCENT_INLINE P pull(const Box<T>& box, const At<P>& at, const Site<T>& site) {
  return abs(box ? box.projected_gradient(at, at(site.x), at(site.g)) : at(site.g));
}

/// The step s between two sites and the change y of the gradient along it.
template <Real T>
struct Secant {
  const Site<T>& from;
  const Site<T>& to;
  const Box<T>& box;

  template <class P>
  [[nodiscard]] DESCENT_INLINE P s(const At<P>& at) const {
    return at(to.x) - at(from.x);
  }

  /// Variables that rest on a wall are left out: their gradient says nothing about the curvature
  /// among those that move.
  template <class P>
  [[nodiscard]] DESCENT_INLINE P y(const At<P>& at) const {
    const P change = at(to.g) - at(from.g);
    if (!box) return change;
    const P room = minimum(at(to.x) - box.lower(at), box.upper(at) - at(to.x));
    return select(maximum(abs(s(at)), room) > 0, change, 0);
  }
};

}  // namespace descent::detail
