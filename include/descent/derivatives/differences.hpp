#pragma once

#include <algorithm>
#include <cmath>

#include "descent/derivatives/precision.hpp"
#include "descent/support/function_ref.hpp"

namespace descent::detail {

/// The step that balances truncation against rounding, in proportion to |x| or to 1 if that is
/// more.
template <Real T>
T difference_step(T x) {
  constexpr T relative = root_of_epsilon<T>(3) / 4;
  return relative * (std::max)(std::abs(x), T{1});
}

/// The derivative of a function of one variable, from its values within an interval.
template <Real T>
struct Differences {
  using W = Wide<T>;

  FunctionRef<W(T)> f;
  T x;
  W value;  ///< f(x)
  T lower = -largest_finite<T>;
  T upper = largest_finite<T>;

  /// A small x may be a variable of a small scale, for which the usual step is too long. Where the
  /// objective bends as if it were, the step is shortened, for as long as successive estimates of
  /// the curvature agree. That they do not is the sign of rounding.
  [[nodiscard]] W slope(T coarseness = 1) const {
    if (lower == upper) return 0;
    T step = coarseness * difference_step(x);
    T scale = 1;
    Parabola latest = parabola(step);
    W best = latest.slope;
    W trusted = 0.5;         // a finer estimate wins if the curvatures differ by less than this
    bool near_edge = false;  // of the objective's domain, which the step before crossed
    for (int rung = 0; rung < 8; ++rung) {
      scale /= 32;
      step /= 32;
      if (x + step == x) break;
      const bool short_enough = scale < std::abs(x) || !bends_within(latest, scale);
      if (latest.finite() && short_enough && !near_edge) break;
      near_edge = !latest.finite();
      const Parabola finer = parabola(step);
      const W mismatch = std::abs((finer.curvature / latest.curvature) - 1);
      const bool agrees = is_finite(mismatch) && mismatch < trusted;
      if (agrees && mismatch < 1e-7) break;  // a parabola, for which the longer step is best
      if (agrees || !is_finite(best)) best = finer.slope;
      if (agrees) trusted = (std::max)(mismatch, W{0.01});
      latest = finer;
    }
    return best;
  }

 private:
  struct Parabola {
    W slope;
    W curvature;

    [[nodiscard]] bool finite() const { return is_finite(slope) && is_finite(curvature); }
  };

  /// Whether within this distance the curvature changes both the value and the slope altogether.
  [[nodiscard]] bool bends_within(const Parabola& p, T distance) const {
    const W turn = std::abs(p.curvature) * distance;
    return turn > std::abs(p.slope) && turn * distance > std::abs(value);
  }

  /// Through x and a point on each side, or two on the roomier side where a bound is in the way.
  [[nodiscard]] Parabola parabola(T step) const {
    T a = x - step;
    T b = x + step;
    if (a < lower || b > upper) {
      b = std::clamp(upper - x < x - lower ? x - (2 * step) : x + (2 * step), lower, upper);
      a = x + ((b - x) / 2);
    }
    const W to_a = W{a} - x;
    const W to_b = W{b} - x;
    const W chord_b = (f(b) - value) / to_b;
    if (a == x || a == b) return {chord_b, 0};
    const W chord_a = (f(a) - value) / to_a;
    const W bend = (chord_b - chord_a) / (to_b - to_a);
    return {chord_a - (bend * to_a), 2 * bend};
  }
};

}  // namespace descent::detail
