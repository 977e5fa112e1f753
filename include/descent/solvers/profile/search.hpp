#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "descent/core/minimize_options.hpp"
#include "descent/core/result.hpp"
#include "descent/solvers/profile/bracket.hpp"
#include "descent/solvers/profile/interval.hpp"
#include "descent/termination/tolerance.hpp"

// The profile of a parameter is the least value with that parameter held. The search works on
// τ = √((profile - minimum) / rise), which is 1 at the ends of the interval, and is linear in the
// parameter if the objective is quadratic (Bates and Watts, "Nonlinear Regression Analysis and Its
// Applications", section 6.1). So interpolation in τ needs few refits, and no derivative.

namespace descent::detail {

/// A change of the minimum by this share of the rise moves an end by half as much of its distance.
inline constexpr double negligible_rise = 1e-3;

template <Parameter V>
class Profile {
  using T = ScalarOf<V>;
  using W = Wide<T>;

 public:
  /// Minimizes from a start, with these parameters held and at most so many evaluations.
  using Refit = FunctionRef<Result<V>(const V&, const Indices&, std::int64_t)>;

  /// The first two must outlive it.
  Profile(Refit refit, const Result<V>& minimum, Index index, W rise)
      : refit_(refit),
        minimum_(minimum),
        box_(minimum.bounds.box_for(minimum.x)),
        index_(index),
        estimate_(data_of(minimum.x)[index]),
        rise_(rise) {
    result_.x = minimum.x;
  }

  /// `half_width` is a first guess, or 0.
  ProfileInterval<V> interval(W half_width = 0) {
    half_width_ = half_width;
    const End lower = find_end(-1);
    const End upper = has_lower_minimum_ ? lower : find_end(1);
    return with_ends(has_lower_minimum_ ? upper : lower, upper);
  }

  /// Where the profile is all rounding, the interval is that of the standard error.
  ProfileInterval<V> interval_of_exact_fit(W half_width) {
    const auto end = [&](int side) {
      const T held = held_at(side, half_width);
      return held == limit(side) ? unbounded(side) : End{held, ProfileEnd::crossing};
    };
    return with_ends(end(-1), end(1));
  }

  /// For data that can reject no value.
  ProfileInterval<V> whole_range() { return with_ends(unbounded(-1), unbounded(1)); }

 private:
  using End = std::pair<T, ProfileEnd>;
  using Point = ProfilePoint<V>;
  using Bracket = ProfileBracket<V>;

  static constexpr int most_trials = 100;   // at each end; bisection to a jump takes 30 to 60
  static constexpr int most_failures = 10;  // of refits that ran, since each may be long
  static constexpr W most_growth = Bracket::most_growth;
  static constexpr W most_noise = 0.02;  // in the value, as a share of the rise
  /// In τ, and in the distance relative to itself. The last interpolation gains further digits.
  static constexpr W tolerance = (std::max)(W{1e-4}, W{distance_tolerance<T>});

  [[nodiscard]] T limit(int side) const {
    return side < 0 ? box_.lowest(index_) : box_.highest(index_);
  }
  [[nodiscard]] T held_at(int side, W distance) const {
    return static_cast<T>(
        std::clamp<W>(estimate_ + (side * distance), box_.lowest(index_), box_.highest(index_)));
  }
  [[nodiscard]] T held_in(const Point& point) const { return data_of(point.x)[index_]; }

  /// The end where the profile stays below the threshold.
  [[nodiscard]] End unbounded(int side) const {
    if (std::abs(limit(side)) < largest_finite<T>) return {limit(side), ProfileEnd::bound};
    return {static_cast<T>(side) * hidden_infinity<T>(), ProfileEnd::open};
  }
  End failure(std::string_view advice, ProfileEnd end = ProfileEnd::failed) {
    result_.advice = advice;
    return {static_cast<T>(not_a_number()), end};
  }
  End lower_minimum() {
    return failure("A refit ended lower than the fit. Fit again from the interval's x.",
                   ProfileEnd::lower_minimum);
  }
  End failed_refits() {
    return failure(
        "The refits failed before the profile reached its threshold. Give bounds within which the "
        "model is finite and smooth.");
  }

  ProfileInterval<V> with_ends(const End& lower, const End& upper) {
    std::tie(result_.lower, result_.lower_end) = lower;
    std::tie(result_.upper, result_.upper_end) = upper;
    return result_;
  }

  End find_end(int side) {
    if (estimate_ == limit(side)) return unbounded(side);
    if (epsilon_of<T> * std::abs(minimum_.value) >= most_noise * rise_)
      return failure("Rounding hides the profile. Use double, or leave a constant out of f.");

    const W first = half_width_ > 0 ? half_width_ : conditional_distance(side);
    Bracket bracket(Point{minimum_.x});
    W distance = first;
    for (int trial = 0, failures = 0; trial < most_trials && failures < most_failures; ++trial) {
      const Point point = profile_at(next_held(bracket, side, distance), bracket);
      if (has_lower_minimum_) return lower_minimum();
      failures += !point.is_known && is_finite(point.tau) ? 1 : 0;
      if (half_width_ == 0 && point.is_known && point.tau * most_growth * most_growth > 1)
        half_width_ = point.distance / point.tau;  // for the other end
      const bool is_open = has_levelled_off(bracket, point, first);
      bracket.add(point);
      if (is_open || held_in(bracket.inner) == limit(side)) return unbounded(side);
      distance = bracket.next_distance();
      if (point.is_known && std::abs(point.tau - 1) <= tolerance &&
          std::abs(distance - point.distance) <= tolerance * distance) {
        return {held_at(side, distance), ProfileEnd::crossing};
      }
      if (const std::optional<End> end = end_in_closed(bracket)) return *end;
    }
    return failed_refits();
  }

  /// About where the objective has risen enough with the others left as they are. That takes no
  /// refit, and the profile's end is no nearer.
  W conditional_distance(int side) {
    constexpr W first_share = 1e-2;
    const W first = first_share * (estimate_ != 0 ? std::abs(estimate_) : 1);
    W distance = first;
    V x = minimum_.x;
    bool has_shrunk = false;
    for (int trial = 0; trial < most_trials; ++trial) {
      const T held = data_of(x)[index_] = held_at(side, distance);
      const W tau = tau_of(refit_(x, {}, 1).value);
      if (!is_finite(tau) || tau > 2) {
        has_shrunk = true;
        distance /= most_growth;
      } else if (has_shrunk || held == limit(side) || tau * most_growth >= 1) {
        return distance / (std::max)(tau, 1 / most_growth);
      } else {
        distance *= most_growth;
      }
    }
    return first;
  }

  [[nodiscard]] W tau_of(W value) const {
    if (!is_finite(value)) return hidden_infinity<W>();
    return std::sqrt((std::max)(value - minimum_.value, W{0}) / rise_);
  }

  /// The value at this distance, but at least the next number after the inner point's. A model
  /// often has a pole where a parameter is 0, or is the same beyond it, so a step stops short of 0
  /// once.
  [[nodiscard]] T next_held(const Bracket& bracket, int side, W distance) const {
    const T held = held_at(side, distance);
    const T inner = held_in(bracket.inner);
    const T near_zero = estimate_ / static_cast<T>(most_growth * most_growth);
    if ((held < 0) != (inner < 0) && std::abs(inner) > std::abs(near_zero) &&
        (side < 0) == (estimate_ > 0) && near_zero != 0)
      return near_zero;
    if (bracket.outer && held == held_in(*bracket.outer)) return std::nextafter(held, inner);
    return held == inner ? std::nextafter(held, limit(side)) : held;
  }

  /// Whether a long step has made τ rise, but not in proportion. The refit may then have gone to
  /// another local minimum.
  static bool is_doubtful(const Point& point, const Point& inner) {
    constexpr W slack = 0.05;
    return inner.distance > 0 && point.distance > 2 * inner.distance &&
           point.tau > inner.tau + slack &&
           std::abs(point.tau - (inner.tau * point.distance / inner.distance)) > slack;
  }

  /// Refits from the prediction. If that fails or is doubtful, it also starts from the inner point
  /// and the minimum, and keeps the lowest. A plateau then counts: others have gone to their
  /// limits.
  Point profile_at(T held, const Bracket& bracket) {
    const W distance = std::abs(W{held} - estimate_);
    std::vector<V> starts{bracket.predict(distance), bracket.inner.x, minimum_.x};
    project(box_, starts.front());
    Point best{minimum_.x, distance, hidden_infinity<W>(), false};
    data_of(best.x)[index_] = held;
    for (V& start : starts) data_of(start)[index_] = held;
    const auto is_same = [](const V& a, const V& b) { return (flat(a) == flat(b)).all(); };
    starts.erase(std::unique(starts.begin(), starts.end(), is_same), starts.end());
    for (const V& start : starts) {
      const Result<V> run = refit_(start, {index_}, no_limit);
      ++result_.refits;
      const W tau = tau_of(run.value);
      if (!is_finite(tau)) continue;
      const W noise = rounding_error<T>(minimum_.value);
      if (run.value < minimum_.value - (negligible_rise * rise_) - noise) {
        has_lower_minimum_ = true;
        result_.x = run.x;
        break;
      }
      const bool is_known = run.converged() || run.stop == Stop::plateau;
      if (!is_finite(best.tau) || tau < best.tau + (is_known ? tolerance : -tolerance))
        best = {run.x, distance, tau, is_known};
      if (run.converged() && best.is_known && !is_doubtful(best, bracket.inner)) break;
    }
    return best;
  }

  /// Whether the point is as far out as rounding lets refits go, and the last step has gained
  /// next to nothing of what τ lacks.
  [[nodiscard]] bool has_levelled_off(const Bracket& bracket, const Point& point, W first) const {
    constexpr W most_gain = 0.01;
    const W reach = (std::max)(first / root_of_epsilon<T>(2), most_growth * std::abs(estimate_));
    return !bracket.outer && is_finite(point.tau) && point.tau < 1 && point.distance >= reach &&
           (point.tau * point.tau) - (bracket.inner.tau * bracket.inner.tau) <=
               most_gain * (1 - (point.tau * point.tau));
  }

  /// The end, if the bracket cannot shrink. Across it, τ then has noise or a jump. A jump may be a
  /// refit that went to another local minimum, so the outer point gets one more, from beside it.
  std::optional<End> end_in_closed(Bracket& bracket) {
    if (!bracket.outer) return std::nullopt;
    const T inner = held_in(bracket.inner);
    const T outer = held_in(*bracket.outer);
    const bool are_adjacent = std::nextafter(inner, outer) == outer;
    const W scale = (std::min)(bracket.outer->distance, W{std::abs(outer)});
    if (!are_adjacent && std::abs(outer - inner) > tolerance * tolerance * scale)
      return std::nullopt;
    Bracket beside(bracket.inner);
    beside.add(profile_at(outer, beside));
    if (has_lower_minimum_) return lower_minimum();
    if (!beside.outer) {
      bracket = std::move(beside);
      return std::nullopt;
    }
    if (!beside.outer->is_known || !beside.inner.is_known) return failed_refits();
    return End{outer, ProfileEnd::crossing};
  }

  Refit refit_;
  const Result<V>& minimum_;
  Box<T> box_;
  Index index_;
  T estimate_;
  W rise_;
  W half_width_ = 0;
  bool has_lower_minimum_ = false;
  ProfileInterval<V> result_;
};

}  // namespace descent::detail
