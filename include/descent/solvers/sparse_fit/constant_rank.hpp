#pragma once

#include <algorithm>

#include "descent/solvers/least_squares/steps.hpp"
#include "descent/solvers/sparse_fit/sparse_system.hpp"

namespace descent::detail {

/// Whether the parameters that are redundant at the iterate are so everywhere, as when no pose of a
/// graph is fixed. Then the fit is a regular one in the others (the constant rank theorem). At a
/// symmetric saddle the rank is higher at a random point nearby, and at the end of a valley that
/// leads to infinity it is higher near the start.
template <Real T>
bool has_constant_rank(Evaluator<T>& f, const SparseResiduals<T>& latest,
                       FitSteps<T, SparseModel<T>>& steps, const T* start) {
  constexpr T distance = T{1} / 64;  // in scales; its square is still far above the rank tolerance
  SparseModel<T>& here = steps.model();
  SparseModel<T> there(f.workspace, here.scratch(), f.size);
  there.problem().take_precision(here.problem());
  SplitMix64 random(0);
  for (const T* const centre : {static_cast<const T*>(f.iterate.x), start}) {
    bool has_rank = false;
    for (Index j = 0; j < f.size; ++j) {
      const T move = distance * steps.scales()[j] * static_cast<T>(random.near_unit());
      const T moved = f.bounds.contains(j, centre[j] + move) ? centre[j] + move : centre[j] - move;
      const bool moves = steps.region().is_free(j) || here.is_unused(j);
      f.trial.x[j] =
          moves ? std::clamp(moved, f.bounds.lowest(j), f.bounds.highest(j)) : f.iterate.x[j];
      has_rank = has_rank || here.is_active(j);
    }
    if (!has_rank || !steps.evaluate() || !there.factor(latest, 1, f.bounds, f.trial.x) ||
        !there.has_redundancy_of(here, latest)) {
      return false;
    }
  }
  return true;
}

}  // namespace descent::detail
