#pragma once

#include <algorithm>
#include <array>

#include "descent/core/evaluator.hpp"

namespace descent::detail {

/// The vector work of a classic rule at a given rate r. With P the soft threshold of l1 followed by
/// the projection into the box, and g the gradient of f + l2 |x|² / 2:
///
///   Momentum   x' = P(x - r g + μ (x - the x before))      (Ochs, Chen, Brox and Pock, 2014)
///   Nesterov   z' = P(x - r g),  x' = z' + μ (z' - z)      (Beck and Teboulle, 2009)
template <Real T>
class ProximalStep {
 public:
  /// Sums over the move s = x' - x and the change u = r (g' - g), which has the unit of x whatever
  /// the scale of f. A group's rate_scale is the metric.
  struct Secant {
    T ss = 0;
    T su = 0;
    T uu = 0;
    T slope = 0;          ///< along s at x', times r
    T gradient_norm = 0;  ///< at x', of the least subgradient
  };

  struct Placement {
    T distance = 0;  ///< from x, in the 1-norm; not finite if x' is not
    T penalty = 0;   ///< of l1 and l2 at x'
    T extent = 0;    ///< the largest entry of x'
  };

  ProximalStep(Evaluator<T>& f, const Segments<T>& segments, bool looks_ahead)
      : segments_(segments),
        box_(f.bounds),
        looks_ahead_(looks_ahead),
        size_(f.size),
        before_(f.workspace, f.size) {}

  /// Writes x', but for its frozen entries. μ must be 0 unless the last x' was taken.
  Placement place(const PointView<T>& from, T rate, T momentum, T* next) {
    Placement total;
    for_each_moving([&](Index first, const Passes<T, -1>& passes, const Segment<T>& segment) {
      const Box<T> box = box_.from(first);
      const T r = rate * segment.rate_scale;
      const T threshold = r * segment.l1;
      T* const before = before_[0] + first;
      const auto [distance, penalty, extent] =
          passes.template reduce<3, 1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
            const auto x = at(from.x + first);
            auto z = x - (r * (at(from.g + first) + (segment.l2 * x)));
            if (momentum > 0 && !looks_ahead_) z = z + (momentum * (x - at(before)));
            z = box.project(at, z - clamp(z, -threshold, threshold));
            auto there = z;
            if (momentum > 0 && looks_ahead_) {
              there = z + (momentum * (z - at(before)));
              if (segment.l1 > 0) there = within_orthant(z, decltype(z)(0), there);
              there = box.project(at, there);
            }
            at.set(before, looks_ahead_ ? z : x);
            at.set(next + first, there);
            const auto size = abs(there);
            return std::array{abs(there - x), (segment.l1 + (segment.l2 / 2 * size)) * size, size};
          });
      total = {total.distance + distance, total.penalty + penalty,
               (std::max)(total.extent, extent)};
    });
    return total;
  }

  /// Not finite if the gradient at x' is not.
  [[nodiscard]] Secant measure(const PointView<T>& from, const PointView<T>& to, T rate) const {
    Secant total;
    for_each_moving([&](Index first, const Passes<T, -1>& passes, const Segment<T>& segment) {
      const Box<T> box = box_.from(first);
      const auto [ss, su, uu, slope, norm] =
          passes.template reduce<5, 1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
            const auto x = at(to.x + first);
            const auto g = at(to.g + first);
            const auto s = x - at(from.x + first);
            // An entry that a bound or l1 holds says nothing of the curvature among the others.
            const auto u = abs(sign(s)) * (rate * (g - at(from.g + first) + (segment.l2 * s)));
            auto whole = g + (segment.l2 * x);
            const auto one_sided = whole + (segment.l1 * sign(x));
            if (segment.l1 > 0) whole = least_subgradient(x, whole, segment.l1);
            return std::array{s * s, s * u, u * u, rate * one_sided * s,
                              abs(box.projected_gradient(at, x, whole))};
          });
      total = {total.ss + (ss == 0 ? 0 : ss / segment.rate_scale), total.su + su,
               total.uu + product(uu, segment.rate_scale), total.slope + slope,
               (std::max)(total.gradient_norm, norm)};
    });
    return total;
  }

 private:
  template <std::invocable<Index, Passes<T, -1>, Segment<T>> Visit>
  DESCENT_INLINE void for_each_moving(const Visit& visit) const {
    Index first = 0;
    for (const Segment<T>& segment : segments_) {
      const Index last = (std::min)(segment.end, size_);
      if (!segment.frozen && first < last) visit(first, Passes<T, -1>(last - first), segment);
      first = last;
    }
  }

  Segments<T> segments_;
  Box<T> box_;
  bool looks_ahead_;
  Index size_;
  Table<T> before_;  // the x before, or z
};

}  // namespace descent::detail
