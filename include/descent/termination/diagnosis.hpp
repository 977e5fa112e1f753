#pragma once

#include <cmath>
#include <optional>

#include "descent/termination/probes.hpp"
#include "descent/termination/progress.hpp"

namespace descent::detail {

template <Real T>
struct MethodTraits {
  bool has_rate = false;         ///< the user gives one, so f may rise
  bool uses_test_steps = false;  ///< it goes on from the test's Newton step or lower point
  bool decays = false;           ///< decoupled decay keeps it from the minimum of f
  /// The penalties that the method adds for itself, which the test must add too.
  std::optional<Segments<T>> penalties{};
};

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

/// A fault of f or of its gradient.
template <Real T>
Diagnosis diagnose_objective(Evaluator<T>& f, const RunProgress<T>& progress,
                             const MethodTraits<T>& method, Wide<T> noise, const T* start) {
  if (noise >
      cancellation_error<T>(f.here().value) + cancellation_error<T>(progress.start_value())) {
    return Diagnosis::noisy;
  }
  const Wide<T> gradient_norm = f.iterate.gradient_norm;  // g may be that of a step taken back
  std::optional<typename Evaluator<T>::Regularization> penalties;
  if (method.penalties) penalties.emplace(f, *method.penalties);
  const Diagnosis fault = check_consistency(f, start);
  f.iterate.gradient_norm = gradient_norm;
  return fault;
}

/// For a run that was still moving.
template <Real T>
Diagnosis diagnose_trend(Evaluator<T>& f, const RunProgress<T>& progress,
                         const MethodTraits<T>& method, bool at_limit) {
  const Diagnosis trend = progress.trend();
  if (!method.has_rate) {  // f rises only by design, or within its noise
    if (trend == Diagnosis::converging) return trend;
    return progress.shows_trend() ? Diagnosis::crawling : Diagnosis::none;
  }
  if (trend == Diagnosis::oscillating && f.value_noise() > 0) return Diagnosis::noisy;
  if (trend == Diagnosis::diverging) return trend;
  if (!at_limit) return Diagnosis::none;
  return method.decays && progress.shows_trend() && progress.has_settled()
             ? Diagnosis::held_by_decay
             : trend;
}

/// What a run has shown, besides why it ended. `noise` is that in f, as far as it is known.
template <Real T>
DESCENT_COLD Diagnosis diagnose_run(Evaluator<T>& f, Stop stop, const RunProgress<T>& progress,
                                    const MethodTraits<T>& method, Wide<T> noise, const T* start) {
  if (stop == Stop::converged || stop == Stop::saddle || stop == Stop::plateau) {
    // With a penalty or decay, f itself may rightly rise.
    const bool may_rise = method.decays || (method.penalties && method.penalties->penalize());
    return method.has_rate && !may_rise && progress.is_above_start() ? Diagnosis::above_start
                                                                     : Diagnosis::none;
  }
  const bool stuck = stop == Stop::stalled || stop == Stop::line_search;
  const bool at_limit = stop == Stop::max_iterations || stop == Stop::max_evaluations;
  if (!stuck && !at_limit && !(stop == Stop::non_finite && method.has_rate)) return Diagnosis::none;
  if (progress.trend() == Diagnosis::unbounded) return Diagnosis::unbounded;

  // Under a rate, the objective is suspect only where f has risen. A tolerance of 0 forbids probes.
  const bool has_risen = progress.shows_trend() && progress.has_risen();
  if (method.has_rate ? !stuck && has_risen && (!f.has_tolerance || f.tolerance > 0) : stuck) {
    const Diagnosis fault = diagnose_objective(f, progress, method, noise, start);
    if (fault != Diagnosis::none) return fault;
  }
  if (stuck) {
    const bool has_moved = f.iterate.value != progress.start_value();
    return method.decays && has_moved ? Diagnosis::held_by_decay : Diagnosis::none;
  }
  return diagnose_trend(f, progress, method, at_limit);
}

}  // namespace descent::detail
