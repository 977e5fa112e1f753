#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "descent/termination/bracket.hpp"
#include "descent/termination/plateau.hpp"

namespace descent::detail {

/// What f does along a line through x, from the least that speaks against a minimum to the most.
enum class LineShape : std::uint8_t {
  curved,     ///< it is a parabola, which the model has taken in
  level,      ///< it stays the same near x
  flat,       ///< it has no curvature to measure, but rises
  undecided,  ///< it has no curvature but a slope, as at a kink, or a valley cannot be followed
  tail,       ///< it tends to a limit
  lower,      ///< it is lower at `Probes::lowest` than the Newton step explains
  wrong_gradient,
};

/// Judges a line along d from the two sides of its bracket, once both are closed.
template <Real T>
class ClosedLine {
  using W = Wide<T>;
  using Point = LinePoint<T>;
  using Side = typename Bracket<T>::Side;

 public:
  ClosedLine(const Evaluator<T>& f, const Axes<T>& axes, Probes<T>& probes,
             const LocalModel<T>& model, const T* d, const Bracket<T>& bracket)
      : f_(f),
        axes_(axes),
        probes_(probes),
        model_(model),
        d_(d),
        ahead_(bracket.sides()[0]),
        behind_(bracket.sides()[1]),
        size_(axes.length_to_size(d)) {}

  /// `is_falling` if the slope ahead has faded as that of an exponential does. Far from a minimum,
  /// a fall within what the Newton step gains would pass for level.
  [[nodiscard]] bool is_tail(bool is_falling) const {
    if (!model_.is_near()) return false;
    const bool fades = is_falling && stays_level(ahead_) && ahead_.last.rise <= model_.negligible();
    return fades || rises_from_tail(ahead_, behind_) || rises_from_tail(behind_, ahead_);
  }

  /// Far out in a valley that bends, its fall is lost in rounding, and only the way of the run
  /// tells it from a valley of minima. Nothing unless the run has come along the line.
  [[nodiscard]] std::optional<LineShape> judge_long_way() const {
    if (!model_.is_near() || !has_gradient() || !axes_.has_run_along(d_)) return std::nullopt;
    const bool is_mixed = axes_.has_mixed_senses(d_);
    if (is_mixed && !f_.estimates_gradient()) return std::nullopt;  // an estimate may give a poor d
    if (is_off_floor(ahead_) || is_off_floor(behind_)) {
      const bool is_tail = !is_mixed && (ahead_.is_level() || behind_.is_level());
      return is_tail ? LineShape::tail : LineShape::undecided;
    }
    // Among many variables the probes do not follow the floor, so a bend looks like a rise.
    if (model_.is_dense() || (ahead_.is_level() && ahead_.distance() > 1)) return std::nullopt;
    return LineShape::undecided;
  }

  /// What may be left to gain without a curvature: the slope times the width of the bracket, as for
  /// a convex f. Off the floor there is no bracket, and the size of x stands in.
  [[nodiscard]] W decrease_bound(const Point& first, const Point& second) const {
    W slope = std::abs(model_.slope(d_));
    if (f_.estimates_gradient()) {
      // Differences err most along a valley, so their slope counts only as far as values show it.
      for (Index i = 0; i < f_.size; ++i)
        slope -= product<W>(std::abs(d_[i]), f_.accuracy(i).error);
      slope = (std::min)({slope, std::abs(first.rise / first.length),
                          std::abs(second.rise / second.length)});
    }
    const T least = neighbourhood<T> * size_;
    return slope * (is_off_floor(ahead_) ? size_ : std::clamp(ahead_.distance(), least, size_));
  }

  /// If that is negligible.
  [[nodiscard]] LineShape shape() const {
    if (may_hide_slope(ahead_) || may_hide_slope(behind_)) return LineShape::undecided;
    return ahead_.is_level() && behind_.is_level() ? LineShape::level : LineShape::flat;
  }

 private:
  static bool stays_level(const Side& side) { return side.is_level() && !side.last.is_clipped; }

  [[nodiscard]] bool rises_from_tail(const Side& level, const Side& other) const {
    constexpr T furthest = 64;  // scales; beyond, rounding x raises f
    const auto probe = [&](T length) {
      const bool is_needed = has_gradient() || length * other.last.length > 0;
      return is_needed ? probes_.along(d_, length) : Probe<T>{.finite = true};
    };
    return stays_level(level) && other.level_to < other.distance() &&
           other.distance() <= furthest &&
           TailTest<T>(probe, model_.negligible()).rises_from_tail(other.last.length);
  }

  /// Whether a side was closed only because its probe has not found the way back to the floor.
  [[nodiscard]] bool is_off_floor(const Side& side) const {
    const Point& at = side.last;
    return model_.is_dense() && at.finite && !at.is_clipped && at.rise > model_.negligible() &&
           at.rise < Line<T>::fall * at.excess;
  }

  /// Whether the noise in f, over the distance of the probe, may hide a slope that matters. It may
  /// if f has cancelled and does not rise clearly, or if an estimated gradient, which must show the
  /// way back to the floor, has missed it near x.
  [[nodiscard]] bool may_hide_slope(const Side& side) const {
    const Point& at = side.last;
    if (model_.has_cancelled() &&
        (side.is_level() || (at.finite && at.rise < margin<T> * model_.noise())))
      return true;
    if (!f_.estimates_gradient() || !at.finite || at.is_clipped) return false;
    // Level over many difference steps, the line has shown that the estimate finds the floor.
    if (side.is_level() || side.level_to * axes_.length_in_steps(d_) > margin<T> * margin<T>)
      return false;
    const bool matters = model_.negligible() > 2 * model_.goal() * neighbourhood<T>;
    const bool fits_power = at.end_slope >= at.rise && at.end_slope <= margin<T> * at.rise;
    if (is_off_floor(side)) return matters || has_gradient();
    return matters && at.slope != 0 && !fits_power &&
           (side.distance() < neighbourhood<T> || at.rise > 2 * model_.noise());
  }

  /// It is exactly 0 where a hinge is met. Then d has no error, and a rise is from another edge.
  [[nodiscard]] bool has_gradient() const { return f_.iterate.gradient_norm > 0; }

  const Evaluator<T>& f_;
  const Axes<T>& axes_;
  Probes<T>& probes_;
  const LocalModel<T>& model_;
  const T* d_;
  const Side& ahead_;
  const Side& behind_;
  T size_;
};

}  // namespace descent::detail
