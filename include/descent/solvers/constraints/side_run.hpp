#pragma once

#include <utility>

#include "descent/lbfgs.hpp"
#include "descent/solvers/constraints/lagrangian.hpp"

namespace descent::detail {

/// The bounds of a problem, closed around the entries that the optimizer keeps frozen.
template <Minimizer M, Parameter V>
Bounds<V> bounds_for([[maybe_unused]] const M& optimizer, const Box<ScalarOf<V>>& box, const V& x) {
  using T = ScalarOf<V>;
  V lower = x;
  V upper = x;
  const auto open = [&](Index i) {
    data_of(lower)[i] = box ? box.lower[i] : -largest_finite<T>;
    data_of(upper)[i] = box ? box.upper[i] : largest_finite<T>;
  };
  const auto open_unless_frozen = [&](const Plan<T>& plan) {
    for (Index i = 0; i < size_of(x); ++i) {
      if (!plan.segments().holding(i)->frozen) open(i);
    }
  };
  if constexpr (BuiltInOptimizer<M>) {
    open_unless_frozen(Access::engine(optimizer).plan);
  } else if constexpr (Optimizer<M>) {
    open_unless_frozen(plan_of(optimizer));
  } else {
    open_unless_frozen(Plan<T>(0));
  }
  return {lower, upper};
}

/// Minimizes `factor` times another merit of the same problem, by L-BFGS whatever the optimizer,
/// for its verdict. The evaluations count as the problem's.
template <Minimizer M, Parameter V, class L>
Result<V> side_run(const M& optimizer, Problem<V, L>& problem, const V& start, Merit merit,
                   Wide<ScalarOf<V>> factor) {
  constexpr std::int64_t most_iterations = 1000;  // no callback can stop it
  V x = start;
  const auto evaluate = [&](const V& at, V& g) {
    const Wide<ScalarOf<V>> value = problem.evaluate(x = at, g);
    flat(g) *= static_cast<ScalarOf<V>>(factor);
    return factor * value;
  };
  if (!problem.can_evaluate()) return {.x = start, .stop = Stop::max_evaluations};
  problem.objective().state().merit = merit;
  Result<V> result =
      minimize(LBFGS<V>(), FunctionRef<Wide<ScalarOf<V>>(const V&, V&)>(evaluate), start,
               {.max_iterations = most_iterations,
                .max_evaluations = problem.evaluations_left(),
                .bounds = bounds_for(optimizer, problem.box(), start)});
  problem.objective().state().merit = Merit::lagrangian;
  return result;
}

}  // namespace descent::detail
