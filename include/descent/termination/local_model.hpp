#pragma once

#include <algorithm>
#include <cmath>

#include "descent/support/random.hpp"
#include "descent/termination/differences.hpp"

namespace descent::detail {

/// What the stopping test has measured around a point. The dense and the Krylov measurement both
/// fill it in, one conjugate direction at a time.
template <Real T>
struct LocalModel {
  using W = Wide<T>;

  /// The vectors like x that it needs.
  static constexpr Index vectors = 8;

  LocalModel(const Evaluator<T>& evaluator, const PointView<T>& at, T* storage)
      : f(evaluator), point(at), differences(evaluator, at), step(storage) {}

  [[nodiscard]] bool is_free(Index i) const { return scale[i] > 0; }
  [[nodiscard]] T step_for(Index i) const {
    return (std::max)(GradientDifferences<T>::step_for(point.x[i], scale[i]), least_step[i]);
  }

  /// A decrease of f that does not count, however far away it is.
  [[nodiscard]] W negligible() const { return noise + rounding; }

  /// Whether the verdict is known, so that no more need be measured.
  [[nodiscard]] bool is_settled() const { return found_lower || differences.exhausted(); }

  /// The largest entry of d, relative to the scale of its variable.
  [[nodiscard]] T relative_length(const T* d) const {
    T length = 0;
    for (Index i = 0; i < f.size; ++i) {
      if (is_free(i)) length = (std::max)(length, std::abs(d[i]) / scale[i]);
    }
    return length;
  }

  /// The same, relative to the step of a difference.
  [[nodiscard]] T length_in_steps(const T* d) const {
    T length = 0;
    for (Index i = 0; i < f.size; ++i) {
      if (d[i] != 0) length = (std::max)(length, std::abs(d[i]) / step_for(i));
    }
    return length;
  }

  /// Adds the minimum along d to the Newton step. d is conjugate to all earlier directions.
  void add_newton_term(const T* d, W slope, W curvature) {
    add_multiple(step, -slope / curvature, d, f.size);
    decrease += product(slope / curvature, slope) / 2;
  }

  /// Compares the values at two probes with their gradients. A misfit in proportion to the step, at
  /// a third probe too, is an error in the gradient. Any other shows the noise in f.
  DESCENT_COLD void check_values(const T* d, const Curvature<T>& c) {
    constexpr W agreement = 8;  // random misfits pass the first comparison about once in 50
    constexpr T further = 16;   // rounding can tilt f over a short way, but not over this too
    const W misfit = c.longer.misfit();
    const auto is_proportional = [&](const Probe<T>& probe, T ratio) {
      return probe.finite &&
             agreement * std::abs((probe.misfit() / ratio) - misfit) < std::abs(misfit);
    };
    if (!trusts_gradient && std::abs(c.shorter.misfit()) > negligible() &&
        is_proportional(c.shorter, c.ratio) &&
        is_proportional(differences.probe(d, further * c.step), further)) {
      const W newton = c.longer.curvature > 0 ? std::abs(misfit) / c.longer.curvature / 2 : further;
      hidden_decrease =
          (std::max)(hidden_decrease, (std::min)(newton, W{further}) * std::abs(misfit));
    } else if (c.is_resolved() && std::abs(misfit) <= further * std::abs(c.shorter.misfit())) {
      // Unlike noise, the misfit from a third derivative grows 64 times with the step.
      for (const Probe<T>& probe : {c.longer, c.shorter}) {
        // Rounding at a probe that is far above x says nothing of the noise at x.
        noise = (std::max)(noise,
                           (2 * std::abs(probe.misfit())) - (std::abs(probe.curvature) / further));
      }
    }
    const bool measured = c.is_resolved() || (c.finite() && c.error == 0);
    is_quadratic =
        is_quadratic && measured && std::abs(misfit) <= noise + (std::abs(c.value) / further);
    // At the edge of the objective's domain nothing can be confirmed.
    if (!c.finite() && dot(d, point.g, f.size) != 0) flat_decrease = largest_finite<W>;
  }

  /// Records the move of the latest probe as the step, if that is the lowest point so far and
  /// lower than the Newton step explains.
  bool keep_if_lower(const Probe<T>& probe) {
    if (!probe.finite || -probe.rise <= (found_lower ? decrease : negligible() + (2 * decrease)))
      return false;
    for (Index i = 0; i < f.size; ++i) step[i] = f.x[i] - point.x[i];
    decrease = -probe.rise;
    return found_lower = true;
  }

  /// Where the curvature is negative or too small to measure, values decide. Looks for a lower
  /// point on both sides, until f rises. It starts just beyond the tolerance, or sooner if a
  /// negative `curvature` d'Hd should show by then.
  DESCENT_COLD void search_along(const T* d, W curvature = 0) {
    constexpr T growth = 4;
    const T length = relative_length(d);
    if (length == 0) return;
    T first = growth * growth * distance_tolerance<T>;
    if (curvature < 0) {
      const W visible = length * growth * std::sqrt(negligible() / -curvature);
      first = static_cast<T>(std::clamp<W>(visible, GradientDifferences<T>::relative_step, first));
    }
    const T downhill = dot(d, point.g, f.size) > 0 ? -1 : 1;
    for (const T sign : {downhill, -downhill}) {
      T reach = first;
      while (reach * epsilon_of<T> <= 1) {
        const Probe<T> probe = differences.probe(d, sign * reach / length);
        // Far away the noise in f is unknown, so there the gradients must bear a fall out.
        const bool credible = reach <= 1 || 2 * std::abs(probe.misfit()) < -probe.rise;
        const bool lower = credible && keep_if_lower(probe);
        if (!lower && (found_lower || !probe.finite || probe.rise > negligible())) break;
        reach *= reach < 1 ? growth : growth * growth * growth;
      }
      if (found_lower) return;
    }
  }

  /// The noise in the slope along d: its largest change among points a few roundings from x.
  W slope_noise(const T* d) {
    constexpr int samples = 4;
    constexpr unsigned most_roundings = 4;
    SplitMix64 random{0};
    W largest = 0;
    for (int k = 0; k < samples; ++k) {
      for (Index i = 0; i < f.size; ++i) {
        const T roundings =
            static_cast<T>(random.next() % (2 * most_roundings + 1)) - most_roundings;
        scratch[i] = is_free(i) ? roundings * epsilon_of<T> * point.x[i] : 0;
      }
      if (!differences.probe(scratch, 1, change).finite) continue;
      largest = (std::max)(largest, std::abs(dot(d, change, f.size)));
    }
    return largest;
  }

  /// A direction without measurable curvature has no Newton step. Its slope must be negligible over
  /// a part of the size of x: a straight probe cannot follow a valley that bends.
  DESCENT_COLD void add_flat_direction(const T* d, const T* gradient) {
    constexpr W part = 1.0 / 64;
    const W slope = dot(d, gradient, f.size);
    W excess = std::abs(slope);
    W length = 0;
    for (Index i = 0; i < f.size; ++i) {
      if (d[i] == 0) continue;
      excess -= product<W>(std::abs(d[i]), gradient_error[i]);
      length = (std::max<W>)(length, std::abs(d[i]) / (std::max)(scale[i], std::abs(point.x[i])));
    }
    // At a minimum of 0 like that of x⁴, the slope leads to 0 within the tolerance.
    constexpr W tolerance = distance_tolerance<T>;
    if (length == 0 ||
        std::abs(point.value) <= tolerance * (std::min)(excess / relative_length(d), tolerance))
      return;
    const W drop = excess * part / length;
    flat_decrease = (std::max)(flat_decrease, drop);
    if (drop > least_noise)
      add_multiple(step, std::copysign(part / relative_length(d), -slope), d, f.size);
    if (flat_decrease > negligible()) return;
    // A noisy slope may be small by chance.
    const W most = excess + product(Curvature<T>::margin, slope_noise(d));
    unseen_decrease = (std::max)(unseen_decrease, most * part / length);
  }

  const Evaluator<T>& f;
  PointView<T> point;
  GradientDifferences<T> differences;

  T* step;                       ///< Newton's, or the move to a lower point
  T* scale = step + f.size;      ///< 0 for a variable that is frozen or held by a bound
  T* response = scale + f.size;  ///< the change of g's entry over its variable's scale
  T* gradient_error = response + f.size;
  T* least_step = gradient_error + f.size;
  T* direction = least_step + f.size;  ///< this and the next two are scratch
  T* change = direction + f.size;
  T* scratch = change + f.size;

  W noise = 0;            ///< in f
  W least_noise = 0;      ///< the same before any was measured
  W rounding = 0;         ///< what rounding x adds to f
  W hidden_decrease = 0;  ///< along a slope that the values show and the gradient does not
  W decrease = 0;         ///< of f over the step
  W flat_decrease = 0;    ///< the most along a direction without curvature
  W unseen_decrease = 0;  ///< the same, if its slope is off by the noise in the gradient
  bool trusts_gradient = false;
  bool is_quadratic = true;  ///< over the length of a difference step
  bool found_lower = false;
};

}  // namespace descent::detail
