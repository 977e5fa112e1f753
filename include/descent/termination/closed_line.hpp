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
    if (!model_.is_near() || !has_gradient() || !axes_.has_run_along(d_) ||
        !(is_off_floor(ahead_) || is_off_floor(behind_)))
      return std::nullopt;
    return ahead_.is_level() || behind_.is_level() ? LineShape::tail : LineShape::undecided;
  }

  /// What may be left to gain without a curvature: the slope times the width of the bracket, as for
  /// a convex f. Off the floor there is no bracket, and the size of x stands in.
  [[nodiscard]] W decrease_bound() const {
    W slope = std::abs(model_.slope(d_));
    if (f_.estimates_gradient()) {
      // Differences err most along a valley, so their slope counts only as far as values allow it.
      for (Index i = 0; i < f_.size; ++i)
        slope -= product<W>(std::abs(d_[i]), f_.accuracy(i).error);
      const T level_to = (std::max)(ahead_.level_to, behind_.level_to);
      if (slope * level_to > model_.negligible()) slope = model_.negligible() / level_to;
    }
    const T least = neighbourhood<T> * size_;
    return slope * (is_off_floor(ahead_) ? size_ : std::clamp(ahead_.distance(), least, size_));
  }

  /// If that is negligible.
  [[nodiscard]] LineShape shape() const {
    if (may_hide_slope(ahead_, behind_) || may_hide_slope(behind_, ahead_))
      return LineShape::undecided;
    return ahead_.is_level() && behind_.is_level() ? LineShape::level : LineShape::flat;
  }

 private:
  static bool stays_level(const Side& side) { return side.is_level() && !side.last.is_clipped; }

  [[nodiscard]] bool rises_from_tail(const Side& level, const Side& other) const {
    constexpr T furthest = 64;  // scales; beyond, rounding x raises f
    const auto probe = [&](T length) { return probes_.along(d_, length); };
    return stays_level(level) && !other.last.is_clipped && other.level_to < other.distance() &&
           other.distance() <= furthest &&
           TailTest<T>(probe, model_.negligible(), !has_gradient())
               .rises_from_tail(other.last.length);
  }

  /// Whether a side was closed only because its probe has not found the way back to the floor.
  [[nodiscard]] bool is_off_floor(const Side& side) const {
    const Point& at = side.last;
    return model_.is_dense() && at.finite && !at.is_clipped && at.rise > model_.negligible() &&
           at.rise < Line<T>::fall * at.excess;
  }

  /// Whether only the values speak for a side, and they leave room for a slope that matters.
  [[nodiscard]] bool may_hide_slope(const Side& side, const Side& other) const {
    if (model_.has_cancelled() && side.is_level()) return true;
    if (!f_.estimates_gradient()) return false;
    // A fall that the probes have lost is a rise on the other side, as far as that is level. The
    // digits of f bound what matters.
    const W matters = (margin<T> * model_.goal()) +
                      (distance_tolerance<T> * distance_tolerance<T> * std::abs(f_.here().value));
    return is_off_floor(side) ? model_.negligible() > matters * other.level_to : is_kinked(side);
  }

  /// Whether f rises within a difference step, and nearer to linearly than to quadratically. A line
  /// across a kink does so wherever the kink leads. At the edge of a hinge one side is level.
  [[nodiscard]] bool is_kinked(const Side& side) const {
    const Point& at = side.last;
    return at.finite && !at.is_clipped && !ahead_.is_level() && !behind_.is_level() &&
           side.distance() * axes_.length_in_steps(d_) < 1 && 2 * at.end_slope < 3 * at.rise;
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
