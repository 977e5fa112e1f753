#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "descent/termination/line.hpp"

namespace descent::detail {

/// The two sides of x on a line. Each stays open until f rises there, or ends, or has stayed level
/// out to a reach.
template <Real T>
class Bracket {
  using W = Wide<T>;

 public:
  struct Side {
    LinePoint<T> last;
    T level_to = 0;  ///< the longest probe at which f has not risen
    bool is_open = true;

    [[nodiscard]] T distance() const { return std::abs(last.length); }
    [[nodiscard]] bool is_level() const { return level_to >= neighbourhood<T>; }
  };

  /// A side is followed to this many times the size of x.
  static constexpr T reach = 16;

  /// `size` is the length that moves x by its size.
  explicit Bracket(T size) : size_(size) {}

  /// f has risen if it is above `ceiling`. From a probe that `is_lowest` the method goes on, so it
  /// is not followed far: beside a saddle, a line may fall without end.
  DESCENT_COLD void record(const LinePoint<T>& at, W ceiling, bool is_lowest) {
    Side& side = sides_[at.length > 0 ? 0 : 1];
    if (!side.is_open) return;
    side.last = at;
    // Near x, a rise that the gradient does not show is noise.
    const bool is_shown =
        side.distance() >= neighbourhood<T> || probe_growth<T> * at.end_slope > at.rise;
    const bool goes_on = at.finite && !(at.rise > ceiling && is_shown);
    side.is_open = goes_on && side.distance() < (is_lowest ? size_ : reach * size_);
    if (goes_on && !at.is_clipped) side.level_to = side.distance();
    if (is_lowest) sides_[at.length > 0 ? 1 : 0].is_open = false;
  }

  [[nodiscard]] const std::array<Side, 2>& sides() const { return sides_; }
  [[nodiscard]] bool is_open() const { return sides_[0].is_open || sides_[1].is_open; }
  /// Whether the side of this length is the only open one.
  [[nodiscard]] bool is_alone(T length) const {
    return sides_[length > 0 ? 0 : 1].is_open && !sides_[length > 0 ? 1 : 0].is_open;
  }

 private:
  T size_;
  std::array<Side, 2> sides_{};
};

}  // namespace descent::detail
