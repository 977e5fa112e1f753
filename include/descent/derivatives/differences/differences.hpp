#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "descent/derivatives/differences/step_choice.hpp"
#include "descent/linear/passes.hpp"
#include "descent/support/precision.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

/// The parabola through the values of a function at x, a and b, about x.
template <Real T>
struct Parabola {
  using W = Wide<T>;

  W slope = 0;
  W curvature = 0;
  W step = 0;  ///< how far apart the points are
  T a = 0;
  T b = 0;  ///< equals a if there are only two points

  [[nodiscard]] bool finite() const { return is_finite(slope) && is_finite(curvature); }

  /// The most that it rises or falls within a distance.
  [[nodiscard]] W amplitude(W distance) const {
    return (std::abs(slope) + (std::abs(curvature) * distance / 2)) * distance;
  }
  [[nodiscard]] W amplitude() const { return amplitude(step); }

  /// By how much it misses the values that a finer one went through.
  [[nodiscard]] W miss(const Parabola& finer) const {
    return Parabola{slope - finer.slope, curvature - finer.curvature}.amplitude(finer.step);
  }
};

/// The slope at x is the sum of these weights times f(a) - f(x) and f(b) - f(x).
template <Real T>
std::array<T, 2> slope_weights(T to_a, T to_b) {
  return {to_b / (to_b - to_a) / to_a, -to_a / (to_b - to_a) / to_b};
}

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
      return rescale_at_zero(on_scale((std::max)(size, T{1})));
    }
    const Parabola<T> own = on_scale(size);
    if (own.finite() && root_of_epsilon<T>(2) * own.amplitude() > 64 * error) return own;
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
    if (is_as_good_as_fixed(b, (std::max)(std::abs(rise_a), std::abs(rise_b)))) {
      return {0, 0, std::abs(to_a), a, b};
    }
    const auto [for_a, for_b] = slope_weights(to_a, to_b);
    return {product(for_a, rise_a) + product(for_b, rise_b),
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
    const Parabola<T> longer = parabola(growth * p.step);
    const W ratio = longer.step / p.step;
    if (!longer.finite() || ratio < 2) return p;
    const W truncation = std::abs(longer.slope - p.slope) / (product(ratio, ratio) - 1);
    if (truncation <= slope_error(p)) return p;
    // Near f = 0, e leaves out the cancellation within f, so the step shrinks only so far.
    const W factor = (std::max)(std::cbrt(slope_error(p) / (2 * truncation)), shrinkage);
    const Parabola<T> shorter = parabola(factor * p.step);
    return shorter.finite() && shorter.amplitude() > 0 ? shorter : p;
  }

  /// Whether noise is more than a small part of what the step does to f.
  [[nodiscard]] bool is_below_noise(const Parabola<T>& p) const {
    return p.amplitude() < 128 * error;
  }

  /// What noise and rounding may do to the slope.
  [[nodiscard]] W slope_error(const Parabola<T>& p) const {
    if (p.step == 0) return 0;
    const bool central = (p.a < x) != (p.b < x);
    return (central ? 2 : 6) * (error + (epsilon * p.amplitude())) / p.step;
  }

 private:
  using Fit = typename StepTrial<W>::Fit;

  /// From one step to the next shorter: truncation falls a thousand times.
  static constexpr W shrinkage = W{1} / 32;
  /// Ten of those reach from a usual step to below any unit.
  static constexpr W least_share = power_of_two<W>(-50);
  /// A longer step risks truncation, so steps grow slowly.
  static constexpr W growth = 4;

  /// The step balances truncation against noise for a function that varies on this scale. One that
  /// varies much faster or slower gets another.
  [[nodiscard]] DESCENT_NOINLINE Parabola<T> on_scale(T scale) const {
    constexpr W usual = root_of_epsilon<T>(3) / 4;
    W step = usual * scale;
    Parabola<T> first = parabola(step);
    // Near f = 0 the relative noise says nothing, so it counts as no more than that of 4 digits.
    const W relative = error < 1e-4 * std::abs(value) ? error / std::abs(value) : 1e-4;
    const W balanced = std::cbrt(relative) / 4;
    bool is_confirmed = false;
    if (balanced > 16 * usual && root_of_epsilon<T>(2) * first.amplitude() < error) {
      const Parabola<T> longer = parabola(balanced * scale);
      is_confirmed = longer.finite() && agrees(longer, first);
      if (is_confirmed) first = longer, step = balanced * scale;
    }
    // If f would not dwarf its value at x within the scale, it does vary on that scale.
    const bool is_usual = is_confirmed || first.amplitude(scale) <= 16 * std::abs(value);
    return first.finite() && is_usual && !is_below_noise(first) ? first
                                                                : search(first, step, scale);
  }

  /// A parabola is judged by what it misses of the next shorter one. `at` gives that of a step.
  [[nodiscard]] StepTrial<W> judge(FunctionRef<Parabola<T>(W)> at, W step, W first_step,
                                   T scale) const {
    constexpr StepTrial<W> useless{Fit::too_long, largest_finite<W>};
    const Parabola<T> p = at(step);
    if (!p.finite()) return useless;
    // Near the edge of its domain, a function varies on the scale of the distance to it.
    if (step < first_step && !at(step / shrinkage).finite()) return {Fit::too_long, 1};
    const W noise = p.amplitude() > error ? error / p.amplitude() : 1;
    if (step > first_step) {
      const Parabola<T> shorter = at(step / growth);
      // Beyond the variable's own scale, only a step with no visible effect is worth the risk.
      const bool is_needed = step <= scale || shorter.amplitude() < 8 * error;
      if (!is_needed || p.step <= shorter.step || !agrees(p, shorter)) return useless;
    }
    // A slope that is lost in the noise would pass for a minimum.
    if (is_below_noise(p)) return {Fit::too_short, noise};
    if (step > first_step || !moves(step * shrinkage)) return {Fit::good, noise};
    const Parabola<T> shorter = at(step * shrinkage);
    const W miss = p.miss(shorter);
    if (!is_finite(miss)) return useless;
    if (shorter.amplitude() == 0 || miss <= tolerance(shorter)) return {Fit::good, noise};
    return {Fit::too_long, (std::min)(miss / shorter.amplitude(), W{1})};
  }

  [[nodiscard]] DESCENT_COLD Parabola<T> search(const Parabola<T>& first, W first_step,
                                                T scale) const {
    std::array<std::pair<W, Parabola<T>>, 4> latest{{{first_step, first}}};
    std::size_t count = 1;
    const auto at = [&](W step) {
      for (const auto& [known, p] : latest) {
        if (known == step) return p;
      }
      return (latest[count++ % latest.size()] = {step, parabola(step)}).second;
    };
    const auto try_step = [&](W step) { return judge(at, step, first_step, scale); };
    const W shortest = (std::max)(first_step * least_share, epsilon * std::abs(x));
    // The last power of the growth within 64 times the scale.
    const W longest = std::ldexp(first_step, std::ilogb(64 * W{scale} / first_step) / 2 * 2);
    return at(choose_step<W>(first_step, {shrinkage, shortest, growth, longest}, try_step));
  }

  /// At x = 0 nothing gives the variable's unit, and the step may be many times that. Then the
  /// values dwarf f(x), and their rounding hides the slope. The distance over which the curvature
  /// doubles f is a better scale.
  [[nodiscard]] Parabola<T> rescale_at_zero(const Parabola<T>& p) const {
    if (x != 0 || value == 0 || p.curvature == 0 || !p.finite()) return p;
    if (root_of_epsilon<T>(3) * p.amplitude() < std::abs(value)) return p;
    const Parabola<T> closer = on_scale(static_cast<T>(std::sqrt(std::abs(value / p.curvature))));
    return closer.finite() && slope_error(closer) < slope_error(p) ? closer : p;
  }

  /// Whether noise in the shorter one explains how two estimates differ.
  [[nodiscard]] bool agrees(const Parabola<T>& longer, const Parabola<T>& shorter) const {
    return std::abs(longer.slope - shorter.slope) <= 2 * slope_error(shorter) &&
           longer.miss(shorter) <= 4 * tolerance(shorter);
  }

  /// A miss that noise explains, or that is too small to matter.
  [[nodiscard]] W tolerance(const Parabola<T>& p) const {
    return (4 * error) + (root_of_epsilon<T>(2) * p.amplitude());
  }

  [[nodiscard]] Parabola<T> chord(T b, W curvature) const {
    const W to_b = W{b} - x;
    const W rise = f(b) - value;
    if (is_as_good_as_fixed(b, rise)) return {0, 0, std::abs(to_b), b, b};
    return {(rise / to_b) - (curvature * to_b / 2), curvature, std::abs(to_b), b, b};
  }

  /// Whether f differs by only its error over a good part of the whole interval, from x to b.
  [[nodiscard]] bool is_as_good_as_fixed(T b, W rise) const {
    constexpr W deviations = 6;  // the difference of two values hardly ever exceeds this many
    return std::abs(b - x) >= (upper / 4) - (lower / 4) && std::abs(rise) <= deviations * error;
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
