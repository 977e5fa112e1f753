#pragma once

#include <algorithm>
#include <cmath>

#include "descent/termination/local_model.hpp"

// On a plateau, f has ceased to depend on a variable that it does depend on elsewhere: a rate so
// large that its term has vanished, or a peak that has left the data. A variable that f ignores
// everywhere is merely unused.

namespace descent::detail {

template <Real T>
class PlateauTest {
  using W = Wide<T>;

 public:
  /// `gain` is how far f has fallen since the start.
  PlateauTest(LocalModel<T>& model, const T* start, W gain)
      : model_(model), start_(start), gain_(gain), table_(model.f.workspace, model.f.size) {}

  /// A variable that is on a plateau, or -1. The model gets the lowest point that was seen.
  DESCENT_COLD Index find() {
    constexpr int most_candidates = 32;  // bounds the cost where thousands of variables are unused
    std::fill_n(direction_, model_.f.size, T{0});
    Index found = -1;
    int candidates = 0;
    for (Index i = 0; i < model_.f.size && candidates < most_candidates; ++i) {
      if (!model_.axes.is_free(i) || !has_small_derivatives(i)) continue;
      ++candidates;
      direction_[i] = 1;
      if (is_exactly_zero(i) ? falls_far_away(i) : is_level(i) && matters_elsewhere(i)) found = i;
      direction_[i] = 0;
      if (model_.is_decided()) return found;
    }
    if (found >= 0) return found;
    const Index i = set_diverging_direction();
    return i >= 0 && is_level(i) && matters_elsewhere(i) ? i : -1;
  }

 private:
  /// A quarter of the variable's size.
  [[nodiscard]] T probe_length(Index i) const {
    return (std::max)({std::abs(model_.point.x[i]), std::abs(start_[i]), model_.axes.scale(i)}) / 4;
  }

  /// Whether f and its slope are 0, and the run has not gone uphill to get there.
  [[nodiscard]] bool is_exactly_zero(Index i) const {
    return model_.point.value == 0 && model_.point.g[i] == 0 && gain_ >= 0;
  }

  [[nodiscard]] bool has_small_derivatives(Index i) const {
    const W slope = std::abs(model_.point.g[i]);
    // Derivatives only pick the candidates, with room for their noise. Values decide.
    constexpr W room = 1024;
    // f has reached 0 exactly, as a penalty does that is met.
    if (is_exactly_zero(i) && gain_ > 0) return false;
    const W slope_change = model_.axes.response(i) / model_.axes.scale(i) * probe_length(i);
    return (std::max)(slope, slope_change) * probe_length(i) <= room * model_.values.negligible() ||
           (slope * probe_length(i) <= room * model_.values.negligible() &&
            !model_.values.is_quadratic());
  }

  /// Variables may also diverge together, as both sides of a ratio can. Sets the direction along
  /// them all, in units of the one that it returns, or -1 if there are not two.
  Index set_diverging_direction() {
    constexpr T growth = 1 / root_of_epsilon<T>(4);  // f levels off at the square of this or beyond
    Index first = -1;
    int count = 0;
    for (Index i = 0; i < model_.f.size; ++i) {
      const T x = model_.point.x[i];
      if (!model_.axes.is_free(i) ||
          std::abs(x) <= growth * (start_[i] == 0 ? 1 : std::abs(start_[i])))
        continue;
      if (count++ == 0) first = i;
      direction_[i] = x / model_.point.x[first];
    }
    return count > 1 ? first : -1;
  }

  /// Evaluates along the direction, whose entry for the variable in question is 1.
  Probe<T> probe(T move) { return model_.probes.probe(direction_, move); }

  /// Whether on some side f stays the same, nearby and further out. Where a large f hides a
  /// minimum, the gradient still points back to it from both.
  bool is_level(Index i) {
    constexpr T further = 64;
    const auto is_same = [&](const Probe<T>& side) {
      return side.finite && std::abs(side.rise) <= model_.values.negligible();
    };
    for (const T move : {probe_length(i), -probe_length(i)}) {
      const T there = model_.point.x[i] + move;
      if (!model_.f.box.contains(i, there)) continue;
      const Probe<T> inner = probe(move);
      if (!is_same(inner)) continue;
      const Probe<T> outer = probe(further * move);
      const W inner_slope = inner.slope + inner.curvature;
      const W outer_slope = (outer.slope + outer.curvature) / further;
      const bool points_back = inner_slope > 0 && 2 * outer_slope > inner_slope;
      if (is_same(outer) && !points_back) return true;
    }
    return false;
  }

  /// A start where f is exactly 0 may meet a penalty, or lie where a likelihood has underflowed.
  /// Only a lower value tells them apart.
  bool falls_far_away(Index i) {
    constexpr int doublings = 12;  // out to a thousand times the variable's size
    for (T move : {-probe_length(i), probe_length(i)}) {
      for (int k = 0; k <= doublings; ++k, move *= 2) {
        const Probe<T> side = probe(move);
        if (model_.keep_if_lower(side)) return true;
        const T there = model_.point.x[i] + move;
        if (!side.finite || side.rise > 0 || !model_.f.box.contains(i, there)) break;
      }
    }
    return false;
  }

  /// Whether f changes as the variable goes back to its start, or to 0 if it hardly moved. The
  /// points halve the distance on both sides of that, since a run may have jumped over a pole.
  bool matters_elsewhere(Index i) {
    constexpr int most_halvings = 64;
    const T x = model_.point.x[i];
    const bool moved = 4 * std::abs(x - start_[i]) > std::abs(start_[i]);
    const T origin = moved ? start_[i] : 0;
    const Probe<T> back = probe(origin - x);
    model_.keep_if_lower(back);
    if (back.finite && std::abs(back.rise) <= model_.values.negligible() && !moved) return false;
    bool matters = !back.finite || std::abs(back.rise) > model_.values.negligible();
    T distance = x - origin;
    for (int k = 0; k < most_halvings && 4 * std::abs(distance) > std::abs(origin); ++k) {
      distance /= 2;
      for (const T there : {origin + distance, origin - distance}) {
        matters = model_.keep_if_lower(probe(there - x)) || matters;
      }
    }
    return matters;
  }

  LocalModel<T>& model_;
  const T* start_;
  W gain_;
  Table<T> table_;
  T* direction_ = table_[0];
};

}  // namespace descent::detail
