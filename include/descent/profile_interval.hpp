#pragma once

#include <cmath>
#include <concepts>

#include "descent/lbfgs.hpp"
#include "descent/least_squares.hpp"
#include "descent/solvers/profile/quantiles.hpp"
#include "descent/solvers/profile/search.hpp"

namespace descent {
namespace detail {

template <Parameter V>
void check_profile_call(const Result<V>& result, Index index, double level) {
  if (const Index size = size_of(result.x); index < 0 || index >= size) {
    reject({"profile_interval: index ", index, " is not among the ", size, " parameters"});
  }
  checked("profile_interval", {"level", level, range::inside_unit});
  if (!result.converged()) {
    reject({"profile_interval: the run ended as ", to_string(result.stop),
            ", but an interval needs one that has converged"});
  }
}

/// `value` is what the function gives at the result's x, and `unit` its rise at one standard error.
template <Parameter V>
void require_same_value(const Result<V>& result, Wide<ScalarOf<V>> value, Wide<ScalarOf<V>> unit) {
  const auto allowed = (unit * negligible_rise) + rounding_error<ScalarOf<V>>(result.value);
  if (is_finite(value) && std::abs(value - result.value) <= allowed) return;
  reject({"profile_interval: the function gives ", value, " at x, but the result has ",
          result.value,
          "; pass the function and the data of that run, with any penalty inside it"});
}

/// A parameter that ended on a bound was estimated all the same, so it takes a degree of freedom,
/// unless others make it redundant. The rank just inside the bounds shows that.
template <Parameter V, class FitFrom>
Index profile_degrees_of_freedom(const FitResult<V>& fit, const FitFrom& fit_from) {
  using T = ScalarOf<V>;
  const Box<T> box = fit.bounds.box_for(fit.x);
  V inside = fit.x;
  T* const x = data_of(inside);
  const T least_scale = fallback_scale(x, x, size_of(inside));
  Index moved = 0;
  for (Index j = 0; j < size_of(inside); ++j) {
    if (!fit.at_bound.data()[j] || box.lowest(j) == box.highest(j)) continue;
    const T move = (std::min)(root_of_epsilon<T>(2) * (std::max)(std::abs(x[j]), least_scale),
                              (box.highest(j) / 2) - (box.lowest(j) / 2));
    x[j] += x[j] == box.lowest(j) ? move : -move;
    ++moved;
  }
  if (moved == 0) return fit.degrees_of_freedom;
  return (std::max)(fit.degrees_of_freedom - moved, fit_from(inside).degrees_of_freedom);
}

/// How far the sum rises at one standard error, if it is quadratic. That is the variance in the
/// fit's covariance, times mean(ψ') for a robust loss, whose sum has that much less curvature.
template <class F, Parameter V>
Wide<ScalarOf<V>> unit_rise(F& f, const FitResult<V>& fit, Index degrees) {
  using W = Wide<ScalarOf<V>>;
  if (!fit.loss.is_robust()) return fit.absolute_sigma ? 1 : fit.value / static_cast<W>(degrees);
  const ObjectiveRun<F> run(f);
  SumOfSquares<F, V> sum(f, fit.loss, fit.weights);
  V unused = fit.x;
  sum.evaluate_within(fit.bounds.box_for(fit.x), fit.x, unused);
  const Residuals<ScalarOf<V>>& at = sum.latest();
  Index count = 0;
  W curvature = 0;
  W weight = 0;
  for (Index i = 0; i < at.rows; ++i) {
    if (at.weight(i) == 0) continue;
    ++count;
    curvature += at.terms(i).curvature;
    weight += at.terms(i).weight;
  }
  if (curvature <= 0) return hidden_infinity<W>();
  if (fit.absolute_sigma) return curvature / weight;
  return robust_variance(at, count, count - degrees) * curvature / static_cast<W>(count);
}

/// Whether the residuals are no more than rounding, as for data simulated without noise: one
/// standard error is, and none exceeds the accuracy of a fit.
template <Parameter V>
bool is_exact(const FitResult<V>& fit) {
  using T = ScalarOf<V>;
  const T* const x = data_of(fit.x);
  const T least_scale = fallback_scale(x, x, size_of(fit.x));
  bool is_rounding = fit.value == 0 && !fit.absolute_sigma;
  for (Index j = 0; j < size_of(fit.x); ++j) {
    const T error = data_of(fit.standard_errors)[j];
    if (!is_finite(error) || error == 0) continue;
    if (error > distance_tolerance<T> * (std::max)(std::abs(x[j]), least_scale)) return false;
    is_rounding = is_rounding || error <= rounding_error<T>(x[j]);
  }
  return is_rounding;
}

template <class F, Parameter V>
ProfileInterval<V> profile_fit(F& f, const FitResult<V>& given, Index index, double level) {
  using T = ScalarOf<V>;
  using W = Wide<T>;
  check_profile_call(given, index, level);
  const auto fit_from = [&](const V& start, const Indices& held, std::int64_t evaluations) {
    LeastSquaresOptions<V> options;
    options.max_evaluations = evaluations;
    options.bounds = given.bounds;
    options.loss = given.loss;
    options.weights = given.weights;
    options.absolute_sigma = given.absolute_sigma;
    options.fixed = held;
    return run_least_squares(f, start, options);
  };
  const auto refit = [&](const V& start, const Indices& held, std::int64_t evaluations) {
    return Result<V>(fit_from(start, held, evaluations));  // NOLINT(*-slicing)
  };
  LeastSquaresOptions<V> linear_options;  // for the rank alone
  linear_options.max_evaluations = 1;
  linear_options.bounds = given.bounds;
  linear_options.weights = given.weights;
  const W value = refit(given.x, {}, 1).value;
  // A loose tolerance may have left the fit short of the minimum.
  const auto again = fit_from(given.x, {}, no_limit);
  const FitResult<V>& fit = again.converged() && !is_exact(given) ? again : given;

  const Index degrees = profile_degrees_of_freedom(
      fit, [&](const V& x) { return run_least_squares(f, x, linear_options); });
  if (!fit.absolute_sigma && degrees <= 0) return Profile<V>(refit, fit, index, 0).whole_range();
  const W q = fit.absolute_sigma ? normal_quantile(level) : student_quantile(level, degrees);
  const W unit = unit_rise(f, fit, degrees);
  Profile<V> profile(refit, fit, index, q * q * unit);
  if (!is_finite(unit)) return profile.whole_range();
  require_same_value(given, value, unit);

  const T error = data_of(fit.standard_errors)[index];
  if (is_exact(fit) && fit.undetermined.data()[index]) return profile.whole_range();
  if (is_exact(fit) && is_finite(error)) return profile.interval_of_exact_fit(q * error);
  return profile.interval(is_finite(error) ? q * error : 0);
}

template <class F, Parameter V>
ProfileInterval<V> profile_likelihood(F& f, const Result<V>& given, Index index, double level) {
  using W = Wide<ScalarOf<V>>;
  check_profile_call(given, index, level);
  const auto refit = [&](const V& start, const Indices& held, std::int64_t evaluations) {
    MinimizeOptions<V> options;
    options.max_evaluations = evaluations;
    options.bounds = given.bounds;
    options.fixed = held;
    return minimize(LBFGS<V>(), f, start, options);
  };
  constexpr W unit = 0.5;
  require_same_value(given, refit(given.x, {}, 1).value, unit);
  const Result<V> again = refit(given.x, {}, no_limit);
  constexpr W most_decrease = unit / 25;  // that of a fifth of a standard error
  if (given.value - again.value > most_decrease + rounding_error<ScalarOf<V>>(given.value)) {
    reject({"profile_interval: f falls from ", given.value, " to ", again.value,
            " near x, so x is not its minimum; tighten the run's tolerance, write any penalty ",
            "into f, and hold parameters with the option fixed"});
  }
  const W q = normal_quantile(level);
  return Profile<V>(refit, again.value < given.value ? again : given, index, q * q * unit)
      .interval();
}

}  // namespace detail

/// The profile-likelihood interval of one parameter of a fit that has converged: the values at
/// which it can be held, with the others refitted, before the F test rejects it, or the χ² test
/// under `absolute_sigma`. The refits have the fit's bounds, fixed parameters, weights and loss.
template <class F, Parameter V>
ProfileInterval<V> profile_interval(F&& residuals, const FitResult<V>& fit,
                                    std::integral auto index, double level = 0.95) {
  if constexpr (detail::is_sound_residuals<detail::Callable<F>, V>()) {
    return detail::profile_fit(detail::unwrapped(residuals), fit, static_cast<Index>(index), level);
  } else {
    return {};
  }
}

/// The same for a negative log-likelihood f and its result from `minimize`, by the χ² test. The
/// refits use LBFGS.
template <class F, Parameter V>
ProfileInterval<V> profile_interval(F&& f, const Result<V>& result, std::integral auto index,
                                    double level = 0.95) {
  if constexpr (detail::is_sound_objective<detail::Callable<F>, V>()) {
    return detail::profile_likelihood(detail::unwrapped(f), result, static_cast<Index>(index),
                                      level);
  } else {
    return {};
  }
}

/// The result of `subject_to` would pass for a Result, and the refits would ignore its constraints.
template <class F, class Run>
  requires requires(Run run) { run.multipliers; }
auto profile_interval(F&& /*f*/, const Run& /*result*/, std::integral auto /*index*/,
                      double /*level*/ = 0.95) {
  static_assert(!std::same_as<Run, Run>,
                "descent: profile_interval takes bounds and fixed parameters, but no other "
                "constraints; write f in the free parameters");
  return ProfileInterval<decltype(Run::x)>{};
}

}  // namespace descent
