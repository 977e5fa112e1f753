// A type-erased problem, so that each solver is instantiated once for all problems.
#pragma once

#include <descent/derivatives.hpp>
#include <functional>
#include <optional>

#include "support/numbers.hpp"

namespace contract {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A vector function of x, for each source of derivatives.
template <class V>
struct Function {
  using T = typename V::Scalar;

  Function() = default;
  /// `values` is generic in the scalar type.
  template <class Values>
  Function(const Values& values)
      : plain(values), active(values), linearize(descent::autodiff(values)) {}

  std::function<Eigen::VectorX<T>(const V&)> plain;
  std::function<Eigen::VectorX<descent::Dual<V>>(const descent::DualParameters<V>&)> active;
  std::function<void(const V&, Eigen::VectorX<T>&, Eigen::MatrixX<T>&)> linearize;
  std::function<Eigen::MatrixX<T>(const V&)> jacobian;  ///< needed for Source::by_hand only
};

template <class V>
struct Problem {
  Function<V> terms{};
  V start{};
  bool is_squared = true;  ///< whether f sums the squares of the terms, or the terms themselves
  bool is_bounded = false;
  V lower{};
  V upper{};
  Function<V> constraints{};
  VectorXd constraint_lower{};
  VectorXd constraint_upper{};
  std::optional<double> gradient_tolerance{};
  /// The most by which rounding changes a term, beyond the relative error of the scalar type.
  double resolution = 0;

  [[nodiscard]] bool contains(const V& x) const {
    for (Index i = 0; is_bounded && i < x.size(); ++i) {
      if (!(lower[i] <= x[i] && x[i] <= upper[i])) return false;
    }
    return true;
  }

  template <class S>
  [[nodiscard]] S sum(const Eigen::VectorX<S>& r) const {
    S total = 0;
    for (Index i = 0; i < r.size(); ++i) total += is_squared ? S(r[i] * r[i]) : r[i];
    return total;
  }
};

}  // namespace contract
