#pragma once

#include <cmath>
#include <cstdint>

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

// A namespace of its own, so that its sin, max and so on are found by their arguments alone.
namespace descent::detail::ad {

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
inline constexpr bool assumes_finite_math = true;
#else
inline constexpr bool assumes_finite_math = false;
#endif

/// Neither zero, infinite nor NaN. It is one integer comparison, and none for a literal.
template <Real T>
DESCENT_INLINE bool is_regular(T factor) {
  const auto wide = static_cast<double>(factor);
  const std::uint64_t bits =
      assumes_finite_math ? magnitude_bits(wide) : bit_cast<std::uint64_t>(wide) << 1U;
  return bits - 1 < infinity_bits - 1;
}

/// x == 0, which -ffast-math would also find true of NaN.
template <Real T>
DESCENT_INLINE bool is_plain_zero(T x) {
  return assumes_finite_math ? magnitude_bits(static_cast<double>(x)) == 0 : x == 0;
}

/// Why the slope of a function is not finite. Branch points, such as sqrt(0), and poles, such as
/// log(0), are singular: a zero slope that follows one gives NaN, since the product is
/// indeterminate. In every other case 0 × ∞ is 0.
enum class Slope : std::uint8_t { branch_point, pole, overflow };

/// A product in the chain rule. A zero factor gives zero, even against infinity or NaN.
template <Real T>
DESCENT_INLINE T chain(T partial, T seed) {
  const T product = partial * seed;
  if constexpr (!assumes_finite_math) {
    if (!std::isnan(product)) [[likely]]
      return product;
  }
  return is_plain_zero(partial) || is_plain_zero(seed) ? 0 : product;
}

}  // namespace descent::detail::ad
