#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "descent/derivatives/differences/parabola.hpp"
#include "descent/support/function_ref.hpp"
#include "descent/support/precision.hpp"

namespace descent::detail {

/// The derivative of a function of one variable, from its values within an interval.
template <Real T>
struct Differences {
  using W = Wide<T>;
  static constexpr W epsilon = std::numeric_limits<T>::epsilon();

  FunctionRef<W(T)> f;
  T x;
  W value;  ///< f(x)
  W error;  ///< of one value: its noise, or its rounding if that is more
  T lower = -largest_finite<T>;
  T upper = largest_finite<T>;

  /// Chooses a step. A small x may be the variable's unit, or a point near 0 on a scale of 1. So
  /// its own size is tried first, and 1 only if that leaves the slope to rounding.
  [[nodiscard]] Parabola<T> estimate() const {
    if (lower == upper) return parabola(0);
    const T size = std::abs(x);
    constexpr T ordinary = T{1} / 32;
    if (size >= ordinary || size < smallest_normal<T> / epsilon) {
      return zoom(on_scale((std::max)(size, T{1})));
    }
    const Parabola<T> own = on_scale(size);
    if (own.finite() && root_of_epsilon<T>(2) * own.swing() > 64 * error) return own;
    const Parabola<T> unit = on_scale(1);
    if (!own.finite()) return unit;
    const bool better = unit.finite() && unit.miss(own) <= 2 * tolerance(own) &&
                        slope_error(unit) < slope_error(own);
    return better ? unit : own;
  }

  /// Through x and a point on each side, or two on the roomier side where a bound is in the way.
  [[nodiscard]] Parabola<T> parabola(W length) const {
    if (lower == upper) return {.a = x, .b = x};
    const T step = representable(length);
    T a = beside(-step);
    T b = beside(step);
    if (a < lower || b > upper) {
      b = inward(2 * step);
      a = beside((b - x) / 2);
    }
    if (a == x || a == b) return chord(b, 0);
    const W to_a = W{a} - x;
    const W to_b = W{b} - x;
    const W rise_b = f(b) - value;
    const W rise_a = f(a) - value;
    const auto [for_a, for_b] = slope_weights(to_a, to_b);
    return {(for_a * rise_a) + (for_b * rise_b),
            2 * ((rise_b / to_b) - (rise_a / to_a)) / (to_b - to_a), std::abs(to_a), a, b};
  }

  /// From one more value, and a curvature that is known from elsewhere.
  [[nodiscard]] Parabola<T> one_sided(W length, W curvature) const {
    if (lower == upper) return parabola(0);
    return chord(inward(representable(length)), curvature);
  }

  /// Measures the truncation error c h² of a slope against a longer step, where it stands out from
  /// the noise. If it exceeds the error e from noise, the step that minimizes their sum is shorter
  /// by the cube root of e / (2 c h²).
  [[nodiscard]] Parabola<T> balance(const Parabola<T>& p) const {
    if (p.a == p.b || !p.finite()) return p;
    const Parabola<T> longer = parabola(4 * p.step);
    const W growth = longer.step / p.step;
    if (!longer.finite() || growth < 2) return p;
    const W truncation = std::abs(longer.slope - p.slope) / ((growth * growth) - 1);
    if (truncation <= slope_error(p)) return p;
    // Near f = 0, e leaves out the cancellation within f, so one rung of the ladder is the limit.
    const W factor = (std::max)(std::cbrt(slope_error(p) / (2 * truncation)), W{1} / 32);
    const Parabola<T> shorter = parabola(factor * p.step);
    return shorter.finite() && shorter.swing() > 0 ? shorter : p;
  }

  /// Whether noise is more than a small part of what the step does to f.
  [[nodiscard]] bool is_drowned(const Parabola<T>& p) const { return p.swing() < 128 * error; }

  /// What noise and rounding may do to the slope.
  [[nodiscard]] W slope_error(const Parabola<T>& p) const {
    if (p.step == 0) return 0;
    const bool central = (p.a < x) != (p.b < x);
    return (central ? 2 : 6) * (error + (epsilon * p.swing())) / p.step;
  }

 private:
  static constexpr int most_rungs = 10;

  /// The step balances truncation against noise for a function that varies on this scale. One that
  /// varies much faster or slower gets another.
  [[nodiscard]] Parabola<T> on_scale(T scale) const {
    constexpr W usual = root_of_epsilon<T>(3) / 4;
    Parabola<T> best = parabola(usual * scale);
    if (!best.finite()) return shorten(within_domain(usual * scale));
    // Near f = 0 the relative noise says nothing, so it counts as no more than that of 4 digits.
    const W relative = error < 1e-4 * std::abs(value) ? error / std::abs(value) : 1e-4;
    const W balanced = std::cbrt(relative) / 4;
    if (balanced > 16 * usual && root_of_epsilon<T>(2) * best.swing() < error) {
      const Parabola<T> longer = parabola(balanced * scale);
      if (longer.finite() && agrees(longer, best)) return lengthen(longer, scale);
    }
    if (is_drowned(best)) return lengthen(best, scale);
    return best.swing(scale) <= 16 * std::abs(value) ? best : shorten(best);
  }

  /// At x = 0 nothing gives the variable's unit, and the step may be many times that. Then the
  /// values dwarf f(x), and their rounding hides the slope. The distance over which the curvature
  /// doubles f is a better scale.
  [[nodiscard]] Parabola<T> zoom(const Parabola<T>& p) const {
    if (x != 0 || value == 0 || p.curvature == 0 || !p.finite()) return p;
    if (root_of_epsilon<T>(3) * p.swing() < std::abs(value)) return p;
    const Parabola<T> closer = on_scale(static_cast<T>(std::sqrt(std::abs(value / p.curvature))));
    return closer.finite() && slope_error(closer) < slope_error(p) ? closer : p;
  }

  /// After a step that crossed the edge of the function's domain: one that stays well clear of it.
  [[nodiscard]] Parabola<T> within_domain(W step) const {
    for (int rung = 0; rung < most_rungs; ++rung) {
      step /= 32;
      if (!moves(step / 32)) break;
      if (parabola(step).finite()) return parabola(step / 32);
    }
    return parabola(step);
  }

  /// Whether noise in the shorter one explains how two estimates differ.
  [[nodiscard]] bool agrees(const Parabola<T>& longer, const Parabola<T>& shorter) const {
    return std::abs(longer.slope - shorter.slope) <= 2 * slope_error(shorter) &&
           longer.miss(shorter) <= 4 * tolerance(shorter);
  }

  /// Climbs to a step whose effect rises above the noise, since a slope of 0 would pass for a
  /// minimum. It stops where truncation shows.
  [[nodiscard]] Parabola<T> lengthen(Parabola<T> latest, T scale) const {
    while (is_drowned(latest)) {
      // Beyond the variable's own scale, only a step with no visible effect is worth the risk.
      const bool invisible = latest.swing() < 8 * error;
      if (latest.step * 4 > (invisible ? 64 : 1) * W{scale}) break;
      const Parabola<T> longer = parabola(latest.step * 4);
      if (!longer.finite() || longer.step <= latest.step || !agrees(longer, latest)) break;
      latest = longer;
    }
    return latest;
  }

  /// Descends a ladder of steps. What each parabola misses of the next is noise if the miss stays
  /// the same from rung to rung, and truncation if it collapses. Only that earns a shorter step.
  [[nodiscard]] Parabola<T> shorten(Parabola<T> latest) const {
    Parabola<T> best = latest;
    W earlier_miss = 0;
    for (int rung = 0; rung < most_rungs && latest.finite(); ++rung) {
      const W step = latest.step / 32;
      if (!moves(step)) return earlier_miss > 8 * tolerance(latest) ? latest : best;
      const Parabola<T> finer = parabola(step);
      const W miss = latest.miss(finer);
      if (!is_finite(miss) || finer.swing() == 0) break;
      const bool collapsed = earlier_miss > 64 * miss;
      if (collapsed) best = latest;
      const bool levelled = earlier_miss > 0 && !collapsed && 16 * miss < finer.swing();
      if (levelled || miss <= tolerance(finer)) break;
      earlier_miss = miss;
      latest = finer;
    }
    return best;
  }

  /// A miss that noise explains, or that is too small to matter.
  [[nodiscard]] W tolerance(const Parabola<T>& p) const {
    return (4 * error) + (root_of_epsilon<T>(2) * p.swing());
  }

  [[nodiscard]] Parabola<T> chord(T b, W curvature) const {
    const W to_b = W{b} - x;
    const W rise = f(b) - value;
    // A variable that changes f by only rounding, over its whole interval, is as good as fixed.
    const bool fixed =
        (std::min)(x, b) == lower && (std::max)(x, b) == upper && std::abs(rise) <= error;
    return {fixed ? 0 : (rise / to_b) - (curvature * to_b / 2), curvature, std::abs(to_b), b, b};
  }

  /// x + step, with its rounding, which -ffast-math would cancel out of a later difference.
  [[nodiscard]] T beside(T step) const {
    const volatile T sum = x + step;
    return sum;
  }
  [[nodiscard]] bool moves(W step) const { return beside(static_cast<T>(step)) != x; }
  [[nodiscard]] T representable(W step) const {
    return static_cast<T>((std::max)({step, epsilon * std::abs(x), W{smallest_normal<T>}}));
  }
  [[nodiscard]] T inward(T step) const {
    return std::clamp(beside(upper - x < x - lower && upper - x < step ? -step : step), lower,
                      upper);
  }
};

}  // namespace descent::detail
