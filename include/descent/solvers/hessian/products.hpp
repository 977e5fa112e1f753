#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "descent/termination/probes.hpp"

// Products of the Hessian with a vector, to all the digits that the gradient can give. The stopping
// test needs only one.

namespace descent::detail {

/// d'Hd from a central difference over `length` times d.
template <Real T>
struct Curvature {
  T length = 0;
  Wide<T> value = 0;
  Wide<T> error = 1;  ///< relative to the value
  bool finite = false;
  Wide<T> misfit = 0;  ///< by how much the values of f contradict it
};

template <Real T>
class HessianProducts {
  using W = Wide<T>;

 public:
  static constexpr Index columns = Axes<T>::columns + Probes<T>::columns + 3;

  explicit HessianProducts(Evaluator<T>& f)
      : f_(f),
        axes_(f, f.iterate.x, largest_finite<W>),
        probes_(f, axes_),
        vectors_(f.workspace, f.size, 3) {}

  [[nodiscard]] const Axes<T>& axes() const { return axes_; }
  /// The third derivative along the latest s, twice: the change of H s over s.
  [[nodiscard]] const T* bend() const { return bend_; }

  /// Writes y = H s, where s is `length` times d, as far as x can move by that.
  DESCENT_NOINLINE Curvature<T> multiply(const T* d, T length, T* s, T* y) {
    for (Index i = 0; i < f_.size; ++i) s[i] = length * d[i];
    const Probe<T> ahead = probes_.multiply(s, y);
    if (!ahead.finite) return {length};
    for (Index i = 0; i < f_.size; ++i) opposite_[i] = -s[i];
    const Probe<T> behind = probes_.multiply(opposite_, change_);
    if (!behind.finite) return {length};
    for (Index i = 0; i < f_.size; ++i) {
      bend_[i] = y[i] + change_[i];
      y[i] = (y[i] - change_[i]) / 2;
      s[i] = (s[i] - opposite_[i]) / 2;
    }
    // Rounding and bounds change the length of s.
    const W moved = axes_.length_in_scales(s) / axes_.length_in_scales(d);
    if (moved == 0) return {length};
    const W misfit =
        std::abs(ahead.misfit + behind.misfit) - cancellation_error<T>(f_.iterate.value);
    return {length, dot(s, y, f_.size) / moved / moved, 1, true,
            (std::max)(misfit, W{0}) / moved / moved};
  }

  /// The same at the length with the least error. Truncation grows with the length and noise falls,
  /// so the curvatures at the next longer and shorter one show both.
  DESCENT_COLD Curvature<T> multiply(const T* d, T* s, T* y) {
    constexpr int most_steps = 32;  // from the guess to any unit
    const T first = growth * growth / axes_.length_in_steps(d);
    const auto at = [&](T length) { return multiply(d, length, s, y); };
    const std::array start{at(first / growth), at(first), at(first * growth)};
    Curvature<T> best = judged(start[0], start[1], start[2]);
    for (const bool shortens : {true, false}) {
      auto [shorter, middle, longer] = start;
      for (int k = 0; k < most_steps && best.error > 2 * relative_step<T>; ++k) {
        if (shortens
                ? !is_too_long(shorter, middle, longer) || !is_exact(d, shorter.length / growth)
                : !longer.finite)
          break;
        if (shortens) {
          longer = std::exchange(middle, std::exchange(shorter, at(shorter.length / growth)));
        } else {
          shorter = std::exchange(middle, std::exchange(longer, at(longer.length * growth)));
        }
        const Curvature<T> next = judged(shorter, middle, longer);
        if (best.error < meaningful && next.error > growth * best.error) break;
        if (next.error < best.error || !best.finite) best = next;
      }
    }
    // The least of many errors may be small by chance, so another length must confirm it.
    Curvature<T> last = at(best.length * 3 / 4);
    if (best.error < 1 && last.finite) {
      last.error = (std::max)(best.error, (std::abs(last.value - best.value) + last.misfit) /
                                              std::abs(best.value));
    }
    return last;
  }

 private:
  static constexpr T growth = 4;
  /// A larger error says nothing of whether a length is too long or too short.
  static constexpr W meaningful = 1.0 / 16;

  /// Whether x can move by that much in some variable, to a few digits.
  [[nodiscard]] bool is_exact(const T* d, T length) const {
    for (Index i = 0; i < f_.size; ++i) {
      if (std::abs(length * d[i]) > difference_step(f_.iterate.x[i], T{0}) / growth) return true;
    }
    return false;
  }

  /// The longer probe has 16 times the truncation of the middle one, and the shorter 4 times its
  /// noise. The error keeps a margin on both.
  static Curvature<T> judged(const Curvature<T>& shorter, Curvature<T> middle,
                             const Curvature<T>& longer) {
    const W error = (std::max)(std::abs(longer.value - middle.value) / growth,
                               std::abs(shorter.value - middle.value) / 2) +
                    middle.misfit;
    if (shorter.finite && middle.finite && longer.finite && error < std::abs(middle.value))
      middle.error = error / std::abs(middle.value);
    return middle;
  }

  [[nodiscard]] bool is_too_long(const Curvature<T>& shorter, const Curvature<T>& middle,
                                 const Curvature<T>& longer) const {
    if (!middle.finite || !longer.finite) return true;
    if (judged(shorter, middle, longer).error < meaningful) {
      return std::abs(longer.value - middle.value) > 2 * std::abs(shorter.value - middle.value);
    }
    return std::abs(middle.value) * middle.length * middle.length >
           cancellation_error<T>(f_.iterate.value);
  }

  Evaluator<T>& f_;
  Axes<T> axes_;
  Probes<T> probes_;
  Table<T> vectors_;
  T* opposite_ = vectors_[0];
  T* change_ = vectors_[1];
  T* bend_ = vectors_[2];
};

}  // namespace descent::detail
