#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "descent/core/result.hpp"
#include "descent/solvers/least_squares/checks.hpp"
#include "descent/solvers/least_squares/steps.hpp"

namespace descent::detail {

/// Levenberg-Marquardt under the loop of `minimize`: when to step, when to test, and what to do on
/// a verdict. It depends on the scalar type alone.
template <Real T>
class LevenbergMarquardt {
  using W = Wide<T>;
  using Run = FitRun<T>;

 public:
  LevenbergMarquardt(FitState<T>& state, const Box<T>& box, const T* x, W value)
      : state_(state),
        size_(state.model.size()),
        termination_(x, size_, value),
        steps_(state, box, termination_.start()) {}

  bool linearize(const Residuals<T>& latest, const T* x, T* g) {
    return steps_.linearize(latest, x, g);
  }

  std::optional<Stop> advance(const Run& run) {
    const std::optional<Stop> stop = step(run);
    if (!stop || *stop == Stop::converged || run.with_gradient.can_evaluate()) return stop;
    return Stop::max_evaluations;
  }

 private:
  static constexpr W tolerance = distance_tolerance<T>;

  std::optional<Stop> step(const Run& run) {
    // The Jacobian is refined at most once for each iterate, which bounds this loop.
    for (bool stuck = false, refined = false;;) {
      steps_.examine(run);
      const bool is_done = !run.has_tolerance && steps_.seems_converged(run);
      // The Jacobian misses the curvature of large residuals, and the test's Newton step does not.
      if (!stuck && !is_done && !steps_.is_slow()) {
        if (steps_.search(run)) return std::nullopt;
        stuck = true;
      } else if (!run.with_gradient.can_evaluate() && run.value != 0) {
        return Stop::max_evaluations;
      } else if (!std::exchange(refined, true) && (run.refine() || state_.is_stale)) {
        if (!steps_.relinearize(run)) return Stop::non_finite;
        steps_.region().forget();
        stuck = false;
      } else if (!state_.has_model) {
        return Stop::non_finite;
      } else if ((is_done || stuck) && is_plain_minimum(run)) {
        return run.has_tolerance ? Stop::stalled : Stop::converged;
      } else {
        return test(run, stuck || steps_.is_creeping());
      }
    }
  }

  /// Whether x is a minimum by the Jacobian alone: every variable matters, and the model is true.
  bool is_plain_minimum(const Run& run) {
    if (run.value == 0 || (run.value <= steps_.rounding() && !steps_.region().is_regular()))
      return true;
    if (!steps_.region().is_regular() || !(steps_.length() <= tolerance)) return false;
    if (steps_.region().predicted_decrease() > (tolerance * run.value) + steps_.rounding())
      return false;
    T relative_step = 16 * root_of_epsilon<T>(2);
    for (Index j = 0; j < size_; ++j) {
      if (steps_.region().is_free(j) && !steps_.matters(j, run.value)) return false;
      if (run.difference_step(j) > 0) relative_step = root_of_epsilon<T>(3);
    }
    return is_nearly_linear<T>(steps_.region(), run.with_gradient, {run.x, run.g, run.value},
                               steps_.scales(), relative_step);
  }

  /// Applies the stopping test and acts on its verdict. `stuck` if the method can get no closer.
  DESCENT_COLD std::optional<Stop> test(const Run& run, bool stuck) {
    steps_.restart_counts();
    if (!has_checked_jacobian_) state_.wrong_column = run.check_jacobian(steps_.scales());
    if (state_.wrong_column >= 0) return Stop::line_search;
    has_checked_jacobian_ = true;
    const auto info = [&](Index j) {
      const T step = run.difference_step(j);
      // Each entry of the Jacobian is off by the rounding of its residual over the step.
      const W error = step > 0 ? steps_.noise() / step : 0;
      return VariableInfo<T>{false, static_cast<T>(error), step};
    };
    // With as many evaluations as this, the test measures the whole Hessian where it can.
    const RunState<T> state{4 * size_, stuck, true, std::sqrt(steps_.rounding() * run.value) / 2};
    const Assessment<T> found =
        termination_.test(run.with_gradient, {run.x, run.g, run.value}, state, info);
    if (found.verdict == Verdict::out_of_evaluations) return Stop::max_evaluations;
    if (found.verdict == Verdict::minimum) {
      state_.on_plateau = find_lost_parameter(run);
      if (state_.on_plateau >= 0) return Stop::plateau;
      return run.has_tolerance && !stuck ? go_on(run, found) : finish(run);
    }
    if (found.verdict == Verdict::plateau && !found.found_lower) {
      state_.on_plateau = found.variable;
      return Stop::plateau;
    }
    if (!stuck) return go_on(run, found);
    if (steps_.move_along(run, found)) return std::nullopt;
    const bool may_be_wrong = !found.at_precision && run.difference_step(0) == 0;
    return may_be_wrong ? Stop::line_search : Stop::stalled;
  }

  /// The test takes a variable for unused if the run began on its plateau, as with a peak far from
  /// the data. A Jacobian that is tiny but not 0, or 0 throughout, shows otherwise.
  Index find_lost_parameter(const Run& run) {
    const Evaluator<T>& f = run.without_gradient;
    bool all_zero = true;
    for (Index j = 0; j < size_; ++j) all_zero = all_zero && state_.model.norm(j) == 0;
    for (Index j = 0; j < size_ && f.can_evaluate(); ++j) {
      if (steps_.matters(j, run.value) || (state_.model.norm(j) == 0 && !all_zero)) continue;
      std::copy_n(run.x, size_, f.x);
      f.x[j] += steps_.scales()[j] / 8;
      if (run.x[j] <= f.lower(j) || f.x[j] > f.upper(j)) continue;
      if (std::abs(f.evaluate().value - run.value) <= steps_.noise()) return j;
    }
    return -1;
  }

  static Stop finish(const Run& run) { return run.has_tolerance ? Stop::stalled : Stop::converged; }

  std::optional<Stop> go_on(const Run& run, const Assessment<T>& found) {
    if (steps_.move_along(run, found) || (state_.has_model && steps_.search(run)))
      return std::nullopt;
    return state_.has_model ? test(run, true) : Stop::non_finite;
  }

  FitState<T>& state_;
  Index size_;
  Termination<T, parameters_inside> termination_;
  FitSteps<T> steps_;
  bool has_checked_jacobian_ = false;
};

}  // namespace descent::detail
