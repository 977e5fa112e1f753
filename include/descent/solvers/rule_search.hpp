#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "descent/solvers/automatic/spectral_search.hpp"
#include "descent/solvers/minimize.hpp"
#include "descent/step/dense_step.hpp"

// The search of a first-order optimizer: step, evaluate, measure. It is the one search that keeps
// the types of x and of the objective, so that a cheap objective is inlined into its loop.

namespace descent::detail {

/// GradientDescent, Momentum, Nesterov and AnyOptimizer. No other compiles the automatic rate.
template <class O>
concept MayBeAutomatic = BuiltInOptimizer<O> && requires(O& optimizer) {
  requires std::remove_cvref_t<decltype(Access::engine(optimizer).rule)>::may_be_classic;
};

template <Optimizer O>
bool has_automatic_rate([[maybe_unused]] const O& optimizer) {
  if constexpr (MayBeAutomatic<O>) return optimizer.has_automatic_rate();
  return false;
}

template <Real T>
DESCENT_COLD void require_automatic_options(std::string_view rule, const Plan<T>& plan,
                                            Index size) {
  if (plan.largest_decay() > 0) {
    reject({rule, ": learning_rate = automatic compares values of the objective, ",
            "which decoupled_decay is no part of; use l2"});
  }
  if (plan.options().clip_norm || plan.options().clip_value) {
    reject({rule, ": learning_rate = automatic limits its steps itself; leave out ",
            "clip_norm and clip_value, or give a number as the rate"});
  }
  plan.require_within(size);
}

/// The part that all objectives share. Unless the caller gives a tolerance, a small gradient or an
/// x that no longer moves calls for the stopping test.
template <Optimizer O>
class RuleSteps {
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;
  using W = Wide<T>;

 public:
  DESCENT_NOINLINE RuleSteps(O& optimizer, TypedEvaluator<V>& f)
      : optimizer_(optimizer),
        f_(f),
        step_(optimizer, f.bounds, f.x),
        termination_(measured(), {.has_rate = !has_automatic_rate(optimizer),
                                  .decays = step_.plan().shifts_fixed_point(),
                                  .penalties = step_.plan().segments()}) {
    if (!has_rate()) return;
    threshold() = !f.has_tolerance ? small_gradient() : f.tolerance > 0 ? f.tolerance : -1;
  }

  [[nodiscard]] DESCENT_INLINE bool converged() {
    if (f_.iterate.gradient_norm > threshold() && idle_steps_ != patience) return false;
    if (f_.has_tolerance) return f_.iterate.gradient_norm <= threshold();
    test(idle_steps_ > 0 || steps() == 0 || f_.iterate.gradient_norm == 0);
    return verdict_ == Stop::converged;
  }
  [[nodiscard]] bool has_rate() const { return termination_.has_rate(); }
  [[nodiscard]] double learning_rate() const { return learning_rate_of(optimizer_); }
  [[nodiscard]] W euclidean_norm() const { return step_.euclidean_norm(f_.x, f_.gradient); }
  [[nodiscard]] Segments<T> segments() const { return step_.plan().segments(); }
  Diagnosis diagnose(Stop stop) { return termination_.diagnose(stop); }

  /// A run that reaches its limit may still be at a minimum, or have stalled.
  DESCENT_COLD std::optional<Stop> stop_at_limit() {
    if (threshold() < 0 || !has_rate()) return std::nullopt;
    if (!f_.has_tolerance && !verdict_ && termination_.progress.shows_trend() &&
        (f_.iterate.gradient_norm <= small_gradient() || f_.value_noise() > 0 ||
         is_step_at_rounding())) {
      test(true);
    }
    const bool idle = idle_steps_ > 0 && idle_steps_ >= (std::min)(steps(), patience);
    return !verdict_ && idle ? Stop::stalled : verdict_;
  }

 protected:
  template <Objective<V> F>
  DESCENT_INLINE std::optional<Stop> step(Problem<V, F>& problem) {
    if (verdict_) return verdict_;
    // A schedule may yet raise the rate, so only a constant one ends a run early.
    if (idle_steps_ >= patience && threshold() >= 0 && step_.has_constant_rate()) {
      return Stop::stalled;
    }
    if (step_(problem.x, problem.gradient, size_)) return Stop::non_finite;
    idle_steps_ = step_.moved(problem.x) ? 0 : idle_steps_ + 1;

    const W value = problem.evaluate_iterate(/*is_zero=*/true);
    if (!measure(problem) || !is_finite(value)) {
      problem.x = step_.previous();
      return Stop::non_finite;
    }
    if (steps() == 0 && !problem.has_tolerance) scale_threshold();
    problem.iterate.value = value;
    problem.iterate.gradient_norm = size_.residual;
    termination_.progress.record(value, size_.residual);
    return std::nullopt;
  }

  Termination<T>& termination() { return termination_; }

 private:
  /// Steps that leave x as it is before a run counts as stalled. Momentum needs some to build up.
  static constexpr std::int64_t patience = 50;
  /// For f and x of order 1, x is then well within the test's tolerance.
  [[nodiscard]] W small_gradient() const {
    return (std::same_as<T, float> ? 1e-4 : 1e-8) *
           (wanted_distance(f_.x_tolerance) / distance_tolerance<T>);
  }

  /// On the gradient. It is negative if nothing is tested.
  DESCENT_INLINE W& threshold() { return termination_.test_threshold; }
  [[nodiscard]] DESCENT_INLINE std::int64_t steps() const { return termination_.progress.steps(); }

  /// Returns whether the gradient is finite.
  DESCENT_INLINE bool measure(TypedEvaluator<V>& f) {
    for (bool first = true;; first = false) {
      size_ = step_.measure(f.x, f.gradient, true, size_);
      if (size_.finite() || !first || !f.bounds) return size_.finite();
      zero_blocked_infinities(f.bounds, data_of(f.x), data_of(f.gradient), f.size);
    }
  }

  DESCENT_NOINLINE Evaluator<T>& measured() {
    f_.iterate.gradient_norm = measure(f_) ? size_.residual : not_a_number();
    return f_;
  }

  /// Where all gradients are small, so is the threshold. The first step shows how large the
  /// gradient is a unit away.
  DESCENT_COLD void scale_threshold() {
    W distance = 0;
    for (Index i = 0; i < f_.size; ++i) {
      distance = (std::max<W>)(distance, std::abs(data_of(f_.x)[i] - data_of(step_.previous())[i]));
    }
    if (distance == 0) return;
    const W before = f_.iterate.gradient_norm;
    const W curvature = std::abs(size_.residual - before) / distance;
    threshold() = (std::min)(threshold(), small_gradient() * (std::max)(before, curvature));
  }

  /// Whether the last step was within a few roundings of x, where a run can cycle for good.
  [[nodiscard]] bool is_step_at_rounding() const {
    constexpr T roundings = 16;
    const T* x = data_of(f_.x);
    const T* previous = data_of(step_.previous());
    for (Index i = 0; i < f_.size; ++i) {
      if (std::abs(x[i] - previous[i]) > roundings * epsilon_of<T> * std::abs(x[i])) return false;
    }
    return true;
  }

  DESCENT_COLD void test(bool stuck) {
    verdict_ = termination_.decide(stuck);
    measured();  // the gradient may have been refined
    if (!verdict_ && f_.iterate.gradient_norm == 0 && idle_steps_ > 0) verdict_ = Stop::stalled;
  }

  O& optimizer_;
  TypedEvaluator<V>& f_;
  DenseStep<O> step_;
  Magnitude<T> size_;
  Termination<T> termination_;
  std::int64_t idle_steps_ = 0;
  std::optional<Stop> verdict_;
};

template <Optimizer O, Objective<ParametersOf<O>> F>
class RuleSearch : public RuleSteps<O> {
 public:
  DESCENT_INLINE RuleSearch(O& optimizer, Problem<ParametersOf<O>, F>& problem)
      : RuleSteps<O>(optimizer, problem), problem_(problem) {}

  DESCENT_INLINE std::optional<Stop> advance() { return this->step(problem_); }

 private:
  Problem<ParametersOf<O>, F>& problem_;
};

/// The search of an optimizer whose rate may be `automatic`. If it is, the steps are those of a
/// SpectralSearch, and the optimizer's own state stays as it is.
template <MayBeAutomatic O, Objective<ParametersOf<O>> F>
class ClassicSearch : public RuleSearch<O, F> {
  using Base = RuleSearch<O, F>;
  using T = ScalarOf<ParametersOf<O>>;

 public:
  DESCENT_INLINE ClassicSearch(O& optimizer, Problem<ParametersOf<O>, F>& problem)
      : Base(optimizer, problem) {
    if (this->has_rate()) return;
    const auto& engine = Access::engine(optimizer);
    require_automatic_options(optimizer.name(), engine.plan, problem.size);
    const ClassicForm form = engine.rule.classic_form();
    automatic_.emplace(problem, this->termination(), engine.plan.segments(), form.looks_ahead,
                       static_cast<T>(form.momentum));
  }

  [[nodiscard]] DESCENT_INLINE bool converged() {
    return automatic_ ? this->termination().converged() : Base::converged();
  }
  [[nodiscard]] double learning_rate() const {
    return automatic_ ? static_cast<double>(automatic_->rate()) : Base::learning_rate();
  }
  DESCENT_INLINE std::optional<Stop> advance() {
    return automatic_ ? automatic_->advance() : Base::advance();
  }

 private:
  std::optional<SpectralSearch<T>> automatic_;
};

template <Optimizer O, Objective<ParametersOf<O>> F>
DESCENT_INLINE auto start_search(O& optimizer, Problem<ParametersOf<O>, F>& problem) {
  if constexpr (MayBeAutomatic<O>) {
    return ClassicSearch<O, F>(optimizer, problem);
  } else {
    return RuleSearch<O, F>(optimizer, problem);
  }
}

}  // namespace descent::detail
