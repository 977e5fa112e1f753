#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "descent/solvers/least_squares/uncertainty.hpp"
#include "descent/solvers/sparse_fit/sparse_model.hpp"

namespace descent::detail {

/// The covariance of a sparse fit, as the factorization that its columns are solved from.
template <Real T>
struct SparseCovariance {
  using W = Wide<T>;

  EitherPrecision<T> equations;
  List<W> scales;  ///< of each variable: its unit times the deviation of a residual

  /// Valid where both parameters have an error.
  [[nodiscard]] List<W> column(Index j) const {
    List<W> v(scales.count());
    v[j] = scales[j];
    equations([&](const auto& e) { e.solve(v.data()); });
    for (Index i = 0; i < v.count(); ++i) v[i] *= scales[i];
    return v;
  }
};

template <Real T>
struct SparseReport : FitReport<T> {
  std::shared_ptr<const SparseCovariance<T>> factor;  ///< null if no parameter has an error
};

/// The model must hold the parameters on bounds, with its rank resolved. It is used up.
template <Real T>
void estimate_uncertainty(SparseReport<T>& fit, Evaluator<T>& f, SparseModel<T>& model,
                          const Residuals<T>& at, bool has_minimum) {
  using W = Wide<T>;
  SparseProblem<T>& problem = model.problem();
  Index columns = 0;
  for (Index j = 0; j < f.size; ++j) columns += fit.at_bound[j] || model.norm(j) == 0 ? 0 : 1;
  const W variance = residual_variance(fit, at, f.iterate.value, columns - model.nullity());
  bool is_accurate = has_minimum && model.is_regular() &&
                     model.rounding() <= error_accuracy<W> * std::sqrt(model.least_eigenvalue());
  List<W> inverse(problem.variables());
  model.factor_damped(0, nullptr);
  problem.equations([&](const auto& e) { e.inverse_diagonal(inverse.data()); });

  // The tests of a null vector's entries, and of the gap below it, are those of InverseGram.
  const W tolerance = model.rank_tolerance();
  for (Index j = 0; j < f.size; ++j) {
    if (fit.at_bound[j]) continue;
    const bool is_redundant = !model.null_vector().empty() &&
                              std::abs(model.null_vector()[j]) > tolerance * std::sqrt(inverse[j]);
    if (is_redundant && !shows_gap(tolerance, inverse[j] * problem.diagonal(j)))
      is_accurate = false;
    if (is_redundant || model.norm(j) == 0 || !is_finite(variance)) mark_as_undetermined(fit, j);
  }
  if (!is_accurate || !is_finite(variance)) return;

  List<W> scales(problem.variables());
  for (Index j = 0; j < f.size; ++j) {
    if (fit.at_bound[j] || fit.undetermined[j]) continue;
    scales[j] = std::sqrt(variance) * problem.unit(j);
    fit.standard_errors[j] = static_cast<T>(scales[j] * std::sqrt(inverse[j]));
  }
  problem.equations([](auto& e) { e.keep_factor_alone(); });
  fit.factor = std::make_shared<const SparseCovariance<T>>(
      SparseCovariance<T>{std::move(problem.equations), std::move(scales)});
}

}  // namespace descent::detail
