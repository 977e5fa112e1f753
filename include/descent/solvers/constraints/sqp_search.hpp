#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "descent/solvers/constraints/best_point.hpp"
#include "descent/solvers/constraints/kkt_test.hpp"
#include "descent/solvers/constraints/merit_search.hpp"
#include "descent/solvers/constraints/sqp_direction.hpp"
#include "descent/solvers/constraints/step_history.hpp"
#include "descent/termination/diagnosis.hpp"

namespace descent::detail {

/// All that SQP keeps between runs: what it has learned, and its arrays.
template <Real T>
struct SqpMemory {
  ConstrainedState<T> state;
  SqpDirection<T> direction;
  MeritSearch<T> line;
  KktTest<T> test;
  Linearization<T> start;
  Linearization<T> best;
  Array<Wide<T>> s;
  Array<Wide<T>> y;
};

/// Sequential quadratic programming under the loop of `minimize`. Where its steps do not lead to
/// the constraints, it leaves f aside and minimizes the violation in the same way, until they do:
/// the restoration phase.
template <Real T>
class SqpSearch {
  using W = Wide<T>;

 public:
  SqpSearch(Evaluator<T>& f, SqpMemory<T>& memory, typename SqpDirection<T>::MakeHessian make)
      : f_(f), memory_(memory), progress_(state_.latest.value, 0) {
    const bool is_warm = direction_.fits(make, f.size, limits_.count());
    limits_.choose_scales(state_.latest, is_warm ? limits_.sizes() : SizeRange<T>{});
    direction_.start(f, state_, make);
    memory.start = memory.best = state_.current = state_.latest;
    memory.s.resize(f.size);
    memory.y.resize(f.size);
    limit_violation();
    best_.consider(state_.current);
    state_.load_iterate(f);
    if (!are_finite(state_.current.constraints) || !are_finite(state_.current.jacobian.values)) {
      f.iterate.gradient_norm = not_a_number();
    } else if (is_f_defined()) {
      prepare();
    } else if (!is_feasible()) {
      at_.stays_inside = true;
      set_phase(Phase::restoration);
    }
  }

  /// Under the caller's tolerance. Otherwise `advance` gives the verdict.
  [[nodiscard]] bool converged() const {
    if (f_.tolerance == 0 || f_.iterate.gradient_norm > f_.tolerance || !state_.counts_f)
      return false;
    for (Index k = f_.size; k < at_.qp.limits(); ++k) {
      const W multiplier = state_.multipliers[k - f_.size];
      const W slack = multiplier > 0 ? at_.qp.lower[k] : at_.qp.upper[k];
      if (multiplier != 0 && std::abs(slack) > distance_tolerance<T>) return false;
    }
    return limits_.are_met(state_.current, true);
  }
  [[nodiscard]] static bool has_rate() { return false; }
  [[nodiscard]] static double learning_rate() { return not_a_number(); }
  [[nodiscard]] W value() const { return state_.current.value; }

  std::optional<Stop> advance() {
    has_moved_ = false;
    std::optional<Stop> stop;
    if (test_cause() && state_.refine_gradients(f_)) prepare(false);
    if (const std::optional<TestCause> cause = test_cause()) stop = test(*cause);
    if (!stop && !has_moved_ && !history_.is_stuck()) search_along(step());
    while (!stop && !has_moved_) stop = recover();
    if (stop) return stop;
    progress_.record(value(), f_.iterate.gradient_norm);
    if (state_.counts_f && progress_.trend() == Diagnosis::unbounded) return Stop::stalled;
    return std::nullopt;
  }

  Diagnosis diagnose(Stop stop) {
    is_cut_short_ =
        stop == Stop::max_iterations || stop == Stop::max_evaluations || stop == Stop::time_limit;
    if (stop == Stop::non_finite) direction_.reset();
    if (stop == Stop::infeasible || stop == Stop::non_finite) return Diagnosis::none;
    if (!state_.counts_f) weigh_violations();
    // Unlike other methods, SQP may stall where no test has found the derivatives right.
    if (stop == Stop::stalled) stop = Stop::line_search;
    return diagnose_run(f_, stop, progress_, {}, W{0}, limits_.start());
  }

  /// The result has the value of f, and the gradient of the Lagrangian.
  void finish() {
    if (is_cut_short_ && best_.is_better_than(state_.current)) state_.current = best_.point();
    if (!std::exchange(state_.counts_f, true)) {
      direction_.forget();
      state_.multipliers.assign(limits_.count(), 0);
    }
    state_.load_iterate(f_);
    f_.iterate.value = value();
  }

 private:
  enum class Phase : std::uint8_t { optimality, restoration };

  static bool are_finite(const auto& entries) {
    return std::all_of(entries.begin(), entries.end(), [](auto entry) { return is_finite(entry); });
  }
  [[nodiscard]] bool is_f_defined() const {
    return is_finite(value()) && are_finite(state_.current.gradient);
  }
  [[nodiscard]] bool is_feasible() const { return limits_.are_met(state_.current); }
  [[nodiscard]] W violation() const { return limits_.violation(state_.current); }
  [[nodiscard]] W gain() const {
    const W gain = memory_.start.value - value();
    return state_.counts_f && is_finite(gain) ? gain : 0;
  }
  [[nodiscard]] const W* step() const { return at_.solution.step(); }

  /// Makes the Lagrangian the violation. Its multipliers vanish where a step would meet the limits.
  void weigh_violations() {
    for (Index i = 0; i < limits_.count(); ++i) {
      const W excess = limits_.excess(state_.current, i);
      const bool is_real = std::abs(excess) > margin<T> * limits_.rounding(state_.current, i);
      state_.multipliers[i] = is_real ? std::copysign(direction_.weights[i], -excess) : 0;
    }
    state_.load_iterate(f_);
  }

  /// Counts one more failure, and returns whether there have been too many.
  bool gives_up() {
    constexpr int most_failures = 12;
    return ++failures_ > most_failures;
  }

  /// Finds the step and the multipliers at the current point.
  void prepare(bool is_far = true) {
    state_.load_iterate(f_);
    direction_.linearize(is_far);
    solve();
  }

  void solve() {
    const bool comes_closer = direction_.solve();
    if (state_.counts_f) {
      // Short steps far from the constraints make the multipliers and the Hessian grow each other.
      const bool is_lost = ((history_.is_crawling() && violation() > distance_tolerance<T>) ||
                            at_.size_of_f() < Subproblem<T>::least_size_of_f) &&
                           !is_feasible();
      if (!comes_closer || is_lost) return set_phase(Phase::restoration);
      MeritSearch<T>::update_weights(at_, step(), direction_.curvature(), direction_.weights);
    } else if (is_restored()) {
      return set_phase(Phase::optimality);
    }
    at_.publish_multipliers();
  }

  [[nodiscard]] bool is_restored() const {
    constexpr W enough = 0.1;
    return is_f_defined() && (is_feasible() || (direction_.is_consistent() &&
                                                violation() < enough * violation_to_restore_));
  }

  /// The two share no curvature and no multipliers.
  void set_phase(Phase phase) {
    state_.counts_f = phase == Phase::optimality;
    if (state_.counts_f) {
      // The steps must not lead back to the violation that needed restoring, or the phases cycle.
      constexpr W most_fall = 10;
      W& most = line_.most_violation;
      most = (std::max)(std::clamp(violation_to_restore_, most / most_fall, most / 2),
                        2 * violation());
    }
    violation_to_restore_ = violation();
    state_.multipliers.assign(limits_.count(), 0);
    state_.load_iterate(f_);
    direction_.start_phase();
    history_ = {};
    value_at_saddle_ = largest_finite<W>;
    prepare();
  }

  [[nodiscard]] std::optional<TestCause> test_cause() const {
    if (state_.counts_f && (f_.has_tolerance || !limits_.are_met(state_.current, true))) {
      return std::nullopt;
    }
    if (at_.length(step()) <= wanted_step(f_.x_tolerance)) return TestCause::short_step;
    if (history_.is_level()) return TestCause::level;
    return std::nullopt;
  }

  /// The step has failed. This tries a better gradient, the test, and then a fresh Hessian.
  std::optional<Stop> recover() {
    history_ = {};
    if (state_.refine_gradients(f_)) {
      prepare();
      if (search_along(step())) return std::nullopt;
    }
    const bool needs_restoration = state_.counts_f && !is_feasible();
    if (!needs_restoration) {
      if (const std::optional<Stop> stop = test(TestCause::stuck); stop || has_moved_) return stop;
    }
    if (!f_.can_evaluate()) return f_.limit();
    if (gives_up()) return Stop::stalled;
    direction_.radius = 1;
    direction_.forget();
    needs_restoration ? set_phase(Phase::restoration) : prepare();
    if (search_along(step()) || needs_restoration) return std::nullopt;
    if (f_.is_at_limit()) return f_.limit();
    return line_.expected_fall() <= margin<T> * line_.noise() ? Stop::stalled : Stop::line_search;
  }

  /// Applies the stopping test, and goes on from what it finds.
  std::optional<Stop> test(TestCause cause) {
    KktVerdict verdict = memory_.test.apply(at_, cause, gain());
    if (verdict == KktVerdict::minimum && memory_.test.is_f_lost()) {
      direction_.forget();
      prepare();
      verdict = memory_.test.apply(at_, cause, gain());
    }
    if (verdict == KktVerdict::out_of_evaluations) return f_.limit();
    memory_.test.for_each_pair([&](const W* s, const W* y) { direction_.learn(s, y, true); });
    if (verdict == KktVerdict::not_yet) {
      const bool counted_f = state_.counts_f;
      solve();
      const W* const newton = memory_.test.newton_step();
      // The subproblem's step keeps to all limits, but its Hessian may still be far too large.
      const bool is_too_short =
          counted_f == state_.counts_f && 2 * at_.length(step()) < at_.length(newton);
      if (cause != TestCause::level && is_too_short && search_along(newton)) return std::nullopt;
      if (cause == TestCause::stuck && !gives_up()) search_along(step());
      return std::nullopt;
    }
    if (verdict == KktVerdict::lower) {
      // A method that keeps coming back to the same point cannot follow the way down.
      const W here = state_.counts_f ? value() : violation();
      if (here >= std::exchange(value_at_saddle_, here) - at_.noise() && gives_up())
        return Stop::stalled;
      accept();
      return std::nullopt;
    }
    if (!state_.counts_f) return end_restoration();
    if (verdict == KktVerdict::plateau) return Stop::plateau;
    // A minimum that misses the caller's tolerance is as far as rounding lets the run go.
    return f_.has_tolerance && f_.iterate.gradient_norm > 0 ? Stop::stalled : Stop::converged;
  }

  /// At a minimum of the violation. That ends the run, unless an earlier point was feasible or the
  /// start has not been tried.
  std::optional<Stop> end_restoration() {
    if (is_feasible()) return Stop::non_finite;
    if (best_.is_feasible()) {
      state_.current = best_.point();
      if (gives_up()) return Stop::stalled;
      direction_.radius = std::ldexp(W{1}, -failures_);
      set_phase(Phase::optimality);
    } else if (std::exchange(has_restored_start_, true)) {
      return Stop::infeasible;
    } else {
      state_.current = memory_.start;
      direction_.radius = 1;
      set_phase(Phase::restoration);
    }
    has_moved_ = true;
    return std::nullopt;
  }

  bool search_along(const W* d) {
    const W length = largest_magnitude(d, f_.size);
    const W share = line_.search(at_, d, direction_.weights);
    if (share == 0) return false;
    history_.record(share, length, line_.expected_fall(), line_.noise(),
                    decrease_tolerance<T>(gain(), f_.x_tolerance));
    direction_.adapt_radius(share, length);
    if (std::exchange(is_first_step_, false)) look_for_offsets(share);
    accept();
    return true;
  }

  void limit_violation() {
    constexpr W allowed = 10;  // of constraints that are met at the start, in their scales
    line_.most_violation = allowed + (2 * limits_.violation(memory_.start));
  }

  /// The first step moves each variable by about its size. If that was far too much, the large ones
  /// are mostly offset, like dates, and the scales start afresh.
  void look_for_offsets(W share) {
    constexpr W far_too_much = 1e-3;
    constexpr T room = 4;
    if (share > far_too_much) return;
    T move = 0;
    for (Index j = 0; j < f_.size; ++j)
      move = (std::max)(move, std::abs(f_.trial.x[j] - f_.iterate.x[j]));
    const T most = (std::max)(room * move, T{1});
    if (room * most > largest_magnitude(f_.iterate.x, f_.size)) return;
    limits_.choose_scales(memory_.start, {limits_.sizes().least, most});
    limit_violation();
    direction_.radius = 1;
    direction_.forget();
  }

  /// Moves to the latest evaluation.
  void accept() {
    constexpr W nearby = 1e-3;  // a Hessian from that far away gains three digits in a step
    at_.measure_change(f_.trial.view(), memory_.s.data(), memory_.y.data());
    direction_.learn(memory_.s.data(), memory_.y.data(), false);
    state_.current = state_.latest;
    has_moved_ = true;
    prepare(at_.length(memory_.s.data()) > nearby);
  }

  Evaluator<T>& f_;
  SqpMemory<T>& memory_;
  ConstrainedState<T>& state_ = memory_.state;
  ConstraintSet<T>& limits_ = state_.limits;
  SqpDirection<T>& direction_ = memory_.direction;
  Subproblem<T>& at_ = direction_.subproblem;
  MeritSearch<T>& line_ = memory_.line;
  BestPoint<T> best_{state_, memory_.best};
  RunProgress<T> progress_;
  StepHistory<W> history_;
  W violation_to_restore_ = 0;
  W value_at_saddle_ = largest_finite<W>;
  int failures_ = 0;
  bool has_moved_ = false;  // in this iteration
  bool is_first_step_ = true;
  bool has_restored_start_ = false;
  bool is_cut_short_ = false;
};

}  // namespace descent::detail
