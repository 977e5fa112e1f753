#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "descent/solvers/constraints/kkt_system.hpp"
#include "descent/solvers/constraints/quadratic_program.hpp"
#include "descent/solvers/constraints/state.hpp"

namespace descent::detail {

/// A constrained problem at its iterate, as a quadratic program without units. A step is relative
/// to the size of each variable, each row has a largest entry of 1, and f is relative to `unit`.
template <Real T>
class Subproblem {
  using W = Wide<T>;

 public:
  /// Beside a Hessian that is larger by more, the solution keeps few digits of f.
  static constexpr W least_size_of_f = 1e-10;

  // Those of the run.
  Evaluator<T>* f = nullptr;
  ConstrainedState<T>* state = nullptr;
  KktSystem<W>* system = nullptr;

  QuadraticProgram<W> qp;
  QpSolution<W> solution;
  Array<W> scales;  ///< of each variable, and then of each constraint
  W unit = 1;
  /// Whether the inequalities are drawn in a little, since f is undefined beyond them.
  bool stays_inside = false;

  [[nodiscard]] Index size() const { return f->size; }

  /// Sets the scales, the Jacobian and the limits, for the state's current point.
  void linearize() {
    const Linearization<T>& at = state->current;
    const Index count = size() + state->limits.count();
    for (Array<W>* each : {&scales, &lower_, &upper_, &right_}) each->resize(count);
    weights_.resize(size());
    qp.gradient.resize(size());
    qp.prices.resize(state->limits.count());
    if (solution.activity.size() != count) solution.activity.assign(count, Activity::inactive);
    solution.unknowns.resize(count);
    const T fallback = (std::max)(state->limits.sizes().least,
                                  (std::min)(largest_magnitude(at.x.data(), size()), T{1}));
    for (Index j = 0; j < size(); ++j) scale_variable(j, fallback);
    qp.jacobian = at.jacobian;
    for (Index i = 0; i < state->limits.count(); ++i) scale_row(i);
    limit_steps(largest_finite<W>);
  }

  /// The largest change of f over the scale of a variable that can move.
  [[nodiscard]] W largest_slope() const {
    W largest = 0;
    for (Index j = 0; j < size(); ++j) {
      if (!qp.is_equality(j)) largest = (std::max)(largest, std::abs(slope(j)));
    }
    return largest;
  }

  void set_unit(W size_of_f) {
    unit = size_of_f;
    for (Index j = 0; j < size(); ++j) qp.gradient[j] = qp.is_equality(j) ? 0 : slope(j) / unit;
  }

  /// How large f and its slopes are, relative to the unit. That also follows the Hessian, of which
  /// an estimate may be far too large.
  [[nodiscard]] W size_of_f() const {
    const W found = state->counts_f
                        ? (std::max)(largest_slope(), std::abs(state->current.value)) / unit
                        : largest_magnitude(solution.step() + size(), state->limits.count());
    return std::clamp(found, smallest_normal<W> / epsilon_of<W>, W{1});
  }

  /// Restores the limits, and confines each variable's step to the radius.
  void limit_steps(W radius) {
    qp.lower = lower_;
    qp.upper = upper_;
    for (Index j = 0; j < size(); ++j) {
      qp.lower[j] = (std::max)(lower_[j], -radius);
      qp.upper[j] = (std::min)(upper_[j], radius);
    }
  }

  /// Gives the state the multipliers of the solution, and the evaluator their Lagrangian.
  void publish_multipliers() {
    for (Index k = size(); k < qp.limits(); ++k) {
      const W y = solution.unknowns[k];
      const bool is_right = qp.is_equality(k) || sign_of(solution.activity[k]) * y > 0;
      state->multipliers[k - size()] = is_right ? y * unit / scales[k] : 0;
    }
    state->load_iterate(*f);
  }

  /// 1 or -1, for the side on which variable j has more room.
  [[nodiscard]] W inward(Index j) const { return upper_[j] >= -lower_[j] ? 1 : -1; }

  /// The longest move in d, relative to the length that tolerances refer to.
  [[nodiscard]] W length(const W* d) const {
    W longest = 0;
    for (Index j = 0; j < size(); ++j) longest = (std::max)(longest, std::abs(d[j]) * weights_[j]);
    return longest;
  }

  /// The Lagrangian after the step d, within the bounds. Nothing if a limit has been reached.
  std::optional<PointView<T>> evaluate(const W* d) {
    for (Index j = 0; j < size(); ++j) {
      const W lowest = f->box.lowest(j);
      const W highest = f->box.highest(j);
      const W x = std::clamp(state->current.x[j] + (d[j] * scales[j]), lowest, highest);
      f->trial.x[j] = static_cast<T>(d[j] == 0           ? x
                                     : d[j] <= lower_[j] ? lowest
                                     : d[j] >= upper_[j] ? highest
                                                         : x);
    }
    std::optional<PointView<T>> trial = f->evaluate();
    if (trial && is_nan(f->gradient_norm(*trial))) trial->value = not_a_number();
    return trial;
  }

  /// The step to a point that was evaluated, and the change in the gradient of the Lagrangian.
  void measure_change(const PointView<T>& trial, W* s, W* y) const {
    const PointView<T> here = f->here();
    for (Index j = 0; j < size(); ++j) {
      s[j] = (W{trial.x[j]} - here.x[j]) / scales[j];
      y[j] = qp.is_equality(j) ? 0 : (W{trial.g[j]} - here.g[j]) * scales[j] / unit;
    }
  }

  /// By how much the Lagrangian has risen more than a parabola with the slopes at both ends does.
  [[nodiscard]] W misfit(const PointView<T>& trial) const {
    const PointView<T> here = f->here();
    W rise = trial.value - here.value;
    for (Index j = 0; j < size(); ++j) {
      rise -= (W{trial.x[j]} - here.x[j]) * (W{trial.g[j]} + here.g[j]) / 2;
    }
    return rise / unit;
  }

  /// How far the row of limit k has moved, at the latest evaluation.
  [[nodiscard]] W change(Index k) const {
    const Index i = k - size();
    return (state->latest.constraints[i] - state->current.constraints[i]) / scales[k];
  }

  /// Confines the system to moves along the limits that are `held`, from its next factorization.
  void hold(const auto& is_held) {
    system->diagonal.resize(qp.limits());
    for (Index k = 0; k < qp.limits(); ++k) {
      system->diagonal[k] = is_held(k) == (k < size()) ? system->constant : 0;
    }
  }
  bool factor() { return system->factor(qp.jacobian); }
  [[nodiscard]] bool is_held(Index k) const { return system->is_constant(k) == (k < size()); }

  /// Calls `correct` while the identity is added to H, if that can be factored. Where H is nearly
  /// singular, its own corrections run far along the limits. The factor is then out of date.
  void with_short_corrections(const auto& correct) {
    const W shift = std::exchange(system->shift, system->shift + 1);
    if (factor()) correct();
    system->shift = shift;
  }

  /// The second-order correction: the move from the latest evaluation that takes the held rows to
  /// where the step d was meant to. Where f is undefined, it goes as far again to the inside.
  void find_correction(const W* d, Array<W>& correction) {
    const bool is_undefined = state->counts_f && !is_finite(state->latest.value);
    stays_inside = stays_inside || is_undefined;
    std::fill(right_.begin(), right_.end(), W{0});
    for (Index k = size(); k < qp.limits(); ++k) {
      if (!is_held(k)) continue;
      right_[k] = qp.value(k, d) - change(k);
      if (!is_undefined || qp.is_equality(k)) continue;
      const int inward = sign_of(solution.activity[k]);
      right_[k] += inward * (std::max)(inward * right_[k], inset(k - size()) / scales[k]);
    }
    correction.assign(qp.limits(), 0);
    system->solve(qp.jacobian, right_.data(), correction.data(), root_of_epsilon<W>(2));
  }

  /// A change of the Lagrangian that shows nothing, in the units of f.
  [[nodiscard]] W noise() const {
    constexpr W deviations = 4;
    const Linearization<T>& at = state->current;
    W sum = deviations * f->value_noise();
    for (Index i = 0; i < state->limits.count(); ++i) {
      const W multiplier = std::abs(state->multipliers[i]);
      if (multiplier > 0) sum += multiplier * state->limits.rounding(at, i);
    }
    if (!state->counts_f) return sum;
    for (Index j = 0; j < size(); ++j)
      sum += 2 * epsilon_of<T> * std::abs(W{at.gradient[j]} * at.x[j]);
    return sum + rounding_error<T>(f->here().value);
  }

 private:
  /// With the penalties that the evaluator adds.
  [[nodiscard]] W slope(Index j) const {
    if (!state->counts_f) return 0;
    return (state->current.gradient[j] + (W{f->here().g[j]} - f->iterate.g[j])) * scales[j];
  }

  /// A distance from a limit that rounding does not cross, and that counts as none.
  [[nodiscard]] W inset(Index i) const {
    const ConstraintSet<T>& limits = state->limits;
    return (std::min)(limits.tolerance(state->current, i, true) / 2,
                      (limits.upper(i) / 4) - (limits.lower(i) / 4));
  }

  /// A limit at this distance, in that scale. One that does not exist stays the largest number.
  static W scaled(W limit, W from, W scale) {
    constexpr W farthest = 1e30;
    if (std::abs(limit) >= largest_finite<T>) return std::copysign(largest_finite<W>, limit);
    return std::clamp(limit - from, -farthest * scale, farthest * scale) / scale;
  }

  void scale_variable(Index j, T fallback) {
    const W x = state->current.x[j];
    const W start = state->limits.start()[j];
    const W lowest = f->is_frozen(j) ? x : f->box.lowest(j);
    const W highest = f->is_frozen(j) ? x : f->box.highest(j);
    const W half_width = (highest / 2) - (lowest / 2);
    W& scale = scales[j];
    scale = (std::max)({std::abs(x), (std::min)(std::abs(start), W{1}), W{fallback}});
    scale = (std::min)(scale, (std::max)(W{state->limits.sizes().most}, std::abs(x - start)));
    if (half_width > 0 && half_width < scale / 2) scale = 2 * half_width;
    lower_[j] = scaled(lowest, x, scale);
    upper_[j] = scaled(highest, x, scale);
    // A large x may be mostly offset, so beyond 1 it counts only as far as the run has moved it.
    // But the tolerance must span a few spacings of x.
    const W coarsest = 4 * epsilon_of<T> * std::abs(x) / wanted_step(T{0});
    const W moved = (std::min)(scale, (std::max)(W{1}, std::abs(x - start)));
    weights_[j] = scale / (std::max)(moved, coarsest);
  }

  void scale_row(Index i) {
    const ConstraintSet<T>& limits = state->limits;
    const Linearization<T>& at = state->current;
    const Index k = size() + i;
    W* const first = qp.jacobian.values.data() + qp.jacobian.starts[i];
    W* entry = first;
    at.jacobian.for_each(
        i, [&](Index j, W value) { *entry++ = lower_[j] == upper_[j] ? 0 : value * scales[j]; });
    const W norm = largest_magnitude(first, entry - first);
    scales[k] = norm > smallest_normal<W> / epsilon_of<W> ? norm : limits.scale(i);
    for (W* each = first; each != entry; ++each) *each /= scales[k];

    // A miss within rounding counts as none, so that dependent rows do not contradict each other.
    const W excess = limits.excess(at, i);
    const bool is_rounding = excess != 0 && std::abs(excess) <= limits.rounding(at, i) &&
                             limits.is_met(at, i, true) && !stays_inside;
    const W c = is_rounding ? at.constraints[i] - excess : at.constraints[i];
    const W margin = stays_inside ? inset(i) : 0;
    lower_[k] = scaled(limits.lower(i), c - margin, scales[k]);
    upper_[k] = scaled(limits.upper(i), c + margin, scales[k]);
  }

  Array<W> lower_;
  Array<W> upper_;
  Array<W> weights_;  // of the variables in a length
  Array<W> right_;
};

}  // namespace descent::detail
