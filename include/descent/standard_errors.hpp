#pragma once

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <optional>

#include "descent/core/callback.hpp"
#include "descent/core/plain_type.hpp"
#include "descent/core/problem.hpp"
#include "descent/solvers/least_squares/covariance.hpp"
#include "descent/termination/hessian_columns.hpp"

namespace descent {

template <Parameter V>
struct HessianOptions {
  Bounds<V> bounds{};  ///< f is not called outside them
};

namespace detail {

/// The Hessian of f at x, with the error of each entry of its diagonal.
template <Parameter V>
struct MeasuredHessian {
  using T = ScalarOf<V>;

  template <Objective<V> F>
  MeasuredHessian(F& f, const V& x, const Box<T>& box)
      : matrix(SquareMatrix<V>::Zero(size(x), size(x))), errors(x) {
    for (Index i = 0; box && i < size(x); ++i) {
      if (const T entry = data_of(x)[i]; entry < box.lower[i] || entry > box.upper[i]) {
        reject({"x is ", entry, " at index ", i, ", which is outside the bounds"});
      }
    }
    V trial = x;
    V trial_gradient = x;
    const auto evaluate = [&] {
      const Wide<T> value = with_fresh_gradient(
          trial, trial_gradient, [&] { return call_within(f, box, trial, trial_gradient); });
      return PointView<T>{data_of(trial), data_of(trial_gradient), value};
    };
    const Wide<T> value = evaluate().value;
    if (!is_finite(value)) reject({"f is ", value, " at x, so it has no Hessian there"});
    const V gradient = trial_gradient;
    const auto always = [] { return true; };
    measure_hessian<T>({size(x), box, data_of(trial), always, evaluate},
                       {data_of(x), data_of(gradient), value}, matrix.data(), data_of(errors));
  }

  static Eigen::Index size(const V& x) { return static_cast<Eigen::Index>(size_of(x)); }

  SquareMatrix<V> matrix;
  V errors;
};

/// Whether the variables that are off their bounds show that x is no minimum: one has a negative
/// curvature, or two are coupled by more than their curvatures allow.
template <Parameter V>
bool is_plainly_indefinite(const MeasuredHessian<V>& hessian, FunctionRef<bool(Index)> is_inside) {
  const SquareMatrix<V>& h = hessian.matrix;
  const auto most = [&](Eigen::Index k) {
    return h(k, k) + (Curvature<ScalarOf<V>>::margin * data_of(hessian.errors)[k]);
  };
  for (Eigen::Index j = 0; j < h.rows(); ++j) {
    if (!is_inside(j)) continue;
    if (is_nan(h(j, j)) || most(j) < 0) return true;
    for (Eigen::Index i = 0; i < j; ++i) {
      if (is_inside(i) && !(std::abs(h(i, j)) <= 4 * std::sqrt(most(i)) * std::sqrt(most(j))))
        return true;
    }
  }
  return false;
}

/// The U with U'U = S H S, where S is the diagonal of `unit`, unless that is indefinite.
template <class Matrix, class Hessian, Real T>
std::optional<Matrix> scaled_root(const Hessian& h, const T* unit, T error) {
  const Eigen::Index size = h.rows();
  Matrix scaled(size, size);
  for (Eigen::Index j = 0; j < size; ++j) {
    for (Eigen::Index i = 0; i < size; ++i) {
      scaled(i, j) = unit[i] == 0 || unit[j] == 0 ? 0 : h(i, j) * unit[i] * unit[j];
    }
    scaled(j, j) = 1;
  }
  // A singular Hessian may come out with eigenvalues as low as minus its error.
  Eigen::LLT<Matrix> cholesky(scaled);
  if (cholesky.info() != Eigen::Success) {
    scaled.diagonal().array() += error;
    if (cholesky.compute(scaled).info() != Eigen::Success) return std::nullopt;
  }
  scaled.setZero();
  for (Eigen::Index j = 0; j < size; ++j) {
    for (Eigen::Index i = 0; i <= j && unit[j] != 0; ++i) scaled(i, j) = cholesky.matrixLLT()(j, i);
  }
  return scaled;
}

/// The inverse of the Hessian in the variables that are off their bounds.
template <Parameter V>
SquareMatrix<V> inverse_of(const MeasuredHessian<V>& hessian, const V& x,
                           const Box<ScalarOf<V>>& box) {
  using T = ScalarOf<V>;
  const SquareMatrix<V>& h = hessian.matrix;
  const Eigen::Index size = h.rows();
  SquareMatrix<V> covariance =
      SquareMatrix<V>::Constant(size, size, static_cast<T>(not_a_number()));
  const auto is_inside = [&](Index i) { return !is_on_bound(box, i, data_of(x)[i]); };
  if (is_plainly_indefinite(hessian, is_inside)) return covariance;

  // Scaled to a diagonal of ones. A variable without measurable curvature is left out.
  V units = x;
  T* const unit = data_of(units);
  T error = epsilon_of<T>;
  for (Eigen::Index i = 0; i < size; ++i) {
    const T own = data_of(hessian.errors)[i];
    unit[i] = is_inside(i) && h(i, i) > Curvature<T>::margin * own ? 1 / std::sqrt(h(i, i)) : 0;
    error = (std::max)(error, own * unit[i] * unit[i]);
  }
  const auto root = scaled_root<typename InverseGramFor<V>::Matrix>(h, unit, error);
  if (!root) return covariance;
  const InverseGramFor<V> inverse(*root, std::sqrt(8 * error));
  for (Eigen::Index j = 0; j < size; ++j) {
    if (is_inside(j) && !inverse.is_determined(j)) covariance(j, j) = hidden_infinity<T>();
    for (Eigen::Index i = 0; i <= j && inverse.is_determined(j); ++i) {
      if (!inverse.is_determined(i)) continue;
      covariance(i, j) = covariance(j, i) = inverse(i, j) * unit[i] * unit[j];
    }
  }
  return covariance;
}

}  // namespace detail

/// The second derivatives of an objective at x, from differences of its gradient. An entry that
/// cannot be measured, because f is not finite nearby or the bounds leave no room, is NaN.
template <class F, class X, Parameter V = detail::StartOf<X>>
SquareMatrix<V> hessian(F&& f, const X& x, const HessianOptions<detail::StartOf<X>>& options = {}) {
  if constexpr (detail::is_sound_objective<detail::Callable<F>, V>()) {
    const V point = detail::checked_start<V>(x);
    return detail::MeasuredHessian<V>(detail::unwrapped(f), point, options.bounds.box_for(point))
        .matrix;
  } else {
    return {};
  }
}

/// The covariance of the estimate x that minimizes a negative log-likelihood: the inverse of the
/// Hessian. A variance is infinite where f does not determine the parameter, and NaN on a bound.
/// All are NaN if f curves down, so that x is no minimum.
template <class F, class X, Parameter V = detail::StartOf<X>>
SquareMatrix<V> covariance(F&& f, const X& x,
                           const HessianOptions<detail::StartOf<X>>& options = {}) {
  if constexpr (detail::is_sound_objective<detail::Callable<F>, V>()) {
    const V point = detail::checked_start<V>(x);
    const auto box = options.bounds.box_for(point);
    return detail::inverse_of(detail::MeasuredHessian<V>(detail::unwrapped(f), point, box), point,
                              box);
  } else {
    return {};
  }
}

/// The square roots of the diagonal of `covariance`, shaped like x.
template <class F, class X, Parameter V = detail::StartOf<X>>
V standard_errors(F&& f, const X& x, const HessianOptions<detail::StartOf<X>>& options = {}) {
  const SquareMatrix<V> matrix = covariance(f, x, options);
  V errors = detail::checked_start<V>(x);
  for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
    const ScalarOf<V> variance = matrix(i, i);
    detail::data_of(errors)[i] = detail::is_finite(variance) ? std::sqrt(variance) : variance;
  }
  return errors;
}

}  // namespace descent
