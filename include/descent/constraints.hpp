#pragma once

#include <concepts>
#include <ostream>
#include <tuple>
#include <type_traits>
#include <utility>

#include "descent/lbfgs.hpp"
#include "descent/solvers/constrained_search.hpp"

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
/// Lagrangian.
template <Parameter V>
struct ConstrainedResult : Result<V> {
  Wide<ScalarOf<V>> violation = 0;            ///< the most by which a constraint misses its limit
  bool feasible = false;                      ///< whether all are met, within the tolerance
  Eigen::VectorX<ScalarOf<V>> constraints{};  ///< their values, in the order given
  /// How the least f changes with each one's limit: at least 0 for `at_least`, at most 0 for
  /// `at_most`, and 0 if it is inactive. They are NaN if the constraints cannot be met.
  Eigen::VectorX<ScalarOf<V>> multipliers{};
  Index most_violated = -1;  ///< the constraint that has that violation, if there is any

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

template <Parameter V, Real T>
void report_constraints(ConstrainedResult<V>& result, const LagrangianState<T>& state,
                        const V& start) {
  const Penalty<T>& penalty = state.penalty;
  const auto count = static_cast<Eigen::Index>(penalty.count());
  result.constraints.resize(count);
  result.multipliers.resize(count);
  for (Eigen::Index i = 0; i < count; ++i) {
    result.constraints[i] = static_cast<T>(state.current.constraints.data()[i]);
    result.multipliers[i] = static_cast<T>(
        result.stop == Stop::infeasible ? not_a_number() : penalty.multiplier(state.current, i));
    const Wide<T> miss = std::abs(penalty.excess(state.current, i));
    if (is_finite(result.violation) && (!is_finite(miss) || miss > result.violation)) {
      result.violation = miss;
      result.most_violated = i;
    }
  }
  result.feasible = penalty.is_feasible(state.current, data_of(start));
}

template <Minimizer M, class X, class F, class... Cs, class... Callbacks,
          Parameter V = ParametersOf<M>>
ConstrainedResult<V> run_constrained(M& optimizer, const Constrained<F, Cs...>& problem,
                                     const X& start,
                                     const MinimizeOptions<ParametersOf<M>>& options,
                                     Callbacks&... callbacks) {
  constexpr bool is_serial = !Collective<Callable<F>> && (!Collective<Callable<Cs>> && ...);
  static_assert(is_serial, "descent: subject_to runs in one process, so it cannot take mpi::sum");
  ConstrainedResult<V> result;
  if constexpr (is_serial && is_sound_call<M, Callable<F>, X>() &&
                (is_sound_constraint<Callable<Cs>, V>() && ...)) {
    V x = checked_start<V>(start);
    project_start(optimizer, options.bounds.box_for(x), x);
    Lagrangian<V, Callable<F>, Constraint<Cs>...> lagrangian(unwrapped(problem.objective),
                                                             problem.constraints);
    MultiplierMethod<M> method{optimizer};
    static_cast<Result<V>&>(result) =
        run_minimize(Serial{}, method, lagrangian, x, options, callbacks...);
    result.calls = calls_of(unwrapped(problem.objective), result.evaluations);
    report_constraints(result, lagrangian.state(), x);
  }
  return result;
}

}  // namespace detail

/// `minimize` for what `subject_to` returns, by an augmented Lagrangian around the optimizer. The
/// iterates keep to the bounds, but meet the constraints only at the end.
template <Minimizer M, detail::HasConstraints F, class X = ParametersOf<M>, class... Callbacks>
ConstrainedResult<ParametersOf<M>> minimize(M&& optimizer, F&& f, const X& start,
                                            const MinimizeOptions<ParametersOf<M>>& options = {},
                                            Callbacks&&... callbacks) {
  if constexpr (detail::are_sound_callbacks<ParametersOf<M>, Callbacks...>()) {
    const auto run = [&](const MinimizeOptions<ParametersOf<M>>& own) {
      return detail::run_constrained(optimizer, detail::unwrapped(f), start, own,
                                     detail::unwrapped(callbacks)...);
    };
    if constexpr (detail::Like<X, ParametersOf<M>>) {
      return detail::with_fixed_as_bounds(options, start, run);
    } else {
      return run(options);  // which explains the mistake
    }
  } else {
    return {};
  }
}

}  // namespace descent
