#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "descent/core/plain_type.hpp"
#include "descent/solvers/least_squares/fit_result.hpp"
#include "descent/solvers/least_squares/levenberg_marquardt.hpp"
#include "descent/solvers/least_squares/objective.hpp"
#include "descent/solvers/minimize.hpp"
#include "descent/solvers/run_starts.hpp"
#include "descent/solvers/starts.hpp"

namespace descent {

/// The first four are as in MinimizeOptions.
template <Parameter V>
struct LeastSquaresOptions {
  std::int64_t max_iterations = detail::default_max_iterations;
  std::int64_t max_evaluations = detail::no_limit;
  std::optional<double> gradient_tolerance{};
  Bounds<V> bounds{};
  RobustLoss loss{};
  /// What each squared residual is multiplied by: 1 / σ² for an error of σ. 0 leaves a point out.
  Eigen::VectorX<ScalarOf<V>> weights{};
  /// Whether those σ are known, as in SciPy's `curve_fit`. If not, only their ratios count, and
  /// their size is estimated from the residuals.
  bool absolute_sigma = false;
  std::vector<std::string> names{};     ///< of the parameters, for the printed table
  std::optional<double> x_tolerance{};  ///< as in MinimizeOptions
  Indices fixed{};                      ///< the parameters that keep their values from the start
};

namespace detail {

/// What `minimize` is given in place of an optimizer. `Rows` is the number of residuals, or
/// negative.
template <Parameter V, Index Rows, class Model>
struct FitMethod {
  using Parameters = V;
  using T = ScalarOf<V>;

  /// A dynamic number of residuals gets room for a small fit.
  static constexpr std::size_t workspace_bytes =
      LevenbergMarquardt<T>::workspace_bytes(size_on_stack<V>, Rows > 0 ? Rows : 128);

  typename Model::At& latest;
  typename Model::Report report{};

  void reset() {}

  friend LevenbergMarquardt<T, Model> start_search(FitMethod& self, TypedEvaluator<V>& f) {
    return {f, self.latest, self.report};
  }
};

/// A FitResult, or for a sparse Jacobian a SparseFitResult.
template <class F, Parameter V>
using FitOf = typename FormOf<Callable<F>, V>::Fit;

template <class F, Parameter V, Callback<V>... Callbacks>
FitOf<F, V> run_least_squares(F& f, const V& start, const LeastSquaresOptions<V>& options,
                              Callbacks&... callbacks) {
  const Index size = size_of(start);
  if (!options.names.empty() && std::ssize(options.names) != size) {
    reject({"least_squares: there are ", options.names.size(), " names for ", size, " parameters"});
  }
  check_limits("least_squares", options.max_iterations, options.max_evaluations,
               options.gradient_tolerance, options.x_tolerance);
  const MinimizeOptions<V> limits{
      options.max_iterations, options.max_evaluations, options.gradient_tolerance,
      options.fixed.empty() ? options.bounds : options.bounds.fixing(options.fixed, start),
      options.x_tolerance};
  SumOfSquares<F, V> sum(f, options.loss, options.weights);
  using Jacobian = FormOf<F, V>;
  typename Jacobian::Fit fit;
  fit.names = options.names;
  fit.standard_errors = start;
  fit.undetermined.resize(static_cast<Eigen::Index>(size));
  fit.at_bound.resize(static_cast<Eigen::Index>(size));
  FitMethod<V, SumOfSquares<F, V>::R::MaxSizeAtCompileTime, typename Jacobian::Model> method{
      sum.latest()};
  static_cast<FitReport<ScalarOf<V>>&>(method.report) = {
      options.absolute_sigma, data_of(fit.standard_errors), fit.undetermined.data(),
      fit.at_bound.data(), Jacobian::make_room(fit, f, start, options.bounds)};

  const ObjectiveRun<F> run(f);
  static_cast<Result<V>&>(fit) = run_minimize(Serial{}, method, sum, start, limits, callbacks...);
  if (fit.diagnosis == Diagnosis::noisy) {
    fit.advice = "The residuals are noisy: compute them more precisely, or start nearer.";
  }
  for (const Index j : fit.runaway) mark_as_undetermined(method.report, j);
  fit.loss = options.loss;
  fit.weights = options.weights;
  fit.absolute_sigma = options.absolute_sigma;
  fit.fixed = options.fixed;
  for (const Index j : fit.fixed) mark_as_fixed(method.report, j, size);
  fit.calls = calls_of(f, fit.evaluations);
  fit.degrees_of_freedom = method.report.degrees_of_freedom;
  fit.non_finite_residual = method.report.non_finite_residual;
  fit.wrong_column = method.report.wrong_column;
  Jacobian::complete(fit, method.report, sum.latest());
  return fit;
}

}  // namespace detail

/// Minimizes a sum of squared residuals from `start`, by the Levenberg-Marquardt method. They come
/// from `residuals(p, r, jacobian)`, which sizes and fills both, or from `autodiff` or
/// `finite_difference` around a functor that returns them. The rest is as in `minimize`. It returns
/// a FitResult, or with the Jacobians of <descent/sparse.hpp> a SparseFitResult.
template <class F, class X, class... Callbacks, Parameter V = detail::StartOf<X>>
detail::FitOf<F, V> least_squares(F&& residuals, const X& start,
                                  const LeastSquaresOptions<detail::StartOf<X>>& options = {},
                                  Callbacks&&... callbacks) {
  if constexpr (detail::is_sound_residuals<detail::Callable<F>, V>() &&
                detail::are_sound_callbacks<V, Callbacks...>()) {
    return detail::run_least_squares(detail::unwrapped(residuals), detail::checked_start<V>(start),
                                     options, detail::unwrapped(callbacks)...);
  } else {
    return {};
  }
}

/// Fits from every start, and returns the fits from the lowest value to the highest. Each has its
/// own copy of `residuals`.
template <std::copy_constructible F, Parameter V>
std::vector<StartResult<V, detail::FitOf<F, V>>> multi_start(
    F residuals, const std::vector<V>& starts,
    const MultiStartOptions<V, LeastSquaresOptions<V>>& options = {}) {
  return detail::run_starts(starts, options.threads, false, [&](const V& start) {
    F own = std::as_const(residuals);
    return least_squares(own, start, options.each);
  });
}

}  // namespace descent
