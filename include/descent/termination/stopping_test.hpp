#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "descent/support/real.hpp"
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
// The test only observes. What follows is for termination.hpp to decide.

namespace descent::detail {

enum class Verdict : std::uint8_t {
  minimum,
  not_yet,  ///< the step leads further down
  saddle,   ///< the step leads to a lower point
  plateau,
  wrong_gradient,
  out_of_evaluations,
};

/// What the stopping test has found.
template <Real T>
struct Assessment {
  Verdict verdict = Verdict::not_yet;
  const T* step = nullptr;    ///< Newton's, or the move to a lower point; null if none was measured
  bool found_lower = false;   ///< f was evaluated at x + step, and is lower there
  bool at_precision = false;  ///< what is left to gain is near the noise, or x is too coarse for f
  Wide<T> noise = 0;          ///< in f, as measured
  Index variable = -1;        ///< the one on a plateau
  Wide<T> decrease = 0;       ///< what is left to gain
  bool within_tolerance = true;  ///< false for a minimum that only the noise in f makes one
};

/// The state of the run that asks for a test.
template <Real T>
struct RunState {
  const T* start;
  Wide<T> start_value;
  std::int64_t evaluations;  ///< so far; a long run can afford a thorough test
  bool stuck;                ///< the method can get no closer
  bool trusts_gradient;
};

/// One application of the test.
template <Real T>
class StoppingTest {
  using W = Wide<T>;

 public:
  /// The most columns like x that it takes from the workspace, if it measures the whole Hessian:
  /// that and its basis, the axes, and scratch.
  static constexpr Index columns(Index size) { return (2 * size) + Axes<T>::columns + 8; }

  /// `step` receives the step of the assessment.
  DESCENT_COLD StoppingTest(Evaluator<T>& f, const RunState<T>& run, T* step)
      : run_(run),
        gain_(run.start_value - f.here().value),
        allowance_(decrease_tolerance<T>(gain_)),
        model_(f, run.start, {least_noise(f), run.trusts_gradient}, step) {}

  DESCENT_COLD Assessment<T> apply() {
    if (gain_ <= 0 && !run_.trusts_gradient) check_held_variables();
    if (model_.axes.any_free()) measure();
    // Where f gives another value at x each time, a lower one shows nothing.
    is_random_ = model_.found_lower() &&
                 std::abs(model_.probes.probe(model_.step(), 0).rise) > model_.values.negligible();
    const W left =
        model_.values.is_at_edge() ? largest_finite<W> : model_.decrease() + model_.flat_decrease();
    return {verdict(),
            model_.step(),
            model_.found_lower(),
            is_at_precision(left),
            model_.values.noise(),
            plateau_,
            left,
            is_step_within(distance_tolerance<T>)};
  }

 private:
  static constexpr W tolerance = distance_tolerance<T>;
  /// Up to this many variables, the whole Hessian takes no more evaluations than conjugate
  /// gradients.
  static constexpr Index always_dense = 24;
  /// Factoring a Hessian of this size takes a few million operations.
  static constexpr Index most_dense = 200;

  /// The last term is a floor, for where f tends to 0.
  [[nodiscard]] W least_noise(const Evaluator<T>& f) const {
    constexpr W deviations = 4;  // the difference of two noisy values rarely exceeds this many
    return (std::max)(rounding_error<T>(f.here().value), deviations * f.value_noise()) +
           product(tolerance, allowance_);
  }

  /// The whole Hessian takes 2n evaluations and n³ operations. Above a few variables, conjugate
  /// gradients are cheaper, unless the run's own length shows that they would need many steps.
  void measure() {
    const Index size = model_.f.size;
    const bool dense = size <= always_dense ||
                       (size <= most_dense && (run_.stuck || run_.evaluations >= 4 * size));
    if (!dense && measure_by_krylov()) return bracket_newton_step();
    DenseHessian<T> hessian(model_);
    hessian.measure_axes();
    if (!check_axes()) return;
    hessian.solve();
    if (const T* d = needs_bracket() ? hessian.bracket() : nullptr)
      plateau_ = plateau_test().along(d);
  }

  [[nodiscard]] PlateauTest<T> plateau_test() { return {model_, run_.start, gain_}; }

  /// Whether the derivatives leave nothing to gain, so that only values can deny a minimum.
  [[nodiscard]] bool needs_bracket() const {
    return plateau_ < 0 && !model_.is_decided() &&
           model_.decrease() <= allowance_ + model_.values.negligible();
  }

  /// A run that creeps up to an inflection, or along a plateau, does so along its Newton step.
  void bracket_newton_step() {
    if (!needs_bracket()) return;
    const Table<T> d(model_.f.workspace, model_.f.size);
    std::copy_n(model_.step(), model_.f.size, d[0]);
    if (model_.search_along(d[0], 2 * model_.decrease())) plateau_ = plateau_test().along(d[0]);
  }

  /// Returns false if the whole Hessian is needed after all.
  bool measure_by_krylov() {
    KrylovHessian<T> hessian(model_);
    hessian.measure_axes();
    if (!check_axes()) return true;
    const Index size = model_.f.size;
    if (size > most_dense) {
      // Rounding can double the n steps of conjugate gradients. A run that can still move spends on
      // the Newton step no more than it has taken itself.
      constexpr Index least_steps = 32;
      const Index budget = least_steps + static_cast<Index>(run_.evaluations);
      hessian.solve(run_.stuck ? budget + (2 * size) : budget, budget + (2 * size));
      is_complete_ = hessian.has_newton_step();
      return true;
    }
    if (hessian.solve(size / 2, size / 2)) return true;
    model_.clear_step();
    return false;
  }

  /// A gradient of the wrong sign drives a run up against the bounds. Then f falls away from them.
  void check_held_variables() {
    Evaluator<T>& f = model_.f;
    const PointView<T>& point = model_.point;
    const Table<T> inward(f.workspace, f.size);
    const T fallback = fallback_scale(point.x, run_.start, f.size);
    for (Index i = 0; i < f.size; ++i) {
      const T step =
          Probes<T>::step_for(point.x[i], variable_scale(point.x[i], run_.start[i], fallback));
      inward[0][i] = model_.axes.is_free(i) || f.is_frozen(i) ? 0 : std::copysign(step, point.g[i]);
    }
    if (!f.moves_by(inward[0])) return;
    const Probe<T> probe = model_.probes.probe(inward[0], 1);
    if (probe.finite && probe.slope + probe.curvature > 0 && -probe.rise > probe.slope / 2) {
      model_.values.record_unexplained(-probe.rise);
    }
  }

  /// Uses the response of each variable. Returns whether the verdict is still open.
  bool check_axes() {
    if (model_.is_decided()) return false;
    const Axes<T>& axes = model_.axes;
    W rise_over_rounding = 0;
    W rise_over_scales = 0;
    for (Index i = 0; i < model_.f.size; ++i) {
      if (!axes.is_free(i)) continue;
      const W spacing = epsilon_of<T> * std::abs(model_.point.x[i]);
      rise_over_rounding += product<W>(axes.response(i) / axes.scale(i) * spacing, spacing);
      rise_over_scales += product<W>(axes.response(i), axes.scale(i));
    }
    model_.values.record_rounding(rise_over_rounding);
    // A run that is stuck may have started at the minimum and gained nothing. Then the curvature
    // gives the scale of f.
    if (run_.stuck && model_.values.is_quadratic()) {
      allowance_ += product(tolerance * tolerance * tolerance, rise_over_scales);
    }
    if (model_.values.is_gradient_wrong()) return false;
    plateau_ = plateau_test().among_level_variables();
    return plateau_ < 0 && !model_.is_decided();
  }

  [[nodiscard]] Verdict verdict() const {
    if (model_.probes.exhausted()) return Verdict::out_of_evaluations;
    if (model_.values.is_gradient_wrong()) return Verdict::wrong_gradient;
    if (plateau_ >= 0) return Verdict::plateau;
    if (model_.found_lower()) {
      // Unless the slope explains the fall, the curvature does.
      const W slope = model_.probes.slope_along(model_.step());
      return -2 * slope < model_.decrease() && !is_random_ ? Verdict::saddle : Verdict::not_yet;
    }
    // Next to overflow, the probes and their sums mean nothing.
    const bool is_measured = std::abs(model_.point.value) <= epsilon_of<T> * largest_finite<T> &&
                             is_complete_ && !model_.values.is_at_edge();
    return is_measured && is_newton_step_small() && are_flat_directions_level() ? Verdict::minimum
                                                                                : Verdict::not_yet;
  }

  [[nodiscard]] bool is_newton_step_small() const {
    const W excess = model_.decrease() - model_.values.negligible();
    if (!run_.stuck) return excess <= allowance_ && is_step_within(step_tolerance<T>);
    // If the predicted decrease is below the noise in f, a step of up to scale / 8 is accepted.
    constexpr T share = T{1} / 8;
    return excess <= allowance_ && is_step_within(excess <= 0 ? share : distance_tolerance<T>);
  }

  /// A slope along a valley is not explained by cancellation within f, nor by rounding x unless
  /// that explains all of f.
  [[nodiscard]] bool are_flat_directions_level() const {
    const ValueCheck<T>& values = model_.values;
    if (std::abs(model_.point.value) <= values.rounding()) {
      return model_.flat_decrease() <= values.negligible();
    }
    return model_.flat_decrease() <= values.least_noise() &&
           model_.possible_flat_decrease() <=
               values.least_noise() + (std::min)(allowance_, decrease_tolerance<T>(1));
  }

  [[nodiscard]] DESCENT_NOINLINE bool is_step_within(T share) const {
    for (Index i = 0; i < model_.f.size; ++i) {
      const T spacing = 2 * epsilon_of<T> * std::abs(model_.point.x[i]);
      const T allowed =
          (std::max)({share * model_.axes.scale(i), spacing, model_.axes.least_step(i)});
      if (!(std::abs(model_.step()[i]) <= allowed)) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_at_precision(W left) const {
    // A difference step this long is set by the spacing of x, or by the noise in f.
    constexpr W coarse = 16 * tolerance;
    const Axes<T>& axes = model_.axes;
    for (Index i = 0; i < model_.f.size; ++i) {
      if (axes.is_free(i) && axes.step(i) > coarse * axes.scale(i)) return true;
    }
    return left <= allowance_ + (Curvature<T>::margin * model_.values.negligible());
  }

  RunState<T> run_;
  W gain_;       // of the run so far
  W allowance_;  // a decrease that is real, but too small to go on for
  LocalModel<T> model_;
  Index plateau_ = -1;
  bool is_random_ = false;
  bool is_complete_ = true;
};

}  // namespace descent::detail
