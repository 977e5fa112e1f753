#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "descent/detail/termination/dense_hessian.hpp"
#include "descent/detail/termination/krylov.hpp"
#include "descent/detail/termination/plateau.hpp"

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

enum class Verdict : std::uint8_t {
  minimum,
  not_yet,  ///< the step leads further down
  saddle,   ///< the step leads to a lower point
  plateau,
  wrong_gradient,
  out_of_evaluations,
};

template <Real T>
struct Assessment {
  Verdict verdict = Verdict::not_yet;
  const T* step = nullptr;    ///< valid until the next test
  bool found_lower = false;   ///< f was evaluated at x + step, and is lower there
  bool at_precision = false;  ///< what is left to gain is near the noise, or x is too coarse for f
  Wide<T> noise = 0;          ///< in f, as measured
  Index variable = -1;        ///< the one on a plateau
  Wide<T> decrease = 0;       ///< what is left to gain
};

/// The state of the run that asks for a test.
template <Real T>
struct RunState {
  std::int64_t evaluations = 0;  ///< so far; a long run can afford a thorough test
  bool stuck = false;            ///< the method can get no closer
  bool trusts_gradient = false;  ///< the library computed it
  Wide<T> value_noise = 0;       ///< its standard deviation, if the objective reports one
};

/// One application of the test.
template <Real T>
class StoppingTest {
  using W = Wide<T>;

 public:
  StoppingTest(const Evaluator<T>& f, const PointView<T>& point, const T* start, T* storage)
      : model_(f, point, storage), start_(start) {
    std::fill_n(storage, LocalModel<T>::vectors * f.size, T{0});
  }

  DESCENT_NOINLINE Assessment<T> run(W start_value, const RunState<T>& state,
                                     FunctionRef<VariableInfo<T>(Index)> info) {
    constexpr W deviations = 4;  // the difference of two noisy values rarely exceeds this many
    const W gain = start_value - model_.point.value;
    model_.noise =
        (std::max)(rounding_error<T>(model_.point.value), deviations * state.value_noise);
    allowance_ = decrease_tolerance<T>(gain);
    model_.noise += product(tolerance, allowance_);  // a floor, for where f tends to 0
    model_.least_noise = model_.noise;
    model_.trusts_gradient = state.trusts_gradient;
    model_.has_descended = gain >= 0;
    stuck_ = state.stuck;
    const bool any_free = find_free_variables(info);
    if (gain <= 0 && !state.trusts_gradient) check_held_variables();
    if (any_free) measure(static_cast<Index>(state.evaluations));
    return {verdict(),
            model_.step,
            model_.found_lower,
            is_at_precision(),
            model_.noise,
            plateau_,
            model_.decrease + model_.flat_decrease};
  }

 private:
  static constexpr W tolerance = distance_tolerance<T>;

  /// The whole Hessian takes 2n evaluations and n³ operations. Above a few variables, conjugate
  /// gradients are cheaper, unless the run's own length shows that they would need many steps.
  void measure(Index evaluations) {
    constexpr Index most_dense = 200;
    constexpr Index least_steps = 32;
    const Index size = model_.f.size;
    const bool fits = size <= most_dense;
    if (size > DenseHessian<T>::size_inside && !(fits && (stuck_ || evaluations >= 4 * size))) {
      KrylovHessian<T> hessian(model_);
      hessian.measure_axes();
      if (!check_axes()) return;
      const auto solved = hessian.solve(fits ? size / 2 : least_steps + evaluations,
                                        fits ? size / 2 : (least_steps + evaluations) / 8);
      // Beyond that size the search for negative curvature gets a few steps, and need not finish.
      if (solved.newton_step && (solved.spectrum || !fits)) return;
      complete_ = fits || stuck_;
      if (!fits) return;
      std::fill_n(model_.step, size, T{0});
      model_.decrease = 0;
    }
    DenseHessian<T> hessian(model_);
    hessian.measure_axes();
    if (check_axes()) hessian.solve();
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
    plateau_ = PlateauTest<T>(model_, start_).find();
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
      return -2 * slope < model_.decrease ? Verdict::saddle : Verdict::not_yet;
    }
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
    const bool level = model_.flat_decrease <= (is_zero ? model_.negligible() : model_.least_noise);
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
    for (Index i = 0; i < model_.f.size; ++i) {
      if (model_.is_free(i) && model_.step_for(i) > tolerance * 16 * model_.scale[i]) return true;
    }
    return model_.decrease + model_.flat_decrease <= allowance_ + (4 * model_.negligible());
  }

  LocalModel<T> model_;
  const T* start_;
  W allowance_ = 0;  // a decrease that is real, but too small to go on for
  bool stuck_ = false;
  bool complete_ = true;  // whether the Newton step was found
  Index plateau_ = -1;
};

/// Remembers where a run started, and tests its points. Up to 24 variables it needs no heap.
template <Real T, Index Size>
class Termination {
 public:
  Termination(const T* start, Index size, Wide<T> value) : start_(size, 1), start_value_(value) {
    std::copy_n(start, size, start_[0]);
  }

  [[nodiscard]] const T* start() const { return start_[0]; }
  [[nodiscard]] Wide<T> start_value() const { return start_value_; }

  /// `info(i)` is called for each variable before the first evaluation.
  Assessment<T> test(const Evaluator<T>& f, const PointView<T>& point, const RunState<T>& state,
                     FunctionRef<VariableInfo<T>(Index)> info) {
    storage_.resize(f.size * LocalModel<T>::vectors, 1);
    return StoppingTest<T>(f, point, start_[0], storage_[0]).run(start_value_, state, info);
  }

 private:
  static constexpr Index size_inside = DenseHessian<T>::size_inside;

  Table<T, Size, 1> start_;
  Table<T, (Size < 0 || Size > size_inside ? size_inside : Size) * LocalModel<T>::vectors, 1>
      storage_;
  Wide<T> start_value_;
};

}  // namespace descent::detail
