#pragma once

#include <type_traits>

#include "descent/core/problem.hpp"
#include "descent/termination/termination.hpp"

// Joins the stopping test to a Problem, and to what its objective reports about its gradient.

namespace descent::detail {

template <class F>
concept ComputesGradient = std::remove_cvref_t<F>::computes_gradient;

template <class F>
concept EstimatesGradient = std::remove_cvref_t<F>::estimates_gradient;

/// The standard deviation of the noise in f, or 0 if the objective does not report one.
template <Parameter V, Objective<V> F>
double value_noise([[maybe_unused]] const Problem<V, F>& problem) {
  if constexpr (EstimatesGradient<F>) {
    return problem.objective().value_noise();
  } else {
    return 0;
  }
}

/// Switches an estimated gradient to its most accurate form. If that changes anything, the caller
/// must evaluate its point again before any verdict.
template <Parameter V, Objective<V> F>
bool refine_gradient([[maybe_unused]] Problem<V, F>& problem) {
  if constexpr (EstimatesGradient<F>) {
    return problem.can_evaluate() && problem.objective().refine_gradient();
  } else {
    return false;
  }
}

/// Applies the stopping test. `is_frozen(i)` leaves a variable out.
template <Real T, Index Size, Parameter V, Objective<V> F>
Assessment<T> assess(Termination<T, Size>& termination, const Problem<V, F>& problem,
                     const Evaluator<T>& f, const PointView<T>& point, bool stuck,
                     const std::predicate<Index> auto& is_frozen) {
  const auto info = [&](Index i) {
    VariableInfo<T> variable{is_frozen(i)};
    if constexpr (EstimatesGradient<F>) {
      variable.gradient_error = static_cast<T>(problem.objective().gradient_error(i));
      variable.difference_step = static_cast<T>(problem.objective().difference_step(i));
    }
    return variable;
  };
  return termination.test(
      f, point, {problem.evaluations(), stuck, ComputesGradient<F>, value_noise(problem)}, info);
}

}  // namespace descent::detail
