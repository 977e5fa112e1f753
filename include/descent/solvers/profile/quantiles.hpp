#pragma once

#include <cmath>
#include <concepts>
#include <numbers>

#include "descent/support/real.hpp"

// Two-sided quantiles: the q for which |X| ≤ q has the probability `level`. The formulas are from
// Abramowitz and Stegun, "Handbook of Mathematical Functions".

namespace descent::detail {

/// The point between 0 and `high` at which `is_below` turns false.
template <std::predicate<double> Test>
double bisect(double high, const Test& is_below) {
  constexpr int halvings = 80;  // the digits of a double, for a point down to 1e-8 of `high`
  double low = 0;
  for (int k = 0; k < halvings; ++k) {
    const double middle = (low + high) / 2;
    (is_below(middle) ? low : high) = middle;
  }
  return high;
}

inline double normal_quantile(double level) {
  constexpr double most = 9;  // its tails are less than the rounding of 1
  return bisect(most, [=](double z) { return std::erfc(z / std::numbers::sqrt2) > 1 - level; });
}

/// The probability that |t| ≤ √degrees tan(angle), by 26.7.3 and 26.7.4.
inline double student_probability(double angle, Index degrees) {
  const bool is_odd = degrees % 2 == 1;
  const double cosine = std::cos(angle);
  double term = is_odd ? cosine : 1;
  double sum = 0;
  for (Index k = degrees % 2; k <= degrees - 2; k += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(k + 1) / static_cast<double>(k + 2);
  }
  return is_odd ? (angle + (std::sin(angle) * sum)) * 2 / std::numbers::pi : std::sin(angle) * sum;
}

/// Its square is the quantile of F with 1 and `degrees` degrees of freedom.
inline double student_quantile(double level, Index degrees) {
  const auto n = static_cast<double>(degrees);
  constexpr Index many = 2000;  // from here, two terms of the series 26.7.5 give 7 digits
  if (degrees >= many) {
    const double z = normal_quantile(level);
    const double square = z * z;
    return z *
           (1 + ((square + 1) / (4 * n)) + (((((5 * square) + 16) * square) + 3) / (96 * n * n)));
  }
  const auto is_below = [=](double angle) { return student_probability(angle, degrees) < level; };
  return std::sqrt(n) * std::tan(bisect(std::numbers::pi / 2, is_below));
}

}  // namespace descent::detail
