#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "descent/solvers/least_squares/trust_region.hpp"
#include "descent/termination/termination.hpp"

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

/// The problem and its iterate.
template <Real T>
struct FitRun {
  Evaluator<T> with_gradient;
  Evaluator<T> without_gradient;
  const Residuals<T>& latest;
  T* x;
  T* g;
  Wide<T>& value;
  FunctionRef<bool()> refine;                   ///< as `refine_gradient`
  FunctionRef<T(Index)> difference_step;        ///< 0 for an exact Jacobian
  FunctionRef<Index(const T*)> check_jacobian;  ///< a wrong column, given the scales
  bool has_tolerance;
};

/// Moves a fit from one iterate to the next, and keeps the linear model with it.
template <Real T>
class FitSteps {
  using W = Wide<T>;
  using Run = FitRun<T>;

 public:
  FitSteps(FitState<T>& state, const Box<T>& box, const T* start)
      : state_(state),
        size_(state.model.size()),
        box_(box),
        start_(start),
        region_(state.model, box),
        scale_(size_, 1) {}

  /// Makes the latest evaluation, which was at x, the model. Returns whether it is finite.
  bool linearize(const Residuals<T>& latest, const T* x, T* g) {
    state_.is_stale = false;
    state_.has_model = state_.model.factor(latest, least_curvature_, box_, x);
    if (state_.has_model) state_.model.gradient(g);
    return state_.has_model;
  }

  bool relinearize(const Run& run) {
    if (!run.without_gradient.can_evaluate()) return false;
    std::copy_n(run.x, size_, run.without_gradient.x);
    run.without_gradient.evaluate();
    return linearize(run.latest, run.x, run.g);
  }

  /// Finds the Gauss-Newton step, the scales, and what rounding x does to the residuals.
  void examine(const Run& run) {
    if (std::exchange(is_examined_, false)) return;
    region_.start_at(run.x, run.g);
    const T fallback = fallback_scale(run.x, start_, size_);
    rounding_ = 0;
    length_ = 0;
    for (Index j = 0; j < size_; ++j) {
      const T scale = scale_[0][j] = variable_scale(run.x[j], start_[j], fallback);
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
    last_remaining_ = std::exchange(remaining_, remaining);
    while (f.can_evaluate() && remaining > 0) {
      region_.restrict();
      region_.move(f.x);
      const W predicted = region_.predicted_decrease();
      if (!is_finite(predicted) || !(predicted > 0) || std::equal(f.x, f.x + size_, run.x)) break;
      W value = f.evaluate().value;
      const bool is_corrected = value >= run.value && is_finite(value) && predicted > noise_ &&
                                correct(run, value, run.value - (predicted / 4));
      const W ratio = gain_ratio(run, value, predicted);
      const bool is_plain = predicted == remaining && !is_corrected;
      region_.update_radius(ratio);
      if (ratio > 1e-4) {
        if (take(run, value, ratio, is_plain)) return true;
        if (!state_.has_model) break;
        region_.update_radius(-2);
      }
      if (predicted <= noise_) break;
    }
    return false;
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

  /// Whether by the Jacobian a change of parameter j by its scale would show in f.
  [[nodiscard]] bool matters(Index j, W value) const {
    const W response = W{state_.model.norm(j)} * scale_[0][j];
    return response * response > rounding_error<T>(value);
  }

  /// Whether many steps in a row gained little, or were within the tolerance.
  [[nodiscard]] bool is_slow() const {
    return slow_steps_ > patience + (2 * size_) || is_creeping();
  }
  [[nodiscard]] bool is_creeping() const { return short_steps_ > patience; }
  void restart_counts() { slow_steps_ = short_steps_ = 0; }

  [[nodiscard]] TrustRegion<T>& region() { return region_; }
  [[nodiscard]] const T* scales() const { return scale_[0]; }
  [[nodiscard]] W length() const { return length_; }
  [[nodiscard]] W rounding() const { return rounding_; }
  [[nodiscard]] W noise() const { return noise_; }

 private:
  static constexpr W tolerance = distance_tolerance<T>;
  static constexpr Index patience = 8;

  /// The actual decrease over the predicted one, and no less than -2.
  [[nodiscard]] W gain_ratio(const Run& run, W value, W predicted) const {
    if (!is_finite(value)) return -2;
    const W decrease = run.value - value;
    // Where values cannot show the gain, steps go on as long as less and less remains.
    if (remaining_ <= noise_) return decrease >= -noise_ && remaining_ < last_remaining_ ? 1 : -2;
    return (std::max)(decrease, -2 * predicted) / predicted;
  }

  /// Accepts a trial that is good enough. `is_plain` if it was the Gauss-Newton step.
  bool take(const Run& run, W value, W ratio, bool is_plain) {
    // Reweighting is safe but slow, so a robust loss's own curvature takes over step by step.
    least_curvature_ = std::clamp<W>(least_curvature_ * (ratio > 0.75 ? 0.25 : 4), 1.0 / 256, 1);
    slow_steps_ = 1024 * (run.value - value) < value ? slow_steps_ + 1 : 0;
    short_steps_ = length_ <= tolerance && !run.has_tolerance ? short_steps_ + 1 : 0;
    const bool is_steady = is_plain && std::abs(ratio - 1) < 0.25;
    return (is_steady && accept_with_old_factor(run, value)) || accept(run, value);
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

  FitState<T>& state_;
  Index size_;
  Box<T> box_;
  const T* start_;
  TrustRegion<T> region_;
  ParameterVector<T> scale_;
  W least_curvature_ = 1;
  W length_ = 0;                     // of the Gauss-Newton step, relative to the scales
  W rounding_ = 0;                   // the squared change of the residuals from rounding x
  W noise_ = 0;                      // in f
  W remaining_ = largest_finite<W>;  // the Gauss-Newton decrease in this search, and the last
  W last_remaining_ = 0;
  Index slow_steps_ = 0;
  Index short_steps_ = 0;
  bool is_examined_ = false;
};

}  // namespace descent::detail
