#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "descent/derivatives/differences/samples.hpp"
#include "descent/support/random.hpp"

namespace descent::detail {

/// Measures the noise in f as Moré and Wild do ("Estimating computational noise", 2011). Along a
/// line, differences of rising order remove the smooth part of f and leave its noise.
template <Real T>
class NoiseEstimator {
  using W = Wide<T>;

 public:
  explicit NoiseEstimator(const Samples<T>& f) : f_(&f) {}

  /// The standard deviation of the noise next to x, or 0 if it is only rounding.
  W fine() {
    const bool has_size = std::any_of(f_->x, f_->x + f_->size, [](T x) { return x != 0; });
    for (const T least_size : {T{0}, T{1}}) {
      if (f_->size == 0 || (least_size == 0 && !has_size)) continue;
      least_size_ = least_size;
      // A value that was printed, or rounded to float, stays the same until the spacing is wide.
      for (spacing_ = finest; spacing_ <= widest; spacing_ *= 16) {
        fill(0, 2);
        if (values_[1] == values_[0]) continue;
        if (std::abs(values_[1] - values_[0]) <= rounding(2)) return 0;
        fill(2, 4);
        if (level(2, 4) <= rounding(4)) return 0;
        fill(4, points);
        const W noise = settled_level();
        return noise > rounding(points) && (spacing_ == finest || jumps()) ? noise : 0;
      }
    }
    return 0;
  }

  /// The same for ripples that are smooth at the finest spacing. They count as noise if they are on
  /// both sides of x, unlike a kink or a narrow peak, and if f varies far more than they do.
  W coarse() {
    // Noise keeps its level from order to order, while that of a smooth function falls.
    constexpr W least_fall = 8;
    constexpr W above_rounding = 64;  // less than that is what `fine` measures
    constexpr W least_signal = 1e4;   // ripples this far below the slope cannot mislead a step
    if (f_->size == 0 || finest * 1024 > ripple_spacing) return 0;
    least_size_ = 0;
    spacing_ = ripple_spacing;
    W noise = largest_finite<W>;
    for (const T side : {T{1}, T{-1}}) {
      origin_ = side * 128 * resolution;
      fill(0, 5);
      const W ripple = level(4, 5);
      const bool is_noise = ripple > above_rounding * rounding(5) &&
                            ripple * least_fall > level(2, 5) &&
                            ripple * least_signal > level(1, 5);
      if (!is_noise) return 0;
      noise = (std::min)(noise, level(3, 5));
    }
    origin_ = 16384 * resolution;
    fill(0, 1);
    const W variation =
        (std::max)(std::abs(values_[0] - f_->value), std::abs(sample(-origin_) - f_->value));
    return is_finite(variation) && variation > 32 * noise ? noise : 0;
  }

 private:
  static constexpr std::size_t points = 10;
  /// The points lie at whole multiples of a power of two, so that they are exactly in line, and at
  /// uneven distances, so that the stairs of a rounded function are not.
  static constexpr std::array<double, points> places{0,     0.887, 2.236, 2.939, 4.359,
                                                     5.099, 6.164, 7.416, 8.062, 9.327};
  static constexpr T resolution = 1 / root_of_epsilon<T>(4) / 8;
  // Spacings, relative to each variable.
  static constexpr T finest = resolution * std::numeric_limits<T>::epsilon();
  static constexpr T widest = T{1} / 16;
  static constexpr T ripple_spacing = T{1} / (1 << 17);

  [[nodiscard]] static T offset(std::size_t j) {
    return std::floor(static_cast<T>(places[j]) * resolution);
  }

  /// The value at a whole multiple of the direction, which points to 0 where the box has room.
  [[nodiscard]] W sample(T multiple) const {
    SplitMix64 random(1);
    return f_->shifted(0, f_->size, [&](Index i) {
      const auto weight = static_cast<T>(1 + (random.next() % 4));
      const T x = f_->x[i];
      const T size = (std::max)(std::abs(x), least_size_);
      const T below = x - f_->box.lowest(i);
      const T above = f_->box.highest(i) - x;
      const T farthest = 4 * (std::abs(origin_) + offset(points - 1));
      const T wanted = size * spacing_ / resolution;
      const bool down = (std::min)(below, above) > wanted * farthest ? x > 0 : below > above;
      const T unit = (std::min)(wanted, (down ? below : above) / farthest);
      if (!(unit >= smallest_normal<T>)) return T{0};
      return std::ldexp(down ? -weight : weight, std::ilogb(unit)) * multiple;
    });
  }

  void fill(std::size_t begin, std::size_t end) {
    for (std::size_t j = begin; j < end; ++j) {
      values_[j] = origin_ + offset(j) == 0 ? f_->value : sample(origin_ + offset(j));
    }
  }

  /// Whether f leaves its value at x by a jump, as a rounded function does. A hinge, which is level
  /// next to x too, leaves it continuously.
  [[nodiscard]] bool jumps() const {
    constexpr W most_stairs = 1024;  // the spacing grew 16 times, and f may be quadratic
    constexpr int most_halvings = 20;
    const W first = std::abs(values_[1] - values_[0]);
    W jump = first;
    T same = 0;
    T width = offset(1);
    for (int k = 0; k < most_halvings; ++k) {
      width /= 2;
      const W change = std::abs(sample(same + width) - values_[0]);
      if (change == jump) break;
      if (change == 0) same += width;
      if (change != 0) jump = change;
      if (!(jump * most_stairs > first)) return false;
    }
    return true;
  }

  [[nodiscard]] W rounding(std::size_t count) const {
    W largest = f_->magnitude;
    for (std::size_t j = 0; j < count; ++j) largest = (std::max)(largest, std::abs(values_[j]));
    return 2 * Differences<T>::epsilon * largest;
  }

  /// The root mean square of the divided differences of an order, scaled so that noise of deviation
  /// σ gives σ. It is 0 if a value is not finite.
  [[nodiscard]] W level(std::size_t order, std::size_t count) const {
    W total = 0;
    for (std::size_t first = 0; first + order < count; ++first) {
      W difference = 0;
      W squares = 0;
      for (std::size_t j = first; j <= first + order; ++j) {
        W weight = 1;
        for (std::size_t k = first; k <= first + order; ++k) {
          if (k != j) weight *= W{resolution} / (offset(j) - offset(k));
        }
        difference += product(weight, values_[j] - values_[first]);
        squares += product(weight, weight);
      }
      total = std::hypot(total, difference / std::sqrt(squares));
    }
    return is_finite(total) ? total / std::sqrt(static_cast<W>(count - order)) : 0;
  }

  /// The level at the lowest order from which it stops falling.
  [[nodiscard]] W settled_level() const {
    constexpr std::size_t highest = 6;
    for (std::size_t order = 1; order + 2 <= highest; ++order) {
      if (level(order, points) <= 4 * level(order + 2, points)) return level(order, points);
    }
    return level(highest, points);
  }

  const Samples<T>* f_;
  std::array<W, points> values_{};
  T least_size_ = 0;  ///< what a smaller variable's size counts as
  T spacing_ = 0;
  T origin_ = 0;
};

}  // namespace descent::detail
