#pragma once

#include <algorithm>

#include "descent/solvers/orthant.hpp"
#include "descent/termination/assess.hpp"

namespace descent::detail {

/// A rule minimizes f + l2 |x|² / 2 over the entries that are not frozen. Adds that penalty to g,
/// and returns its value.
template <Real T>
DESCENT_NOINLINE Wide<T> add_penalty(const Segments<T>& segments, const T* x, T* g, Index size) {
  Wide<T> penalty = 0;
  Index i = 0;
  for (const Segment<T>& segment : segments) {
    for (; i < (std::min)(segment.end, size); ++i) {
      g[i] = segment.frozen ? 0 : g[i] + product(segment.l2, x[i]);
      if (!segment.frozen) penalty += product<Wide<T>>(segment.l2 * x[i], x[i]) / 2;
    }
  }
  return penalty;
}

/// Calls `use(evaluator, point)` with what a rule minimizes, and the point as that sees it. Under
/// l1 the evaluator's box is the point's orthant.
template <Parameter V, Objective<V> F, Real T = ScalarOf<V>>
void with_penalty(Problem<V, F>& problem, const Point<V>& point, const Segments<T>& segments,
                  FunctionRef<void(const Evaluator<T>&, const PointView<T>&)> use) {
  const Index size = size_of(point.x);
  V gradient = point.gradient;
  V trial_x = point.x;
  V trial_gradient = point.x;
  const Orthant<T> orthant(segments, problem.box(), data_of(point.x), data_of(gradient), size);
  const auto penalized = [&](const V& x, V& g, Wide<T> value) {
    zero_blocked_infinities(problem.box(), data_of(x), data_of(g), size);
    value += add_penalty(segments, data_of(x), data_of(g), size);
    value += orthant.add_penalty(data_of(x), data_of(g));
    return PointView<T>{data_of(x), data_of(g), value};
  };
  const auto can_evaluate = [&] { return problem.can_evaluate(); };
  const auto evaluate = [&] {
    return penalized(trial_x, trial_gradient, problem.evaluate(trial_x, trial_gradient));
  };
  use({size, orthant.box(), data_of(trial_x), can_evaluate, evaluate},
      penalized(point.x, gradient, point.value));
}

}  // namespace descent::detail
