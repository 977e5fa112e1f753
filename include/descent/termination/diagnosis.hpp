#pragma once

#include <cmath>
#include <optional>

#include "descent/derivatives/differences/wrong_slope.hpp"
#include "descent/support/random.hpp"
#include "descent/termination/probes.hpp"
#include "descent/termination/progress.hpp"

namespace descent::detail {

template <Real T>
struct MethodTraits {
  bool has_rate = false;         ///< the user gives one, so f may rise
  bool uses_test_steps = false;  ///< it goes on from the test's Newton step or lower point
  bool decays = false;           ///< decay, or a penalty under clipping, keeps it from the minimum
  /// The penalties that the method adds for itself, which the test must add too.
  std::optional<Segments<T>> penalties{};

  [[nodiscard]] bool is_penalized() const { return penalties && penalties->penalize(); }
};

/// Whether f has a pole or is noisy, or its gradient is wrong, from up to three evaluations a short
/// way downhill. `start` may be null.
template <Real T>
DESCENT_COLD Diagnosis check_slope(Evaluator<T>& f, const T* start) {
  using W = Wide<T>;
  const PointView<T> here = f.here();
  const W noise = cancellation_error<T>(here.value);
  const W norm = f.iterate.gradient_norm;
  const Axes<T> axes(f, start != nullptr ? start : here.x, 0);
  Probes<T> probes(f, axes);
  const Table<T> d(f.workspace, f.size);
  SplitMix64 random(0);
  for (Index i = 0; i < f.size; ++i) {
    // A change of f over this step stands out from the noise, and one of the slope does not yet.
    const W share = norm > 0 ? -here.g[i] / norm : random.uniform() - 0.5;
    d[0][i] = axes.is_free(i) ? static_cast<T>(share * root_of_epsilon<T>(3) * axes.scale(i)) : 0;
  }
  bool is_irregular = true;
  const auto misfit_at = [&](W k) -> W {
    const Probe<T> probe = probes.along(d[0], static_cast<T>(k));
    // Across a kink, the change of f still lies between those that the two slopes give.
    const W slope = (2 * (probe.rise - probe.misfit)) - probe.end_slope;
    is_irregular =
        is_irregular && probe.finite &&
        std::abs(probe.misfit) > noise + std::abs(probe.end_slope - slope) + (std::abs(slope) / 2);
    return probe.finite ? probe.misfit : not_a_number();
  };
  constexpr W shorter = -0.25;
  constexpr W further = 16;  // rounding can tilt f over a short way, but not over this too
  const W misfit = misfit_at(1);
  if (const W value = f.trial.value; !is_finite(value) && !is_nan(value) && std::signbit(value))
    return Diagnosis::unbounded;
  if (is_finite(misfit) && std::abs(shorter * misfit) <= noise) return Diagnosis::none;
  if (is_slope_wrong<W>(misfit, {shorter, further}, misfit_at) && !f.estimates_gradient())
    return Diagnosis::wrong_gradient;
  return is_irregular ? Diagnosis::noisy : Diagnosis::none;
}

/// The same after one more evaluation at the iterate, which shows an f that is random.
template <Real T>
DESCENT_COLD Diagnosis check_consistency(Evaluator<T>& f, const T* start) {
  const std::optional<PointView<T>> again = f.evaluate_again();
  if (!again || !is_finite(again->value)) return Diagnosis::none;
  if (std::abs(f.trial.value - f.iterate.value) > cancellation_error<T>(f.iterate.value))
    return Diagnosis::noisy;
  const Wide<T> norm = f.gradient_norm(*again);
  if (is_nan(norm)) return Diagnosis::none;
  f.accept(norm);
  return check_slope(f, start);
}

/// A fault of f or of its gradient.
template <Real T>
Diagnosis diagnose_objective(Evaluator<T>& f, const RunProgress<T>& progress,
                             const MethodTraits<T>& method, Wide<T> noise, const T* start) {
  const Wide<T> gradient_norm = f.iterate.gradient_norm;  // g may be that of a step taken back
  std::optional<typename Evaluator<T>::Regularization> penalties;
  if (method.penalties) penalties.emplace(f, *method.penalties);
  const Diagnosis fault = check_consistency(f, start);
  f.iterate.gradient_norm = gradient_norm;
  const Wide<T> usual =
      cancellation_error<T>(f.iterate.value) + cancellation_error<T>(progress.start_value());
  return fault != Diagnosis::unbounded && noise > usual ? Diagnosis::noisy : fault;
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

/// For a run that has come to rest.
template <Real T>
Diagnosis diagnose_stationary_point(Evaluator<T>& f, const RunProgress<T>& progress,
                                    const MethodTraits<T>& method, const T* start) {
  // A gradient that is never written meets any tolerance at once.
  const bool is_suspect = f.has_tolerance && progress.steps() == 0 && !f.computes_gradient &&
                          dot(f.iterate.g, f.iterate.g, f.size) == 0;
  if (is_suspect && diagnose_objective(f, progress, method, 0, start) == Diagnosis::wrong_gradient)
    return Diagnosis::wrong_gradient;
  // With a penalty or decay, f itself may rightly rise.
  const bool may_rise = method.decays || method.is_penalized();
  return method.has_rate && !may_rise && progress.is_above_start() ? Diagnosis::above_start
                                                                   : Diagnosis::none;
}

/// What a run has shown, besides why it ended. `noise` is that in f, as far as it is known.
template <Real T>
DESCENT_COLD Diagnosis diagnose_run(Evaluator<T>& f, Stop stop, const RunProgress<T>& progress,
                                    const MethodTraits<T>& method, Wide<T> noise, const T* start) {
  if (stop == Stop::converged || stop == Stop::saddle || stop == Stop::plateau) {
    return diagnose_stationary_point(f, progress, method, start);
  }
  const bool stuck = stop == Stop::stalled || stop == Stop::line_search;
  const bool at_limit = stop == Stop::max_iterations || stop == Stop::max_evaluations;
  if (!stuck && !at_limit && !(stop == Stop::non_finite && method.has_rate)) return Diagnosis::none;
  if (progress.trend() == Diagnosis::unbounded) {
    f.record_runaway(LongMoves<T>(f.iterate.x, start, f.size));
    return Diagnosis::unbounded;
  }

  // Under a rate, the objective is suspect only where f has risen. A tolerance of 0 forbids probes.
  const bool has_risen = progress.shows_trend() && progress.has_risen();
  if (method.has_rate ? !stuck && has_risen && (!f.has_tolerance || f.tolerance > 0) : stuck) {
    const Diagnosis fault = diagnose_objective(f, progress, method, noise, start);
    // A run without a rate has stalled only if the stopping test has found the gradient right.
    const bool is_cleared =
        stop == Stop::stalled && !method.has_rate && fault == Diagnosis::wrong_gradient;
    if (fault != Diagnosis::none && !is_cleared) return fault;
  }
  if (stuck) {
    const bool has_moved = f.iterate.value != progress.start_value();
    return method.decays && (has_moved || method.is_penalized()) ? Diagnosis::held_by_decay
                                                                 : Diagnosis::none;
  }
  return diagnose_trend(f, progress, method, at_limit);
}

}  // namespace descent::detail
