#pragma once

#include <algorithm>
#include <cmath>

#include "descent/support/random.hpp"
#include "descent/termination/value_check.hpp"

namespace descent::detail {

/// What is left to gain near the iterate, and the step that gains it: Newton's, or the move to a
/// lower point. The dense and the Krylov measurement both add to it, one direction at a time.
template <Real T>
class LocalModel {
  using W = Wide<T>;

 public:
  LocalModel(Evaluator<T>& evaluator, const T* start, const ValueCheck<T>& check, T* step)
      : f(evaluator), point(f.here()), probes(f), axes(f, start), values(check), step_(step) {
    clear_step();
  }

  [[nodiscard]] const T* step() const { return step_; }
  /// Of f over the step.
  [[nodiscard]] W decrease() const { return decrease_; }
  [[nodiscard]] bool found_lower() const { return found_lower_; }
  /// The largest decrease along a direction without curvature, and the same if its slope is off by
  /// the noise in the gradient.
  [[nodiscard]] W flat_decrease() const { return flat_decrease_; }
  [[nodiscard]] W possible_flat_decrease() const { return possible_flat_decrease_; }

  /// Whether the verdict is known, so that no more need be measured.
  [[nodiscard]] bool is_decided() const { return found_lower_ || probes.exhausted(); }

  void clear_step() {
    std::fill_n(step_, f.size, T{0});
    decrease_ = 0;
  }

  /// Adds the minimum along d to the Newton step. d is conjugate to all earlier directions.
  void add_newton_term(const T* d, W slope, W curvature) {
    add_multiple(step_, -slope / curvature, d, f.size);
    decrease_ += product(slope / curvature, slope) / 2;
  }

  /// Adds a move whose decrease does not count.
  void add_move(Index i, T move) { step_[i] += move; }

  /// Records the move of the latest probe as the step, if that is the lowest point so far and
  /// lower than the Newton step explains.
  DESCENT_COLD bool keep_if_lower(const Probe<T>& probe) {
    const W explained = found_lower_ ? decrease_ : values.negligible() + (2 * decrease_);
    if (!probe.finite || -probe.rise <= explained) return false;
    for (Index i = 0; i < f.size; ++i) step_[i] = f.trial.x[i] - point.x[i];
    decrease_ = -probe.rise;
    return found_lower_ = true;
  }

  /// Brackets the minimum along d by values: steps out on both sides until f rises, or is lower. It
  /// starts just beyond the tolerance, or sooner if a negative `curvature` d'Hd should show by
  /// then. Returns whether f falls to a limit: it slopes down far past Newton's step, and never
  /// rises.
  DESCENT_COLD bool search_along(const T* d, W curvature = 0) {
    constexpr T growth = 8;
    constexpr W far_past = 8;  // Newton steps: a penalty of up to the eighth power ends sooner
    const T length = axes.relative_length(d);
    if (length == 0) return false;
    T first = 2 * growth * distance_tolerance<T>;
    if (curvature < 0) {
      const W visible = length * std::sqrt(2 * growth * values.negligible() / -curvature);
      first = static_cast<T>(std::clamp<W>(visible, Probes<T>::relative_step, first));
    }
    const W slope = probes.slope_along(d);
    const T downhill = slope > 0 ? -1 : 1;
    T falls_to = 0;  // these two and `distance` are relative to the scales
    T level_to = 0;
    bool is_falling = slope != 0;
    for (const T sign : {downhill, -downhill}) {
      for (T distance = first; distance * epsilon_of<T> <= 1;) {
        const Probe<T> probe = probes.probe(d, sign * distance / length);
        if (ends_search(probe, distance)) break;
        const W slope_there = sign * dot(d, probes.gradient(), f.size);
        is_falling = is_falling && sign == downhill && !probe.is_clipped && slope_there <= 0;
        if (is_falling) level_to = distance;
        if (is_falling && slope_there < 0) falls_to = distance;
        distance *= distance < growth ? growth : growth * growth;
      }
      // Beside an inflection, f falls on the side to which it slopes.
      if (found_lower_ || (curvature > 0 && slope != 0)) break;
    }
    return !found_lower_ && curvature > 0 && level_to >= growth &&
           falls_to * curvature >= far_past * std::abs(slope) * length;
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
      excess -= product<W>(std::abs(d[i]), axes.gradient_error(i));
      length =
          (std::max<W>)(length, std::abs(d[i]) / (std::max)(axes.scale(i), std::abs(point.x[i])));
    }
    // At a minimum of 0 like that of x⁴, the slope leads to 0 within the tolerance.
    constexpr W tolerance = distance_tolerance<T>;
    const W in_scales = axes.relative_length(d);
    if (length == 0 ||
        std::abs(point.value) <= tolerance * (std::min)(excess / in_scales, tolerance)) {
      return;
    }
    const W drop = excess * part / length;
    flat_decrease_ = (std::max)(flat_decrease_, drop);
    if (drop > values.least_noise()) {
      add_multiple(step_, std::copysign(part / in_scales, -slope), d, f.size);
    }
    if (flat_decrease_ > values.negligible()) return;
    // A noisy slope may be small by chance.
    const W most = excess + product(Curvature<T>::margin, slope_noise(d));
    possible_flat_decrease_ = (std::max)(possible_flat_decrease_, most * part / length);
  }

  Evaluator<T>& f;
  const PointView<T> point;
  Probes<T> probes;
  Axes<T> axes;
  ValueCheck<T> values;

 private:
  /// Keeps a lower probe, and otherwise says whether f has risen there.
  bool ends_search(const Probe<T>& probe, T distance) {
    // Far away the noise in f is unknown, so there the gradients must agree with a fall.
    const bool credible = distance <= 1 || 2 * std::abs(probe.misfit()) < -probe.rise;
    if (credible && keep_if_lower(probe)) return false;
    return found_lower_ || !probe.finite || probe.rise > values.negligible();
  }

  /// The noise in the slope along d: its largest change among points a few roundings from x.
  W slope_noise(const T* d) {
    constexpr int samples = 4;
    constexpr unsigned most_roundings = 4;
    const Table<T> vectors(f.workspace, f.size, 2);
    T* const move = vectors[0];
    T* const change = vectors[1];
    SplitMix64 random{0};
    W largest = 0;
    for (int k = 0; k < samples; ++k) {
      for (Index i = 0; i < f.size; ++i) {
        const T roundings =
            static_cast<T>(random.next() % (2 * most_roundings + 1)) - most_roundings;
        move[i] = axes.is_free(i) ? roundings * epsilon_of<T> * point.x[i] : 0;
      }
      if (!probes.probe(move, 1, change).finite) continue;
      largest = (std::max)(largest, std::abs(dot(d, change, f.size)));
    }
    return largest;
  }

  T* step_;
  W decrease_ = 0;
  W flat_decrease_ = 0;
  W possible_flat_decrease_ = 0;
  bool found_lower_ = false;
};

}  // namespace descent::detail
