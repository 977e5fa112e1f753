#pragma once

#include <algorithm>
#include <cmath>

#include "descent/termination/axes.hpp"

// Products of the Hessian with a vector, from differences of the gradient (Nocedal and Wright,
// "Numerical Optimization", section 8.1). No evaluation leaves the box.

namespace descent::detail {

/// The objective at x + s, relative to x, where y is the change of the gradient.
template <Real T>
struct Probe {
  Wide<T> rise = 0;  ///< f(x + s) - f(x)
  /// The part of the rise that the two gradients do not explain: rise - (g + y / 2)'s. It is 0 for
  /// a quadratic.
  Wide<T> misfit = 0;
  Wide<T> end_slope = 0;  ///< (g + y)'s
  bool finite = false;
  bool is_clipped = false;  ///< by a bound
};

/// Whether f gives another value at the iterate each time. Then its values show nothing.
template <Real T>
DESCENT_COLD bool is_random(Evaluator<T>& f, Wide<T> rounding) {
  const std::optional<PointView<T>> again = f.evaluate_again();
  return !again || std::abs(again->value - f.here().value) > rounding;
}

/// Evaluations around the iterate. It keeps the lowest.
template <Real T>
class Probes {
  using W = Wide<T>;

 public:
  static constexpr Index columns = 1;

  Probes(Evaluator<T>& f, const Axes<T>& axes)
      : f_(f), axes_(axes), point_(f.here()), lowest_(f.workspace, f.size) {}

  /// Writes y = H s for the free variables, and rounds s to the move that x has made. The part of s
  /// that a bound cuts off takes a second evaluation, the other way.
  DESCENT_NOINLINE Probe<T> multiply(T* s, T* y) {
    T* const there = f_.trial.x;
    bool is_clipped = false;
    for (Index i = 0; i < f_.size; ++i) {
      const T wanted = point_.x[i] + s[i];
      if (!is_finite(wanted)) return {};
      there[i] = std::clamp(wanted, f_.box.lowest(i), f_.box.highest(i));
      is_clipped = is_clipped || there[i] != wanted;
      y[i] = 0;
    }
    Probe<T> probe = evaluate(1, y);
    probe.is_clipped = is_clipped;
    for (Index i = 0; i < f_.size; ++i) {
      const T rest = point_.x[i] + s[i] - there[i];
      s[i] = there[i] - point_.x[i];
      if (!is_clipped) continue;
      there[i] = std::clamp(point_.x[i] - rest, f_.box.lowest(i), f_.box.highest(i));
      s[i] -= there[i] - point_.x[i];
    }
    if (!is_clipped || !probe.finite) return probe;
    const Probe<T> opposite = evaluate(-1, y);
    probe.misfit -= opposite.misfit;
    probe.finite = opposite.finite;
    return probe;
  }

  /// At x + length d, projected into the box.
  Probe<T> along(const T* d, T length) {
    return f_.place_trial(d, length) ? evaluate(0, nullptr) : Probe<T>{};
  }

  /// The move to the lowest point, and how far f has fallen there.
  [[nodiscard]] const T* lowest() const { return lowest_[0]; }
  [[nodiscard]] W fall() const { return fall_; }
  /// Only a point that is lower by more than `noise` takes the place of the lowest.
  void forget_lowest(W noise) { fall_ = 0, noise_ = noise; }

  /// Whether a probe was refused because no evaluation was left.
  [[nodiscard]] bool exhausted() const { return exhausted_; }

 private:
  /// At the trial point. It adds the change of the gradient to y, with a sign.
  Probe<T> evaluate(T sign, T* y) {
    const std::optional<PointView<T>> there = f_.evaluate();
    exhausted_ = !there;
    if (!there) return {};
    W explained = 0;
    W end_slope = 0;
    T distance = 0;  // relative to the size of x
    for (Index i = 0; i < f_.size; ++i) {
      if (!axes_.is_free(i)) continue;
      const T move = there->x[i] - point_.x[i];
      end_slope += product<W>(move, there->g[i]);
      if (y != nullptr) y[i] += product(sign, there->g[i] - point_.g[i]);
      explained += product<W>(move, W{there->g[i]} + point_.g[i]) / 2;
      distance =
          (std::max)(distance,
                     std::abs(move) / (std::max)({axes_.scale(i), std::abs(point_.x[i]), T{1}}));
    }
    const W rise = there->value - point_.value;
    const bool finite = is_finite(rise - explained);
    // The rounding in f grows with the size of x, and may exceed what has been measured. So a fall
    // that an exact gradient does not show must be far larger.
    constexpr W unexplained = 64;  // the measured noise rests on as few as two values
    const bool is_shown = 4 * explained < rise || f_.estimates_gradient();
    const W noise = noise_ * (1 + distance) * (1 + distance) * (is_shown ? 1 : unexplained);
    if (finite && -rise > fall_ + noise) {
      fall_ = -rise;
      for (Index i = 0; i < f_.size; ++i) lowest_[0][i] = there->x[i] - point_.x[i];
    }
    return {rise, rise - explained, end_slope, finite};
  }

  Evaluator<T>& f_;
  const Axes<T>& axes_;
  PointView<T> point_;
  Table<T> lowest_;
  W fall_ = 0;
  W noise_ = 0;
  bool exhausted_ = false;
};

}  // namespace descent::detail
