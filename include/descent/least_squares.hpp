#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "descent/core/plain_type.hpp"
#include "descent/multi_start.hpp"
#include "descent/solvers/least_squares/fit_result.hpp"
#include "descent/solvers/least_squares/robust_loss.hpp"
#include "descent/solvers/least_squares/search.hpp"
#include "descent/solvers/least_squares/uncertainty.hpp"

namespace descent {

/// The first four are as in MinimizeOptions.
template <Parameter V>
struct LeastSquaresOptions {
  std::int64_t max_iterations = 10'000;
  std::int64_t max_evaluations = (std::numeric_limits<std::int64_t>::max)();
  std::optional<double> gradient_tolerance{};
  Bounds<V> bounds{};
  RobustLoss loss{};
  /// What each squared residual is multiplied by: 1 / σ² for an error of σ. 0 leaves a point out.
  Eigen::VectorX<ScalarOf<V>> weights{};
  /// Whether those σ are known, as in SciPy's `curve_fit`. If not, only their ratios count, and
  /// their size is estimated from the residuals.
  bool absolute_sigma = false;
  std::vector<std::string> names{};  ///< of the parameters, for the printed table
};

namespace detail {

template <class F, Parameter V, Callback<V>... Callbacks>
FitResult<V> run_least_squares(F& f, const V& start, const LeastSquaresOptions<V>& options,
                               Callbacks&... callbacks) {
  const Index size = size_of(start);
  if (!options.names.empty() && std::ssize(options.names) != size) {
    reject({"least_squares: there are ", options.names.size(), " names for ", size, " parameters"});
  }
  const MinimizeOptions<V> limits{options.max_iterations, options.max_evaluations,
                                  options.gradient_tolerance, options.bounds};
  SumOfSquares<F, V> sum(f, options.loss, options.weights);
  FitMethod<V> method{{LinearModel<ScalarOf<V>>(size, EstimatesGradient<F>)}};
  FitState<ScalarOf<V>>& state = method.state;
  FitResult<V> fit;
  {
    const ObjectiveRun<F> run(f);
    static_cast<Result<V>&>(fit) = run_minimize(Serial{}, method, sum, start, limits, callbacks...);
  }
  fit.names = options.names;
  fit.wrong_column = state.wrong_column;
  if (fit.stop == Stop::non_finite && fit.evaluations == 1) {
    fit.non_finite_residual = sum.latest().first_non_finite();
  }
  const Box<ScalarOf<V>> box = limits.bounds.box_for(fit.x);
  clear_uncertainty(fit, box);
  if (!state.has_model || state.wrong_column >= 0) return fit;

  // The model of a robust fit has weights that suit the search. Known errors call for those of
  // reweighting, so that an outlier adds little, and Huber's variance for none.
  if (options.loss.is_robust() || state.is_stale) {
    if (fit.evaluations == options.max_evaluations) return fit;
    V unused = fit.x;
    sum.write_gradient(false);
    sum.evaluate_within(box, fit.x, unused);
    ++fit.evaluations;
    Residuals<ScalarOf<V>> at = sum.latest();
    if (!options.absolute_sigma) at.loss = {};
    if (!state.model.factor(at, 1, box, data_of(fit.x))) return fit;
  }
  estimate_uncertainty(fit, state, sum.latest(), options.absolute_sigma);
  return fit;
}

}  // namespace detail

/// Minimizes a sum of squared residuals from `start`, by the Levenberg-Marquardt method. They come
/// from `residuals(p, r, jacobian)`, which sizes and fills both, or from `autodiff` or
/// `finite_difference` around a functor that returns them. The rest is as in `minimize`.
template <class F, class X, class... Callbacks, Parameter V = detail::StartOf<X>>
FitResult<V> least_squares(F&& residuals, const X& start,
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
std::vector<StartResult<V, FitResult<V>>> multi_start(
    F residuals, const std::vector<V>& starts,
    const MultiStartOptions<V, LeastSquaresOptions<V>>& options = {}) {
  return detail::run_starts(starts, options.threads, false, [&](const V& start) {
    F own = std::as_const(residuals);
    return least_squares(own, start, options.each);
  });
}

}  // namespace descent
