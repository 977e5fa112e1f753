#pragma once

#include <algorithm>
#include <cmath>

#include "descent/termination/local_model.hpp"

// On a plateau, f has ceased to depend on variables that it does depend on elsewhere: a rate so
// large that its term has vanished, or a peak that has left the data. A variable that f ignores
// everywhere is merely unused. They are probed together, so the cost does not grow with their
// number.

namespace descent::detail {

template <Real T>
class PlateauTest {
  using W = Wide<T>;

 public:
  /// `gain` is how far f has fallen since the start. The model gets the lowest point that is seen.
  PlateauTest(LocalModel<T>& model, const T* start, W gain)
      : model_(model),
        x_(model.point.x),
        start_(start),
        gain_(gain),
        size_(model.f.size),
        vectors_(model.f.workspace, size_, 3) {}

  /// A variable that is on a plateau, among those whose derivatives have vanished, or -1.
  DESCENT_COLD Index among_level_variables() {
    // f has fallen to 0 exactly, as a penalty does that is met.
    if (model_.point.value == 0 && gain_ > 0) return -1;
    // Not by the axes' steps: on a plateau, the step of a difference outgrows the variable itself.
    const T fallback = fallback_scale(x_, start_, size_);
    const auto has_moved = [&](Index i) {
      return std::abs(x_[i] - start_[i]) >
             Probes<T>::step_for(x_[i], variable_scale(x_[i], start_[i], fallback));
    };
    choose([&](Index i) { return is_level(i) && has_moved(i); }, start_);
    if (stays_level() && matters_elsewhere()) return furthest();
    // A run may have started on a plateau, and then only a lower value shows it.
    choose([&](Index i) { return is_level(i) && !has_moved(i); }, nullptr);
    return !model_.is_decided() && stays_level() && is_lower_elsewhere() ? furthest() : -1;
  }

  /// The same for a direction in which f falls to a limit.
  DESCENT_COLD Index along(const T* d) {
    constexpr T least_share = T{1} / 64;  // a smaller entry only keeps to the floor of the valley
    const T least = least_share * model_.axes.relative_length(d);
    choose([&](Index i) { return std::abs(d[i]) >= least * model_.axes.scale(i); }, start_);
    matters_elsewhere();
    return furthest();
  }

 private:
  /// Points the way back at `origin`, or at 0, for the chosen variables.
  void choose(FunctionRef<bool(Index)> is_chosen, const T* origin) {
    for (Index i = 0; i < size_; ++i) {
      const T back = (origin != nullptr ? origin[i] : 0) - x_[i];
      back_[i] = !model_.axes.is_free(i) || !is_chosen(i) ? 0
                 : back != 0                              ? back
                                                          : model_.axes.scale(i);
    }
  }

  /// The chosen variable with the longest way back, or -1.
  [[nodiscard]] Index furthest() const {
    Index found = -1;
    for (Index i = 0; i < size_; ++i) {
      if (std::abs(back_[i]) > (found < 0 ? 0 : std::abs(back_[found]))) found = i;
    }
    return found;
  }

  /// Whether the derivatives promise no change of f over the variable's size.
  [[nodiscard]] bool is_level(Index i) const {
    constexpr W room = 256;  // for their noise: they only pick the candidates, and values decide
    const W size = (std::max)({std::abs(x_[i]), std::abs(start_[i]), model_.axes.scale(i)}) / 4;
    const W slope = std::abs(model_.point.g[i]);
    // The change of the slope over a probe may be its rounding, so it is not extrapolated.
    const W change = model_.axes.response(i) / model_.axes.scale(i) * model_.axes.step(i);
    return (std::max)(slope / room, change) * size <= model_.values.negligible();
  }

  [[nodiscard]] bool is_same(const Probe<T>& probe, W allowed_fall = 0) const {
    const W negligible = model_.values.negligible();
    return probe.finite && -negligible - allowed_fall <= probe.rise && probe.rise <= negligible;
  }

  /// Whether f stays the same further out, in any of the chosen variables. It drops those that a
  /// bound stops, and those whose slope points back, as where a large f hides a minimum.
  bool stays_level() {
    constexpr T inner_step = -0.25;
    constexpr T outer_step = -16;
    constexpr W tail = 8;  // 1 / x falls 5 times as far to its limit as over the inner step
    T* const inner_change = vectors_[1];
    T* const outer_change = vectors_[2];
    for (bool has_dropped = true; has_dropped && furthest() >= 0;) {
      const Probe<T> inner = model_.probes.probe(back_, inner_step, inner_change);
      const Probe<T> outer = model_.probes.probe(back_, outer_step, outer_change);
      if (!inner.finite) return false;
      const bool is_unchanged =
          is_same(inner) && is_same(outer, -tail * (std::min)(inner.rise, W{0}));
      has_dropped = false;
      for (Index i = 0; i < size_; ++i) {
        if (back_[i] == 0) continue;
        const W inner_slope = -back_[i] * (model_.point.g[i] + inner_change[i]);
        const W outer_slope = -back_[i] * (model_.point.g[i] + outer_change[i]);
        const bool points_back = inner_slope > 0 && 2 * outer_slope > inner_slope;
        const bool shows =
            !is_finite(outer_slope) ||
            std::abs(inner_slope) + std::abs(outer_step * outer_slope) > model_.values.negligible();
        if ((shows && !is_unchanged) || points_back ||
            !model_.f.box.contains(i, x_[i] + (inner_step * back_[i]))) {
          back_[i] = 0;
          has_dropped = true;
        }
      }
      if (is_unchanged) return furthest() >= 0;
    }
    return false;
  }

  /// Whether f changes on the way back. The points halve the distance to its end, on both sides of
  /// that, since a run may have jumped over a pole.
  bool matters_elsewhere() {
    const Probe<T> end = model_.probes.probe(back_, 1);
    bool matters = model_.keep_if_lower(end) || !is_same(end);
    bool is_far = true;
    for (T share = 1; is_far && share > 2 * epsilon_of<T>;) {
      share /= 2;
      for (const T step : {1 - share, 1 + share}) {
        matters = model_.keep_if_lower(model_.probes.probe(back_, step)) || matters;
      }
      is_far = false;
      for (Index i = 0; i < size_; ++i)
        is_far = is_far || 4 * share * std::abs(back_[i]) > std::abs(x_[i] + back_[i]);
    }
    return matters;
  }

  /// Looks on both sides, at doubling distances.
  bool is_lower_elsewhere() {
    constexpr int doublings = 12;  // from a quarter of the variables' sizes to a thousand times
    for (const T sign : {T{1}, T{-1}}) {
      for (int k = 0; k <= doublings; ++k) {
        const Probe<T> probe = model_.probes.probe(back_, std::ldexp(sign / 4, k));
        if (model_.keep_if_lower(probe)) return true;
        if (!is_same(probe)) break;
      }
    }
    return false;
  }

  LocalModel<T>& model_;
  const T* x_;
  const T* start_;
  W gain_;
  Index size_;
  Table<T> vectors_;
  T* back_ = vectors_[0];
};

}  // namespace descent::detail
