#pragma once

#include <concepts>
#include <ostream>
#include <tuple>
#include <type_traits>
#include <utility>

#include "descent/lbfgs.hpp"
#include "descent/solvers/constrained_search.hpp"
#include "descent/solvers/constraints/covariance.hpp"
#include "descent/standard_errors.hpp"

namespace descent {

/// lower ≤ function(x) ≤ upper.
template <std::move_constructible C>
struct Constraint {
  C function;
  detail::ConstraintLimit lower;
  detail::ConstraintLimit upper;
};

/// `c` is an objective in any of its forms, or gives a vector as the residuals of `least_squares`
/// do. A limit is one number, or an Eigen vector with one for each entry.
namespace constraint {

template <std::move_constructible C>
Constraint<C> between(C c, detail::ConstraintLimit lower, detail::ConstraintLimit upper) {
  return {std::move(c), std::move(lower), std::move(upper)};
}

template <std::move_constructible C>
Constraint<C> equal_to(C c, const detail::ConstraintLimit& value) {
  return between(std::move(c), value, value);
}

template <std::move_constructible C>
Constraint<C> at_least(C c, detail::ConstraintLimit lower) {
  return between(std::move(c), std::move(lower), detail::hidden_infinity<double>());
}

template <std::move_constructible C>
Constraint<C> at_most(C c, detail::ConstraintLimit upper) {
  return between(std::move(c), -detail::hidden_infinity<double>(), std::move(upper));
}

}  // namespace constraint

/// An objective with its constraints, for `minimize` and `multi_start`.
template <std::move_constructible F, std::move_constructible... Cs>
struct Constrained {
  // As in std::function, a const wrapper may call a functor that counts or caches.
  mutable F objective;
  mutable std::tuple<Constraint<Cs>...> constraints;
};

template <std::move_constructible F, std::move_constructible... Cs>
Constrained<F, Cs...> subject_to(F f, Constraint<Cs>... constraints) {
  return {std::move(f), {std::move(constraints)...}};
}

/// The end of a run with constraints. Its value is that of f, and its gradient that of the
/// Lagrangian. Under SQP, a problem of a fixed size has a fixed `Count` of constraints.
template <Parameter V, int Count = Eigen::Dynamic>
struct ConstrainedResult : Result<V> {
  Wide<ScalarOf<V>> violation = 0;  ///< the most by which a constraint misses its limit
  bool feasible = false;            ///< whether all are met, within the tolerance
  Eigen::Vector<ScalarOf<V>, Count> constraints{};  ///< their values, in the order given
  /// How the least f changes with each one's limit: at least 0 for `at_least`, at most 0 for
  /// `at_most`, and 0 if it is inactive. They are NaN if the constraints cannot be met.
  Eigen::Vector<ScalarOf<V>, Count> multipliers{};
  Index most_violated = -1;  ///< the constraint that has that violation, if there is any

  template <std::same_as<ConstrainedResult<V>> Dynamic>
    requires(Count != Eigen::Dynamic)
  operator Dynamic() const {
    return {*this, violation, feasible, constraints, multipliers, most_violated};
  }

  friend std::ostream& operator<<(std::ostream& out, const ConstrainedResult& result) {
    out << static_cast<const Result<V>&>(result);
    if (result.feasible)
      return out << " The constraints are met, within " << result.violation << '.';
    if (!detail::is_finite(result.violation)) {
      return out << " Constraint " << result.most_violated << " is not finite.";
    }
    return out << " Constraint " << result.most_violated << " misses its limit by "
               << result.violation << '.';
  }
};

namespace detail {

template <class F>
inline constexpr bool is_constrained = false;
template <class F, class... Cs>
inline constexpr bool is_constrained<Constrained<F, Cs...>> = true;

template <class F>
concept HasConstraints = is_constrained<std::remove_cv_t<Callable<F>>>;

template <Parameter V, class F, class... Cs>
ConstrainedFunctions<V, Callable<F>, Constraint<Cs>...> functions_of(
    const Constrained<F, Cs...>& problem, ConstrainedState<ScalarOf<V>>& state) {
  return {unwrapped(problem.objective), problem.constraints, state};
}

/// A method that needs no augmented Lagrangian around it.
template <class M>
concept TakesConstraints = std::remove_cvref_t<M>::takes_constraints;

template <Parameter V, int Count, Real T>
void report_constraints(ConstrainedResult<V, Count>& result, const ConstrainedState<T>& state) {
  const auto count = static_cast<Eigen::Index>(state.limits.count());
  result.constraints.resize(count);
  result.multipliers.resize(count);
  for (Eigen::Index i = 0; i < count; ++i) {
    result.constraints[i] = static_cast<T>(state.current.constraints[i]);
    result.multipliers[i] =
        static_cast<T>(result.stop == Stop::infeasible ? not_a_number() : state.multipliers[i]);
    const Wide<T> miss = std::abs(state.limits.excess(state.current, i));
    if (is_finite(result.violation) && (!is_finite(miss) || miss > result.violation)) {
      result.violation = miss;
      result.most_violated = i;
    }
  }
  result.feasible = state.limits.are_met(state.current);
}

template <Minimizer M, class X, class F, class... Cs, class... Callbacks,
          Parameter V = ParametersOf<M>>
auto run_constrained(M& optimizer, const Constrained<F, Cs...>& problem, const X& start,
                     const MinimizeOptions<ParametersOf<M>>& options, Callbacks&... callbacks) {
  constexpr bool is_serial = !Collective<Callable<F>> && (!Collective<Callable<Cs>> && ...);
  static_assert(is_serial, "descent: subject_to runs in one process, so it cannot take mpi::sum");
  if constexpr (is_serial && are_sound_callbacks<V, Callbacks...>() &&
                is_sound_call<M, Callable<F>, X>() &&
                (is_sound_constraint<Callable<Cs>, V>() && ...)) {
    using Functions = ConstrainedFunctions<V, Callable<F>, Constraint<Cs>...>;
    ConstrainedResult<V, TakesConstraints<M> ? Functions::count : Eigen::Dynamic> result;
    const auto run = [&](auto& method, ConstrainedState<ScalarOf<V>>& state, const auto& x) {
      Functions functions = functions_of<V>(problem, state);
      static_cast<Result<V>&>(result) =
          run_minimize(Serial{}, method, functions, x, options, callbacks...);
      report_constraints(result, state);
    };
    if constexpr (TakesConstraints<M>) {
      run(optimizer, state_of(optimizer), start);
    } else {
      V x = checked_start<V>(start);
      project_start(optimizer, options.bounds.box_for(x), x);
      MultiplierMethod<M> method{optimizer};
      ConstrainedState<ScalarOf<V>> state;
      run(method, state, x);
    }
    result.calls = calls_of(unwrapped(problem.objective), result.evaluations);
    return result;
  } else {
    return ConstrainedResult<V>{};
  }
}

}  // namespace detail

/// `minimize` for what `subject_to` returns: by SQP, or by an augmented Lagrangian around any other
/// optimizer. The iterates keep to the bounds, but meet the constraints only at the end. It returns
/// a ConstrainedResult.
template <Minimizer M, detail::HasConstraints F, class X = ParametersOf<M>, class... Callbacks>
auto minimize(M&& optimizer, F&& f, const X& start,
              const MinimizeOptions<ParametersOf<M>>& options = {}, Callbacks&&... callbacks) {
  const auto run = [&](const MinimizeOptions<ParametersOf<M>>& own) {
    return detail::run_constrained(optimizer, detail::unwrapped(f), start, own,
                                   detail::unwrapped(callbacks)...);
  };
  if constexpr (detail::Like<X, ParametersOf<M>>) {
    return detail::with_fixed_as_bounds(options, start, run);
  } else {
    return run(options);  // which explains the mistake
  }
}

/// The covariance of an estimate under constraints, which `standard_errors` takes too. Those that
/// are at their limits at x count as equalities, and a parameter that they fix has a variance of 0.
template <detail::HasConstraints F, class X, Parameter V = detail::StartOf<X>>
SquareMatrix<V> covariance(F&& f, const X& x,
                           const HessianOptions<detail::StartOf<X>>& options = {}) {
  const V estimate = detail::checked_start<V>(x);
  const detail::Box<ScalarOf<V>> box = options.bounds.box_for(estimate);
  detail::require_within(box, detail::data_of(estimate), detail::size_of(estimate));
  detail::ConstrainedState<ScalarOf<V>> state;
  auto functions = detail::functions_of<V>(detail::unwrapped(f), state);
  return detail::constrained_covariance(
      functions, estimate, box, [](const auto& objective, const auto& free, const auto& bounds) {
        return covariance(objective, free, {.bounds = bounds});
      });
}

template <Parameter V>
struct LeastSquaresOptions;

template <detail::HasConstraints F, class X, class... Callbacks, Parameter V = detail::StartOf<X>>
auto least_squares(F&& /*problem*/, const X& /*start*/,
                   const LeastSquaresOptions<detail::StartOf<X>>& /*options*/ = {},
                   Callbacks&&... /*callbacks*/) {
  static_assert(!detail::HasConstraints<F>,
                "descent: least_squares takes bounds, but no other constraints; write the sum of "
                "squares as an objective f, and call minimize(descent::SQP<V>(), subject_to(f, "
                "...), start)");
  return ConstrainedResult<V>{};
}

}  // namespace descent
