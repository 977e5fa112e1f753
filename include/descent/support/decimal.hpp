#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

// A number as the shortest text that reads back as the same number, in any locale.
//
// That is std::to_chars where there is an operating system. On a Cortex-M4 it takes 115 kB of
// flash, and newlib's snprintf 17 kB and a heap, where a whole step has 16 kB. Scaling to an
// integer would give other digits, and checkpoints compare settings as text. The code here
// takes 1.2 kB.

namespace descent::detail {

using NumberBuffer = std::array<char, 48>;  // a long double of 128 bits takes 44

/// The digits of significand · 2^exponent, which is above 0, by the method of Steele and White
/// (1990).
DESCENT_ON_DEMAND class DecimalDigits {
 public:
  /// They identify the number among those within `below` and `above` quarters of its last bit.
  /// With 0 for both they are exact.
  DESCENT_COLD DecimalDigits(std::uint64_t significand, int exponent, int below, int above) {
    Fraction f(significand, exponent);
    for (; f.combine(1, 0, -10) >= 0; ++power) f.combine(0, 0, 10, &f.unit);
    for (; f.combine(1, 0, -1) < 0; --power) f.shift_digit();
    // A reader rounds a tie to an even significand.
    const int tie = above == 0 || significand % 2 == 0 ? 1 : 0;
    for (;; f.shift_digit()) {
      int digit = 0;
      for (; f.combine(1, 0, -1) >= 0; ++digit) f.combine(1, 0, -1, &f.rest);
      const bool may_round_down = f.combine(1, -below, 0) < tie;
      const bool may_round_up = f.combine(1, above, -1) > -tie;
      if (may_round_up && (!may_round_down || f.combine(2, 0, -1) + (digit % 2) > 0)) ++digit;
      if (digit == 10) ++power;  // only the first can be
      digits_[static_cast<std::size_t>(count++)] = static_cast<char>(digit == 10 ? 1 : digit);
      if (may_round_down || may_round_up) return;
    }
  }

  /// Writes the places from 10^first down to 10^last, with a point after the units.
  DESCENT_COLD char* write(char* out, int first, int last) const {
    for (int place = first; place >= last; --place) {
      if (place == -1) *out++ = '.';
      const int k = power - place;
      *out++ = static_cast<char>('0' + (k >= 0 && k < count ? digits_.data()[k] : 0));
    }
    return out;
  }

  int power = 0;  ///< of ten, at the first digit
  int count = 0;

 private:
  /// The number is rest / unit, and a quarter of its last bit is margin / unit.
  struct Fraction {
    using Natural = std::array<std::uint32_t, 36>;  // has room for the range of a double

    Fraction(std::uint64_t significand, int exponent)
        : rest{static_cast<std::uint32_t>(significand),
               static_cast<std::uint32_t>(significand >> 32U)},
          limbs(static_cast<std::size_t>(exponent < 0 ? -exponent : exponent) / 32 + 3) {
      combine(4, 0, 0, &rest);
      for (; exponent < 0; ++exponent) combine(0, 0, 2, &unit);
      for (; exponent > 0; --exponent) shift_digit(2);
    }

    /// The sign of a · rest + b · margin + c · unit.
    DESCENT_COLD int combine(int a, int b, int c, Natural* sum = nullptr) {
      std::int64_t carry = 0;
      std::uint32_t any_bits = 0;
      for (std::size_t k = 0; k < limbs; ++k, carry >>= 32) {
        carry += (std::int64_t{rest[k]} * a) + (std::int64_t{margin[k]} * b) +
                 (std::int64_t{unit[k]} * c);
        any_bits |= static_cast<std::uint32_t>(carry);
        if (sum != nullptr) (*sum)[k] = static_cast<std::uint32_t>(carry);
      }
      return carry < 0 ? -1 : static_cast<int>(carry > 0 || any_bits != 0);
    }

    void shift_digit(int base = 10) {
      combine(base, 0, 0, &rest);
      combine(0, base, 0, &margin);
    }

    Natural rest;
    Natural margin{1};
    Natural unit{4};
    std::size_t limbs;
  };

  std::array<char, 24> digits_{};
};

template <class Digits = void>
DESCENT_COLD char* write_integer(char* out, std::uint64_t magnitude) {
  if (magnitude == 0) return *out = '0', out + 1;
  const DecimalDigits<Digits> digits(magnitude, 0, 0, 0);
  return digits.write(out, digits.power, 0);
}

/// Writes a float or a double without its sign, given its bits and the widths of their fields.
template <class Digits = void>
DESCENT_COLD char* write_real(char* out, std::uint64_t bits, int fraction_bits, int exponent_bits) {
  const int all_ones = (1 << exponent_bits) - 1;
  const int biased = static_cast<int>(bits >> fraction_bits) & all_ones;
  const std::uint64_t leading_bit = std::uint64_t{1} << fraction_bits;
  const std::uint64_t fraction = bits & (leading_bit - 1);
  if (biased == all_ones) return out + std::string_view(fraction == 0 ? "inf" : "nan").copy(out, 3);
  if (biased == 0 && fraction == 0) return write_integer<Digits>(out, 0);

  const std::uint64_t significand = biased == 0 ? fraction : fraction + leading_bit;
  const int exponent = (biased == 0 ? 1 : biased) - (all_ones / 2) - fraction_bits;
  DecimalDigits<Digits> digits(significand, exponent, fraction == 0 && biased > 1 ? 1 : 2, 2);
  const int power = digits.power;
  const int last = power + 1 - digits.count;
  // The plain form is taken unless the scientific one is shorter.
  const int most_zeros = digits.count > 1 ? 5 : 4;
  if (last < 0 && power > -most_zeros) return digits.write(out, power > 0 ? power : 0, last);
  if (last >= 0 && last <= most_zeros) {
    return DecimalDigits<Digits>(significand, exponent, 0, 0).write(out, power, 0);
  }
  digits.power = 0;
  out = digits.write(out, 0, 1 - digits.count);
  *out++ = 'e';
  *out++ = power < 0 ? '-' : '+';
  if (power > -10 && power < 10) *out++ = '0';
  return write_integer<Digits>(out, static_cast<std::uint64_t>(power < 0 ? -power : power));
}

/// What std::to_chars writes, but that a long double is rounded to a double.
template <Number N, class Digits = std::enable_if_t<Number<N>>>
char* write_decimal(char* out, N number) {
  if constexpr (std::integral<N>) {
    const auto bits = static_cast<std::uint64_t>(number);
    const bool is_negative = std::is_signed_v<N> && static_cast<std::int64_t>(bits) < 0;
    if (is_negative) *out++ = '-';
    return write_integer<Digits>(out, is_negative ? 0 - bits : bits);
  } else {
    using T = std::conditional_t<std::same_as<N, float>, float, double>;
    constexpr int digits = std::numeric_limits<T>::digits;
    const auto bits = bit_cast<BitsOf<T>>(static_cast<T>(number));
    if (bits < 0) *out++ = '-';
    return write_real<Digits>(out, static_cast<std::uint64_t>(bits), digits - 1,
                              (8 * int{sizeof(T)}) - digits);
  }
}

template <Number N>
std::string_view decimal(NumberBuffer& buffer, N number) {
  char* const first = buffer.data();
  if constexpr (has_operating_system && requires { std::to_chars(first, first, number); }) {
    const char* const end = std::to_chars(first, first + buffer.size(), number).ptr;
    return {first, static_cast<std::size_t>(end - first)};
  } else {
    return {first, static_cast<std::size_t>(write_decimal(first, number) - first)};
  }
}

}  // namespace descent::detail
