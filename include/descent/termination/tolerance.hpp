#pragma once

#include <algorithm>
#include <cmath>

#include "descent/support/precision.hpp"

namespace descent::detail {

/// How far x may be from the minimum, relative to each variable's scale: 2e-6 in double and 1e-3
/// in float. Values of f resolve sqrt(epsilon) at best, and this leaves a margin for conditioning.
template <Real T>
inline constexpr T distance_tolerance = root_of_epsilon<T>(3) / 4;

/// The same, unless the caller has given `x_tolerance`, which is otherwise 0.
template <Real T>
T wanted_distance(T x_tolerance) {
  return x_tolerance > 0 ? x_tolerance : distance_tolerance<T>;
}

/// What a run that can still move aims for: at the minimum of x⁴, the distance is 3 Newton steps.
template <Real T>
T wanted_step(T x_tolerance) {
  return wanted_distance(x_tolerance) / 4;
}

/// Two measurements agree if they differ by less than one part in this many.
template <Real T>
inline constexpr Wide<T> margin = 8;

/// The usual step of a difference of the gradient, relative to the scale of a variable: it balances
/// truncation against a few roundings in g.
template <Real T>
inline constexpr T relative_step = 4 * root_of_epsilon<T>(2);

/// That step for a variable at x, at least 16 spacings of x. It is a power of two, so that x moves
/// by exactly that much.
template <Real T>
T difference_step(T x, T scale) {
  const T step = (std::max)({relative_step<T> * scale, 32 * epsilon_of<T> * std::abs(x),
                             smallest_normal<T> / epsilon_of<T>});
  return std::ldexp(T{1}, std::ilogb(step));
}

/// How far rounding moves a value of f that is summed from many terms.
template <Real T>
Wide<T> rounding_error(Wide<T> value) {
  constexpr Wide<T> roundings = 16;
  return roundings * epsilon_of<T> * std::abs(value);
}

/// f may lose half its digits to cancellation before it counts as noisy.
template <Real T>
Wide<T> cancellation_error(Wide<T> value) {
  return root_of_epsilon<T>(2) * std::abs(value);
}

/// A decrease too small to go on for, after f has fallen by `gain`. The gain from a far start says
/// nothing of the scale of f near the minimum, so 1 caps it, unless the caller asks only for
/// accuracy in x.
template <Real T>
Wide<T> decrease_tolerance(Wide<T> gain, T x_tolerance = 0) {
  return (std::max)(std::clamp<Wide<T>>(gain, 0, 1) *
                        (distance_tolerance<T> * distance_tolerance<T>),
                    gain * x_tolerance * x_tolerance);
}

/// The size of x as a whole, but at most 1.
template <Real T>
T fallback_scale(const T* x, const T* start, Index size) {
  T largest = 0;
  for (Index i = 0; i < size && largest < 1; ++i) {
    largest = (std::max)({largest, std::abs(x[i]), std::abs(start[i])});
  }
  return largest > 0 ? (std::min)(largest, T{1}) : 1;
}

/// The length against which the moves of a variable are measured. A large x may be mostly offset,
/// like a date, so beyond 1 it counts only as far as the run has moved it. A variable that started
/// at 0 has no size of its own, and takes `fallback`.
template <Real T>
T variable_scale(T x, T start, T fallback) {
  const T magnitude = (std::max)(std::abs(x), start == 0 ? fallback : std::abs(start));
  return (std::min)(magnitude, (std::max)(T{1}, (std::min)(std::abs(x), std::abs(x - start))));
}

}  // namespace descent::detail
