#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "descent/core/bounds.hpp"
#include "descent/core/evaluator.hpp"
#include "descent/core/minimize_options.hpp"
#include "descent/core/objective.hpp"
#include "descent/core/serial.hpp"
#include "descent/support/setting.hpp"

// The typed side of an Evaluator: the only code of a run that knows the objective.

namespace descent::detail {

template <class F>
concept ComputesGradient = std::remove_cvref_t<F>::computes_gradient;

template <class F>
concept EstimatesGradient = std::remove_cvref_t<F>::estimates_gradient;

/// Tells an objective that keeps state from one evaluation to the next where a run starts and ends.
template <class F>
class ObjectiveRun {
 public:
  explicit ObjectiveRun(F& f) : f_(f) {
    if constexpr (requires { f.start_run(); }) f.start_run();
  }
  ObjectiveRun(const ObjectiveRun&) = delete;
  ObjectiveRun& operator=(const ObjectiveRun&) = delete;
  ~ObjectiveRun() {
    if constexpr (requires { f_.end_run(); }) f_.end_run();
  }

 private:
  F& f_;
};

/// How often this thread's last run, of so many evaluations, called the user's function in `f`.
template <class F>
std::int64_t calls_of([[maybe_unused]] const F& f, std::int64_t evaluations) {
  if constexpr (requires { f.calls_in_run(); }) return f.calls_in_run();
  return evaluations;
}

/// `caller` is the function that the errors name.
DESCENT_NOINLINE inline void check_limits(std::string_view caller, std::int64_t iterations,
                                          std::int64_t evaluations,
                                          const std::optional<double>& gradient_tolerance,
                                          const std::optional<double>& x_tolerance) {
  at_least(caller, "max_evaluations", evaluations, 1);
  at_least(caller, "max_iterations", iterations, 0);
  checked(caller, {"gradient_tolerance", gradient_tolerance.value_or(0), range::non_negative});
  if (!x_tolerance) return;
  checked(caller, {"x_tolerance", *x_tolerance, range::inside_unit});
  if (gradient_tolerance) {
    reject({caller, ": gradient_tolerance replaces the test that x_tolerance sets; give only one"});
  }
}

/// An evaluator's two points, as parameters of type V. All objectives share this part.
template <Parameter V>
class TypedEvaluator : public Evaluator<ScalarOf<V>> {
 public:
  void bind() final {
    if (size_of(trial_x_) != size_of(x)) trial_x_ = x, trial_gradient_ = x;
    point_at_arrays();
  }

  void record_runaway(FunctionRef<bool(Index)> runs_away) final {
    runaway.select(this->size, runs_away);
  }

  V x;  ///< the iterate's
  V gradient;
  Indices runaway;

 protected:
  DESCENT_NOINLINE TypedEvaluator(Workspace& memory, V&& start, const MinimizeOptions<V>& options,
                                  bool is_computed)
      : Evaluator<ScalarOf<V>>(memory, size_of(start), options.bounds.box_for(start),
                               options.max_evaluations, options.gradient_tolerance, is_computed),
        x(std::move(start)),
        gradient(copy_on_huge_pages(x)) {
    check_limits("minimize", options.max_iterations, options.max_evaluations,
                 options.gradient_tolerance, options.x_tolerance);
    this->x_tolerance = static_cast<ScalarOf<V>>(options.x_tolerance.value_or(0));
    point_at_arrays();
  }
  ~TypedEvaluator() = default;

  void exchange_points() final {
    std::swap(x, trial_x_);
    std::swap(gradient, trial_gradient_);
    if constexpr (fixed_size<V> == Eigen::Dynamic) point_at_arrays();
  }

  V trial_x_ = blank<V>();
  V trial_gradient_ = blank<V>();

 private:
  void point_at_arrays() {
    this->iterate.x = data_of(x);
    this->iterate.g = data_of(gradient);
    this->trial.x = data_of(trial_x_);
    this->trial.g = data_of(trial_gradient_);
  }
};

template <Parameter V, Objective<V> F>
class Problem final : public TypedEvaluator<V> {
  using T = ScalarOf<V>;

 public:
  /// The options must outlive it.
  Problem(Workspace& memory, F& f, V&& start, const MinimizeOptions<V>& options)
      : TypedEvaluator<V>(memory, std::move(start), options, ComputesGradient<F>), f_(f) {}

  [[nodiscard]] F& objective() const { return f_; }

  /// Evaluates at x, for a start or after a rule's step, and returns the value. An evaluation must
  /// be left. The gradient is zeroed first unless it `is_zero`.
  DESCENT_INLINE Wide<T> evaluate_iterate(bool is_zero = false) {
    return call(this->x, this->gradient, is_zero);
  }

  bool refine_gradient() override {
    if constexpr (EstimatesGradient<F>) return f_.refine_gradient();
    return false;
  }

  [[nodiscard]] Wide<T> value_noise() const override {
    if constexpr (EstimatesGradient<F>) return f_.value_noise();
    return 0;
  }

  [[nodiscard]] EntryAccuracy<T> accuracy([[maybe_unused]] Index i) const override {
    if constexpr (EstimatesGradient<F>) {
      return {static_cast<T>(f_.gradient_error(i)), static_cast<T>(f_.difference_step(i))};
    }
    return {};
  }

 private:
  /// The point changes only where MPI ranks disagree on it.
  DESCENT_INLINE Wide<T> call(V& at, V& g, bool is_zero) {
    const Wide<T> value = processes_of(f_).evaluate(at, [&]() DESCENT_INLINE_LAMBDA {
      return with_fresh_gradient(
          at, g, [&] { return call_within(f_, this->bounds, at, g); }, is_zero);
    });
    if (processes_of(f_).interrupted()) {
      this->interrupt(Stop::callback);
    } else {
      this->count_evaluation();
    }
    return value;
  }

  void call_at_trial() override {
    this->trial.value = call(this->trial_x_, this->trial_gradient_, false);
    this->trial.g =
        data_of(this->trial_gradient_);  // the objective may have moved a vector into it
  }

  F& f_;
};

}  // namespace descent::detail
