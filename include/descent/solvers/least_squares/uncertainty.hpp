#pragma once

#include <cmath>

#include "descent/solvers/least_squares/fit_result.hpp"
#include "descent/solvers/least_squares/levenberg_marquardt.hpp"

// The covariance of a fit's estimates: a variance times (J'J)⁻¹, in the parameters off their
// bounds.

namespace descent::detail {

/// Huber's variance for a robust fit of `rank` parameters to `count` points ("Robust Statistics",
/// section 7.6): K² (Σψ² / (count - rank)) / mean(ψ')², where ψ is half the slope of the loss.
template <Real T>
Wide<T> robust_variance(const Residuals<T>& at, Index count, Index rank) {
  using W = Wide<T>;
  W squares = 0;
  W mean = 0;
  W mean_square = 0;
  for (Index i = 0; i < at.rows; ++i) {
    if (at.weight(i) == 0) continue;
    const RobustLoss::Terms<W> terms = at.terms(i);
    squares += at.weight(i) * (terms.weight * at.r[i]) * (terms.weight * at.r[i]);
    mean += terms.curvature / static_cast<W>(count);
    mean_square += terms.curvature * terms.curvature / static_cast<W>(count);
  }
  if (mean <= 0) return hidden_infinity<W>();
  const W k =
      1 + (static_cast<W>(rank) / static_cast<W>(count) * ((mean_square / mean / mean) - 1));
  return k * k * squares / static_cast<W>(count - rank) / (mean * mean);
}

/// Gives a fit's uncertainties their sizes, and marks them as unknown.
template <Parameter V>
void clear_uncertainty(FitResult<V>& fit, const Box<ScalarOf<V>>& box) {
  const auto size = static_cast<Eigen::Index>(size_of(fit.x));
  const auto unknown = static_cast<ScalarOf<V>>(not_a_number());
  fit.covariance.setConstant(size, size, unknown);
  fit.standard_errors = fit.x;
  std::fill_n(data_of(fit.standard_errors), size, unknown);
  fit.undetermined.setConstant(size, false);
  fit.at_bound.setConstant(size, false);
  for (Eigen::Index j = 0; j < size; ++j) {
    fit.at_bound[j] = is_on_bound(box, j, data_of(fit.x)[j]);
  }
}

/// The model's R with columns of norm 1, or of 0 for the parameters that are left out.
template <Parameter V, Real T>
auto unit_triangle(const FitResult<V>& fit, const FitState<T>& state) {
  const LinearModel<T>& model = state.model;
  const auto size = static_cast<Eigen::Index>(model.size());
  typename InverseGramFor<V>::Matrix unit_columns(size, size);
  unit_columns.setZero();
  for (Eigen::Index j = 0; j < size; ++j) {
    if (fit.at_bound[j] || j == state.on_plateau || model.norm(j) == 0) continue;
    for (Eigen::Index k = 0; k <= j; ++k)
      unit_columns(k, j) = model.triangle()[k][j] / model.norm(j);
  }
  return unit_columns;
}

/// `state` holds the model at the fit's x, and for a robust loss `at` holds the residuals there.
template <Parameter V, Real T>
void estimate_uncertainty(FitResult<V>& fit, const FitState<T>& state, const Residuals<T>& at,
                          bool absolute_sigma) {
  using W = Wide<T>;
  const LinearModel<T>& model = state.model;
  const auto size = static_cast<Eigen::Index>(model.size());
  const InverseGramFor<V> inverse(unit_triangle(fit, state), model.rank_tolerance());

  Index count = at.rows;
  for (Index i = 0; at.weights != nullptr && i < at.rows; ++i) count -= at.weight(i) == 0 ? 1 : 0;
  fit.degrees_of_freedom = count - inverse.rank();
  W variance = absolute_sigma ? 1 : hidden_infinity<W>();
  if (!absolute_sigma && fit.degrees_of_freedom > 0) {
    variance = at.loss.is_robust() ? robust_variance(at, count, inverse.rank())
                                   : fit.value / static_cast<W>(fit.degrees_of_freedom);
  }

  const W deviation = std::sqrt(variance);
  for (Eigen::Index j = 0; j < size; ++j) {
    if (fit.at_bound[j]) continue;
    T& error = data_of(fit.standard_errors)[j];
    fit.undetermined[j] = !inverse.is_determined(j) || !is_finite(variance);
    if (fit.undetermined[j]) {
      error = fit.covariance(j, j) = hidden_infinity<T>();
      continue;
    }
    const W unit = deviation / model.norm(j);
    error = static_cast<T>(unit * std::sqrt(inverse(j, j)));
    for (Eigen::Index i = 0; i <= j; ++i) {
      if (fit.at_bound[i] || fit.undetermined[i]) continue;
      fit.covariance(i, j) = fit.covariance(j, i) =
          static_cast<T>(unit * inverse(i, j) * (deviation / model.norm(i)));
    }
  }
}

}  // namespace descent::detail
