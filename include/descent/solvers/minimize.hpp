#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "descent/core/callback_list.hpp"
#include "descent/core/problem.hpp"
#include "descent/core/square_matrix.hpp"
#include "descent/termination/advice.hpp"
#include "descent/termination/termination.hpp"

// The one loop of `minimize`, `least_squares` and `subject_to`.

namespace descent {

/// Anything that `minimize` can run: an Optimizer, or LBFGS.
template <class M>
concept Minimizer =
    Parameter<ParametersOf<M>> && requires(std::remove_cvref_t<M>& method) { method.reset(); };

namespace detail {

/// One method's way from point to point, made by `start_search(method, problem)`, which is found by
/// argument-dependent lookup. The iterate arrives inside the bounds and evaluated, with a finite
/// value or not. The search sets its `gradient_norm`.
///
/// `advance` is called only while an evaluation is left. It either moves the iterate and returns
/// nothing, or leaves it and returns why the run ends. The optional members are `stop_at_limit`,
/// which may give a better reason than a limit, `value`, if callbacks are not to see the iterate's,
/// `euclidean_norm`, `segments` with the penalties, and `finish`, which comes last.
template <class S>
concept Search = requires(S& search) {
  { search.converged() } -> std::same_as<bool>;
  { search.advance() } -> std::same_as<std::optional<Stop>>;
  { search.diagnose(Stop{}) } -> std::same_as<Diagnosis>;
  { search.has_rate() } -> std::same_as<bool>;
  { search.learning_rate() } -> std::same_as<double>;
};

/// The number of variables that a run's stack has room for. A dynamic size gets enough for the
/// small problems, where the heap would cost a good part of the time.
template <Parameter V>
inline constexpr Index size_on_stack = size_if_small<V> > 0 ? size_if_small<V> : 10;

/// A method that needs a workspace of its own has a member `workspace_bytes`.
template <Minimizer M, Parameter V = ParametersOf<M>>
constexpr std::size_t workspace_bytes() {
  constexpr std::size_t bytes = Termination<ScalarOf<V>>::workspace_bytes(size_on_stack<V>);
  if constexpr (requires { M::workspace_bytes; }) {
    return bytes + M::workspace_bytes;
  } else {
    return bytes;
  }
}

/// Whether anything can end a run between two evaluations: a callback here, or on another rank.
template <Processes P, class List>
inline constexpr bool needs_polls =
    List::watches_evaluations || !std::same_as<std::decay_t<P>, Serial>;

/// Shows the iterate to the callbacks.
template <Search S, Parameter V, class... Callbacks>
DESCENT_INLINE std::optional<Stop> show(S& search, const TypedEvaluator<V>& f,
                                        CallbackList<V, Callbacks...>& callbacks,
                                        std::int64_t iteration, std::int64_t max_iterations) {
  Iterate<V> at{iteration,
                f.x,
                f.iterate.value,
                f.gradient,
                search.learning_rate(),
                f.iterate.gradient_norm,
                max_iterations};
  if constexpr (requires { search.value(); }) at.value = search.value();
  const auto segments = [&]() -> Segments<ScalarOf<V>> {
    if constexpr (requires { search.segments(); }) return search.segments();
    return {};
  };
  at.penalties.segments = segments;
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

/// Returns why the run ended.
template <Search S, Parameter V, Processes P, class... Callbacks>
DESCENT_INLINE Stop iterate(S& search, TypedEvaluator<V>& f, P& processes,
                            CallbackList<V, Callbacks...>& callbacks, std::int64_t max_iterations,
                            std::int64_t& iterations) {
  if (!is_finite(f.iterate.value) || is_nan(f.iterate.gradient_norm)) return Stop::non_finite;
  for (;; ++iterations) {
    const std::optional<Stop> stop = processes.poll([&]() -> std::optional<Stop> {
      if constexpr (sizeof...(Callbacks) == 0) {
        return std::nullopt;
      } else {
        const std::optional<Stop> reply = show(search, f, callbacks, iterations, max_iterations);
        return reply ? reply : callbacks.on_evaluation();
      }
    });
    if constexpr (needs_polls<P, CallbackList<V, Callbacks...>>) f.skip_poll();
    if (search.converged()) return Stop::converged;
    if (stop) return *stop;
    if (iterations == max_iterations) return at_limit(search, Stop::max_iterations);
    if (f.is_at_limit()) return at_limit(search, f.limit());
    if (const std::optional<Stop> end = search.advance()) return *end;
  }
}

template <Processes P, Minimizer M, Parameter V, Objective<V> F, Like<V> X,
          Callback<V>... Callbacks>
Result<V> run_minimize(P&& processes, M& method, F& f, const X& start,
                       const MinimizeOptions<V>& options, Callbacks&... each_callback) {
  using List = CallbackList<V, Callbacks...>;
  Result<V> result;
  processes.run([&]() DESCENT_INLINE_LAMBDA {
    StackWorkspace<workspace_bytes<M>()> workspace;
    Problem<V, F> problem(workspace, f, checked_start<V>(start), options);
    List callbacks(processes.is_root(), each_callback...);
    processes.start(problem.x, sizeof...(Callbacks) > 0, method, options);
    project_start(method, problem.bounds, problem.x);
    callbacks.on_start({.follows_rate = follows_rate(method)});
    const auto poll = [&] { return processes.poll([&] { return callbacks.on_evaluation(); }); };
    if constexpr (needs_polls<P, List>) problem.poll_with(poll);

    const ObjectiveRun<F> objective_run(f);
    problem.iterate.value =
        evaluate_stoppable<List::may_stop, P>([&] { return problem.evaluate_iterate(); });
    auto search = start_search(method, problem);
    Stop stop =
        iterate(search, problem, processes, callbacks, options.max_iterations, result.iterations);
    const Diagnosis diagnosis = search.diagnose(stop);
    if (stop == Stop::converged && diagnosis == Diagnosis::wrong_gradient) stop = Stop::stalled;
    result.stop = processes.agree(stop).value_or(stop);
    if (result.stop == stop) result.diagnosis = diagnosis;
    result.advice =
        advice_for(result.stop, result.diagnosis, {search.has_rate(), ComputesGradient<F>});

    problem.skip_poll();  // the one evaluation that a fit may need for its errors is not refused
    if constexpr (requires { search.finish(); }) search.finish();
    callbacks.on_end(result.stop);
    if (result.stop == Stop::plateau || result.diagnosis == Diagnosis::unbounded)
      result.runaway = std::move(problem.runaway);
    result.x = std::move(problem.x);
    result.value = problem.iterate.value;
    result.gradient_norm = problem.iterate.gradient_norm;
    result.evaluations = problem.evaluations();
    result.calls = calls_of(f, result.evaluations);
  });
  result.bounds = options.bounds;
  return result;
}

/// The result of `run(options)`. To a solver, an entry is fixed by bounds that are equal.
template <Parameter V, class X, std::invocable<const MinimizeOptions<V>&> Run>
DESCENT_INLINE auto with_fixed_as_bounds(const MinimizeOptions<V>& options, const X& start,
                                         const Run& run) {
  const auto run_fixed = [&]() DESCENT_NOINLINE {
    auto result =
        run({options.max_iterations, options.max_evaluations, options.gradient_tolerance,
             options.bounds.fixing(options.fixed, checked_start<V>(start)), options.x_tolerance});
    result.fixed = options.fixed;
    return result;
  };
  return options.fixed.empty() ? run(options) : run_fixed();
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
    const auto run = [&](const MinimizeOptions<ParametersOf<M>>& own) DESCENT_INLINE_LAMBDA {
      return detail::run_minimize(detail::processes_of(detail::unwrapped(f)), optimizer,
                                  detail::unwrapped(f), start, own,
                                  detail::unwrapped(callbacks)...);
    };
    return detail::with_fixed_as_bounds(options, start, run);
  } else {
    return {};
  }
}

}  // namespace descent
