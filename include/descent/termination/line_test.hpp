#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "descent/termination/closed_line.hpp"
#include "descent/termination/misfits.hpp"

// The stopping test along one direction. It steps out from x on alternate sides, until the
// curvature is known or the minimum is bracketed.

namespace descent::detail {

template <Real T>
struct LineOptions {
  Wide<T> expected = 0;  ///< an estimate of d'Hd, or 0
  /// Conjugate gradients on a singular Hessian turn into its null space. So once a curvature has
  /// shown in f, a weaker one that does not counts as none. Among few variables, a line that is not
  /// plainly curved is then left to the axes.
  bool is_krylov = false;
};

template <Real T>
class LineTest {
  using W = Wide<T>;
  using Point = LinePoint<T>;

 public:
  static constexpr Index columns = 1 + Line<T>::columns;

  LineTest(Evaluator<T>& f, const Axes<T>& axes, Probes<T>& probes, LocalModel<T>& model,
           bool trusts_gradient)
      : f_(f),
        axes_(axes),
        probes_(probes),
        model_(model),
        trusts_gradient_(trusts_gradient),
        direction_(f.workspace, f.size),
        line_(f, probes, model, d()) {}

  /// The direction to examine.
  [[nodiscard]] T* d() const { return direction_[0]; }

  /// Makes d conjugate to the model's directions, scales it, and probes along it.
  DESCENT_COLD LineShape examine(const LineOptions<T>& options = {}) {
    model_.basis().conjugate(d());
    const T length = axes_.length_in_scales(d());
    if (!is_finite(length) || length == 0) return record(LineShape::undecided);
    const T downhill = model_.slope(d()) > 0 ? -length : length;
    for (Index i = 0; i < f_.size; ++i) d()[i] /= downhill;
    shortest_ = 1 / axes_.length_in_steps(d());
    options_ = options;
    has_risen_ = has_risen_ && model_.directions() > 0;
    kept_ = {};
    probes_.forget_lowest(model_.negligible());

    const LineShape shape = start_at(first_length(options.expected / length / length));
    const bool is_left = is_quick() && shape == LineShape::flat;  // before the noise was measured
    const bool is_lower = shape != LineShape::wrong_gradient && !is_left && has_found_lower();
    if (kept_.curvature > 0) line_.add_to_model(kept_.curvature);
    curvature_ = kept_.curvature > 0
                     ? kept_.curvature * (length / W{kept_.length}) * (length / W{kept_.length})
                     : 0;
    return record(is_lower ? LineShape::lower : shape);
  }

  LineShape record(LineShape shape) { return worst_ = (std::max)(worst_, shape), shape; }
  void clear() { worst_ = LineShape::curved, unexplained_ = 0; }
  [[nodiscard]] LineShape worst() const { return worst_; }
  /// Whether more lines would not change the verdict.
  [[nodiscard]] bool is_decided() const { return worst_ >= LineShape::tail || probes_.exhausted(); }

  /// d'Hd, for the latest d as it was given, or 0.
  [[nodiscard]] W curvature() const { return curvature_; }
  [[nodiscard]] Line<T>& line() { return line_; }
  /// The largest decrease that a slope without curvature promises.
  [[nodiscard]] W unexplained() const { return unexplained_; }
  /// Whether f has curved down in a direction that a bound blocks.
  [[nodiscard]] bool is_blocked() const { return is_blocked_; }

 private:
  static constexpr T growth = probe_growth<T>;
  static constexpr T longest_first = growth * neighbourhood<T>;

  [[nodiscard]] bool is_quick() const { return options_.is_krylov && model_.is_small(); }

  /// Long enough for the values to show the curvature, and to reach past the Newton step. Where f
  /// is not quadratic that far, the errors of such probes keep conjugate gradients from converging.
  [[nodiscard]] T first_length(W expected) const {
    constexpr W signal =
        4 * margin<T> * margin<T>;  // over the noise; a poor estimate still stands out
    if (!(expected > 0) || (has_restarted_ && !model_.is_dense())) return shortest_;
    const W slope = model_.slope(d());
    const W left = (std::min)(slope / expected * slope, 2 * model_.goal());
    const W wanted = std::sqrt(signal * (model_.negligible() + left) / expected);
    return (std::max)(static_cast<T>((std::min<W>)(wanted, longest_first)), shortest_);
  }

  /// Finds two probes that are short enough to step out from, unless the first is all it takes.
  LineShape start_at(T length) {
    Point shorter = line_.at(length);
    // Noise passes for a curvature that agrees this well less than once in a hundred times. Without
    // a slope, neither side is known to be the lower one.
    if (shorter.is_shown_by_values(model_.noise(), margin<T> * margin<T>) && shorter.slope != 0 &&
        shorter.encloses_minimum()) {
      keep(shorter);
      return LineShape::curved;
    }
    // The probes that follow should lie where f may be quadratic.
    const T longest = (std::max)(neighbourhood<T> / growth, shortest_);
    if (length > longest) shorter = line_.at(longest);
    Point longer = line_.at(-growth * shorter.length);
    constexpr T shrinkage = growth * growth * growth;
    constexpr int most_restarts = 8;  // these lead from a difference step to below the spacing of x
    for (int k = 0; k < (is_quick() ? 1 : most_restarts) && is_too_long(shorter, longer); ++k) {
      has_restarted_ = true;
      shorter = line_.at((std::min)(shorter.length / shrinkage, shortest_));
      longer = line_.at(-growth * shorter.length);
    }
    return step_out(shorter, longer);
  }

  [[nodiscard]] bool is_too_long(const Point& shorter, const Point& longer) const {
    const W noise = model_.negligible();
    if (probes_.exhausted() || longer.agrees_with(shorter) || longer.is_level(shorter, noise))
      return false;
    return !shorter.finite || shorter.length > shortest_ ||
           (std::abs(shorter.curvature) > noise && !longer.is_dwarfed_by(shorter.misfit));
  }

  DESCENT_COLD LineShape step_out(const Point& first, const Point& second) {
    // A scale may be small by accident, so here it counts as at least 1.
    longest_ = axes_.length_to_size(d(), 1);
    Bracket<T> bracket(longest_);
    Misfits<T> misfits(model_, shortest_, f_.estimates_gradient());
    record(bracket, first);
    Point shorter = first;
    Point longer = second;
    bool is_falling = false;
    constexpr int most_probes = 128;  // they span any range of lengths in which x is finite
    for (int k = 0, agreements = 0; k < most_probes && !probes_.exhausted(); ++k) {
      agreements = longer.agrees_with(shorter) ? agreements + 1 : 0;
      is_blocked_ = is_blocked_ || (agreements > 0 && curves_down_into_bound(longer));
      misfits.record(shorter, longer);
      if (misfits.is_gradient_wrong() && !trusts_gradient_) return LineShape::wrong_gradient;
      if (is_confirmed(longer, agreements) && !misfits.contradicts() &&
          slope_turns(longer, is_falling))
        return LineShape::curved;

      const bool is_promising = misfits.is_linear() || agreements > 0;
      if (is_quick() && !misfits.is_linear() && !(is_promising && may_curve(longer)))
        return LineShape::flat;
      record(bracket, longer);
      if (is_far_on_floor(longer)) line_.follow_latest();
      if (!bracket.is_open() &&
          !(is_promising && is_candidate(longer) && std::abs(longer.length) < 1)) {
        keep_rough_parabola(shorter, longer);
        return classify(bracket, first, second, is_falling);
      }
      const bool stays = !misfits.is_linear() && bracket.is_alone(longer.length);
      shorter = std::exchange(longer, line_.at((stays ? 1 : -1) * next_length(shorter, longer)));
    }
    return LineShape::undecided;
  }

  static bool curves_down_into_bound(const Point& at) {
    return at.is_clipped && -at.curvature > margin<T> * at.error;
  }

  [[nodiscard]] bool may_curve(const Point& at) const {
    return is_candidate(at) || at.curvature <= 0;
  }

  /// Noise may keep the last probes of a parabola from agreeing to better than a half.
  void keep_rough_parabola(const Point& shorter, const Point& longer) {
    if (is_candidate(longer) && longer.agrees_with(shorter, 2) && is_roughly_shown(longer))
      keep(longer);
  }

  /// It grows faster where f is level and its slope cannot show, and beyond the scale of x.
  [[nodiscard]] T next_length(const Point& shorter, const Point& longer) const {
    const T latest = std::abs(longer.length);
    const T length = growth * (latest < 1 ? latest : growth * latest);
    const bool is_level = longer.is_level(shorter, model_.negligible()) &&
                          growth * growth * growth * std::abs(longer.slope) <= model_.negligible();
    return std::copysign(
        is_level ? std::clamp(longest_first, length, growth * growth * length) : length,
        longer.length);
  }

  void record(Bracket<T>& bracket, const Point& at) const {
    bracket.record(at, model_.clear_rise() + (2 * model_.decrease()) - probes_.fall(),
                   has_found_lower() && -at.rise >= probes_.fall());
  }

  /// Whether the probe may give the line its curvature, and with that a Newton step.
  [[nodiscard]] bool is_candidate(const Point& at) const {
    const bool is_in_reach =
        std::abs(at.slope * at.length) <= Bracket<T>::reach * longest_ * at.curvature;
    return kept_.curvature == 0 && at.is_convex() && is_in_reach &&
           std::abs(at.length) <= longest_ &&
           (!options_.is_krylov || !has_risen_ || shows_in_values(at));
  }

  /// Two probes of pure noise agree about once in 30 times, so a curvature takes a third witness.
  /// Among many variables it only steers conjugate gradients.
  [[nodiscard]] bool is_confirmed(const Point& at, int agreements) const {
    const int witnesses = 1 + agreements + (at.is_shown_by_values(model_.noise()) ? 1 : 0);
    // Differences are no witness apart from the values.
    if (f_.estimates_gradient() && !is_roughly_shown(at)) return false;
    return is_candidate(at) && witnesses >= (model_.is_dense() ? 3 : 2);
  }

  /// Whether the curvature would raise f beyond its noise within the scale of x.
  [[nodiscard]] bool shows_in_values(const Point& at) const {
    return at.curvature > model_.negligible() * at.length * at.length;
  }

  void keep(const Point& at) {
    kept_ = at;
    has_risen_ = has_risen_ || shows_in_values(at);
    line_.keep_latest();
  }

  /// Keeps the curvature of a probe. If x may be a minimum and the Newton step lies outside the
  /// probe, that moves to four such steps. By then the slope has turned at the minimum of a power
  /// up to the fifth, while an exponential keeps 1 / 55 of it and `is_falling`.
  DESCENT_COLD bool slope_turns(Point& at, bool& is_falling) {
    constexpr T steps = 4;
    constexpr W least_share = 1.0 / 1024;
    keep(at);
    if (at.encloses_minimum() || !model_.is_near(at.decrease())) return true;
    at = line_.at(static_cast<T>(-steps * at.slope / at.curvature * at.length));
    const W share = 1 + (at.curvature / at.slope);
    is_falling = at.finite && share > least_share;
    return at.finite && (share < -least_share || at.is_clipped);
  }

  /// Such a probe is the best measure of the direction of a valley.
  [[nodiscard]] bool is_far_on_floor(const Point& at) const {
    return at.finite && !at.is_clipped && at.rise <= model_.negligible() &&
           std::abs(at.length) >= 1 && kept_.curvature == 0;
  }

  [[nodiscard]] bool is_roughly_shown(const Point& at) const {
    return at.is_shown_by_values(model_.noise() / margin<T>, 1);
  }

  [[nodiscard]] bool has_found_lower() const {
    return probes_.fall() > model_.negligible() + (2 * (model_.decrease() + kept_.decrease()));
  }

  /// For a line whose sides are closed, given its first two probes.
  DESCENT_COLD LineShape classify(const Bracket<T>& bracket, const Point& first,
                                  const Point& second, bool is_falling) {
    if (has_found_lower()) return LineShape::lower;
    const ClosedLine<T> line(f_, axes_, probes_, model_, d(), bracket);
    if (line.is_tail(is_falling)) return LineShape::tail;
    if (kept_.curvature > 0) return LineShape::curved;
    if (const std::optional<LineShape> shape = line.judge_long_way()) return *shape;

    // A rough curvature still tells how far x is from the minimum.
    if (first.is_convex() && 2 * second.curvature > growth * growth * first.curvature) {
      model_.add_move(d(), -first.slope / first.curvature * first.length);
    }
    const W left = line.decrease_bound();
    unexplained_ = (std::max)(unexplained_, left);
    return left > model_.negligible() ? LineShape::undecided : line.shape();
  }

  Evaluator<T>& f_;
  const Axes<T>& axes_;
  Probes<T>& probes_;
  LocalModel<T>& model_;
  bool trusts_gradient_;
  Table<T> direction_;
  Line<T> line_;
  Point kept_;      // the probe that gives the curvature
  T shortest_ = 0;  // the length of a difference step
  T longest_ = 0;   // that of the size of x; beyond it, rounding may pass for a curvature
  LineOptions<T> options_;
  W curvature_ = 0;
  W unexplained_ = 0;
  LineShape worst_ = LineShape::curved;
  bool has_risen_ = false;      // a curvature of the model has shown in f
  bool has_restarted_ = false;  // a first probe has been too long
  bool is_blocked_ = false;
};

}  // namespace descent::detail
