#pragma once

#include "descent/linear/passes.hpp"

namespace descent::detail {

/// Where a new pair (s, y) and an older one fit one quadratic, taking a multiple of the older from
/// the new makes them conjugate, as exact line searches would have (after Vlček and Lukšan). That
/// gives the speed of conjugate gradients for one evaluation a step.
template <Real T>
struct Conjugation {
  /// What remains of a pair that nearly repeats the older one is mostly rounding.
  static constexpr T least_remainder = static_cast<T>(1e-4);
  /// On a quadratic, s'y of one pair with the other is symmetric.
  static constexpr T most_asymmetry = static_cast<T>(0.01);

  bool applies = false;
  T of_s = 0;
  T of_y = 0;
  T sy;  ///< the curvature that remains

  DESCENT_INLINE explicit Conjugation(T new_sy) : sy(new_sy) {}

  DESCENT_INLINE Conjugation(T new_sy, T old_sy, T s_old_y, T old_s_y)
      : of_s(s_old_y / old_sy), of_y(old_s_y / old_sy), sy(new_sy - product(of_s, old_s_y)) {
    const T asymmetry = (of_s - of_y) * (s_old_y - old_s_y);
    applies = is_finite(sy + asymmetry) && sy > least_remainder * new_sy &&
              most_asymmetry * sy > asymmetry;
    if (!applies) sy = new_sy;
  }
};

}  // namespace descent::detail
