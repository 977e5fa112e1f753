#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "descent/termination/probes.hpp"

// f is level beside the minimum of a hinge loss, and on a plateau: where a rate is so large that
// its term has vanished, or a peak has left the data. They differ where f begins to rise. A hinge
// rises as a power of the distance from its edge, and the tail of a plateau has no edge.

namespace descent::detail {

/// Probes along a line on which f is level at x.
template <Real T>
class TailTest {
  using W = Wide<T>;

 public:
  /// `probe` evaluates at a multiple of the direction d. `noise` is that in f. If d
  /// `is_exact`, a rise on the other side comes from another edge, and is not looked at.
  TailTest(FunctionRef<Probe<T>(T)> probe, W noise, bool is_exact = false)
      : probe_(probe), noise_((std::max)(noise, smallest_normal<W>)), is_exact_(is_exact) {}

  /// Whether f rises from a tail, by `length` times d or a little further.
  DESCENT_COLD bool rises_from_tail(T length) {
    const Height outer = at(length);
    highest_stair_ = outer.rise / 2;
    while (outer.rise > noise_) {
      if (const std::optional<bool> found = compare_heights(outer)) return *found;
      // A jump at the very end of the line shows that x has lost the digits of the start.
      if (length == 1 && jump_.length > 1 - root_of_epsilon<T>(2)) return true;
      // Where f has cancelled to nothing, its rounding shows only as such jumps.
      noise_ = stairs_in_noise * jump_.rise;
    }
    return false;
  }

  /// Looks for a lower point near x + d, down to `least_gap` of d. It tries both sides, since a run
  /// may have jumped over a pole.
  DESCENT_COLD void close_in_on_end(T least_gap) {
    for (T gap = 1; gap > (std::max)(least_gap, 2 * epsilon_of<T>);) {
      gap /= 2;
      for (const T length : {1 - gap, 1 + gap}) probe_(length);
    }
  }

 private:
  /// The first jump is the rounding of the smallest term of f. Other terms may be far larger.
  static constexpr W stairs_in_noise = 128;

  struct Height {
    T length;
    W rise;  ///< the largest number where f is not finite
  };

  Height at(T length) {
    const Probe<T> probe = probe_(length);
    return {length, probe.finite ? probe.rise - limit_ : largest_finite<W>};
  }

  /// At three points with equal gaps, the rises of an exponential have equal ratios. Where the
  /// first ratio is 16, a power up to the fourth is past its edge at the third point. All lie so
  /// low that only one term of f has risen. Nothing if f jumps.
  std::optional<bool> compare_heights(Height outer) {
    constexpr W ratio = 16;
    T level = 0;
    if (Height first = outer; !bisect(level, first, noise_, noise_)) return std::nullopt;
    W low = 0;
    constexpr T reach = 256;  // a rise that is only linear is high enough by then
    const T furthest = reach * std::abs(outer.length);
    while (true) {
      // The other side shows the limit of a tail, or else what the errors of d add to f.
      const W opposite = is_exact_ ? 0 : at(-outer.length).rise;
      if (opposite < 0) limit_ += opposite, outer.rise -= opposite;
      const W noise = (std::max)(noise_, opposite);
      low = 2 * ratio * noise;
      if (outer.rise / (2 * ratio * ratio) >= noise) break;
      if (std::abs(outer.length) >= furthest || (noise > noise_ && outer.rise < ratio * noise))
        return false;
      outer = at(2 * outer.length);
    }
    if (-limit_ >= low) level = -outer.length;
    if (!bisect(level, outer, ratio * low, low)) return std::nullopt;
    Height middle = outer;
    if (!bisect(level, middle, low, low)) return std::nullopt;
    if (least_ < -low) return true;  // beside a hinge, f is nowhere lower
    const W inner = at((2 * middle.length) - outer.length).rise;
    return inner > middle.rise / outer.rise * middle.rise / 2 && inner < middle.rise;
  }

  /// Moves `high` to where f has risen by `rise`, or up to twice that, unless it jumps past that.
  /// `level` follows the points that are below `low`.
  bool bisect(T& level, Height& high, W rise, W low) {
    for (T below = level; high.rise > 2 * rise;) {
      const T length = (below + high.length) / 2;
      const Height middle = length == below ? high : at(length);
      // A stair, unlike the level beyond a tail, lies far below the values of f.
      const bool is_stair = middle.rise == high.rise && high.rise < highest_stair_;
      if (is_stair || middle.length == high.length) return jump_ = high, false;
      least_ = (std::min)(least_, middle.rise);
      if (middle.rise >= rise) high = middle;
      if (middle.rise < rise) below = length;
      if (middle.rise < low) level = length;
    }
    return true;
  }

  FunctionRef<Probe<T>(T)> probe_;
  W noise_;
  bool is_exact_;
  Height jump_{};  // the top of the latest
  W highest_stair_ = 0;
  W least_ = 0;  // the lowest height that bisection has met
  W limit_ = 0;  // the lowest rise on the level side, from which heights count
};

}  // namespace descent::detail
