// Gradients from differences in long double, to compare automatic ones with.
#pragma once

#include <Eigen/Core>
#include <descent/derivatives/autodiff.hpp>
#include <functional>

#include "support/catch.hpp"
#include "support/numbers.hpp"

namespace derivatives {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using support::Vector;

using Reference = std::function<long double(const Vector<long double>&)>;

/// Compares a value and a gradient at x with f and its differences of fourth order.
inline void compare(double value, const VectorXd& g, const Reference& f, const VectorXd& x) {
  constexpr long double step = 1.0L / (1 << 14);
  Vector<long double> at = x.cast<long double>();
  const auto expected = static_cast<double>(f(at));
  const double scale = 1 + std::abs(expected);
  CHECK_THAT(value, WithinAbs(expected, 1e-12 * scale));
  for (Index i = 0; i < x.size(); ++i) {
    const auto shifted = [&](int steps) { return at[i] = x[i] + (steps * step), f(at); };
    const auto slope = static_cast<double>(
        (8 * (shifted(1) - shifted(-1)) - (shifted(2) - shifted(-2))) / (12 * step));
    at[i] = x[i];
    CAPTURE(i, x[i]);
    CHECK_THAT(g[i], WithinAbs(slope, 1e-9 * (scale + std::abs(slope))));
  }
}

/// Checks the gradient of `f` for parameters of type V, against `reference` or else f itself.
template <class V, class F>
void check(const F& f, const V& x, const Reference& reference) {
  V g;
  const double value = descent::autodiff(f)(x, g);
  compare(value, g, reference, x);
}
template <class V, class F>
void check(const F& f, const V& x) {
  check(f, x, f);
}

/// Checks forward mode, which fixed sizes take, and reverse mode.
template <int Size, class F>
void check_both_modes(const F& f, const Eigen::Matrix<double, Size, 1>& x) {
  check(f, x);
  check(f, VectorXd(x));
}

/// Entries between -1 and 1, of which about the given share are exactly 0.
inline VectorXd with_zeros(support::Random& random, Index size, double share) {
  auto x = random.filled<VectorXd>(size);
  for (double& entry : x) {
    if (random.between(0, 1) < share) entry = 0;
  }
  return x;
}

template <class X>
using ScalarIn = typename std::remove_cvref_t<X>::Scalar;

}  // namespace derivatives
