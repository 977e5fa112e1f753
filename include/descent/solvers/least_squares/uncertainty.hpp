#pragma once

#include <cmath>

#include "descent/core/evaluator.hpp"
#include "descent/linear/inverse_gram.hpp"
#include "descent/solvers/least_squares/linear_model.hpp"

// The covariance of a fit's estimates: a variance times (J'J)⁻¹, in the parameters off their
// bounds.

namespace descent::detail {

/// What a fit finds besides its point. The arrays are those of a FitResult.
template <Real T>
struct FitReport {
  bool absolute_sigma;
  T* standard_errors;
  bool* undetermined;
  bool* at_bound;
  ColumnView<T> covariance{};  ///< without cells, for a sparse fit
  Index degrees_of_freedom = 0;
  Index non_finite_residual = -1;
  Index wrong_column = -1;
};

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
    squares += product(at.weight(i) * (terms.weight * at.r[i]), terms.weight * at.r[i]);
    mean += terms.curvature / static_cast<W>(count);
    mean_square += terms.curvature * terms.curvature / static_cast<W>(count);
  }
  if (mean <= 0) return hidden_infinity<W>();
  const W k =
      1 + product(static_cast<W>(rank) / static_cast<W>(count), (mean_square / mean / mean) - 1);
  return k * k * squares / static_cast<W>(count - rank) / (mean * mean);
}

/// Sets the degrees of freedom, and returns what (J'J)⁻¹ is multiplied by.
template <Real T>
Wide<T> residual_variance(FitReport<T>& fit, const Residuals<T>& at, Wide<T> value, Index rank) {
  Index count = at.rows;
  for (Index i = 0; at.weights != nullptr && i < at.rows; ++i) count -= at.weight(i) == 0 ? 1 : 0;
  fit.degrees_of_freedom = count - rank;
  if (fit.absolute_sigma) return 1;
  if (count <= rank) return hidden_infinity<Wide<T>>();
  return at.loss.is_robust() ? robust_variance(at, count, rank)
                             : value / static_cast<Wide<T>>(count - rank);
}

template <Real T>
void mark_as_unknown(FitReport<T>& fit, const Evaluator<T>& f) {
  const auto unknown = static_cast<T>(not_a_number());
  for (Index j = 0; j < f.size; ++j) {
    if (fit.covariance.cells != nullptr) std::fill_n(fit.covariance[j], f.size, unknown);
    fit.standard_errors[j] = unknown;
    fit.undetermined[j] = false;
    fit.at_bound[j] = f.bounds.touches(j, f.iterate.x[j]);
  }
}

template <Real T>
void mark_as_undetermined(FitReport<T>& fit, Index j) {
  fit.undetermined[j] = true;
  fit.standard_errors[j] = hidden_infinity<T>();
  if (fit.covariance.cells != nullptr) fit.covariance[j][j] = fit.standard_errors[j];
}

/// A fixed parameter has no error, and no covariance with any other.
template <Real T>
void mark_as_fixed(FitReport<T>& fit, Index j, Index size) {
  fit.at_bound[j] = false;
  fit.standard_errors[j] = 0;
  for (Index i = 0; fit.covariance.cells != nullptr && i < size; ++i)
    fit.covariance[i][j] = fit.covariance[j][i] = 0;
}

/// The share by which rounding may change a standard error that is reported.
template <Real W>
inline constexpr W error_accuracy = 0.01;

/// Whether the errors E in the Jacobian leave standard error j right to 1%. With c as column j of
/// the inverse, they change it by a share of at most |E c| / √c[j].
template <Real T>
bool is_accurate(const LinearModel<T>& model, const InverseGram<T>& inverse, Index j) {
  using W = Wide<T>;
  constexpr W accuracy = error_accuracy<W>;
  W squares = 0;
  for (Index k = 0; k < model.size(); ++k) {
    if (!is_finite(inverse(k, j))) continue;
    const W change = inverse(k, j) * (model.rounding() + (W{model.error(k)} / model.norm(k)));
    squares += product(change, change);
  }
  return inverse.has_clear_rank() && squares <= accuracy * accuracy * inverse(j, j);
}

template <Real T>
void fill_covariance(FitReport<T>& fit, const LinearModel<T>& model, const InverseGram<T>& inverse,
                     Wide<T> deviation) {
  using W = Wide<T>;
  for (Index j = 0; j < model.size(); ++j) {
    if (fit.at_bound[j] || fit.undetermined[j] || !is_accurate(model, inverse, j)) continue;
    const W unit = deviation / model.norm(j);
    fit.standard_errors[j] = static_cast<T>(unit * std::sqrt(inverse(j, j)));
    for (Index i = 0; i <= j; ++i) {
      if (!is_finite(fit.standard_errors[i])) continue;
      fit.covariance[i][j] = fit.covariance[j][i] =
          static_cast<T>(unit * inverse(i, j) * (deviation / model.norm(i)));
    }
  }
}

/// Writes R with columns of norm 1, or of 0 for the parameters that are left out. Returns the
/// number of the others.
template <Real T>
Index scale_triangle(const LinearModel<T>& model, const bool* at_bound, const Table<T>& scaled) {
  Index columns = 0;
  for (Index j = 0; j < model.size(); ++j) {
    const bool counts = !at_bound[j] && model.norm(j) != 0;
    columns += counts ? 1 : 0;
    for (Index k = 0; k < model.size(); ++k)
      scaled[k][j] = counts && k <= j ? model.triangle()[k][j] / model.norm(j) : 0;
  }
  return columns;
}

/// The model is that of the iterate, and for a robust loss `at` holds the residuals there.
/// Without a minimum, no error is finite.
template <Real T>
void estimate_uncertainty(FitReport<T>& fit, Evaluator<T>& f, const LinearModel<T>& model,
                          const Residuals<T>& at, bool has_minimum) {
  using W = Wide<T>;
  const Index size = f.size;
  const Table<T> scaled(f.workspace, size, size);
  const Index columns = scale_triangle(model, fit.at_bound, scaled);
  const InverseGram<T> inverse(f.workspace, scaled, size, model.rank_tolerance());

  const W variance = residual_variance(fit, at, f.iterate.value, inverse.rank());

  for (Index j = 0; j < size; ++j) {
    if (fit.at_bound[j] || (inverse.is_determined(j) && is_finite(variance))) continue;
    mark_as_undetermined(fit, j);
  }
  // Columns that differ by less than the error of their differences may yet add to any variance.
  const bool may_hide_rank = at.slope_errors != nullptr && inverse.rank() < columns;
  if (has_minimum && !may_hide_rank) fill_covariance(fit, model, inverse, std::sqrt(variance));
}

}  // namespace descent::detail
