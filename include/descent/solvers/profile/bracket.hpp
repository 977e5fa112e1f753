#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "descent/core/parameters.hpp"

// The points found on one side of a profile, and where to try the next. search.hpp defines τ.

namespace descent::detail {

template <Parameter V>
struct ProfilePoint {
  V x;
  Wide<ScalarOf<V>> distance = 0;  ///< of the held parameter from its estimate
  Wide<ScalarOf<V>> tau = 0;
  bool is_known = true;  ///< if not, the refit has failed, and the profile is at most this
};

/// τ reaches 1 beyond `inner`, and before `outer` if there is one.
template <Parameter V>
class ProfileBracket {
  using T = ScalarOf<V>;
  using W = Wide<T>;
  using Point = ProfilePoint<V>;

 public:
  static constexpr W most_growth = 4;  // of the distance, so that a refit starts near its end

  Point inner;
  std::optional<Point> outer;

  explicit ProfileBracket(const Point& first) : inner(first) { add(first); }

  /// A refit that failed below the threshold still shows that its point is inside.
  void add(const Point& point) {
    if (is_finite(point.tau) && point.tau < 1) {
      inner = point;
    } else {
      outer = point;
    }
    if (!point.is_known) return;
    if (latest_.size() == 3) latest_.erase(latest_.begin());
    latest_.push_back(point);
  }

  /// Bisects if the interpolation leaves the bracket, or its steps do not shrink by half.
  [[nodiscard]] W next_distance() const {
    const W wanted = interpolate();
    if (!outer) {
      const W most = most_growth * inner.distance;
      return wanted > inner.distance ? (std::min)(wanted, most) : most;
    }
    const bool is_slow =
        latest_.size() == 3 && std::abs(wanted - latest_[2].distance) >
                                   std::abs(latest_[1].distance - latest_[0].distance) / 2;
    const bool is_inside = wanted > inner.distance &&
                           (outer->is_known ? wanted <= outer->distance : wanted < outer->distance);
    return is_inside && !is_slow ? wanted : (inner.distance + outer->distance) / 2;
  }

  /// Where x is expected at this distance: on the line through the inner point and another.
  [[nodiscard]] V predict(W distance) const {
    const Point* other = outer && outer->is_known ? &*outer : nullptr;
    for (const Point& point : latest_) {
      const bool is_before = point.distance < inner.distance;
      if (is_before && (other == nullptr || other->distance < point.distance)) other = &point;
    }
    V x = inner.x;
    if (other == nullptr || other->distance == inner.distance) return x;
    const W share = (distance - inner.distance) / (other->distance - inner.distance);
    for (Index j = 0; j < size_of(x); ++j) {
      T& entry = data_of(x)[j];
      const auto moved = static_cast<T>(entry + (share * (W{data_of(other->x)[j]} - entry)));
      if (is_finite(moved)) entry = moved;
    }
    return x;
  }

 private:
  /// Where τ = 1 on the hyperbola through the latest three points, or the line through two. A
  /// hyperbola also follows a profile that levels off or nears a pole. Returns 0 if there is none.
  [[nodiscard]] W interpolate() const {
    if (latest_.size() < 2) return 0;
    const Point& last = latest_.back();
    const auto slope = [&](const Point& point) {
      return (point.tau - last.tau) / (point.distance - last.distance);
    };
    const Point& second = latest_[latest_.size() - 2];
    W secant = slope(second);
    // On a hyperbola, the slope of a chord from the last point is linear in τ.
    if (const Point& first = latest_.front(); first.tau != second.tau)
      secant += (1 - second.tau) * (slope(first) - secant) / (first.tau - second.tau);
    return is_finite(secant) && secant > 0 ? last.distance + ((1 - last.tau) / secant) : 0;
  }

  std::vector<Point> latest_;  ///< up to three known points, the newest last
};

}  // namespace descent::detail
