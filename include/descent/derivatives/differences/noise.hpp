#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "descent/derivatives/differences/samples.hpp"
#include "descent/support/random.hpp"

namespace descent::detail {

struct Noise {
  double deviation = 0;  ///< of one value; 0 if there is only its own rounding
  double size = 0;       ///< of f, or of its change with the logarithm of x if that is more

  [[nodiscard]] double relative() const { return size > deviation ? deviation / size : 0; }
};

/// Measures the noise in f as Moré and Wild do ("Estimating computational noise", 2011). Along a
/// line, differences of rising order remove the smooth part of f and leave its noise.
template <Real T>
class NoiseEstimator {
  using W = Wide<T>;

 public:
  explicit NoiseEstimator(const Samples<T>& f)
      : f_(f), table_(f.workspace, f.rows, Samples<T>::columns) {
    std::copy_n(f.value, f.rows, table_[0]);
  }

  DESCENT_NOINLINE Noise measure() {
    std::optional<W> noise = at_unit(usual_unit);
    const W change = f_.distance(table_[1], table_[0]);
    const W size = change / (usual_unit * place(1));
    // If f varies fast, it may have looked rough, or have grown so much as to hide its noise at x.
    if (!noise ||
        (*noise > 0 ? !varies_beyond(*noise, change) : change > far_more * f_.norm_of(f_.value))) {
      noise = at_unit(finest_unit).value_or(0);
    } else if (*noise > root_of_epsilon<T>(2) * change && may_have_offset()) {
      // That is more than cancellation gives. The points may be so far apart that f looks rough.
      ignores_offsets_ = true;
      const W nearer = at_unit(usual_unit).value_or(*noise);
      if (far_more * far_more * nearer < *noise) noise = nearer;
    }
    return {static_cast<double>(*noise),
            is_finite(size) ? static_cast<double>((std::max)(size, f_.norm_of(f_.value))) : 0};
  }

 private:
  /// The points lie at these multiples of a unit. They are uneven, so that the stairs of a rounded
  /// function are not in line, and start far from x, so that a kink or a narrow peak at x is smooth
  /// among them.
  static constexpr std::array<double, Samples<T>::columns> places{
      0, 521.31, 557.77, 587.13, 631.59, 659.93, 701.41, 727.67, 769.19, 809.83};
  /// Relative to each variable. It spaces the points by a few stairs of a model in float.
  static constexpr T usual_unit = (std::max)(T{0x1p-26}, 4 * epsilon_of<T>);
  static constexpr T finest_unit = 2 * epsilon_of<T>;
  /// The farthest that a sample goes, relative to each variable.
  static constexpr T farthest = T{1} / 16;

  /// A ratio that chance does not give.
  static constexpr W far_more = 32;

  /// A large variable may be mostly offset, like a date. In float the points cannot get nearer.
  [[nodiscard]] bool may_have_offset() const {
    return usual_unit > far_more * finest_unit &&
           std::any_of(f_.x, f_.x + f_.size, [](T x) { return std::abs(x) > far_more; });
  }

  /// Nothing if the differences still fall at the highest order.
  DESCENT_NOINLINE std::optional<W> at_unit(T unit) {
    constexpr Index highest = 5;
    constexpr Index enough = 6;  // differences, to give a deviation within a factor of 2
    constexpr W least_fall = 4;  // from one order to the next, for a smooth function
    unit_ = unit;
    count_ = 1;
    fill(3);
    if (f_.distance(table_[1], table_[2]) == 0) return from_stair();
    for (Index order = 3; order <= highest; ++order) {
      fill(order + 1);
      if (level(order, count_ == order + 1 ? 0 : 1) <= rounding()) return 0;
      fill((std::min)(order + 1 + ((enough + f_.rows - 1) / f_.rows), Samples<T>::columns));
      const W noise = level(order - 1, 1);
      if (noise <= least_fall * level(order, 1)) return noise > rounding() ? noise : 0;
    }
    return std::nullopt;
  }

  /// For an f that is level between the first points. A value that was rounded or printed leaves
  /// its level by a jump, which bisection finds twice. A hinge leaves it continuously.
  W from_stair() {
    constexpr int most_samples = 24;  // enough to get to `farthest`, and to bisect 16 times
    constexpr T growth = 16;
    T same = place(2) - place(1);
    T changed = 0;
    W jump = 0;
    for (int k = 0; k < most_samples; ++k) {
      const T next = changed > 0 ? (same + changed) / 2 : growth * same;
      if (next * unit_ > farthest) break;
      sample(place(1) + next, table_[2]);
      const W change = f_.distance(table_[2], table_[1]);
      (change == 0 ? same : changed) = next;
      if (change == 0) continue;
      if (!is_finite(change) || change <= rounding()) break;
      if (change == jump) return jump / std::sqrt(W{12});
      jump = change;
    }
    return 0;
  }

  /// Whether f changes by far more than the noise, nearby or else at a distance.
  bool varies_beyond(W noise, W nearby) {
    if (nearby > far_more * noise) return true;
    sample(farthest / unit_, table_[1]);
    const W change = f_.distance(table_[1], table_[0]);
    return is_finite(change) && change > far_more * noise;
  }

  /// The values at a multiple of the direction, which points to 0 where the box has room.
  DESCENT_NOINLINE void sample(T multiple, W* values) const {
    SplitMix64 random(1);
    const auto shift = [&](Index i) {
      const auto weight = static_cast<T>(1 + (random.next() % 3));
      const T x = f_.x[i];
      const T size = ignores_offsets_ && std::abs(x) > 1
                         ? (std::max)(T{1}, std::abs(x) * (finest_unit / usual_unit))
                         : std::abs(x);
      const T wanted = (is_zero_ ? 1 : size) * unit_ * (x > 0 ? -1 : 1);
      const T reach = 4 * static_cast<T>(places.back());
      const T unit = f_.box.contains(i, x + product(reach, wanted))
                         ? wanted
                         : std::clamp(f_.room(i) / reach, -std::abs(wanted), std::abs(wanted));
      if (!(std::abs(unit) >= smallest_normal<T>)) return T{0};
      return product(std::ldexp(std::copysign(weight, unit), std::ilogb(unit)), multiple);
    };
    f_.shifted(0, f_.size, shift, values);
  }

  /// Rounded so that x holds the point exactly, which keeps the points in line.
  [[nodiscard]] T place(Index j) const {
    const T parts = unit_ / finest_unit;
    return std::floor(static_cast<T>(places.data()[j]) * parts) / parts;
  }

  void fill(Index count) {
    for (; count_ < count; ++count_) sample(place(count_), table_[count_]);
  }

  [[nodiscard]] DESCENT_NOINLINE W rounding() const {
    return 2 * epsilon_of<T> * (std::max)(f_.norm_of(table_[0]), f_.norm_of(table_[count_ - 1]));
  }

  /// The root mean square of the divided differences of an order, from a point on, scaled so that
  /// noise of deviation σ gives σ. It is 0 if a value is not finite.
  [[nodiscard]] DESCENT_NOINLINE W level(Index order, Index begin) const {
    W total = 0;
    for (Index first = begin; first + order < count_; ++first) {
      std::array<W, Samples<T>::columns> storage{};
      W* const weights = storage.data();
      W squares = 0;
      for (Index j = first; j <= first + order; ++j) {
        weights[j] = 1;
        for (Index k = first; k <= first + order; ++k) {
          if (k != j) weights[j] /= place(j) - place(k);
        }
        squares += product(weights[j], weights[j]);
      }
      const W difference = f_.norm([&](Index row) {
        W sum = 0;
        for (Index j = first + 1; j <= first + order; ++j) {
          sum += product(weights[j], table_[j][row] - table_[first][row]);
        }
        return sum;
      });
      total = std::hypot(total, difference / std::sqrt(squares));
    }
    return is_finite(total) ? total / std::sqrt(static_cast<W>(count_ - order - begin)) : 0;
  }

  const Samples<T>& f_;
  Table<W> table_;
  Index count_ = 1;
  T unit_ = 0;
  bool ignores_offsets_ = false;
  bool is_zero_ = std::all_of(f_.x, f_.x + f_.size, [](T x) { return x == 0; });
};

}  // namespace descent::detail
