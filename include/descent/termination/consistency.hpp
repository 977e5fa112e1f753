#pragma once

#include <cmath>

#include "descent/core/diagnosis.hpp"
#include "descent/termination/probes.hpp"

namespace descent::detail {

/// Whether f is noisy or its gradient wrong, from up to four evaluations: at the iterate again, and
/// a short way downhill. `start` may be null.
template <Real T>
DESCENT_COLD Diagnosis check_consistency(Evaluator<T>& f, const T* start) {
  using W = Wide<T>;
  const W noise = cancellation_error<T>(f.iterate.value);
  const std::optional<PointView<T>> again = f.evaluate_again();
  if (!again || !is_finite(again->value)) return Diagnosis::none;
  if (std::abs(f.trial.value - f.iterate.value) > noise) return Diagnosis::noisy;
  const W norm = f.gradient_norm(*again);
  if (is_nan(norm) || norm == 0) return Diagnosis::none;
  f.accept(norm);

  const PointView<T> here = f.here();
  const Table<T> vectors(f.workspace, f.size, 3);
  T* const d = vectors[0];
  const T fallback = fallback_scale(here.x, start != nullptr ? start : here.x, f.size);
  for (Index i = 0; i < f.size; ++i) {
    // A change of f over this step stands out from the noise, and one of the slope does not yet.
    const T step = root_of_epsilon<T>(3) *
                   variable_scale(here.x[i], start != nullptr ? start[i] : 0, fallback);
    const bool held = f.box.blocks(i, here.x[i], here.g[i]);
    d[i] = held ? 0 : static_cast<T>(-here.g[i] / norm * step);
  }
  Probes<T> probes(f);
  const Curvature<T> c = probes.multiply(d, vectors[1], vectors[2]);
  if (probes.is_gradient_wrong(d, c, noise)) return Diagnosis::wrong_gradient;
  // Across a kink, the change of f still lies between those that the two slopes give.
  const auto is_irregular = [&](const Probe<T>& probe) {
    return std::abs(probe.misfit()) >
           noise + std::abs(probe.curvature) + (std::abs(probe.slope) / 2);
  };
  return c.finite() && is_irregular(c.longer) && is_irregular(c.shorter) ? Diagnosis::noisy
                                                                         : Diagnosis::none;
}

}  // namespace descent::detail
