#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "descent/solvers/constraints/subproblem.hpp"

namespace descent::detail {

/// A backtracking search on the merit function f + Σ weight × violation (Nocedal and Wright,
/// "Numerical Optimization", algorithm 18.3). All numbers are in the subproblem's units.
template <Real T>
class MeritSearch {
  using W = Wide<T>;

 public:
  /// No step may end with a greater one.
  W most_violation = largest_finite<W>;

  /// Powell's rule: each weight is at least its multiplier, and forgets slowly. They are then
  /// raised until the step d, along which H has that curvature, leads down.
  static void update_weights(const Subproblem<T>& at, const W* d, W curvature, Array<W>& weights) {
    const W least = 1e-4 * at.size_of_f();  // so that no constraint is ignored
    constexpr W excess = 2;  // a Newton step on c = xᵏ removes over half of the violation
    W missing = dot(d, at.qp.gradient.data(), at.size()) + ((std::max)(curvature, W{0}) / 2);
    W progress = 0;
    for (Index i = 0; i < weights.size(); ++i) {
      const Index k = at.size() + i;
      const W needed = (std::max)(excess * std::abs(at.solution.unknowns[k]), least);
      const W weight = (std::max)(needed, (needed + (weights[i] * at.scales[k] / at.unit)) / 2);
      weights[i] = weight * at.unit / at.scales[k];
      const W gain = at.qp.violation(k, 0) - at.qp.violation(k, at.qp.value(k, d));
      missing -= weight * gain / excess;
      progress += (std::max)(gain, W{0});
    }
    for (Index k = at.size(); k < at.qp.limits() && missing > 0 && progress > 0; ++k) {
      if (at.qp.violation(k, 0) == 0) continue;
      weights[k - at.size()] += excess * missing / progress * at.unit / at.scales[k];
    }
  }

  /// Returns the share of d that it has taken, to the latest evaluation, or 0.
  W search(Subproblem<T>& at, const W* d, const Array<W>& weights) {
    constexpr int most_trials = 40;
    constexpr W small_bend = 0.25;  // the length of a correction, over that of its step
    start(at, d, weights);
    W bend = 0;
    W share = 1;
    for (int k = 0; k < most_trials && fall_ > -noise_; ++k) {
      place_point(d, share);
      if (at.length(point_.data()) <= epsilon_of<T>) break;
      const std::optional<PointView<T>> trial = at.evaluate(point_.data());
      if (!trial) break;
      const W rise = rise_to(*trial);
      if (accepts(*trial, rise, share)) return share;
      if (k == 0 && find_correction(d)) {
        bend = at.length(correction_.data()) / at.length(d);
        const bool would_do = is_enough(rise_if_corrected(*trial, d), 1);
        // The next step makes a small correction for nothing, if the violation is allowed.
        if (would_do && bend <= small_bend && is_finite(rise)) return share;
        if (would_do || !is_finite(trial->value)) continue;
        bend = largest_finite<W>;
      }
      // Shorter steps follow the arc, unless it bends too much to mean anything.
      if (bend > 1) std::fill(correction_.begin(), correction_.end(), W{0});
      // A step whose fall is within the noise has nothing more to show.
      if (share * fall_ <= noise_ && is_finite(rise) && k > 1) break;
      share = shortened(share, rise);
    }
    return 0;
  }

  /// What the last search expected of the whole step, and the noise in that, in the units of f.
  [[nodiscard]] W expected_fall() const { return fall_ * at_->unit; }
  [[nodiscard]] W noise() const { return noise_ * at_->unit; }

 private:
  void start(Subproblem<T>& at, const W* d, const Array<W>& weights) {
    at_ = &at;
    weights_ = &weights;
    point_.resize(at.size());
    correction_.assign(at.qp.limits(), 0);
    fall_ = -dot(d, at.qp.gradient.data(), at.size());
    noise_ = (at.noise() / at.unit) + (epsilon_of<T> * at.size_of_f());
    const ConstrainedState<T>& state = *at.state;
    for (Index k = at.size(); k < at.qp.limits(); ++k) {
      const W violation = at.qp.violation(k, 0);
      fall_ += weight(k) * (violation - at.qp.violation(k, at.qp.value(k, d)));
      if (violation == 0 && !is_at_limit(at.solution.activity[k])) continue;
      noise_ += weight(k) * state.limits.rounding(state.current, k - at.size()) / at.scales[k];
    }
  }

  void place_point(const W* d, W share) {
    for (Index j = 0; j < at_->size(); ++j) point_[j] = share * (d[j] + (share * correction_[j]));
  }

  [[nodiscard]] W weight(Index k) const {
    return (*weights_)[k - at_->size()] * at_->scales[k] / at_->unit;
  }

  /// Towards the least of the parabola through the slope and both values.
  [[nodiscard]] W shortened(W share, W rise) const {
    const W best = is_finite(rise) ? share * fall_ / (2 * (rise + (share * fall_))) : 0.5;
    return share * std::clamp(best, W{0.1}, W{0.5});
  }

  bool accepts(const PointView<T>& trial, W rise, W share) {
    if (is_enough(rise, share)) return true;
    if (!is_enough_by_slopes(trial, rise, share)) return false;
    // Wrong slopes approve any step that is short enough, so it does not count as a gain.
    if (share < 1) fall_ = 0;
    return true;
  }

  /// Armijo's condition.
  [[nodiscard]] bool is_enough(W rise, W share) const {
    constexpr W least_share = 1e-4;
    return is_finite(rise) && rise <= noise_ - (least_share * share * fall_);
  }

  /// Where noise in f may be all that the values show, the slopes at both ends decide (Hager and
  /// Zhang, 2005).
  [[nodiscard]] bool is_enough_by_slopes(const PointView<T>& trial, W rise, W share) const {
    constexpr W most_noise = 1e-6;
    if (!is_finite(rise) || rise > most_noise * at_->size_of_f()) return false;
    return is_enough(rise - at_->misfit(trial), share);
  }

  /// Of the merit function, if the rows had these changes, and were then moved to them.
  [[nodiscard]] W rise_with(const PointView<T>& trial, const auto& change_of) const {
    const QuadraticProgram<W>& qp = at_->qp;
    W rise = (trial.value - at_->f->here().value) / at_->unit;
    for (Index k = qp.size(); k < qp.limits(); ++k) {
      const W multiplier = at_->state->multipliers[k - qp.size()] * at_->scales[k] / at_->unit;
      const W change = change_of(k);
      rise += (multiplier * change) + (weight(k) * (qp.violation(k, change) - qp.violation(k, 0)));
    }
    return rise;
  }

  /// Not finite where f is not, or the violation has grown beyond what a linear model can say.
  [[nodiscard]] W rise_to(const PointView<T>& trial) const {
    const ConstrainedState<T>& state = *at_->state;
    const bool is_wild = state.limits.violation(state.latest) > most_violation && state.counts_f;
    return is_wild ? not_a_number() : rise_with(trial, [&](Index k) { return at_->change(k); });
  }

  /// Near a minimum, the curvature of the constraints can make the merit function rise on a good
  /// step (Maratos, 1978). The multipliers tell what a correction would leave of that.
  [[nodiscard]] W rise_if_corrected(const PointView<T>& trial, const W* d) const {
    return rise_with(
        trial, [&](Index k) { return at_->is_held(k) ? at_->qp.value(k, d) : at_->change(k); });
  }

  bool find_correction(const W* d) {
    const ConstrainedState<T>& state = *at_->state;
    if (!is_finite(state.limits.violation(state.latest))) return false;
    at_->hold([&](Index k) { return is_at_limit(at_->solution.activity[k]); });
    at_->with_short_corrections([&] { at_->find_correction(d, correction_); });
    const W length = at_->length(correction_.data());
    return length > 0 && length < largest_finite<W>;
  }

  Subproblem<T>* at_ = nullptr;
  const Array<W>* weights_ = nullptr;
  Array<W> point_;
  Array<W> correction_;
  W fall_ = 0;  // that the linear model expects
  W noise_ = 0;
};

}  // namespace descent::detail
