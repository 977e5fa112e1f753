// Compares a function of a matrix under autodiff with Eigen's own code in long double.
#pragma once

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <descent/derivatives/autodiff.hpp>

#include "support/catch.hpp"
#include "support/numbers.hpp"

namespace matrices {

using Eigen::Index;
using Eigen::MatrixX;
using Eigen::MatrixXd;
using Exact = MatrixX<long double>;
using Taped = descent::Dual<MatrixXd>;

/// One number that depends on every entry in a different way.
template <class T>
T weigh(const MatrixX<T>& m) {
  T sum = 0;
  for (Index k = 0; k < m.size(); ++k) sum += (m(k) + 1) * m(k) * std::cos(static_cast<double>(k));
  return sum;
}

/// The slope of f along a direction, by differences of fourth order.
template <class F>
double slope(const F& f, const MatrixXd& x, const MatrixXd& direction) {
  constexpr long double step = 1.0L / (1 << 16);
  const auto at = [&](int steps) {
    return f(Exact(x.cast<long double>() + (steps * step) * direction.cast<long double>()));
  };
  return static_cast<double>((8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step));
}

/// Checks the value and the slope along a random direction. `f` returns a number.
template <class F>
void check_reverse(const F& f, const MatrixXd& x) {
  const auto direction = support::Random(7).filled<MatrixXd>(x.rows(), x.cols());
  const auto value = static_cast<double>(f(Exact(x.cast<long double>())));
  const double expected = slope(f, x, direction);
  MatrixXd g;
  CHECK_THAT(descent::autodiff(f)(x, g), WithinAbs(value, 1e-11 * (1 + std::abs(value))));
  CHECK_THAT(g.cwiseProduct(direction).sum(), WithinAbs(expected, 1e-9 * (1 + std::abs(expected))));
}

template <class F>
void check_both_modes(const F& f, const MatrixXd& x) {
  check_reverse(f, x);
  const auto direction = support::Random(8).filled<MatrixXd>(x.rows(), x.cols());
  const double expected = slope(f, x, direction);
  double found = 0;
  descent::autodiff([&]<class T>(const T& t) { return f(MatrixX<T>(x + t * direction)); })(0.0,
                                                                                           found);
  CHECK_THAT(found, WithinAbs(expected, 1e-9 * (1 + std::abs(expected))));
}

/// Entries between -1 and 1, of which about the given share are exactly 0.
inline MatrixXd with_zeros(Index rows, Index cols, double share) {
  support::Random random(3);
  auto x = random.filled<MatrixXd>(rows, cols);
  for (Index k = 0; k < x.size(); ++k) {
    if (random.between(0, 1) < share) x(k) = 0;
  }
  return x;
}

/// The same, with a diagonal that dominates and has no ties.
inline MatrixXd dominant(Index size, double share) {
  MatrixXd x = with_zeros(size, size, share);
  for (Index i = 0; i < size; ++i) x(i, i) = static_cast<double>(size + (i * 17 % size));
  return x;
}

}  // namespace matrices
