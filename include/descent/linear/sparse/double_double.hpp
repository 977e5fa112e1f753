#pragma once

#include <Eigen/Core>
#include <cmath>
#include <cstdint>

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

/// A number of about 32 digits, as the sum of two doubles (Dekker, "A floating-point technique for
/// extending the available precision", 1971). Normal equations in it are as accurate as a QR
/// factorization in double. The error of a sum is small beside its terms, not beside itself.
class DoubleDouble {
 public:
  static constexpr double epsilon = 0x1p-104;

  DoubleDouble() = default;
  DoubleDouble(double value) : high_(value) {}
  explicit operator double() const { return high_; }

  friend DoubleDouble operator-(DoubleDouble a) { return {-a.high_, -a.low_}; }
  friend DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
    const double sum = rounded(a.high_ + b.high_);
    const double from_b = rounded(sum - a.high_);
    const double lost = rounded(a.high_ - rounded(sum - from_b)) + rounded(b.high_ - from_b);
    return normalized(sum, lost + (a.low_ + b.low_));
  }
  friend DoubleDouble operator-(DoubleDouble a, DoubleDouble b) { return a + -b; }
  friend DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
    const double product = rounded(a.high_ * b.high_);
    const double a1 = leading_half(a.high_);
    const double b1 = leading_half(b.high_);
    const double a2 = rounded(a.high_ - a1);
    const double b2 = rounded(b.high_ - b1);
    const double lost = rounded(rounded((a1 * b1) - product) + rounded((a1 * b2) + (a2 * b1)));
    return normalized(product, lost + (a2 * b2) + ((a.high_ * b.low_) + (a.low_ * b.high_)));
  }
  friend DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
    const double first = rounded(a.high_ / b.high_);
    return normalized(first, (a - (b * first)).high_ / b.high_);
  }
  DoubleDouble& operator+=(DoubleDouble b) { return *this = *this + b; }
  DoubleDouble& operator-=(DoubleDouble b) { return *this = *this - b; }

  friend bool operator==(DoubleDouble a, DoubleDouble b) {
    return a.high_ == b.high_ && a.low_ == b.low_;
  }
  friend bool operator<=(DoubleDouble a, DoubleDouble b) { return (a - b).high_ <= 0; }
  /// One step of Newton's method from the root in double.
  friend DoubleDouble sqrt(DoubleDouble a) {
    const double root = std::sqrt(a.high_);
    return root == 0 ? a : (a / root + root) * 0.5;
  }

 private:
  DoubleDouble(double high, double low) : high_(high), low_(low) {}

  /// Keeps the compiler from fusing or regrouping operations across this value.
  DESCENT_INLINE static double rounded(double value) {
#if defined(__GNUC__) && defined(__x86_64__)
    asm("" : "+x"(value));
    return value;
#else
    const volatile double stored = value;
    return stored;
#endif
  }

  /// Rounded to 26 bits. The rest has 26 too, so products of halves are exact.
  DESCENT_INLINE static double leading_half(double value) {
    constexpr std::uint64_t unit = std::uint64_t{1} << 27U;
    return bit_cast<double>((bit_cast<std::uint64_t>(value) + (unit / 2)) & ~(unit - 1));
  }

  DESCENT_INLINE static DoubleDouble normalized(double large, double little) {
    const double rest = rounded(little);
    const double high = rounded(large + rest);
    return {high, rounded(rest - rounded(high - large))};
  }

  double high_ = 0;
  double low_ = 0;
};

}  // namespace descent::detail

template <>
struct Eigen::NumTraits<descent::detail::DoubleDouble>
    : GenericNumTraits<descent::detail::DoubleDouble> {
  // NOLINTNEXTLINE(*-enum-size, *-identifier-naming, *-use-enum-class): Eigen's names
  enum { IsSigned = 1, RequireInitialization = 1 };
  static descent::detail::DoubleDouble epsilon() { return descent::detail::DoubleDouble::epsilon; }
  static descent::detail::DoubleDouble dummy_precision() { return epsilon(); }
};
