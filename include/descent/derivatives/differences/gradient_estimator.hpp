#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "descent/derivatives/differences/noise.hpp"
#include "descent/support/compiled.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

/// What differences have found out about f during one run.
struct DifferenceHistory {
  struct Variable {
    double step = 0;       ///< for central differences
    double amplitude = 0;  ///< what that step did to f when it was chosen
    double chosen_at = 0;  ///< the variable then
    double curvature = 0;
    double anchor = 0;  ///< the variable when that curvature was measured
    double error = 0;   ///< of the last slope
  };

  double noise = 0;        ///< as measured
  double measured_at = 0;  ///< f there
  double lowest = 0;       ///< f since then
  double largest = 0;      ///< |f| wherever noise was measured
  double last_noise = 0;   ///< as estimated for the last point
  bool running = false;
  bool calibrated = false;  ///< the noise and the steps are known
  bool central = false;     ///< one-sided differences are no longer accurate enough
  bool refined = false;     ///< the run has asked for the best gradient
  bool advanced = false;    ///< since the calibration, it has found a lower point far from there

  /// Asks for a new calibration, unless the last one was asked for too and still holds.
  bool refine() {
    if (!running || (refined && !advanced)) return false;
    refined = central = true;
    calibrated = advanced = false;
    return true;
  }
};

/// The same with its variables.
struct DifferenceRun : DifferenceHistory {
  std::vector<Variable> variables;

  [[nodiscard]] Variable variable(Index i) const {
    const auto index = static_cast<std::size_t>(i);
    return index < variables.size() ? variables[index] : Variable{};
  }
};

/// Chooses the differences for one gradient. A run calibrates the noise and the steps at its start
/// and before a verdict. Between those it spends one value on each variable wherever that will do.
template <Real T>
class GradientEstimator {
  using W = Wide<T>;
  using Variable = DifferenceHistory::Variable;

 public:
  /// Receives the estimate for a variable, straight after the samples that gave it.
  using Store = FunctionRef<void(Index, const Parabola<T>&)>;

  /// A `fixed_step` of 0 leaves the steps to be chosen.
  GradientEstimator(const Samples<T>& f, double fixed_step, Store store)
      : f_(f), fixed_step_(fixed_step), store_(store) {}

  /// Outside a run.
  void estimate() {
    if (fixed_step_ == 0) noise_ = NoiseEstimator<T>(f_).fine();
    for (Index i = 0; i < f_.size; ++i) store_(i, choose_step(i));
  }

  /// `uses_curvature` is false if the receiver needs more than the slope of this one function.
  void estimate(DifferenceHistory& history, Variable* variables, bool uses_curvature) {
    variables_ = variables;
    is_refined_ = history.refined;
    const bool noisy = history.noise > noisy_above * history.largest;
    // Noise may be in proportion to f, or not. Only where it matters is it measured again.
    const W before = std::abs(history.measured_at);
    const bool shrunk = f_.magnitude < before / 4 && before > 8 * history.noise;
    const bool grown = f_.magnitude > 4 * (before + (8 * history.noise));
    if (!history.calibrated || (noisy && (shrunk || grown) && f_.value < history.lowest))
      return calibrate(history);
    noise_ = !noisy && shrunk ? history.noise * (f_.magnitude / before) : history.noise;
    history.last_noise = static_cast<double>(noise_);
    is_trial_ = f_.value > history.lowest + (8 * f_.error(noise_));
    const bool may_end_here = is_refined_ && f_.value < history.lowest;
    history.lowest = (std::min)(history.lowest, static_cast<double>(f_.value));
    if (f_.value < history.measured_at - (8 * history.noise)) {
      // Within 4096 steps, a hundredth of a smooth variable's size, the calibration still holds.
      history.advanced = history.advanced || !within(noisy ? 1 : 4096, &Variable::chosen_at);
    }

    if (fixed_step_ > 0 || noisy || may_end_here) return central();
    // With the curvature from a few steps away, one value does for a move or a probe of the
    // Hessian. The curvature's change over those steps biases the slope, which a verdict cannot
    // bear.
    if (uses_curvature && within(16, &Variable::anchor) && history.central) {
      one_sided(1);
    } else if (history.central) {
      central();
    } else {
      const W relative_error = one_sided(4 * root_of_epsilon<T>(6));
      history.central = !(relative_error < 1.0 / 64);
      if (!(relative_error < 1.0 / 4)) central();
    }
  }

 private:
  /// The relative noise that one-sided differences can no longer bear.
  static constexpr W noisy_above = root_of_epsilon<T>(3) * root_of_epsilon<T>(3);

  void calibrate(DifferenceHistory& history) {
    noise_ = NoiseEstimator<T>(f_).fine();
    if (history.refined && noise_ <= noisy_above * history.largest) {
      noise_ = (std::max)(noise_, NoiseEstimator<T>(f_).coarse());
    }
    history.last_noise = history.noise = static_cast<double>(noise_);
    history.lowest = history.measured_at = static_cast<double>(f_.value);
    history.largest = (std::max)(history.largest, static_cast<double>(f_.magnitude));
    history.calibrated = true;
    for (Index i = 0; i < f_.size; ++i) recalibrate(i);
  }

  [[nodiscard]] Parabola<T> choose_step(Index i) const {
    return f_.along(i, noise_, [&](const Differences<T>& line) {
      if (fixed_step_ > 0) return line.parabola(fixed_step_);
      return is_refined_ ? line.balance(line.estimate()) : line.estimate();
    });
  }

  void recalibrate(Index i) {
    const Parabola<T> p = choose_step(i);
    const Variable before = variables_[i];
    variables_[i] = {.step = static_cast<double>(p.step),
                     .amplitude = static_cast<double>((std::max)(p.amplitude(), f_.error(noise_))),
                     .chosen_at = static_cast<double>(f_.x[i])};
    accept(i, p);
    if (!is_trial_) return;
    const double error = variables_[i].error;
    variables_[i] = before;
    variables_[i].error = error;
  }

  void accept(Index i, const Parabola<T>& p) {
    Variable& variable = variables_[i];
    if (p.a != p.b && p.finite()) {
      variable.curvature = static_cast<double>(p.curvature);
      variable.anchor = static_cast<double>(f_.x[i]);
    }
    variable.error = f_.along(i, noise_, [&](const Differences<T>& line) {
      return static_cast<double>(line.slope_error(p));
    });
    store_(i, p);
  }

  /// Whether a variable has grown or shrunk so far that its step may be on the wrong scale.
  [[nodiscard]] bool has_changed_scale(Index i) const {
    const W now = std::abs(f_.x[i]);
    const W then = std::abs(variables_[i].chosen_at);
    const W step = variables_[i].step;
    const W many_steps = step / root_of_epsilon<T>(6);
    return (now > 8 * then && now * root_of_epsilon<T>(3) > 32 * step) ||
           (now < many_steps && then > (std::max)(many_steps, 8 * now));
  }

  [[nodiscard]] bool within(W steps, double Variable::* place) const {
    for (Index i = 0; i < f_.size; ++i) {
      if (std::abs(f_.x[i] - variables_[i].*place) > steps * variables_[i].step) return false;
    }
    return true;
  }

  /// Whether a step that was lengthened, where f was flat or noisy, now changes f far more.
  [[nodiscard]] bool is_too_long(Index i, const Parabola<T>& p) const {
    const Variable& variable = variables_[i];
    return variable.step > root_of_epsilon<T>(3) * (std::max<W>)(std::abs(f_.x[i]), 1) &&
           p.amplitude(variable.step) > 64 * variable.amplitude;
  }

  /// Accepts `take(differences)`, on the variable's known step, or else chooses a new step.
  template <class Take>
  std::optional<Parabola<T>> reuse_step(Index i, const Take& take) {
    if (fixed_step_ == 0 && !has_changed_scale(i)) {
      const Parabola<T> p = f_.along(i, noise_, take);
      const bool invisible =
          p.a != p.b &&
          p.amplitude() < (std::min<W>)(4 * f_.error(noise_), variables_[i].amplitude / 16);
      if (p.finite() && !invisible && !is_too_long(i, p)) return accept(i, p), p;
    }
    recalibrate(i);
    return std::nullopt;
  }

  void central() {
    for (Index i = 0; i < f_.size; ++i) {
      reuse_step(i, [&](const Differences<T>& line) { return line.parabola(variables_[i].step); });
    }
  }

  /// Takes this fraction of each step. Returns the error relative to the gradient, with each
  /// variable measured in its steps.
  W one_sided(W fraction) {
    W largest_error = 0;
    W largest_slope = 0;
    for (Index i = 0; i < f_.size; ++i) {
      Variable& variable = variables_[i];
      const auto reused = reuse_step(i, [&](const Differences<T>& line) {
        return line.one_sided(fraction * variable.step, variable.curvature);
      });
      if (!reused) continue;
      const Parabola<T>& p = *reused;
      // The curvature comes from far away, and may be wrong by all of its size.
      if (fraction < 1) variable.error += static_cast<double>(std::abs(p.curvature) * p.step / 2);
      if (f_.x[i] == (p.slope > 0 ? f_.box.lowest(i) : f_.box.highest(i)) &&
          std::abs(p.slope) > variable.error)
        continue;
      largest_error = (std::max<W>)(largest_error, variable.error * variable.step);
      largest_slope = (std::max<W>)(largest_slope, std::abs(p.slope) * variable.step);
    }
    return largest_error < largest_slope ? largest_error / largest_slope
           : largest_error > 0           ? 1
                                         : 0;
  }

  Samples<T> f_;
  double fixed_step_;
  Store store_;
  W noise_ = 0;
  bool is_refined_ = false;  ///< a verdict may rest on this gradient
  bool is_trial_ = false;    ///< higher than the run has been: steps chosen here are not kept
  Variable* variables_ = nullptr;
};

/// `history` and its `variables` are null outside a run.
template <Real T>
void estimate_gradient(const Samples<T>& f, double fixed_step,
                       FunctionRef<void(Index, const Parabola<T>&)> store,
                       DifferenceHistory* history, DifferenceHistory::Variable* variables,
                       bool uses_curvature) {
  GradientEstimator<T> estimator(f, fixed_step, store);
  history != nullptr ? estimator.estimate(*history, variables, uses_curvature)
                     : estimator.estimate();
}

DESCENT_COMPILED_FUNCTION(estimate_gradient);

}  // namespace descent::detail
