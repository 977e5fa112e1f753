#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "descent/core/callback_list.hpp"
#include "descent/core/problem.hpp"
#include "descent/core/result.hpp"
#include "descent/solvers/automatic/search.hpp"
#include "descent/solvers/first_order.hpp"
#include "descent/termination/advice.hpp"

namespace descent {

/// Anything that `minimize` can run: an Optimizer, or LBFGS.
template <class M>
concept Minimizer =
    Parameter<ParametersOf<M>> && requires(std::remove_cvref_t<M>& method) { method.reset(); };

namespace detail {

/// Shows the current iterate to the callbacks.
template <Search S, Parameter V, class... Callbacks>
DESCENT_INLINE std::optional<Stop> show(S& search, const Point<V>& point,
                                        CallbackList<V, Callbacks...>& callbacks,
                                        std::int64_t iteration, std::int64_t max_iterations) {
  Iterate<V> at{
      iteration,           point.x,       point.value, point.gradient, search.learning_rate(),
      point.gradient_norm, max_iterations};
  if constexpr (requires { search.euclidean_norm(); }) {
    const auto norm = [&] { return search.euclidean_norm(); };
    at.compute_norm = norm;
    return callbacks.on_iterate(at);
  } else {
    return callbacks.on_iterate(at);
  }
}

/// Why a run ends that has reached this limit.
template <Search S>
Stop at_limit([[maybe_unused]] S& search, Stop limit) {
  if constexpr (requires { search.stop_at_limit(); }) {
    return search.stop_at_limit().value_or(limit);
  } else {
    return limit;
  }
}

/// The one loop of `minimize`. Returns why it ended.
template <Search S, Parameter V, Objective<V> F, class... Callbacks>
DESCENT_INLINE Stop iterate(S& search, const Problem<V, F>& problem, const Point<V>& point,
                            Processes auto& processes, CallbackList<V, Callbacks...>& callbacks,
                            std::int64_t max_iterations, std::int64_t& iterations) {
  if (!is_finite(point.value) || is_nan(point.gradient_norm)) return Stop::non_finite;
  for (;; ++iterations) {
    const std::optional<Stop> stop = processes.poll([&]() -> std::optional<Stop> {
      if constexpr (sizeof...(Callbacks) == 0) {
        return std::nullopt;
      } else {
        return show(search, point, callbacks, iterations, max_iterations);
      }
    });
    if (search.converged()) return Stop::converged;
    if (stop) return *stop;
    if (iterations == max_iterations) return at_limit(search, Stop::max_iterations);
    if (!problem.can_evaluate()) return at_limit(search, Stop::max_evaluations);
    if (const std::optional<Stop> end = search.advance()) return *end;
  }
}

template <Processes P, Minimizer M, Parameter V, Objective<V> F, Like<V> X,
          Callback<V>... Callbacks>
Result<V> run_minimize(P&& processes, M& optimizer, F& f, const X& start,
                       const MinimizeOptions<V>& options, Callbacks&... each_callback) {
  using List = CallbackList<V, Callbacks...>;
  Result<V> result;
  processes.run([&]() DESCENT_INLINE_LAMBDA {
    Point<V> point{checked_start<V>(start), blank<V>()};
    Problem<V, F> problem(f, options, point.x);
    List callbacks(processes.is_root(), each_callback...);
    processes.start(point.x, sizeof...(Callbacks) > 0, optimizer, options);
    project_start(optimizer, problem.box(), point.x);
    point.gradient = point.x;
    callbacks.on_start({.follows_rate = follows_rate(optimizer)});

    const ObjectiveRun<F> objective_run(f);
    point.value = evaluate_stoppable<List::may_stop, P>(
        [&] { return problem.evaluate(point.x, point.gradient); });
    auto search = start_search(optimizer, problem, point);
    const Stop stop = iterate(search, problem, point, processes, callbacks, options.max_iterations,
                              result.iterations);
    const Diagnosis diagnosis = search.diagnose(stop);
    result.stop = processes.agree(stop).value_or(stop);
    if (result.stop == stop) result.diagnosis = diagnosis;
    result.advice =
        advice_for(result.stop, result.diagnosis, {search.has_learning_rate, ComputesGradient<F>});

    callbacks.on_end(result.stop);
    result.x = std::move(point.x);
    result.value = point.value;
    result.gradient_norm = point.gradient_norm;
    result.evaluations = problem.evaluations();
  });
  return result;
}

template <Parameter V, class... Callbacks>
constexpr bool are_sound_callbacks() {
  constexpr bool callbacks_fit = (Callback<Callbacks, V> && ...);
  static_assert(callbacks_fit,
                "descent: write a callback as f(const descent::Iterate<V>& at), returning nothing "
                "or a descent::Control");
  return callbacks_fit;
}

}  // namespace detail

/// Minimizes `f` from `start`. An optimizer passed by name continues from its state and keeps it.
/// Callbacks see the start and every iterate after it. Numerical outcomes are reported in
/// `Result::stop`; mistakes in the call throw std::invalid_argument.
template <Minimizer M, class F, class X = ParametersOf<M>, class... Callbacks>
Result<ParametersOf<M>> minimize(M&& optimizer, F&& f, const X& start,
                                 const MinimizeOptions<ParametersOf<M>>& options = {},
                                 Callbacks&&... callbacks) {
  constexpr bool callbacks_fit = detail::are_sound_callbacks<ParametersOf<M>, Callbacks...>();
  if constexpr (detail::is_sound_call<M, detail::Callable<F>, X>() && callbacks_fit) {
    return detail::run_minimize(detail::processes_of(detail::unwrapped(f)), optimizer,
                                detail::unwrapped(f), start, options,
                                detail::unwrapped(callbacks)...);
  } else {
    return {};
  }
}

}  // namespace descent
