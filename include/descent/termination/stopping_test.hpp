#pragma once

#include <algorithm>
#include <cmath>

#include "descent/termination/assessment.hpp"
#include "descent/termination/dense_hessian.hpp"
#include "descent/termination/krylov.hpp"
#include "descent/termination/plateau.hpp"

// The stopping test of every method: the second-order conditions for a minimum (Nocedal and Wright,
// "Numerical Optimization", theorem 2.4), in the variables that no bound holds. With the Hessian H
// from differences of the gradient, x is a minimum if
//
//   1. the Newton step H⁻¹g is within the tolerance,
//   2. its decrease g'H⁻¹g / 2 is negligible,
//   3. f falls along no direction of negative or zero curvature, and
//   4. no variable is on a plateau.
//
// The test only observes. What to do next is the method's choice.

namespace descent::detail {

/// One application of the test.
template <Real T>
class StoppingTest {
  using W = Wide<T>;

 public:
  StoppingTest(const Evaluator<T>& f, const PointView<T>& point, const T* start, T* storage)
      : model_(f, point, storage), start_(start) {
    std::fill_n(storage, LocalModel<T>::vectors * f.size, T{0});
  }

  /// Without `MayBeLarge`, no code for many variables is compiled.
  template <bool MayBeLarge>
  DESCENT_COLD Assessment<T> run(W start_value, const RunState<T>& state,
                                 FunctionRef<VariableInfo<T>(Index)> info) {
    constexpr W deviations = 4;  // the difference of two noisy values rarely exceeds this many
    gain_ = start_value - model_.point.value;
    model_.noise =
        (std::max)(rounding_error<T>(model_.point.value), deviations * state.value_noise);
    allowance_ = decrease_tolerance<T>(gain_);
    model_.noise += product(tolerance, allowance_);  // a floor, for where f tends to 0
    model_.least_noise = model_.noise;
    model_.trusts_gradient = state.trusts_gradient;
    stuck_ = state.stuck;
    const bool any_free = find_free_variables(info);
    if (gain_ <= 0 && !state.trusts_gradient) check_held_variables();
    if (any_free) measure<MayBeLarge>(static_cast<Index>(state.evaluations));
    // Where f gives another value at x each time, a lower one shows nothing.
    is_random_ = model_.found_lower &&
                 std::abs(model_.differences.probe(model_.step, 0).rise) > model_.negligible();
    return {verdict(),
            model_.step,
            model_.found_lower,
            is_at_precision(),
            model_.noise,
            plateau_,
            model_.decrease + model_.flat_decrease,
            is_step_within(distance_tolerance<T>)};
  }

 private:
  static constexpr W tolerance = distance_tolerance<T>;
  /// Factoring a Hessian of this size takes a few million operations.
  static constexpr Index most_dense = 200;

  /// The whole Hessian takes 2n evaluations and n³ operations. Above a few variables, conjugate
  /// gradients are cheaper, unless the run's own length shows that they would need many steps.
  template <bool MayBeLarge>
  void measure([[maybe_unused]] Index evaluations) {
    if constexpr (MayBeLarge) {
      const Index size = model_.f.size;
      const bool dense = size <= DenseHessian<T>::size_inside ||
                         (size <= most_dense && (stuck_ || evaluations >= 4 * size));
      if (!dense && measure_by_krylov(evaluations)) return;
    }
    DenseHessian<T> hessian(model_);
    hessian.measure_axes();
    if (check_axes()) hessian.solve();
  }

  /// Returns false if the whole Hessian is needed after all.
  bool measure_by_krylov(Index evaluations) {
    KrylovHessian<T> hessian(model_);
    hessian.measure_axes();
    if (!check_axes()) return true;
    const Index size = model_.f.size;
    if (size > most_dense) {
      // The Newton step may cost as much as the run, and negative curvature a small share of that.
      constexpr Index least_steps = 32;
      constexpr Index share = 8;
      const Index steps = least_steps + evaluations;
      complete_ = hessian.solve(steps, steps / share).newton_step || stuck_;
      return true;
    }
    const auto solved = hessian.solve(size / 2, size / 2);
    if (solved.newton_step && solved.spectrum) return true;
    std::fill_n(model_.step, size, T{0});
    model_.decrease = 0;
    return false;
  }

  /// Returns whether there is one. The direction leads the variables that are held off their
  /// bounds.
  bool find_free_variables(FunctionRef<VariableInfo<T>(Index)> info) {
    const PointView<T>& point = model_.point;
    const T fallback = fallback_scale(point.x, start_, model_.f.size);
    bool any = false;
    for (Index i = 0; i < model_.f.size; ++i) {
      const VariableInfo<T> variable = info(i);
      const Box<T>& box = model_.f.box;
      const bool at_lower = box && point.x[i] <= box.lower[i];
      const bool at_upper = box && point.x[i] >= box.upper[i];
      if (variable.frozen || (at_lower && at_upper)) continue;
      const T scale = variable_scale(point.x[i], start_[i], fallback);
      if ((at_lower && point.g[i] > 0) || (at_upper && point.g[i] < 0)) {
        model_.direction[i] =
            std::copysign(GradientDifferences<T>::step_for(point.x[i], scale), point.g[i]);
        continue;
      }
      model_.scale[i] = (std::max)(scale, variable.difference_step);
      model_.gradient_error[i] = variable.gradient_error;
      model_.least_step[i] = variable.difference_step;
      any = true;
    }
    return any;
  }

  /// A gradient of the wrong sign drives a run up against the bounds. Then f falls away from them.
  void check_held_variables() {
    if (model_.length_in_steps(model_.direction) == 0) return;
    const Probe<T> probe = model_.differences.probe(model_.direction, 1);
    if (probe.finite && probe.slope + probe.curvature > 0 && -probe.rise > probe.slope / 2) {
      model_.hidden_decrease = -probe.rise;
    }
  }

  /// Uses the response of each variable. Returns whether the verdict is still open.
  bool check_axes() {
    if (model_.is_settled()) return false;
    W rounding = 0;
    W height = 0;
    for (Index i = 0; i < model_.f.size; ++i) {
      if (!model_.is_free(i)) continue;
      const W spacing = epsilon_of<T> * std::abs(model_.point.x[i]);
      rounding += product<W>(model_.response[i] / model_.scale[i] * spacing, spacing);
      height += product<W>(model_.response[i], model_.scale[i]);
    }
    // Rounding x raises f by this much, where f is quadratic on that scale. A run that is stuck may
    // have started at the minimum and gained nothing, so there the curvature gives the scale of f.
    if (model_.is_quadratic) {
      model_.rounding = rounding;
      if (stuck_) allowance_ += product(tolerance * tolerance * tolerance, height);
    }
    if (is_gradient_wrong()) return false;
    plateau_ = PlateauTest<T>(model_, start_, gain_).find();
    return plateau_ < 0 && !model_.is_settled();
  }

  [[nodiscard]] bool is_gradient_wrong() const {
    return model_.hidden_decrease > model_.negligible();
  }

  [[nodiscard]] Verdict verdict() const {
    if (model_.differences.exhausted()) return Verdict::out_of_evaluations;
    if (is_gradient_wrong()) return Verdict::wrong_gradient;
    if (plateau_ >= 0) return Verdict::plateau;
    if (model_.found_lower) {
      // Unless the slope explains the fall, the curvature does.
      const W slope = dot(model_.step, model_.point.g, model_.f.size);
      return -2 * slope < model_.decrease && !is_random_ ? Verdict::saddle : Verdict::not_yet;
    }
    // Next to overflow, the probes and their sums mean nothing.
    if (std::abs(model_.point.value) > epsilon_of<T> * largest_finite<T>) return Verdict::not_yet;
    const W excess = model_.decrease - model_.negligible();
    // The gradient locates a minimum more finely than values can. A run that is stuck has used that
    // up, and then a step without a gain counts only if it is a good part of a variable.
    constexpr T part = T{1} / 8;
    const bool minimum = (excess <= allowance_ &&
                          is_step_within(stuck_ ? distance_tolerance<T> : step_tolerance<T>)) ||
                         (excess <= 0 && stuck_ && is_step_within(part));
    // A slope along a valley is not explained by cancellation within f, nor by rounding x unless
    // that explains all of f.
    const bool is_zero = std::abs(model_.point.value) <= model_.rounding;
    const W noise = is_zero ? model_.negligible() : model_.least_noise;
    const bool level =
        model_.flat_decrease <= noise &&
        model_.unseen_decrease <= noise + (std::min)(allowance_, decrease_tolerance<T>(1));
    return minimum && level && complete_ ? Verdict::minimum : Verdict::not_yet;
  }

  [[nodiscard]] bool is_step_within(T share) const {
    for (Index i = 0; i < model_.f.size; ++i) {
      const T allowed = share * model_.scale[i];
      const T spacing = 2 * epsilon_of<T> * std::abs(model_.point.x[i]);
      if (!(std::abs(model_.step[i]) <= (std::max)({allowed, spacing, model_.least_step[i]})))
        return false;
    }
    return true;
  }

  [[nodiscard]] bool is_at_precision() const {
    // A difference step this long is set by the spacing of x, or by the noise in f.
    constexpr W coarse = 16 * tolerance;
    constexpr W margin = 4;
    for (Index i = 0; i < model_.f.size; ++i) {
      if (model_.is_free(i) && model_.step_for(i) > coarse * model_.scale[i]) return true;
    }
    return model_.decrease + model_.flat_decrease <= allowance_ + (margin * model_.negligible());
  }

  LocalModel<T> model_;
  const T* start_;
  W gain_ = 0;
  W allowance_ = 0;  // a decrease that is real, but too small to go on for
  bool stuck_ = false;
  bool is_random_ = false;
  bool complete_ = true;  // whether the Newton step was found
  Index plateau_ = -1;
};

}  // namespace descent::detail
