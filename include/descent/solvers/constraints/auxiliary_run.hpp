#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "descent/solvers/constraints/lagrangian.hpp"
#include "descent/solvers/lbfgs/search.hpp"

namespace descent::detail {

/// Minimizes another merit of the same problem from `start`, for its verdict: by L-BFGS whatever
/// the optimizer, with its frozen entries but without its penalties or the caller's tolerance. It
/// moves the iterate.
template <Real T>
Stop auxiliary_run(Evaluator<T>& f, LagrangianState<T>& state, const Segments<T>& of_optimizer,
                   const T* start, Merit merit) {
  constexpr int most_iterations = 1000;  // no callback sees them
  std::vector<Segment<T>> segments;
  for (const Segment<T>& segment : of_optimizer) {
    segments.push_back({.end = segment.end, .frozen = segment.frozen});
  }
  const bool has_tolerance = std::exchange(f.has_tolerance, false);
  const Wide<T> tolerance = std::exchange(f.tolerance, 0);
  state.merit = merit;

  std::optional<Stop> stop;
  std::copy_n(start, f.size, f.trial.x);
  if (f.evaluate()) {
    f.accept(0);
    QuasiNewton<T> method;
    method.resize(f.size, default_memory(f.size));
    auto search = method.search(f, {segments.data(), std::ssize(segments)});
    if (!is_finite(f.iterate.value + f.iterate.gradient_norm)) stop = Stop::non_finite;
    for (int k = 0; k < most_iterations && !stop; ++k) {
      stop = search.converged() ? Stop::converged : search.advance();
    }
  } else {
    stop = f.limit();
  }

  state.merit = Merit::lagrangian;
  f.has_tolerance = has_tolerance;
  f.tolerance = tolerance;
  return stop.value_or(Stop::max_iterations);
}

}  // namespace descent::detail
