#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "descent/solvers/constraints/tangent_probes.hpp"
#include "descent/support/random.hpp"

// The stopping test of every method for constraints: the second-order conditions for a minimum
// (Nocedal and Wright, "Numerical Optimization", theorem 12.6). It examines the Lagrangian along
// the limits that have multipliers, by conjugate gradients with the subproblem's system as their
// preconditioner (Gould, Hribar and Nocedal, 2001). x is a minimum if
//
//   1. along each direction the Lagrangian is a parabola that opens upward, or no point is lower
//      once it has been corrected for the constraints,
//   2. the Newton step is within the tolerance, and its decrease is negligible, and
//   3. the multipliers at its end have the right signs.
//
// While the state does not count f, this is a test for a minimum of the violation.

namespace descent::detail {

enum class KktVerdict : std::uint8_t {
  minimum,
  not_yet,  ///< the Newton step leads further
  lower,    ///< the latest evaluation is a lower point
  plateau,
  out_of_evaluations,
};

/// Why a method asks for the test.
enum class TestCause : std::uint8_t {
  short_step,
  level,  ///< f has all but ceased to fall
  stuck,  ///< the method can get no closer
};

template <Real T>
class KktTest {
  using W = Wide<T>;

 public:
  /// The subproblem's solution gives the active limits, and its multipliers must have been
  /// published. `gain` is how far f has fallen in the run, or risen on the way to the constraints.
  KktVerdict apply(Subproblem<T>& subproblem, TestCause cause, W gain) {
    constexpr int most_faces = 24;  // each about halves the limits without a multiplier
    is_met_ = are_limits_met(subproblem, cause != TestCause::stuck);
    cause_ = cause;
    start(subproblem, std::abs(gain));
    // Next to overflow, the probes mean nothing.
    const bool is_huge = std::abs(at_->f->here().value) > epsilon_of<T> * largest_finite<T>;
    for (int face = 0; face < most_faces && !is_huge; ++face) {
      at_->hold([&](Index k) { return held_[k] != 0; });
      if (!at_->factor()) break;
      start_newton_step();
      if (multipliers_hide_f()) break;
      // The move onto the limits comes first, unless a Newton step can go with it.
      const W distance = at_->length(step_.data());
      const bool is_last_move = distance <= wanted_step(at_->f->x_tolerance) && decrease_ > goal_;
      if (cause == TestCause::short_step && (is_last_move || distance > probes_.short_length)) {
        return KktVerdict::not_yet;
      }
      const Side found = search_face();
      if (found == Side::lower) return KktVerdict::lower;
      if (found == Side::out_of_evaluations) return KktVerdict::out_of_evaluations;
      if (found == Side::undefined) return KktVerdict::not_yet;
      if (found != Side::blocked) return judge_newton_step();
      // With a gradient of any size, holding a limit that has no multiplier may hide the way down.
      if (residual_ > negligible_slope()) break;
      for (const Index k : probes_.blockers()) held_[k] = 1;
    }
    std::fill(step_.begin(), step_.end(), W{0});
    return KktVerdict::not_yet;
  }

  [[nodiscard]] const W* newton_step() const { return step_.data(); }

  /// Whether the gradient and all that was measured are lost in the rounding of the subproblem,
  /// since its Hessian is far too large. A verdict of `minimum` then means nothing.
  [[nodiscard]] bool is_f_lost() const {
    return residual_ > 0 && size_of_f_ < Subproblem<T>::least_size_of_f;
  }

  /// Calls `visit(s, y)` for the conjugate directions that it has kept, where y = H s.
  void for_each_pair(const auto& visit) const {
    for (Index k = 0; k < kept(); ++k)
      visit(&pairs_[2 * k * size_], &pairs_[((2 * k) + 1) * size_]);
  }

 private:
  /// The length of the farthest probe.
  static constexpr W longest = 1.0 / 16;
  /// The residual of the Newton step falls by this factor.
  static constexpr W gradient_forcing = 1.0 / 32;
  /// A run from a random vector cannot get its residual to this share of one entry without meeting
  /// any negative curvature that there is, but for a chance of about as much.
  static constexpr W least_random_residual = 1.0 / 1024;

  /// Between the lengths of the farthest probe and the nearest.
  static W middle() { return std::sqrt(longest * TangentProbes<T>::short_length); }

  /// All but those that a minimum of the violation gives up.
  static bool are_limits_met(const Subproblem<T>& at, bool strict) {
    const ConstrainedState<T>& state = *at.state;
    for (Index i = 0; i < state.limits.count(); ++i) {
      const bool is_given_up = !state.counts_f && is_violated(at.solution.activity[at.size() + i]);
      if (!is_given_up && !state.limits.is_met(state.current, i, strict)) return false;
    }
    return true;
  }

  [[nodiscard]] Index kept() const { return (std::min)(directions_, capacity_); }
  [[nodiscard]] W* s(Index k) { return &pairs_[2 * k * size_]; }
  [[nodiscard]] W* y(Index k) { return s(k) + size_; }

  void start(Subproblem<T>& subproblem, W gain) {
    constexpr Index most_dense = 200;  // beyond, a few directions are enough to remember
    constexpr Index few = 16;
    at_ = &subproblem;
    size_ = at_->size();
    capacity_ = size_ <= most_dense ? size_ : few;
    directions_ = 0;
    pairs_.resize(2 * capacity_ * size_);
    for (Array<W>* each : {&gradient_, &random_, &s_, &y_}) each->resize(size_);
    at_->limit_steps(largest_finite<W>);
    noise_ = at_->noise() / at_->unit;
    gain_ = gain;
    size_of_f_ = 0;
    largest_multiplier_ =
        largest_magnitude(at_->solution.step() + size_, at_->state->limits.count());
    size_of_slopes_ = largest_magnitude(at_->qp.gradient.data(), size_) + largest_multiplier_;
    probes_.start(*at_);
    raise_size_of_f((std::max)(at_->size_of_f(), (std::min)(gain / at_->unit, W{1})));

    const QuadraticProgram<W>& qp = at_->qp;
    // A multiplier must also raise f visibly within the reach of a probe.
    const W least_multiplier =
        (std::max)(distance_tolerance<T> * std::sqrt(size_of_f_), probes_.least_fall / longest);
    step_.assign(qp.limits(), 0);
    held_.resize(qp.limits());
    for (Index k = 0; k < qp.limits(); ++k) {
      const Activity activity = at_->solution.activity[k];
      // A bound that the method's own radius stood for is none.
      const bool is_reached = k >= size_ || std::abs(limit(k)) <= probes_.short_length;
      held_[k] = is_at_limit(activity) && is_reached &&
                 (qp.is_equality(k) || (!is_met_ && qp.violation(k, 0) > 0) ||
                  sign_of(activity) * multiplier(k) > least_multiplier);
    }
  }

  /// No tolerance may depend on the method's estimate of the Hessian, so they follow what is
  /// measured.
  void raise_size_of_f(W size) {
    size_of_f_ = (std::max)(size_of_f_, size);
    const W allowed = (std::max)(decrease_tolerance<T>(size_of_f_ * at_->unit),
                                 decrease_tolerance<T>(gain_, at_->f->x_tolerance));
    // Cancellation may hide a decrease from the values, but the gradients still lead on.
    const W cancellation = epsilon_of<T> * size_of_f_;
    probes_.least_fall = (allowed / at_->unit) + noise_ + cancellation;
    goal_ = probes_.least_fall - (cause_ == TestCause::short_step ? cancellation : 0);
  }

  [[nodiscard]] W slope(Index j) const { return at_->f->here().g[j] * at_->scales[j] / at_->unit; }
  [[nodiscard]] W limit(Index k) const {
    return sign_of(at_->solution.activity[k]) > 0 ? at_->qp.lower[k] : at_->qp.upper[k];
  }
  [[nodiscard]] W multiplier(Index k) const {
    return k < size_ ? slope(k) : at_->solution.unknowns[k];
  }
  /// How far an active limit is from being reached, beyond its tolerance.
  [[nodiscard]] W slack(Index k) const {
    const ConstrainedState<T>& state = *at_->state;
    const W tolerance = k < size_ ? 0 : state.limits.tolerance(state.current, k - size_, true);
    const W distance = -sign_of(at_->solution.activity[k]) * limit(k);
    return at_->qp.is_equality(k) ? 0 : (std::max)(distance - (tolerance / at_->scales[k]), W{0});
  }
  /// Whether variable j is on a bound, or about to be.
  [[nodiscard]] bool is_on_bound(Index j) const {
    return is_at_limit(at_->solution.activity[j]) && std::abs(limit(j)) <= distance_tolerance<T>;
  }

  /// It starts as the move onto the active limits.
  void start_newton_step() {
    const QuadraticProgram<W>& qp = at_->qp;
    directions_ = 0;
    decrease_ = 0;
    step_.assign(qp.limits(), 0);
    right_.assign(qp.limits(), 0);
    multipliers_.resize(qp.limits());
    for (Index k = 0; k < qp.limits(); ++k) {
      multipliers_[k] = multiplier(k);
      const Activity activity = at_->solution.activity[k];
      if (held_[k] != 0 && is_at_limit(activity) &&
          (k >= size_ || std::abs(limit(k)) <= probes_.short_length)) {
        (k < size_ ? step_ : right_)[k] = limit(k);
        decrease_ += std::abs(multiplier(k)) * slack(k);
      }
      if (k >= size_) continue;
      const bool is_blocked = is_on_bound(k) && sign_of(activity) * slope(k) > 0;
      gradient_[k] = held_[k] != 0 || is_blocked ? 0 : slope(k);
    }
    residual_ = largest_magnitude(gradient_.data(), size_);
    at_->system->solve(qp.jacobian, right_.data(), step_.data(), accuracy);
  }

  /// Multipliers that leave a far larger gradient than f has are wrong, and the errors in taking
  /// them out again would hide f. Huge ones hide it in the rounding of the constraints.
  [[nodiscard]] bool multipliers_hide_f() const {
    constexpr W far_larger = 1024;
    constexpr W least_roundings = 64;
    const W hidden =
        (std::max)(residual_ / far_larger, least_roundings * epsilon_of<T> * largest_multiplier_);
    return hidden > size_of_f_ + (rounding_error<T>(1) / far_larger);
  }

  /// Of the size that a few short steps bring about.
  [[nodiscard]] W negligible_slope() const {
    constexpr W few = 32;
    return (few * probes_.short_length * size_of_f_) + rounding_error<T>(1);
  }

  /// Whether f presses against each held inequality, and does not pull away from it.
  [[nodiscard]] bool are_signs_right() const {
    const QuadraticProgram<W>& qp = at_->qp;
    for (Index k = 0; k < qp.limits(); ++k) {
      if (held_[k] == 0 || qp.is_equality(k)) continue;
      const W sign = std::abs(qp.lower[k]) <= std::abs(qp.upper[k]) ? 1 : -1;
      if (sign * multipliers_[k] < -negligible_slope()) return false;
    }
    return true;
  }

  /// Its entries lead away from the bounds.
  Array<W>& random_vector() {
    SplitMix64 random(1);
    for (Index j = 0; j < size_; ++j) {
      const W entry = random.near_unit();
      const int inward = at_->qp.lower[j] == 0 ? 1 : at_->qp.upper[j] == 0 ? -1 : 0;
      random_[j] = inward != 0 ? inward * std::abs(entry) : entry;
    }
    return random_;
  }

  /// Finds the Newton step along the held limits, and if that is short, any negative curvature.
  Side search_face() {
    Side found = search(gradient_, gradient_forcing, 0);
    const bool is_open = found == Side::level || found == Side::rises;
    const bool is_short = is_near() || (cause_ == TestCause::stuck && decrease_ <= goal_);
    if (!is_open || !is_short) return found;
    found = search(random_vector(), 0, least_random_residual);
    // Among many variables, that run has not completed the Newton step.
    return found == Side::rises && capacity_ < size_ ? search(gradient_, gradient_forcing, 0)
                                                     : found;
  }

  /// Conjugate gradients, until the residual r has fallen by the factor `forcing`, or to `least`,
  /// or a direction has no curvature.
  Side search(Array<W>& r, W forcing, W least) {
    W enough = least * least;
    for (Index k = 0; k < 2 * size_ && (capacity_ < size_ || directions_ < size_); ++k) {
      for (Index old = 0; old < kept(); ++old) {
        add_multiple(r.data(), -dot(s(old), r.data(), size_), y(old), size_);
      }
      const W residual = precondition(r);
      if (residual < 0) return Side::undefined;  // rounding has cost H its definiteness
      if (k == 0) enough += residual * (std::max)(forcing * forcing, accuracy * accuracy);
      if (!(residual > enough)) break;
      W* const p = direction_.data();
      const W length = at_->length(p);
      for (Index old = 0; old < kept(); ++old)
        add_multiple(p, -dot(y(old), p, size_), s(old), size_);
      if (!(at_->length(p) > root_of_epsilon<W>(2) * length)) break;
      if (const std::optional<Side> end = examine(p)) return *end;
    }
    return Side::rises;
  }

  /// Writes the direction z for the residual r, and returns r'z. What the held limits take up is
  /// removed from r, and if only its rounding is left, that is 0.
  W precondition(Array<W>& r) {
    const QuadraticProgram<W>& qp = at_->qp;
    right_.assign(qp.limits(), 0);
    direction_.assign(qp.limits(), 0);
    std::copy_n(r.data(), size_, right_.data());
    at_->system->solve(qp.jacobian, right_.data(), direction_.data(), accuracy);
    for (Index k = size_; k < qp.limits(); ++k)
      qp.jacobian.add_to(k - size_, direction_[k], r.data());
    for (Index k = 0; k < qp.limits() && &r == &gradient_; ++k) {
      multipliers_[k] += k < size_ ? r[k] : -direction_[k];
    }
    for (Index j = 0; j < size_; ++j) r[j] = held_[j] != 0 ? 0 : r[j];
    const W rounding = (root_of_epsilon<W>(2) * largest_magnitude(right_.data(), size_)) +
                       (epsilon_of<W> * size_of_slopes_);
    return largest_magnitude(r.data(), size_) > rounding ? dot(r.data(), direction_.data(), size_)
                                                         : 0;
  }

  /// Takes p into the Newton step if it curves up, and else returns what its values show.
  std::optional<Side> examine(const W* p) {
    const auto product = probes_.multiply(p, s_.data(), y_.data());
    if (!product.is_finite) {
      const Side side = bracket(p, true);
      if (side == Side::lower || side == Side::blocked) return side;
      return at_->f->is_at_limit() ? Side::out_of_evaluations : Side::undefined;
    }
    size_of_slopes_ =
        (std::max)(size_of_slopes_, largest_magnitude(y_.data(), size_) / probes_.short_length);
    raise_size_of_f(size_of_slopes_ / (std::max)(largest_multiplier_, W{1}));
    const W least = least_curvature();
    for (Index old = 0; old < kept(); ++old) {
      const W overlap = dot(s(old), y_.data(), size_);
      add_multiple(s_.data(), -overlap, s(old), size_);
      add_multiple(y_.data(), -overlap, y(old), size_);
    }
    const W curvature = dot(s_.data(), y_.data(), size_);
    // The misfit is a twelfth of the change in curvature over s, which may be half of it.
    constexpr W curvature_per_misfit = 24;
    // The multipliers are as wrong as the gradient is large, and they weigh curvatures too.
    constexpr W most_bend = 1024;
    // Less curvature does not raise f visibly within the reach of a probe.
    const W negligible = 2 * probes_.least_fall / (longest * longest);
    const W doubt = (negligible + (most_bend * residual_)) * dot(s_.data(), s_.data(), size_);
    if (curvature <= least + doubt + (curvature_per_misfit * (product.misfit + noise_))) {
      const bool falls =
          std::abs(dot(s_.data(), gradient_.data(), size_)) > probes_.least_fall + curvature;
      const Side side = bracket(at_->length(s_.data()) > 0 ? s_.data() : p,
                                falls || curvature < -least, visible_length(curvature));
      // A plateau is level too, but curves as much as its slopes are large.
      const bool is_curved = side == Side::level ? curvature * root_of_epsilon<T>(2) > least
                                                 : side == Side::rises && curvature > least;
      if (!is_curved) return side;
    }
    const Index k = directions_++ % capacity_;
    const W root = std::sqrt(curvature);
    for (Index j = 0; j < size_; ++j) s(k)[j] = s_[j] / root, y(k)[j] = y_[j] / root;
    const W along = dot(s(k), gradient_.data(), size_);
    add_multiple(step_.data(), -along, s(k), size_);
    add_multiple(gradient_.data(), -along, y(k), size_);
    decrease_ += along * along / 2;
    return std::nullopt;
  }

  /// What the errors in the gradient add to s'y.
  [[nodiscard]] W least_curvature() const {
    const W rounding = rounding_error<T>(size_of_slopes_);
    W sum = 0;
    for (Index j = 0; j < size_; ++j) {
      sum +=
          std::abs(s_[j]) * (rounding + (at_->f->accuracy(j).error * at_->scales[j] / at_->unit));
    }
    return sum;
  }

  /// Looks for a lower point on both sides. The result is `rises` if either side does.
  Side bracket(const W* p, bool should_fall, W visible = 0) {
    Side result = Side::level;
    bool is_blocked = false;
    for (const W sign : {W{1}, W{-1}}) {
      const Side side = look_along(p, sign, should_fall, visible);
      if (is_final(side)) return side;
      is_blocked = is_blocked || side == Side::blocked;
      if (side == Side::rises) result = side;
    }
    return is_blocked ? Side::blocked : result;
  }

  static bool is_final(Side side) {
    return side == Side::lower || side == Side::out_of_evaluations;
  }

  /// On one side, from afar to nearby. Where the derivatives say that it `should_fall`, it looks
  /// nearer. It also looks at the length `visible`, if the others were all too short or too long.
  Side look_along(const W* p, W sign, bool should_fall, W visible) {
    const W shortest = probes_.short_length;
    Side side = Side::rises;
    for (const W t : {longest, middle(), shortest}) {
      if (side == Side::level || (t == shortest && !should_fall)) break;
      side = probes_.follow(p, sign * t);
      if (is_final(side)) return side;
    }
    const bool is_missed =
        side == Side::level ? visible > longest : visible > 0 && visible < shortest;
    if (!is_missed) return side;
    const Side last = probes_.follow(p, sign * visible);
    return is_final(last) || side == Side::blocked ? last : side;
  }

  /// The length along s at which this curvature over s lowers the violation visibly, or else 0. At
  /// the centre of a sphere, the size of x says nothing of how far away the limit is.
  [[nodiscard]] W visible_length(W curvature) const {
    if (at_->state->counts_f || curvature >= 0) return 0;
    return at_->length(s_.data()) * std::sqrt(2 * margin<T> * probes_.least_fall / -curvature);
  }

  [[nodiscard]] bool is_near() const {
    return is_met_ && decrease_ <= goal_ &&
           at_->length(step_.data()) <= wanted_distance(at_->f->x_tolerance);
  }

  /// Limits that touch have huge multipliers. The feasible set may end there, or widen again
  /// beyond, which their slopes cannot show.
  KktVerdict look_beyond_cusp() {
    constexpr W huge = 1024;  // beside the gradient of f
    const W slope = largest_magnitude(at_->qp.gradient.data(), size_);
    const W length = at_->length(step_.data());
    if (largest_multiplier_ <= huge * slope || slope == 0 || length == 0)
      return KktVerdict::minimum;
    for (Index j = 0; j < size_; ++j) s_[j] = step_[j] / length * middle();
    const ConstrainedState<T>& state = *at_->state;
    const std::optional<PointView<T>> trial = at_->evaluate(s_.data());
    if (!trial) return KktVerdict::out_of_evaluations;
    const bool is_lower = is_finite(trial->value) && state.limits.violation(state.latest) == 0 &&
                          state.current.value - state.latest.value > probes_.least_fall * at_->unit;
    return is_lower ? KktVerdict::lower : KktVerdict::minimum;
  }

  /// A long step that gains nothing ends at a minimum that the noise hides, or leads along a
  /// plateau.
  KktVerdict judge_newton_step() {
    if (!are_signs_right()) return KktVerdict::not_yet;
    const W length = at_->length(step_.data());
    if (is_near()) {
      const bool is_there =
          cause_ == TestCause::stuck || length <= wanted_step(at_->f->x_tolerance);
      if (!is_there) return KktVerdict::not_yet;
      return look_beyond_cusp();
    }
    if (cause_ == TestCause::short_step || decrease_ > goal_) return KktVerdict::not_yet;
    const Side ahead = probes_.follow(step_.data(), 1);
    if (ahead == Side::lower) return KktVerdict::lower;
    if (ahead == Side::level && length > probes_.short_length &&
        probes_.follow(step_.data(), -1) == Side::rises) {
      at_->f->record_runaway([&](Index j) {
        return margin<T> * std::abs(step_[j]) > largest_magnitude(step_.data(), size_);
      });
      return KktVerdict::plateau;
    }
    if (at_->f->is_at_limit()) return KktVerdict::out_of_evaluations;
    return cause_ == TestCause::stuck && is_met_ ? KktVerdict::minimum : KktVerdict::not_yet;
  }

  static constexpr W accuracy = 4096 * epsilon_of<W>;  // of a projection

  Subproblem<T>* at_ = nullptr;
  TangentProbes<T> probes_;
  Index size_ = 0;
  Index capacity_ = 0;
  Index directions_ = 0;
  TestCause cause_{};
  bool is_met_ = false;
  W gain_ = 0;
  W residual_ = 0;  // the largest entry of the gradient
  W largest_multiplier_ = 0;
  W size_of_f_ = 0;
  W size_of_slopes_ = 0;
  W noise_ = 0;
  W goal_ = 0;      // a decrease that leaves x at the minimum
  W decrease_ = 0;  // over the Newton step
  Array<char> held_;
  Array<W> pairs_;  // s and y of each direction, with s'y = 1
  Array<W> step_;
  Array<W> gradient_;     // at the end of that step
  Array<W> multipliers_;  // of the held limits, there
  Array<W> random_;
  Array<W> direction_;
  Array<W> right_;
  Array<W> s_;
  Array<W> y_;
};

}  // namespace descent::detail
