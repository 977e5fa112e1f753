#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <optional>

#include "descent/linear/passes.hpp"

// A search for a step that meets the strong Wolfe conditions, by bracketing and cubic
// interpolation (Nocedal and Wright, "Numerical Optimization", section 3.5). It sees only numbers.

namespace descent::detail {

/// The objective at one step along the path.
template <Real T>
struct Sample {
  T step = 0;
  T value = 0;
  T slope = 0;
  T predicted = 0;    ///< the decrease that the gradient at the origin predicts
  bool bent = false;  ///< whether a bound deflected the path on the way here
  bool moved = true;  ///< false if the step is too short to change x; nothing was evaluated then

  [[nodiscard]] bool finite() const { return is_finite(value) && is_finite(slope); }
};

template <Real T>
class LineSearch {
 public:
  /// Values within `noise` of the origin's cannot be told apart. There the slope alone decides, as
  /// in Hager and Zhang's approximate Wolfe conditions.
  LineSearch(T value, T slope, T noise)
      : origin_{.value = value, .slope = slope},
        low_{.value = value, .slope = slope},
        noise_(noise) {}

  /// `sample(trial)` fills in the trial for its step, or returns false if no evaluation is left.
  /// Returns whether the latest trial is accepted.
  template <std::predicate<Sample<T>&> Sampler>
  DESCENT_INLINE bool run(const Sampler& sample) {
    bool settling = false;
    for (int trials = 1; sample(trial_); ++trials) {
      if (settling) return descends(trial_);
      if (is_acceptable(trial_)) return true;
      const std::optional<T> next = narrow(trial_);
      // If no step meets both conditions, the best decrease will do, if it is a real one.
      settling = !next || trials == most_trials;
      if (settling && (!descends(low_) || low_.step == trial_.step)) return descends(low_);
      trial_.step = settling ? low_.step : *next;
    }
    return false;
  }

  [[nodiscard]] const Sample<T>& latest() const { return trial_; }

  /// The curvature at the latest step over its mean on the way there, from the cubic through both
  /// values and slopes (Biggs, 1971). It is 1 where noise or a bound makes that unreliable.
  [[nodiscard]] T curvature_ratio() const {
    const T mean = trial_.step * (trial_.slope - origin_.slope);
    if (trial_.bent || mean <= least_signal * noise_) return 1;
    const T misfit =
        product(trial_.step, trial_.slope + origin_.slope) - (2 * (trial_.value - origin_.value));
    return std::clamp(1 + (3 * misfit / mean), least_ratio, most_ratio);
  }

 private:
  // The constants of the Wolfe conditions that are usual for quasi-Newton methods.
  static constexpr T sufficient_decrease = static_cast<T>(1e-4);
  static constexpr T curvature = static_cast<T>(0.9);
  // A step grows by at most 10 a trial and shrinks by at most 100, so 50 trials span any scale.
  static constexpr int most_trials = 50;
  static constexpr T least_growth = static_cast<T>(1.5);
  static constexpr T most_growth = 10;
  static constexpr T most_shrinkage = static_cast<T>(0.01);
  // A trial keeps this share of the bracket from its ends, so that the bracket always narrows.
  static constexpr T end_margin = static_cast<T>(0.1);
  // A cubic is a poor fit beyond these ratios, and needs its values to 1 part in `least_signal`.
  static constexpr T least_ratio = static_cast<T>(0.25);
  static constexpr T most_ratio = 2;
  static constexpr T least_signal = 100;

  [[nodiscard]] bool is_bracketed() const { return high_.step > 0; }
  [[nodiscard]] bool is_level(const Sample<T>& s) const {
    return std::abs(s.value - origin_.value) <= noise_ && s.predicted <= noise_;
  }
  [[nodiscard]] bool descends(const Sample<T>& s) const {
    return s.moved && s.finite() && s.value < origin_.value &&
           s.value <= origin_.value - product(sufficient_decrease, s.predicted);
  }
  [[nodiscard]] bool is_low(const Sample<T>& s) const {
    return s.moved && s.finite() && ((descends(s) && s.value < low_.value) || is_level(s));
  }

  /// A bent path has kinks, where the slope may jump over the range that Wolfe asks for.
  [[nodiscard]] bool is_acceptable(const Sample<T>& s) const {
    if (!is_low(s)) return false;
    if (std::abs(s.slope) <= -curvature * origin_.slope) return true;
    return s.bent && descends(s) && (s.slope > 0 || is_bracketed());
  }

  /// Makes the trial one end of the bracket and picks the next step, unless the bracket is too
  /// narrow.
  std::optional<T> narrow(const Sample<T>& trial) {
    if (!trial.moved)
      return is_bracketed() ? std::nullopt : std::optional(most_growth * trial.step);
    const Sample<T> before = low_;
    Sample<T>& end = is_low(trial) && trial.slope < 0 ? low_ : high_;
    // Near a smooth minimum the slopes shrink with the bracket. At a kink they do not.
    const bool flattens = descends(trial) && std::abs(trial.slope) < std::abs(end.slope) / 2;
    end = trial;
    if (!is_bracketed()) return extrapolate(before);
    const T width = high_.step - low_.step;
    if (width < most_shrinkage * low_.step && !flattens) return std::nullopt;
    const T least = low_.step > 0 ? end_margin : most_shrinkage;
    return low_.step + product(width, std::clamp(interpolate(high_), least, 1 - end_margin));
  }

  [[nodiscard]] T extrapolate(const Sample<T>& before) const {
    const T step = before.step + product(low_.step - before.step, cubic_minimum(before, low_));
    if (!is_finite(step) || step <= low_.step) return most_growth * low_.step;
    return std::clamp(step, least_growth * low_.step, most_growth * low_.step);
  }

  /// The next step, as a fraction of the way from `low_` to `high`.
  [[nodiscard]] T interpolate(const Sample<T>& high) const {
    if (!high.finite()) return low_.step > 0 ? static_cast<T>(0.5) : end_margin;
    T fraction = cubic_minimum(low_, high);
    if (!is_low(high)) {
      // After an overshoot the cubic tends to stay too far out and the parabola too near.
      const T descent = product(-low_.slope, high.step - low_.step);
      const T parabola = descent / (2 * (high.value - low_.value + descent));
      fraction = is_finite(fraction) ? (std::min)(fraction, (fraction + parabola) / 2) : parabola;
    }
    return is_finite(fraction) ? fraction : static_cast<T>(0.5);
  }

  /// Where the cubic through both samples is least, as a fraction of the way from a to b. Not
  /// finite if it has no minimum.
  [[nodiscard]] T cubic_minimum(const Sample<T>& a, const Sample<T>& b) const {
    if (is_level(b)) return a.slope / (a.slope - b.slope);
    const T mixed = a.slope + b.slope - (3 * (b.value - a.value) / (b.step - a.step));
    const T root = std::sqrt(product(mixed, mixed) - product(a.slope, b.slope));
    return (root + mixed - a.slope) / (b.slope - a.slope + (2 * root));
  }

  Sample<T> trial_{.step = 1};
  Sample<T> origin_;
  Sample<T> low_;   // the best step so far; the objective still falls there
  Sample<T> high_;  // a step known to be too long, unless it is 0
  T noise_;
};

}  // namespace descent::detail
