#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "descent/detail/least_squares/checks.hpp"
#include "descent/detail/termination/termination.hpp"
#include "descent/result.hpp"

namespace descent::detail {

/// What a fit leaves behind besides its point.
template <Real T>
struct FitState {
  LinearModel<T> model;
  bool has_model = false;  ///< whether it belongs to the last iterate
  bool is_stale = false;   ///< whether its R is that of an earlier one
  Index on_plateau = -1;
  Index wrong_column = -1;
};

/// Levenberg-Marquardt under the loop of `minimize`: when to step, when to test, and what to do on
/// a verdict. It depends on the scalar type alone.
template <Real T>
class LevenbergMarquardt {
  using W = Wide<T>;

 public:
  /// The problem and its iterate. An evaluation is at `trial`.
  struct Run {
    Evaluator<T> with_gradient;
    Evaluator<T> without_gradient;
    const Residuals<T>& latest;
    T* x;
    T* g;
    W& value;
    FunctionRef<bool()> refine;                   ///< as `refine_gradient`
    FunctionRef<T(Index)> difference_step;        ///< 0 for an exact Jacobian
    FunctionRef<Index(const T*)> check_jacobian;  ///< at the latest evaluation, given the scales
    bool has_tolerance;
  };

  LevenbergMarquardt(FitState<T>& state, const Box<T>& box, const T* x, W value)
      : state_(state),
        size_(state.model.size()),
        box_(box),
        region_(state.model, box),
        termination_(x, size_, value),
        scale_(size_, 1) {}

  /// Makes the latest evaluation, which was at x, the model. Returns whether it is finite.
  bool linearize(const Residuals<T>& latest, const T* x, T* g) {
    state_.is_stale = false;
    state_.has_model = state_.model.factor(latest, least_curvature_, box_, x);
    if (state_.has_model) state_.model.gradient(g);
    return state_.has_model;
  }

  std::optional<Stop> advance(const Run& run) {
    std::optional<Stop> stop = step(run);
    if (!stop || *stop == Stop::converged || run.with_gradient.can_evaluate()) return stop;
    return Stop::max_evaluations;
  }

 private:
  static constexpr W tolerance = distance_tolerance<T>;

  std::optional<Stop> step(const Run& run) {
    for (bool stuck = false;;) {
      if (!std::exchange(is_examined_, false)) examine(run);
      const bool is_done = !run.has_tolerance && seems_converged(run);
      // The Jacobian misses the curvature of large residuals, and the test's Newton step does not.
      const bool is_slow = slow_steps_ > 8 + (2 * size_) || short_steps_ > 8;
      if (!stuck && !is_done && !is_slow) {
        if (search(run)) return std::nullopt;
        stuck = true;
      } else if (!run.with_gradient.can_evaluate() && run.value != 0) {
        return Stop::max_evaluations;
      } else if (run.refine() || state_.is_stale) {
        if (!relinearize(run)) return Stop::non_finite;
        region_.forget();
        stuck = false;
      } else if (!state_.has_model) {
        return Stop::non_finite;
      } else if ((is_done || stuck) && is_plain_minimum(run)) {
        return run.has_tolerance ? Stop::stalled : Stop::converged;
      } else {
        return test(run, stuck || short_steps_ > 8);
      }
    }
  }

  /// Finds the Gauss-Newton step, the scales, and what rounding x does to the residuals.
  void examine(const Run& run) {
    region_.start_at(run.x, run.g);
    const T fallback = fallback_scale(run.x, termination_.start(), size_);
    rounding_ = 0;
    length_ = 0;
    for (Index j = 0; j < size_; ++j) {
      const T scale = scale_[0][j] = variable_scale(run.x[j], termination_.start()[j], fallback);
      const W spacing = 2 * epsilon_of<T> * std::abs(run.x[j]);
      if (!region_.is_free(j)) continue;
      rounding_ += (spacing * state_.model.norm(j)) * (spacing * state_.model.norm(j));
      length_ = larger<W>(length_, (std::max<W>)(std::abs(region_.step()[j]) - spacing, 0) / scale);
    }
    noise_ = rounding_error<T>(run.value) + rounding_ + (2 * std::sqrt(rounding_ * run.value));
  }

  /// The steps shrink by a steady factor, so an eighth of the tolerance leaves room for their sum.
  [[nodiscard]] bool seems_converged(const Run& run) const {
    const W negligible = (tolerance * std::sqrt(tolerance) * run.value) + rounding_;
    return region_.predicted_decrease() <= negligible &&
           (8 * length_ <= tolerance || !region_.is_regular());
  }

  /// Tries shorter and shorter steps until one is accepted.
  bool search(const Run& run) {
    const Evaluator<T>& f = run.without_gradient;
    const W remaining = region_.predicted_decrease();
    while (f.can_evaluate() && remaining > 0) {
      region_.restrict();
      region_.move(f.x);
      const W predicted = region_.predicted_decrease();
      if (!is_finite(predicted) || !(predicted > 0) || std::equal(f.x, f.x + size_, run.x)) break;
      W value = f.evaluate().value;
      const bool is_corrected = value >= run.value && is_finite(value) && predicted > noise_ &&
                                correct(run, value, run.value - (predicted / 4));
      const W decrease = is_finite(value) ? run.value - value : -largest_finite<W>;
      // Where values cannot show the gain, steps go on as long as less and less remains.
      const bool is_hidden = remaining <= noise_;
      const bool accepted = is_hidden ? decrease >= -noise_ && remaining < last_remaining_
                                      : decrease > 1e-4 * predicted;
      const W ratio = is_hidden && accepted ? 1 : (std::max)(decrease, -2 * predicted) / predicted;
      if (accepted) {
        // Reweighting is safe but slow, so a robust loss's own curvature takes over step by step.
        least_curvature_ =
            std::clamp<W>(least_curvature_ * (ratio > 0.75 ? 0.25 : 4), 1.0 / 256, 1);
        const W length = length_;
        const bool is_steady =
            std::abs(ratio - 1) < 0.25 && predicted == remaining && !is_corrected;
        region_.update_radius(ratio);
        if ((is_steady && accept_with_old_factor(run, value)) || accept(run, value)) {
          last_remaining_ = remaining;
          slow_steps_ = 1024 * decrease < value ? slow_steps_ + 1 : 0;
          short_steps_ = length <= tolerance && !run.has_tolerance ? short_steps_ + 1 : 0;
          return true;
        }
        if (!state_.has_model) break;
      }
      region_.update_radius(accepted ? -2 : ratio);
      if (predicted <= noise_) break;
    }
    return false;
  }

  /// A step along a curved valley climbs its side. This takes a second step from there, with the
  /// Jacobian that came with the trial, if that promises to end below `goal`.
  DESCENT_COLD bool correct(const Run& run, W& value, W goal) {
    const Evaluator<T>& f = run.without_gradient;
    LinearModel<T> model(size_, run.difference_step(0) > 0);
    Table<T, parameters_inside, 2> trial(size_, 2);
    std::copy_n(f.x, size_, trial[0]);
    if (!f.can_evaluate() || !model.factor(run.latest, least_curvature_, box_, f.x)) return false;
    model.gradient(trial[1]);
    TrustRegion<T> region(model, box_);
    region.follow(region_);
    region.start_at(trial[0], trial[1]);
    region.restrict();
    if (!(value - region.predicted_decrease() < goal)) return false;
    region.move(f.x);
    value = f.evaluate().value;
    return true;
  }

  /// Makes the latest evaluation the iterate, unless its Jacobian is not finite.
  bool accept(const Run& run, W value) {
    if (!linearize(run.latest, run.without_gradient.x, run.g)) {
      relinearize(run);
      return false;
    }
    std::copy_n(run.without_gradient.x, size_, run.x);
    run.value = value;
    return true;
  }

  /// The same without a new factorization, which is most of the work. After a step that changes the
  /// residuals by about their own size, the old R serves as long as the steps shrink quickly.
  bool accept_with_old_factor(const Run& run, W value) {
    constexpr Index least_size = 16;  // below, it gains less than the evaluation that it may cost
    constexpr W least_fall = 64;
    const W remaining = region_.predicted_decrease();
    if (size_ < least_size || remaining > 16 * value || !region_.is_interior() ||
        run.latest.loss.is_robust() || run.has_tolerance) {
      return false;
    }
    run.latest.gradient(run.g);
    if (!is_finite(dot(run.g, run.g, size_))) return false;
    std::copy_n(run.without_gradient.x, size_, run.x);
    run.value = value;
    state_.model.set_gradient(run.g);
    examine(run);
    is_examined_ = state_.is_stale =
        least_fall * region_.predicted_decrease() < remaining && !seems_converged(run);
    return state_.is_stale;
  }

  bool relinearize(const Run& run) {
    if (!run.without_gradient.can_evaluate()) return false;
    std::copy_n(run.x, size_, run.without_gradient.x);
    run.without_gradient.evaluate();
    return linearize(run.latest, run.x, run.g);
  }

  /// Whether x is a minimum by the Jacobian alone: every variable matters, and the model is true.
  bool is_plain_minimum(const Run& run) {
    if (run.value == 0 || (run.value <= rounding_ && !region_.is_regular())) return true;
    if (!region_.is_regular() || !(length_ <= tolerance)) return false;
    if (region_.predicted_decrease() > (tolerance * run.value) + rounding_) return false;
    T relative_step = 16 * root_of_epsilon<T>(2);
    for (Index j = 0; j < size_; ++j) {
      if (region_.is_free(j) && !matters(j, run.value)) return false;
      if (run.difference_step(j) > 0) relative_step = root_of_epsilon<T>(3);
    }
    return is_nearly_linear<T>(region_, run.with_gradient, {run.x, run.g, run.value}, scale_[0],
                               relative_step);
  }

  /// Applies the stopping test and acts on its verdict. `stuck` if the method can get no closer.
  DESCENT_COLD std::optional<Stop> test(const Run& run, bool stuck) {
    slow_steps_ = short_steps_ = 0;
    if (!has_checked_jacobian_) state_.wrong_column = run.check_jacobian(scale_[0]);
    if (state_.wrong_column >= 0) return Stop::line_search;
    has_checked_jacobian_ = true;
    const auto info = [&](Index j) {
      const T step = run.difference_step(j);
      // Each entry of the Jacobian is off by the rounding of its residual over the step.
      const W error = step > 0 ? noise_ / step : 0;
      return VariableInfo<T>{false, static_cast<T>(error), step};
    };
    // With as many evaluations as this, the test measures the whole Hessian where it can.
    const RunState<T> state{4 * size_, stuck, true, std::sqrt(rounding_ * run.value) / 2};
    const Assessment<T> found =
        termination_.test(run.with_gradient, {run.x, run.g, run.value}, state, info);
    if (found.verdict == Verdict::out_of_evaluations) return Stop::max_evaluations;
    if (found.verdict == Verdict::minimum) {
      if (state_.on_plateau = find_lost_parameter(run); state_.on_plateau >= 0)
        return Stop::plateau;
      return run.has_tolerance && !stuck ? go_on(run, found) : finish(run);
    }
    if (found.verdict == Verdict::plateau && !found.found_lower) {
      state_.on_plateau = found.variable;
      return Stop::plateau;
    }
    if (!stuck) return go_on(run, found);
    if (move_along(run, found)) return std::nullopt;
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
      if (matters(j, run.value) || (state_.model.norm(j) == 0 && !all_zero)) continue;
      std::copy_n(run.x, size_, f.x);
      f.x[j] += scale_[0][j] / 8;
      if (run.x[j] <= f.lower(j) || f.x[j] > f.upper(j)) continue;
      if (std::abs(f.evaluate().value - run.value) <= noise_) return j;
    }
    return -1;
  }

  /// Whether by the Jacobian a change of parameter j by its scale would show in f.
  [[nodiscard]] bool matters(Index j, W value) const {
    const W response = W{state_.model.norm(j)} * scale_[0][j];
    return response * response > rounding_error<T>(value);
  }

  static Stop finish(const Run& run) { return run.has_tolerance ? Stop::stalled : Stop::converged; }

  std::optional<Stop> go_on(const Run& run, const Assessment<T>& found) {
    if (move_along(run, found) || (state_.has_model && search(run))) return std::nullopt;
    return state_.has_model ? test(run, true) : Stop::non_finite;
  }

  /// Takes the test's step, or a part of it, if that leads down.
  bool move_along(const Run& run, const Assessment<T>& found) {
    constexpr int most_trials = 4;
    const Evaluator<T>& f = run.without_gradient;
    T share = 1;
    for (int trial = 0; trial < most_trials && f.can_evaluate(); ++trial, share /= 4) {
      for (Index j = 0; j < size_; ++j) {
        f.x[j] = std::clamp(run.x[j] + (share * found.step[j]), f.lower(j), f.upper(j));
      }
      if (std::equal(f.x, f.x + size_, run.x)) break;
      const W value = f.evaluate().value;
      if (!is_finite(value) || value >= run.value || !accept(run, value)) continue;
      if (found.found_lower) region_.forget();
      return true;
    }
    return false;
  }

  FitState<T>& state_;
  Index size_;
  Box<T> box_;
  TrustRegion<T> region_;
  Termination<T, parameters_inside> termination_;
  ParameterVector<T> scale_;
  W least_curvature_ = 1;
  W length_ = 0;    // of the Gauss-Newton step, relative to the scales
  W rounding_ = 0;  // the squared change of the residuals from rounding x
  W noise_ = 0;     // in f
  W last_remaining_ = largest_finite<W>;
  Index slow_steps_ = 0;
  Index short_steps_ = 0;
  bool is_examined_ = false;
  bool has_checked_jacobian_ = false;
};

}  // namespace descent::detail
