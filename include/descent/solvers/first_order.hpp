#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>

#include "descent/solvers/penalized_point.hpp"
#include "descent/step/dense_step.hpp"
#include "descent/termination/consistency.hpp"
#include "descent/termination/trend.hpp"

namespace descent::detail {

/// The search of every first-order optimizer: step, evaluate, measure. Unless the caller gives a
/// tolerance, a small gradient or an x that no longer moves calls for the stopping test.
template <Optimizer O, Objective<ParametersOf<O>> F>
class FirstOrderSearch {
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;
  using W = Wide<T>;

 public:
  static constexpr bool has_learning_rate = true;

  DESCENT_INLINE FirstOrderSearch(O& optimizer, Problem<V, F>& problem, Point<V>& point)
      : optimizer_(optimizer),
        problem_(problem),
        point_(point),
        step_(optimizer, problem.box(), point.x),
        termination_(data_of(point.x), problem.tolerance() ? 0 : size_of(point.x), point.value),
        trend_(point.value),
        threshold_(problem.tolerance() == 0.0 ? -1 : problem.tolerance().value_or(small_gradient)) {
    point_.gradient_norm = measure() ? size_.residual : not_a_number();
  }

  [[nodiscard]] DESCENT_INLINE bool converged() {
    if (point_.gradient_norm > threshold_ && idle_steps_ != patience) return false;
    if (problem_.tolerance()) return point_.gradient_norm <= threshold_;
    test(idle_steps_ > 0 || trend_.steps() == 0 || point_.gradient_norm == 0);
    return verdict_ == Stop::converged;
  }
  [[nodiscard]] double learning_rate() const { return learning_rate_of(optimizer_); }
  [[nodiscard]] W euclidean_norm() const { return step_.euclidean_norm(point_.x, point_.gradient); }

  DESCENT_INLINE std::optional<Stop> advance() {
    if (verdict_) return verdict_;
    // A schedule may yet raise the rate, so only a constant one ends a run early.
    if (idle_steps_ >= patience && threshold_ >= 0 && step_.has_constant_rate())
      return Stop::stalled;
    V& x = point_.x;
    if (step_(x, point_.gradient, size_)) return Stop::non_finite;
    idle_steps_ = step_.moved(x) ? 0 : idle_steps_ + 1;

    const W value = problem_.evaluate(x, point_.gradient, /*is_zero=*/true);
    if (!measure() || !is_finite(value)) {
      x = step_.previous();
      gradient_is_stale_ = true;
      return Stop::non_finite;
    }
    if (trend_.steps() == 0 && !problem_.tolerance()) scale_threshold();
    point_.value = value;
    point_.gradient_norm = size_.residual;
    trend_.record(value, size_.residual);
    return std::nullopt;
  }

  /// A run that reaches its limit may still be at a minimum, or have stalled.
  DESCENT_COLD std::optional<Stop> stop_at_limit() {
    if (threshold_ < 0) return std::nullopt;
    if (!problem_.tolerance() && !verdict_ && trend_.is_long_enough() &&
        (point_.gradient_norm <= small_gradient || value_noise(problem_) > 0 ||
         is_step_at_rounding())) {
      test(true);
    }
    const bool idle = idle_steps_ > 0 && idle_steps_ >= (std::min)(trend_.steps(), patience);
    return !verdict_ && idle ? Stop::stalled : verdict_;
  }

  DESCENT_COLD Diagnosis diagnose(Stop stop) {
    if (wrong_gradient_) return Diagnosis::wrong_gradient;
    const bool decays = step_.plan().largest_decay() > 0;
    if (stop == Stop::stalled && decays && point_.value != termination_.start_value()) {
      return Diagnosis::held_by_decay;
    }
    if (stop != Stop::max_iterations && stop != Stop::max_evaluations && stop != Stop::non_finite) {
      const bool arrived = stop == Stop::converged || stop == Stop::saddle || stop == Stop::plateau;
      // With a penalty, f itself may rightly rise.
      const bool rose = trend_.is_above_start() && !decays && !step_.plan().has_penalty();
      return arrived && rose ? Diagnosis::above_start : Diagnosis::none;
    }
    const Diagnosis trend = trend_.diagnosis();
    if (const Diagnosis fault = find_fault(trend); fault != Diagnosis::none) return fault;
    if (trend == Diagnosis::diverging || trend == Diagnosis::unbounded) return trend;
    if (stop == Stop::non_finite) return Diagnosis::none;
    return decays && trend_.is_long_enough() && trend_.has_settled() ? Diagnosis::held_by_decay
                                                                     : trend;
  }

 protected:  // for ClassicSearch
  /// Steps that leave x as it is before a run counts as stalled. Momentum needs some to build up.
  static constexpr std::int64_t patience = 50;
  /// For f and x of order 1, x is then well within the test's tolerance.
  static constexpr W small_gradient = std::same_as<T, float> ? 1e-4 : 1e-8;

  /// Returns whether the gradient is finite.
  DESCENT_INLINE bool measure() {
    for (bool first = true;; first = false) {
      size_ = step_.measure(point_.x, point_.gradient, true);
      if (size_.finite() || !first || !problem_.box()) return size_.finite();
      zero_blocked_infinities(problem_.box(), data_of(point_.x), data_of(point_.gradient),
                              size_of(point_.x));
    }
  }

  /// Where all gradients are small, so is the threshold. The first step shows how large the
  /// gradient is a unit away.
  DESCENT_COLD void scale_threshold() {
    W distance = 0;
    for (Index i = 0; i < size_of(point_.x); ++i) {
      distance =
          (std::max<W>)(distance, std::abs(data_of(point_.x)[i] - data_of(step_.previous())[i]));
    }
    if (distance == 0) return;
    const W curvature = std::abs(size_.residual - point_.gradient_norm) / distance;
    threshold_ =
        (std::min)(threshold_, small_gradient * (std::max)(point_.gradient_norm, curvature));
  }

  /// Whether the last step was within a few roundings of x, where a run can cycle for good.
  [[nodiscard]] bool is_step_at_rounding() const {
    constexpr T roundings = 16;
    const T* x = data_of(point_.x);
    const T* previous = data_of(step_.previous());
    for (Index i = 0; i < size_of(point_.x); ++i) {
      if (std::abs(x[i] - previous[i]) > roundings * epsilon_of<T> * std::abs(x[i])) return false;
    }
    return true;
  }

  DESCENT_COLD bool evaluate_again() {
    const W value = problem_.evaluate(point_.x, point_.gradient);
    if (!measure() || !is_finite(value)) return false;
    point_.value = value;
    point_.gradient_norm = size_.residual;
    return true;
  }

  DESCENT_COLD void test(bool stuck) {
    if (refine_gradient(problem_) && !evaluate_again()) verdict_ = Stop::non_finite;
    if (verdict_) return;
    const Segments<T> segments = step_.plan().segments();
    Verdict verdict{};
    with_penalty<V, F, T>(
        problem_, point_, segments, [&](const Evaluator<T>& f, const PointView<T>& here) {
          const auto is_frozen = [&](Index i) { return segments.holding(i)->frozen; };
          verdict = assess(termination_, problem_, f, here, stuck, is_frozen).verdict;
        });
    wrong_gradient_ = verdict == Verdict::wrong_gradient;
    if (verdict == Verdict::minimum) verdict_ = Stop::converged;
    if (verdict == Verdict::saddle) verdict_ = Stop::saddle;
    if (verdict == Verdict::plateau) verdict_ = Stop::plateau;
    if (!verdict_ && (wrong_gradient_ || (point_.gradient_norm == 0 && idle_steps_ > 0)))
      verdict_ = Stop::stalled;
    if (verdict == Verdict::out_of_evaluations) verdict_ = Stop::max_evaluations;
    // A test is costly, so the next one waits for a good deal of progress.
    constexpr W progress = 16;
    threshold_ = (std::min)(threshold_, point_.gradient_norm / progress);
  }

  /// Where f has risen, the objective may be to blame and not the rate.
  Diagnosis find_fault(Diagnosis trend) {
    if (value_noise(problem_) > 0 && trend == Diagnosis::oscillating) return Diagnosis::noisy;
    if (threshold_ < 0 || !trend_.is_long_enough() || !trend_.has_risen() ||
        !problem_.can_evaluate() || (gradient_is_stale_ && !evaluate_again())) {
      return Diagnosis::none;
    }
    // Back along the last step, or towards 0 after a step that was taken back.
    V back = step_.previous();
    for (Index i = 0; i < size_of(back); ++i) {
      data_of(back)[i] = (gradient_is_stale_ ? 0 : data_of(back)[i]) - data_of(point_.x)[i];
      if (step_.plan().segments().holding(i)->frozen) data_of(back)[i] = 0;
    }
    Diagnosis fault{};
    with_penalty<V, F, T>(problem_, point_, step_.plan().segments(),
                          [&](const Evaluator<T>& f, const PointView<T>& here) {
                            fault = check_consistency(f, here, data_of(back));
                          });
    return fault;
  }

  O& optimizer_;
  Problem<V, F>& problem_;
  Point<V>& point_;
  DenseStep<O> step_;
  Magnitude<T> size_;
  Termination<T, fixed_size<V>> termination_;
  Trend<T> trend_;
  W threshold_;  // on the gradient; negative if nothing is tested
  std::int64_t idle_steps_ = 0;
  std::optional<Stop> verdict_;
  bool wrong_gradient_ = false;
  bool gradient_is_stale_ = false;  // it belongs to a step that was taken back
};

template <Optimizer O, Objective<ParametersOf<O>> F>
DESCENT_INLINE FirstOrderSearch<O, F> start_search(O& optimizer,
                                                   Problem<ParametersOf<O>, F>& problem,
                                                   Point<ParametersOf<O>>& point) {
  return {optimizer, problem, point};
}

}  // namespace descent::detail
