#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "descent/solvers/constraints/penalty.hpp"
#include "descent/solvers/lbfgs/search.hpp"

namespace descent::detail {

/// Minimizes the squared violation from `start`, and returns the verdict: by L-BFGS whatever the
/// optimizer, with its frozen entries but without its penalties. It moves the iterate.
template <Real T>
Stop minimize_violation(Evaluator<T>& f, ConstrainedState<T>& state,
                        const Segments<T>& of_optimizer, const Linearization<T>& start) {
  constexpr int most_iterations = 1000;  // no callback sees them
  Array<Segment<T>> segments;
  for (const Segment<T>& segment : of_optimizer) {
    segments.push_back({.end = segment.end, .frozen = segment.frozen});
  }
  const Wide<T> first = SquaredViolation<T>(state.limits).evaluate(start);
  SquaredViolation<T> violation(state.limits, first > 0 ? 1 / first : 1);
  Merit<T>* const outer = std::exchange(state.merit, &violation);
  const bool has_tolerance = std::exchange(f.has_tolerance, false);
  state.counts_f = false;

  std::copy_n(start.x.data(), f.size, f.iterate.x);
  f.iterate.value = violation.evaluate(start, f.iterate.g);
  QuasiNewton<T> method;
  method.resize(f.size, default_memory(f.size));
  auto search = method.search(f, {segments.data(), segments.size()});
  std::optional<Stop> stop;
  if (!is_finite(f.iterate.value + f.iterate.gradient_norm)) stop = Stop::non_finite;
  for (int k = 0; k < most_iterations && !stop; ++k) {
    stop = search.converged() ? Stop::converged : search.advance();
  }
  // The curvature jumps at each limit, so L-BFGS may find no way down and yet not confirm a
  // minimum. It is one if the slopes of the violated constraints cancel.
  const T length = (std::max)(largest_magnitude(f.iterate.x, f.size), state.limits.sizes().least);
  if ((stop == Stop::stalled || stop == Stop::line_search) &&
      f.iterate.gradient_norm * length * std::sqrt(first) <=
          distance_tolerance<T> * std::sqrt(f.iterate.value)) {
    stop = Stop::converged;
  }

  state.counts_f = true;
  state.merit = outer;
  f.has_tolerance = has_tolerance;
  return stop.value_or(Stop::max_iterations);
}

}  // namespace descent::detail
