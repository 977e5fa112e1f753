#pragma once

#include <cmath>

#include "descent/core/diagnosis.hpp"
#include "descent/termination/differences.hpp"

namespace descent::detail {

/// Whether f is noisy or its gradient wrong, from three evaluations: at x again, and at two short
/// steps along d. Over a short step, the mean of the two slopes gives the change of a smooth f.
template <Real T>
DESCENT_NOINLINE Diagnosis check_consistency(const Evaluator<T>& f, const PointView<T>& point,
                                             const T* d) {
  using W = Wide<T>;
  constexpr T shrink = T{1} / 16;
  GradientDifferences<T> differences(f, point);
  const W noise = cancellation_error<T>(point.value);
  const Probe<T> again = differences.probe(d, 0);
  if (again.finite && std::abs(again.rise) > noise) return Diagnosis::noisy;

  const Probe<T> longer = differences.probe(d, shrink);
  const Probe<T> shorter = differences.probe(d, shrink * shrink);
  // Across a kink the change still lies between the two slopes.
  const auto contradicts = [&](const Probe<T>& probe) {
    return probe.finite && std::abs(probe.misfit()) >
                               noise + std::abs(probe.curvature) + (std::abs(probe.slope) / 2);
  };
  if (!contradicts(longer) || !contradicts(shorter)) return Diagnosis::none;
  const bool proportional =
      4 * std::abs((shorter.misfit() / shrink) - longer.misfit()) < std::abs(longer.misfit());
  return proportional ? Diagnosis::wrong_gradient : Diagnosis::noisy;
}

}  // namespace descent::detail
