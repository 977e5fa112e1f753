#pragma once

#include <algorithm>
#include <cmath>

#include "descent/derivatives/differences/noise.hpp"

namespace descent::detail {

/// The size of a difference in one variable: the parabola through f at x, x + a and x + b, or the
/// chord to x + a.
template <Real T>
struct Difference {
  using W = Wide<T>;

  W step = 0;  ///< 0 if the bounds leave no room
  W a = 0;
  W b = 0;
  W slope = 0;            ///< its norm
  W curvature = 0;        ///< its norm, but signed for one row
  W error = 0;            ///< the most that noise, and truncation if measured, do to the slope
  bool is_level = false;  ///< f is, on one side

  [[nodiscard]] bool finite() const { return is_finite(slope) && is_finite(curvature); }

  /// The most that f changes within a distance.
  [[nodiscard]] W effect(W distance) const {
    return (slope + (std::abs(curvature) * distance / 2)) * distance;
  }
  [[nodiscard]] W effect() const { return effect(step); }
};

/// Takes differences in one variable at a time, and chooses their steps.
template <Real T>
class Differences {
  using W = Wide<T>;

 public:
  /// A step should change f by this many times the error of a value, for a slope within 1%.
  static constexpr W usual_effect = 128;
  /// A step within this factor of the best loses a digit or two, which is not worth more calls.
  static constexpr W much = 32;

  Differences(const Samples<T>& f, const Noise& noise, W least_effect = usual_effect)
      : f_(f),
        least_effect_(least_effect),
        table_(f.workspace, f.rows, 4),
        error_((std::max<W>)(noise.deviation, epsilon_of<T> * least_magnitude(f, noise))),
        magnitude_((std::max<W>)(error_ / epsilon_of<T>, f.rows > 1 ? noise.size : 0)) {
    while (64 * relative_step_ * relative_step_ * relative_step_ <= noise.relative())
      relative_step_ *= 2;
  }

  /// Of the last difference, for each row.
  [[nodiscard]] const W* slopes() const { return table_[3]; }
  /// Of one value: its noise, or its rounding if that is more.
  [[nodiscard]] W error() const { return error_; }
  /// What balances truncation against the noise, for an f that varies on the scale of x: the power
  /// of two below half the cube root of the relative noise.
  [[nodiscard]] W relative_step() const { return relative_step_; }

  /// From a point on each side, or two on the roomier side where a bound is in the way.
  DESCENT_NOINLINE Difference<T> parabola(Index i, W length) {
    const T room = f_.room(i);
    const T step = representable(i, (std::min)(length, W{std::abs(room)} / 2));
    if (2 * step > std::abs(room)) return no_room();
    const T toward = std::copysign(step, room);
    const bool is_central = f_.box.contains(i, f_.x[i] - toward);
    const W a = rise(i, toward, table_[0]);
    const W b = rise(i, is_central ? -toward : 2 * toward, table_[1]);
    if (f_.rows == 1 && is_central && is_beside_edge(i, toward)) {
      table_[3][0] = 0;
      return {std::abs(a), a, b, 0, 0, 2 * error_ / std::abs(a), true};
    }
    W* const slopes = table_[3];  // at first, by how much the two chords differ
    for (Index k = 0; k < f_.rows; ++k) slopes[k] = (table_[1][k] / b) - (table_[0][k] / a);
    const W curvature = 2 * (f_.rows == 1 ? slopes[0] : f_.norm_of(slopes)) / (b - a);
    for (Index k = 0; k < f_.rows; ++k) {
      slopes[k] = (table_[0][k] / a) - product(slopes[k], a / (b - a));
    }
    Difference<T> d{std::abs(a), a, b, f_.norm_of(slopes), curvature};
    // Twice the deviation of the noise is beyond chance, and one side triples its weight.
    d.error = (is_central ? 2 : 6) * error_within(d) / d.step;
    // A variable whose whole interval changes f by no more than noise is as good as fixed.
    if (2 * reach * d.step >= std::abs(room) && d.slope <= 2 * d.error) return no_room();
    return d;
  }

  /// From one point. For one row, a known curvature corrects it.
  DESCENT_NOINLINE Difference<T> chord(Index i, W length, W curvature) {
    const T room = f_.room(i);
    const T step = representable(i, length);
    if (step > std::abs(room)) return parabola(i, length);
    const W a = rise(i, std::copysign(step, room), table_[0]);
    const W bias = f_.rows == 1 ? product(curvature, a / 2) : 0;
    for (Index k = 0; k < f_.rows; ++k) table_[3][k] = (table_[0][k] / a) - bias;
    Difference<T> d{std::abs(a), a, a, f_.norm_of(slopes()), curvature};
    d.error = 4 * error_within(d) / d.step;
    return d;
  }

  /// Searches for a step whose effect stands well above the noise, and whose truncation does not.
  /// It starts from the variable's size. Truncation costs a third call, so at that first step it is
  /// measured only if `is_strict`, or if f varies faster than x suggests. `keep` is called for each
  /// difference that is the best so far, while `slopes()` are its own.
  DESCENT_NOINLINE Difference<T> choose(Index i, bool is_strict, FunctionRef<void()> keep) {
    constexpr int most_trials = 20;  // enough to shrink by 1e-24 and recover
    const W least = representable(i, 0);
    const W most = (std::max)(std::abs(f_.room(i)) / reach, least);
    W step = std::clamp<W>(relative_step_ * (f_.x[i] != 0 ? std::abs(f_.x[i]) : 1), least, most);
    W too_short = 0;
    W too_long = largest_finite<W>;
    Difference<T> best;
    W least_error = 0;
    for (int count = 0; count < most_trials; ++count) {
      Difference<T> d = parabola(i, step);
      const auto [factor, error] = judge(i, d, is_strict || count > 0, is_strict);
      const bool is_better = error < least_error || (error == least_error && d.step > best.step);
      if (count == 0 || factor == 1 || is_better) best = d, least_error = error, keep();
      (factor < 1 ? too_long : too_short) = step;
      const W next = std::clamp(factor * step, least, most);
      if (next == step || too_long <= reach * too_short) break;
      step =
          next > too_short && next < too_long ? next : std::sqrt(too_short) * std::sqrt(too_long);
    }
    return best;
  }

 private:
  struct Trial {
    W factor;  ///< for a better step; 1 if this one is good
    W error;   ///< over the effect: 1 if noise hides that, 2 if truncation does, 3 if not finite
  };

  /// Relative to the variable, for an f whose only error is its rounding.
  static constexpr W usual_step = root_of_epsilon<T>(3) / 4;
  /// How many steps away truncation is measured. A step that noise hides grows no further at once.
  static constexpr W reach = 4;
  /// No step is longer than this times the variable's scale.
  static constexpr W longest = 64;

  /// Residuals are rounded as their model is, though the samples of the noise may all lie on its
  /// stairs. A rounding errs by about an eighth of epsilon.
  static W least_magnitude(const Samples<T>& f, const Noise& noise) {
    return (std::max<W>)(f.norm_of(f.value), f.rows > 1 ? noise.size / 8 : 0);
  }

  Trial judge(Index i, Difference<T>& d, bool measures_truncation, bool is_strict) {
    if (d.step == 0 || d.is_level) return {1, 0};
    if (!d.finite()) return {1 / much, 3};
    // The usual step suits the distance in which f changes by its magnitude.
    const W curvature = (std::max<W>)(std::abs(d.curvature) - (4 * d.error / d.step), 0);
    const W speed = d.slope + product(std::sqrt(curvature), std::sqrt(magnitude_));
    const W suited = speed > 0 ? usual_step * magnitude_ / speed / d.step : largest_finite<W>;
    const W noise = d.error * d.step;
    const bool is_fast =
        much * suited < 1 || curvature * d.step > std::sqrt(d.slope) * std::sqrt(d.error);
    const W excess = measures_truncation || is_fast ? truncation(i, d) : 0;
    if (!is_finite(excess)) return {1 / much, 3};
    if (excess > noise) {
      d.error += excess / d.step;
      if (much * excess > 2 * d.effect()) return {1 / much, 2};
      // It falls with the cube of the step. Near f = 0 the noise may be underrated.
      return {(std::max)(std::cbrt(noise / excess) / 2, 1 / much), excess / d.effect()};
    }
    const W error = d.effect() > noise ? noise / d.effect() : 1;
    // At 0 the unit may be tiny. Then the values dwarf f(x), and their rounding hides the slope.
    if (f_.x[i] == 0 && magnitude_ > 0 && d.effect() > much * magnitude_) return {suited, error};
    // A small x may be the variable's unit, or a point near 0 on a scale of 1.
    const W scale = (std::max<W>)(std::abs(f_.x[i]), 1);
    const W growth = (std::min)(suited, relative_step_ * scale / d.step);
    if (growth > much) return {growth, error};
    // Where the terms of f cancel, a verdict needs the longest step whose truncation does not show.
    const bool has_cancelled = f_.rows == 1 && error_ > 2 * epsilon_of<T> * std::abs(*f_.value);
    if (is_strict && has_cancelled && reach * d.step <= relative_step_ * scale) return {reach, 0};
    const bool is_hidden =
        d.effect() <= least_effect_ * error_ && reach * d.step <= longest * scale;
    return {is_hidden ? reach : 1, error};
  }

  /// Whether f has risen clearly on one side and is level on the other, as beside a hinge.
  bool is_beside_edge(Index i, T toward) {
    const W first = table_[0][0];
    const W second = table_[1][0];
    if ((first != 0 && second != 0) || first + second <= least_effect_ * error_) return false;
    rise(i, (first == 0 ? toward : -toward) / 2, table_[2]);
    return table_[2][0] == 0;
  }

  /// What the cubic term adds to the last parabola's slope, times its step.
  W truncation(Index i, const Difference<T>& d) {
    const W c = rise(i, static_cast<T>(reach * d.a), table_[2]) / d.a;
    const W b = d.b / d.a;
    return std::abs(b) * f_.norm([&](Index k) {
      return (table_[0][k] / ((1 - b) * (1 - c))) + (table_[1][k] / (b * (b - 1) * (b - c))) +
             (table_[2][k] / (c * (c - 1) * (c - b)));
    });
  }

  Difference<T> no_room() {
    std::fill_n(table_[3], f_.rows, W{0});
    return {};
  }

  /// Writes the change of f for a shift of variable i, and returns the shift as it was rounded.
  DESCENT_NOINLINE W rise(Index i, T shift, W* change) const {
    f_.shifted(i, i + 1, [&](Index /*i*/) { return shift; }, change);
    for (Index k = 0; k < f_.rows; ++k) change[k] -= f_.value[k];
    return W{f_.moved(i, shift)} - f_.x[i];
  }

  [[nodiscard]] W error_within(const Difference<T>& d) const {
    return error_ + product<W>(epsilon_of<T>, d.effect());
  }
  [[nodiscard]] T representable(Index i, W step) const {
    const T spacing = (std::max)(epsilon_of<T> * std::abs(f_.x[i]), smallest_normal<T>);
    return (std::max)(static_cast<T>(step), spacing);
  }

  const Samples<T>& f_;
  W least_effect_;
  Table<W> table_;  // the changes of f at three points, and the slopes
  W error_;
  W magnitude_;  // of the terms that were rounded to give f
  W relative_step_ = usual_step;
};

}  // namespace descent::detail
