#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "descent/callbacks/callback.hpp"
#include "descent/minimize/first_order.hpp"
#include "descent/minimize/problem.hpp"
#include "descent/result.hpp"

namespace descent {

/// Anything that `minimize` can run: an Optimizer, or LBFGS.
template <class M>
concept Minimizer = Parameter<ParametersOf<M>>;

namespace detail {

/// Explains, in one short error each, the usual mistakes in a call of `minimize`.
template <class M, class F, class X, class... Callbacks>
constexpr bool can_minimize() {
  using V = ParametersOf<M>;
  constexpr bool changeable = !std::is_const_v<std::remove_reference_t<M>>;
  static_assert(changeable, "descent: minimize advances the optimizer, so it must not be const");
  static_assert(Like<X, V>,
                "descent: the start must have the optimizer's scalar type; do not mix float and "
                "double, or write x0.cast<float>() or x0.cast<double>()");
  constexpr bool callable = Differentiates<std::remove_reference_t<F>, V>;
  static_assert(callable,
                "descent: write the objective as double f(const V& x, V& g), where V is the "
                "optimizer's parameter type, or use descent::objective(value, gradient), "
                "descent::autodiff(value) or descent::finite_difference(value)");
  static_assert(
      !callable || Objective<F, V>,
      "descent: the objective must take g by reference, as V& g, or its gradient is lost");
  static_assert((Callback<Callbacks, V> && ...),
                "descent: write a callback as f(const descent::Iterate<V>& at), returning nothing "
                "or a descent::Control");
  return changeable && Like<X, V> && Objective<F, V> && (Callback<Callbacks, V> && ...);
}

/// The one loop of `minimize`. Returns why it ended.
template <Search S, Parameter V, Objective<V> F, Callback<V>... Callbacks>
DESCENT_INLINE Stop iterate(S& search, const Problem<V, F>& problem, const Point<V>& point,
                            std::int64_t max_iterations, std::int64_t& iterations,
                            Callbacks&... callbacks) {
  if (!is_finite(point.value) || is_nan(point.gradient_norm)) return Stop::non_finite;
  for (;; ++iterations) {
    std::optional<Stop> stop;
    if constexpr (sizeof...(callbacks) > 0) {
      const Iterate<V> view{
          iterations,          point.x,       point.value, point.gradient, search.learning_rate(),
          point.gradient_norm, max_iterations};
      (notify(callbacks, view, stop), ...);
    }
    if (search.converged()) return Stop::converged;
    if (stop) return *stop;
    if (iterations == max_iterations || !problem.can_evaluate()) {
      if constexpr (requires { search.stalled(); }) {
        if (search.stalled()) return Stop::stalled;
      }
      return iterations == max_iterations ? Stop::max_iterations : Stop::max_evaluations;
    }
    if (const std::optional<Stop> end = search.advance()) return *end;
  }
}

}  // namespace detail

/// Minimizes `f` from `start`. An optimizer passed by name continues from its state and keeps it.
/// Callbacks see the start and every iterate after it. Numerical outcomes are reported in
/// `Result::stop`; mistakes in the call throw std::invalid_argument.
template <Minimizer M, class F, class X = ParametersOf<M>, class... Callbacks>
Result<ParametersOf<M>> minimize(M&& optimizer, F&& f, const X& start,
                                 const MinimizeOptions<ParametersOf<M>>& options = {},
                                 Callbacks&&... callbacks) {
  using V = ParametersOf<M>;
  Result<V> result;
  if constexpr (detail::can_minimize<M, F, X, Callbacks...>()) {
    detail::Point<V> point{detail::checked_start<V>(start), detail::blank<V>()};
    detail::Problem<V, std::remove_reference_t<F>> problem(f, options, point.x);
    if (problem.box()) problem.box()->project(point.x);
    (detail::notify_start(callbacks), ...);

    point.gradient = point.x;
    point.value = problem.evaluate(point.x, point.gradient);
    auto search = start_search(optimizer, problem, point);
    result.stop = detail::iterate(search, problem, point, options.max_iterations, result.iterations,
                                  callbacks...);

    (detail::notify_end(callbacks, result.stop), ...);
    result.x = std::move(point.x);
    result.value = point.value;
    result.gradient_norm = point.gradient_norm;
    result.evaluations = problem.evaluations();
  }
  return result;
}

}  // namespace descent
