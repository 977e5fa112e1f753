#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/constraints/bfgs_hessian.hpp"
#include "descent/solvers/constraints/qp_solver.hpp"

namespace descent::detail {

/// The step of SQP: the solution of the subproblem within a radius. It keeps the Hessian, the
/// active limits and the multipliers from one run to the next.
template <Real T>
class SqpDirection {
  using W = Wide<T>;

 public:
  using MakeHessian = std::unique_ptr<LagrangianHessian<T>> (*)();

  Subproblem<T> subproblem;
  /// Of each constraint's violation in the merit function. While the state does not count f, they
  /// are the prices.
  Array<W> weights;
  W radius = 0;

  /// Whether an earlier run has left it ready for a problem of this kind and size.
  [[nodiscard]] bool fits(MakeHessian make, Index size, Index rows) const {
    return hessian_ && make == make_ && weights.size() == rows && ratios_.size() == size;
  }

  void start(Evaluator<T>& f, ConstrainedState<T>& state, MakeHessian make) {
    const Index rows = state.limits.count();
    if (!fits(make, f.size, rows)) {
      hessian_ = (make_ = make)();
      ratios_.resize(f.size);
      state.multipliers.assign(rows, 0);
      subproblem.solution.activity.clear();
      subproblem.stays_inside = false;
      forget();
    }
    weights.assign(rows, 0);
    radius = first_radius;
    subproblem.f = &f;
    subproblem.state = &state;
    subproblem.system = hessian_.get();
  }

  /// For a new run.
  void reset() { hessian_.reset(); }
  /// The next linearization starts the Hessian afresh.
  void forget() { is_blank_ = true; }
  void learn(const W* s, const W* y, bool is_conjugate) {
    if (!hessian_->learn(s, y, is_conjugate)) forget();
  }

  /// When the state begins or ceases to count f. Each violation is then priced as the distance to
  /// its limit, or relative to itself if that is more than x.
  void start_phase() {
    const ConstrainedState<T>& state = *subproblem.state;
    subproblem.linearize();
    for (Index i = 0; i < weights.size(); ++i) {
      const W miss = std::abs(state.limits.excess(state.current, i));
      weights[i] =
          state.counts_f ? 0 : 1 / (std::max)(subproblem.scales[subproblem.size() + i], miss);
    }
    forget();
  }

  /// After a line search has taken a share of a step of that length.
  void adapt_radius(W share, W length) {
    constexpr W least = 1e-3;
    constexpr W most = 1e3;
    constexpr W growth = 4;
    radius = std::clamp((std::max)(share < 1 ? 0 : radius, growth * share * length), least, most);
  }

  /// At the state's current point, which must be the evaluator's iterate. Unless the point `is_far`
  /// from the last, a Hessian that was measured there still serves.
  void linearize(bool is_far) {
    const Index size = subproblem.size();
    if (!is_blank_) std::copy_n(subproblem.scales.data(), size, ratios_.data());
    subproblem.linearize();
    const W slope = largest_slope();
    if (is_blank_) {
      start_hessian(slope);
    } else {
      for (Index j = 0; j < size; ++j) ratios_[j] = subproblem.scales[j] / ratios_[j];
      hessian_->rescale(ratios_.data(), 1);
    }
    if (!hessian_->measure(subproblem, std::exchange(is_blank_, false) || is_far)) {
      hessian_ = BfgsHessian<T>::make();
      subproblem.system = hessian_.get();
      start_hessian(slope);
    }
    W unit = (std::max)(slope, hessian_->mean_diagonal() * subproblem.unit);
    if (!is_finite(unit) || unit < least_unit) unit = subproblem.unit;
    std::fill(ratios_.begin(), ratios_.end(), W{1});
    hessian_->rescale(ratios_.data(), subproblem.unit / unit);
    subproblem.set_unit(unit);
  }

  /// Solves the subproblem. Returns false, while f counts, if no step comes much closer to meeting
  /// the constraints.
  bool solve() {
    QuadraticProgram<W>& qp = subproblem.qp;
    subproblem.limit_steps(radius);
    const bool counts_f = subproblem.state->counts_f;
    // A multiplier is about 1 unless the rows are nearly dependent, and the lower price is quicker.
    constexpr W usual_price = 1e5;
    constexpr W nearly_met = 1e-3;  // further from the constraints, restoration does better
    for (const W price : {usual_price, most_price}) {
      for (Index i = 0; i < weights.size(); ++i) {
        qp.prices[i] = counts_f ? price : std::clamp(weight(i), 1 / most_price, most_price);
      }
      solve_for_descent();
      if (!counts_f) return drop_negative_curvature(), true;
      if (is_consistent()) return true;
      if (subproblem.state->limits.violation(subproblem.state->current) > nearly_met) break;
    }
    constexpr W enough = 0.5;
    const W* const d = subproblem.solution.step();
    W before = 0;
    W after = 0;
    for (Index k = qp.size(); k < qp.limits(); ++k) {
      before += qp.violation(k, 0);
      after += qp.violation(k, qp.value(k, d));
    }
    const ConstrainedState<T>& state = *subproblem.state;
    if (after > enough * before && !state.limits.are_met(state.current)) return false;
    relax_limits();
    solve_for_descent();
    return true;
  }

  /// Whether the step meets the linearized constraints.
  [[nodiscard]] bool is_consistent() const {
    const Array<Activity>& activity = subproblem.solution.activity;
    return std::none_of(activity.begin(), activity.end(), is_violated);
  }

  /// Of row i, in the units of the subproblem.
  [[nodiscard]] W weight(Index i) const {
    return weights[i] * subproblem.scales[subproblem.size() + i] / subproblem.unit;
  }

  /// d'Hd for the step, with the shift.
  [[nodiscard]] W curvature() const { return curvature_; }

 private:
  static constexpr W first_radius = 10;
  static constexpr W most_price = 1e9;
  static constexpr W least_unit = smallest_normal<W> / epsilon_of<W> / epsilon_of<W>;

  /// Of f, or of the violation.
  [[nodiscard]] W largest_slope() const {
    const ConstrainedState<T>& state = *subproblem.state;
    W largest = subproblem.largest_slope();
    for (Index i = 0; i < weights.size() && !state.counts_f; ++i) {
      if (state.limits.excess(state.current, i) == 0) continue;
      largest = (std::max)(largest, weight(i) * subproblem.unit);
    }
    return largest;
  }

  /// The first step is then a few times as long as x. Too much curvature takes many steps to undo,
  /// and too little one line search. The violation is linear in the main, so it gets less.
  void start_hessian(W slope) {
    const ConstrainedState<T>& state = *subproblem.state;
    const W value = state.counts_f ? std::abs(state.current.value) : 0;
    subproblem.unit = slope > least_unit ? slope : value > least_unit ? value : 1;
    hessian_->reset(subproblem.size(), weights.size(), state.counts_f ? 0.3 : 0.1);
  }

  /// Along a step on which H curves down, the solution may be a local one that leads uphill.
  void solve_for_descent() {
    constexpr int most_shifts = 4;
    const Index size = subproblem.size();
    QpSolution<W>& solution = subproblem.solution;
    W shift = 0;
    for (int k = 0; k < most_shifts; ++k) {
      if (!solver_.solve(subproblem.qp, *hessian_, shift, solution)) {
        forget();
        std::fill(solution.unknowns.begin(), solution.unknowns.end(), W{0});
      }
      const W* const d = solution.step();
      hessian_->multiply(d, ratios_.data(), size);
      curvature_ = dot(d, ratios_.data(), size);
      W slope = dot(d, subproblem.qp.gradient.data(), size);
      for (Index row = size; row < subproblem.qp.limits(); ++row) {
        slope -= std::abs(solution.unknowns[row]) * subproblem.qp.violation(row, 0);
      }
      if (curvature_ >= 0 || slope <= 0) return;
      shift = hessian_->shift - (2 * curvature_ / dot(d, d, size));
    }
  }

  /// The shift that makes the violation convex would leave only short steps. Its linear model
  /// alone gives long ones.
  void drop_negative_curvature() {
    constexpr W most_shift = 1e-6;
    constexpr W least_curvature = 1e-3;
    if (hessian_->shift <= most_shift) return;
    hessian_->reset(subproblem.size(), weights.size(), least_curvature);
    solve_for_descent();
  }

  /// Asks of each row only a part of what the step achieves, which leaves room for f, and moderate
  /// multipliers (Burke and Han, 1989).
  void relax_limits() {
    constexpr W part = 0.9;
    QuadraticProgram<W>& qp = subproblem.qp;
    for (Index k = qp.size(); k < qp.limits(); ++k) {
      const W reached = part * qp.value(k, subproblem.solution.step());
      const bool is_equality = qp.is_equality(k);
      qp.lower[k] = is_equality ? reached : (std::min)(qp.lower[k], reached);
      qp.upper[k] = is_equality ? reached : (std::max)(qp.upper[k], reached);
      if (is_violated(subproblem.solution.activity[k])) {
        subproblem.solution.activity[k] = Activity::inactive;
      }
    }
  }

  OwnedHessian<T> hessian_;
  MakeHessian make_ = nullptr;
  QpSolver<W> solver_;
  Array<W> ratios_;  // and other scratch like x
  W curvature_ = 0;
  bool is_blank_ = true;
};

}  // namespace descent::detail
