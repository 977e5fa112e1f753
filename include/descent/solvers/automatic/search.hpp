#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "descent/solvers/automatic/spectral_search.hpp"
#include "descent/solvers/first_order.hpp"
#include "descent/solvers/lbfgs/progress.hpp"

namespace descent::detail {

/// GradientDescent, Momentum, Nesterov and AnyOptimizer. No other compiles the automatic rate.
template <class O>
concept MayBeAutomatic = BuiltInOptimizer<O> && requires(O& optimizer) {
  requires std::remove_cvref_t<decltype(Access::engine(optimizer).rule)>::may_be_classic;
};

/// The search of an optimizer whose rate may be `automatic`. If it is, the steps are those of a
/// SpectralSearch, and the optimizer's own state stays as it is.
template <MayBeAutomatic O, Objective<ParametersOf<O>> F>
class ClassicSearch : FirstOrderSearch<O, F> {
  using Base = FirstOrderSearch<O, F>;
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;
  using W = Wide<T>;
  using Base::point_;
  using Base::problem_;
  using Base::verdict_;

 public:
  using Base::euclidean_norm;
  bool has_learning_rate;

  DESCENT_INLINE ClassicSearch(O& optimizer, Problem<V, F>& problem, Point<V>& point)
      : Base(optimizer, problem, point), has_learning_rate(!optimizer.has_automatic_rate()) {
    if (!has_learning_rate) start(optimizer);
  }

  [[nodiscard]] DESCENT_INLINE bool converged() {
    return run_ ? has_converged(*run_) : Base::converged();
  }
  [[nodiscard]] double learning_rate() const {
    return run_ ? static_cast<double>(run_->steps.rate()) : Base::learning_rate();
  }
  DESCENT_INLINE std::optional<Stop> advance() { return run_ ? search(*run_) : Base::advance(); }
  std::optional<Stop> stop_at_limit() { return run_ ? verdict_ : Base::stop_at_limit(); }

  DESCENT_COLD Diagnosis diagnose(Stop stop) {
    if (!run_) return Base::diagnose(stop);
    if (this->wrong_gradient_) return Diagnosis::wrong_gradient;
    const bool stuck = stop == Stop::stalled || stop == Stop::line_search;
    if (!stuck && stop != Stop::max_iterations && stop != Stop::max_evaluations) {
      return Diagnosis::none;
    }
    const Diagnosis trend = this->trend_.diagnosis();
    if (trend == Diagnosis::unbounded) return trend;
    if (stuck) return find_fault(*run_);
    // f goes up and down by design, and there is no rate to lower.
    if (trend == Diagnosis::converging) return trend;
    return this->trend_.is_long_enough() ? Diagnosis::crawling : Diagnosis::none;
  }

 private:
  struct Run {
    Run(const Plan<T>& plan, const Box<T>& box, const ClassicForm& form, const Point<V>& point)
        : trial_x(point.x),
          trial_gradient(point.x),
          steps(plan, box, form, view_of(point), point.gradient_norm, data_of(trial_x),
                size_of(point.x)) {}

    V trial_x;
    V trial_gradient;
    SpectralSearch<T> steps;
    ProgressMonitor<T> progress;
  };

  DESCENT_COLD void start(const O& optimizer) {
    const auto& engine = Access::engine(optimizer);
    if (engine.plan.largest_decay() > 0) {
      reject({optimizer.name(), ": learning_rate = automatic compares values of the objective, ",
              "which decoupled_decay is no part of; use l2"});
    }
    if (engine.plan.options().clip_norm || engine.plan.options().clip_value) {
      reject({optimizer.name(), ": learning_rate = automatic limits its steps itself; leave out ",
              "clip_norm and clip_value, or give a number as the rate"});
    }
    engine.plan.require_within(size_of(point_.x));
    run_.emplace(engine.plan, problem_.box(), engine.rule.classic_form(), point_);
    if (!problem_.tolerance()) this->threshold_ = largest_finite<W>;
  }

  DESCENT_NOINLINE bool has_converged(const Run& run) {
    const W norm = point_.gradient_norm;
    if (problem_.tolerance() || norm > this->threshold_) return norm <= this->threshold_;
    if (norm > 0 && run.steps.seems_converged(norm)) this->test(false);
    if (norm == 0) this->test(true);
    return verdict_ == Stop::converged;
  }

  DESCENT_NOINLINE std::optional<Stop> search(Run& run) {
    if (verdict_) return verdict_;
    if (point_.gradient_norm == 0 && problem_.tolerance()) return Stop::converged;
    run.progress.record(run.steps.reference(), point_.gradient_norm);
    const bool is_idle = point_.gradient_norm == 0 || run.progress.is_stuck();
    if (!is_idle && move(run)) return std::nullopt;
    if (refine_gradient(problem_)) {
      if (!this->evaluate_again()) return Stop::non_finite;
      run.progress = {};
      if (move(run)) return std::nullopt;
    }
    if (!problem_.can_evaluate()) return Stop::max_evaluations;
    if (!problem_.tolerance() && point_.gradient_norm > 0) this->test(true);
    return verdict_.value_or(is_idle || !run.steps.was_repelled() ? Stop::stalled
                                                                  : Stop::line_search);
  }

  /// Takes one step, or leaves the point and returns false.
  bool move(Run& run) {
    V& x = run.trial_x;
    V& g = run.trial_gradient;
    const auto can_evaluate = [&] { return problem_.can_evaluate(); };
    const auto evaluate = [&] {
      const W value = problem_.evaluate(x, g);
      zero_blocked_infinities(problem_.box(), data_of(x), data_of(g), size_of(x));
      return PointView<T>{data_of(x), data_of(g), value};
    };
    const Evaluator<T> f{size_of(x), problem_.box(), data_of(x), can_evaluate, evaluate};
    if (!run.steps.advance(f, view_of(point_), 2 * value_noise(problem_))) return false;
    std::swap(point_.x, x);
    std::swap(point_.gradient, g);
    point_.value = run.steps.trial_value();
    point_.gradient_norm = this->measure() ? this->size_.residual : not_a_number();
    if (is_nan(point_.gradient_norm)) verdict_ = Stop::non_finite;
    this->trend_.record(point_.value, point_.gradient_norm);
    return true;
  }

  /// Looks for noise or a wrong gradient, along a short step downhill.
  Diagnosis find_fault(Run& run) {
    if (point_.gradient_norm == 0) return Diagnosis::none;
    Diagnosis fault{};
    with_penalty<V, F, T>(
        problem_, point_, this->step_.plan().segments(),
        [&](const Evaluator<T>& f, const PointView<T>& here) {
          T* const d = data_of(run.trial_gradient);
          const W length = distance_tolerance<T> * run.steps.scale();
          for (Index i = 0; i < f.size; ++i) {
            const bool held = f.box && f.box.blocks(i, here.x[i], here.g[i]);
            d[i] = held ? 0 : static_cast<T>(-here.g[i] / point_.gradient_norm * length);
          }
          fault = check_consistency(f, here, d);
        });
    return fault;
  }

  static PointView<T> view_of(const Point<V>& point) {
    return {data_of(point.x), data_of(point.gradient), point.value};
  }

  std::optional<Run> run_;
};

template <Optimizer O, Objective<ParametersOf<O>> F>
  requires MayBeAutomatic<O>
DESCENT_INLINE ClassicSearch<O, F> start_search(O& optimizer, Problem<ParametersOf<O>, F>& problem,
                                                Point<ParametersOf<O>>& point) {
  return {optimizer, problem, point};
}

}  // namespace descent::detail
