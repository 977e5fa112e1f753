#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "descent/detail/support/function_ref.hpp"
#include "descent/detail/support/precision.hpp"

namespace descent::detail {

/// The parabola through three values of a function, about the point of the first.
template <Real T>
struct Parabola {
  T slope = 0;
  T curvature = 0;
  T step = 0;  ///< how far apart the points are

  [[nodiscard]] bool finite() const { return is_finite(slope) && is_finite(curvature); }

  /// The most that it rises or falls within a distance.
  [[nodiscard]] T swing(T distance) const {
    return (std::abs(slope) + (std::abs(curvature) * distance / 2)) * distance;
  }

  /// By how much it misses the values that a finer one went through.
  [[nodiscard]] T miss(const Parabola& finer) const {
    return Parabola{slope - finer.slope, curvature - finer.curvature}.swing(finer.step);
  }
};

/// The derivative of a function of one variable, from its values within an interval.
template <Real T>
struct Differences {
  using W = Wide<T>;

  FunctionRef<W(T)> f;
  T x;
  W value;  ///< f(x)
  T lower = -largest_finite<T>;
  T upper = largest_finite<T>;

  /// The usual step balances truncation against rounding for a function that varies on the scale of
  /// |x|, or of 1 if that is more. One that varies much faster or slower gets another step.
  [[nodiscard]] Parabola<W> estimate(T coarseness = 1) const {
    const T scale = (std::max)(std::abs(x), T{1});
    const T step = coarseness * root_of_epsilon<T>(3) / 4 * scale;
    if (lower == upper) return {.step = step};
    const Parabola<W> usual = parabola(step);
    if (!usual.finite()) return refine(within_domain(step));
    if (is_drowned(usual)) return lengthen(usual);
    return usual.swing(scale) <= 16 * std::abs(value) ? usual : refine(usual);
  }

 private:
  static constexpr int most_rungs = 8;
  static constexpr T rung_ratio = 32;
  static constexpr W epsilon = std::numeric_limits<T>::epsilon();

  /// After a step that crossed the edge of the function's domain: one that stays well clear of it.
  [[nodiscard]] Parabola<W> within_domain(T step) const {
    for (int rung = 0; rung < most_rungs; ++rung) {
      step /= rung_ratio;
      if (beside(step / rung_ratio) == x) break;
      if (parabola(step).finite()) return parabola(step / rung_ratio);
    }
    return parabola(step);
  }

  [[nodiscard]] bool is_drowned(const Parabola<W>& p) const {
    return p.swing(p.step) < 4 * epsilon * std::abs(value);
  }

  /// Climbs to a step whose effect rises above rounding, since a slope of 0 would pass for a
  /// minimum.
  [[nodiscard]] Parabola<W> lengthen(Parabola<W> latest) const {
    for (int rung = 0; rung < most_rungs / 2 && is_drowned(latest); ++rung) {
      const Parabola<W> longer = parabola(static_cast<T>(latest.step) * rung_ratio);
      if (!longer.finite() || longer.miss(latest) > 2 * noise(latest)) break;
      latest = longer;
    }
    return latest;
  }

  /// Descends a ladder of steps. What each parabola misses of the next is rounding if the miss
  /// stays the same from rung to rung, and truncation if it collapses. Only that earns a shorter
  /// step.
  [[nodiscard]] Parabola<W> refine(Parabola<W> latest) const {
    Parabola<W> best = latest;
    W earlier_miss = 0;
    for (int rung = 0; rung < most_rungs && latest.finite(); ++rung) {
      const T step = static_cast<T>(latest.step) / rung_ratio;
      if (beside(step) == x) return earlier_miss > 8 * noise(latest) ? latest : best;
      const Parabola<W> finer = parabola(step);
      const W miss = latest.miss(finer);
      const W swing = finer.swing(step);
      if (!is_finite(miss) || swing == 0) break;
      const bool collapsed = earlier_miss > 64 * miss;
      if (collapsed) best = latest;
      const bool levelled = earlier_miss > 0 && !collapsed && 16 * miss < swing;
      if (levelled || miss <= noise(finer)) break;
      earlier_miss = miss;
      latest = finer;
    }
    return best;
  }

  /// A miss that rounding explains, or that is too small to matter.
  [[nodiscard]] W noise(const Parabola<W>& p) const {
    return (4 * epsilon * std::abs(value)) + (root_of_epsilon<T>(2) * p.swing(p.step));
  }

  /// x + step, with its rounding, which -ffast-math would cancel out of a later difference.
  [[nodiscard]] T beside(T step) const {
    const volatile T sum = x + step;
    return sum;
  }

  /// Through x and a point on each side, or two on the roomier side where a bound is in the way.
  [[nodiscard]] Parabola<W> parabola(T step) const {
    T a = beside(-step);
    T b = beside(step);
    if (a < lower || b > upper) {
      b = std::clamp(beside(upper - x < x - lower ? -2 * step : 2 * step), lower, upper);
      a = beside((b - x) / 2);
    }
    const W to_a = W{a} - x;
    const W to_b = W{b} - x;
    const W chord_b = (f(b) - value) / to_b;
    if (a == x || a == b) return {chord_b, 0, std::abs(to_b)};
    const W chord_a = (f(a) - value) / to_a;
    const W bend = (chord_b - chord_a) / (to_b - to_a);
    return {chord_a - (bend * to_a), 2 * bend, std::abs(to_a)};
  }
};

}  // namespace descent::detail
