#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace descent {

/// Eigen's default index type.
using Index = std::ptrdiff_t;

template <class T>
concept Real = std::floating_point<T>;

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::same_as<T, bool>;

/// At least double: the type of objective values and norms.
template <Real T>
using Wide = std::common_type_t<T, double>;

namespace detail {

/// std::bit_cast, which the libc++ of Debian 12's Emscripten lacks.
template <class To, class From>
constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

template <Real T>
inline constexpr T smallest_normal = (std::numeric_limits<T>::min)();

template <Real T>
inline constexpr T largest_finite = (std::numeric_limits<T>::max)();

template <Real T>
constexpr T power_of_two(int exponent) {
  T power = 1;
  for (; exponent > 0; --exponent) power *= 2;
  for (; exponent < 0; ++exponent) power /= 2;
  return power;
}

/// The bits of a number without its sign, hidden from the optimizer: under -ffast-math it would
/// otherwise assume that they never spell NaN or infinity.
inline std::uint64_t magnitude_bits(const double& value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
#ifdef __GNUC__
  asm("" : "+r"(bits));
#endif
  return bits << 1U;
}

inline constexpr std::uint64_t infinity_bits = std::uint64_t{0x7FF} << 53U;

/// std::isnan that survives -ffast-math.
template <Real T>
bool is_nan(const T& value) {
  return magnitude_bits(static_cast<double>(value)) > infinity_bits;
}

/// std::isfinite that survives -ffast-math.
template <Real T>
bool is_finite(const T& value) {
  if constexpr (std::same_as<T, long double>) {
    // Its layout varies and its range may exceed double's, but only finite numbers times 0 give 0.
    const volatile T zero = 0;
    return !is_nan(value * zero);
  } else {
    return magnitude_bits(static_cast<double>(value)) < infinity_bits;
  }
}

/// A signed integer with the bits of a float or a double.
template <Real T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// The larger of two absolute values, in the order of their bits, so NaN is the largest.
template <Real T>
T larger(T a, T b) {
  if constexpr (sizeof(T) > sizeof(double)) {
    return is_nan(b) || (!is_nan(a) && a < b) ? b : a;
  } else {
    const auto a_bits = bit_cast<BitsOf<T>>(a);
    const auto b_bits = bit_cast<BitsOf<T>>(b);
    return bit_cast<T>(a_bits < b_bits ? b_bits : a_bits);
  }
}

/// The double with these bits, which -ffast-math cannot reason about.
inline double hidden_double(std::uint64_t bits) {
  const volatile std::uint64_t hidden = bits;
  return bit_cast<double>(std::uint64_t{hidden});
}

inline double not_a_number() { return hidden_double(std::uint64_t{0xFFF} << 51U); }

template <Real T>
T hidden_infinity() {
  return static_cast<T>(hidden_double(infinity_bits >> 1U));
}

}  // namespace detail
}  // namespace descent
