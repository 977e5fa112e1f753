#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "descent/core/serial.hpp"
#include "descent/derivatives/differences/differences.hpp"
#include "descent/support/compiled.hpp"
#include "descent/support/parallel_for.hpp"

namespace descent::detail {

/// What differences have found out about f during one run.
struct DifferenceHistory {
  struct Variable {
    double step = 0;       ///< for central differences
    double effect = 0;     ///< of that step on f, when it was chosen
    double chosen_at = 0;  ///< the variable then
    double curvature = 0;
    double anchor = 0;  ///< the variable when that curvature was measured
    double slope = 0;   ///< the size of the last one, or -1 if a bound blocks it
    double error = 0;   ///< of that slope
  };

  Noise noise;
  double measured_at = 0;   ///< f where that was measured
  double lowest = 0;        ///< f since then
  bool calibrated = false;  ///< the noise and the steps are known
  bool central = false;     ///< one-sided differences are no longer accurate enough
  bool refined = false;     ///< the run has asked for the best gradient
  bool advanced = false;    ///< since the calibration, it has found a lower point far from there

  /// Asks for a new calibration, unless the last one was asked for too and still holds.
  bool refine() {
    if (refined && !advanced) return false;
    refined = central = true;
    calibrated = advanced = false;
    return true;
  }
};

/// What one gradient or Jacobian is estimated from.
template <Real T>
struct DifferenceTask {
  using Job = FunctionRef<void(const Samples<T>&)>;

  const Samples<T>& f;
  FunctionRef<void(Job)> with_own_samples;         ///< for another thread
  FunctionRef<void(Index, const Wide<T>*)> store;  ///< takes a variable's slopes, on any thread
  double fixed_step;                               ///< or 0, to choose the steps
  int threads;
  DifferenceHistory* history;              ///< null outside a run
  DifferenceHistory::Variable* variables;  ///< likewise
};

/// Chooses the differences for one gradient. A run calibrates the noise and the steps at its start
/// and before a verdict. Between those it spends one call on each variable wherever that will do.
/// What is done for one variable depends on no other, so threads change nothing.
template <Real T>
class GradientEstimator : DifferenceTask<T> {
  using W = Wide<T>;
  using Variable = DifferenceHistory::Variable;
  using DifferenceTask<T>::f, DifferenceTask<T>::history, DifferenceTask<T>::variables;

 public:
  explicit GradientEstimator(const DifferenceTask<T>& task) : DifferenceTask<T>(task) {}

  void estimate() {
    if (!is_finite(f.norm_of(f.value))) {
      for (Index i = 0; i < f.size; ++i) this->store(i, f.value);
      return;
    }
    if (history == nullptr) {
      if (this->fixed_step == 0) noise_ = NoiseEstimator<T>(f).measure();
      return sweep(Kind::calibration);
    }
    const auto value = static_cast<double>(f.rows == 1 ? *f.value : f.norm_of(f.value));
    // With fewer than six digits, steps are so long that they suit only one part of an objective.
    constexpr double noisy = 1e-6;
    constexpr double far_lower = 1.0 / 4;
    const bool is_noisy = f.rows == 1 && history->noise.relative() > noisy;
    const bool has_fallen =
        value > 0 && value < (std::min)(history->lowest, far_lower * history->measured_at);
    if (!history->calibrated || (is_noisy && has_fallen)) return calibrate(value);
    follow(value);
    if (!history->central) {
      constexpr double accurate = 1.0 / 64;  // a quasi-Newton method loses little by this error
      constexpr double usable = 1.0 / 4;     // the direction still leads down
      sweep(Kind::forward);
      const double error = relative_error();
      history->central = error > accurate;
      if (error < usable) return;
    }
    // With the curvature from a few steps away, one call does for a move or a probe of the Hessian.
    // The curvature's change over those steps biases the slope, which a verdict cannot bear.
    constexpr W few = 16;
    const bool may_end_here = history->refined && !is_trial_;
    const bool is_near =
        f.rows == 1 && !is_noisy && !may_end_here && within(few, &Variable::anchor);
    sweep(is_near ? Kind::corrected : Kind::central);
  }

 private:
  static constexpr W much = Differences<T>::much;

  enum class Kind : std::uint8_t { calibration, central, forward, corrected };

  void calibrate(double value) {
    // The noise in residuals is that of the model, so it holds while the slopes stay within a
    // factor.
    constexpr double factor = 4;
    const auto is_similar = [](const Variable& v) {
      return v.slope * v.step < factor * v.effect && v.effect < factor * v.slope * v.step;
    };
    const bool holds = f.rows > 1 && history->noise.deviation > 0 &&
                       std::all_of(variables, variables + f.size, is_similar);
    noise_ = history->noise = holds ? history->noise : NoiseEstimator<T>(f).measure();
    history->lowest = history->measured_at = value;
    history->calibrated = true;
    history->central = history->central || this->fixed_step > 0;
    sweep(Kind::calibration);
  }

  /// Brings the history up to date with a new value.
  void follow(double value) {
    constexpr double deviations = 8;  // by which two values differ only if f does
    noise_ = history->noise;
    const W margin = deviations * (std::max<W>)(noise_.deviation, epsilon_of<T> * std::abs(value));
    is_trial_ = value > history->lowest + margin;
    if (value < (std::min<W>)(history->lowest, history->measured_at - margin)) {
      history->advanced = history->advanced || !within(1, &Variable::chosen_at);
    }
    history->lowest = (std::min)(history->lowest, value);
  }

  DESCENT_NOINLINE void sweep(Kind kind) const {
    const auto take_range = [&](const Samples<T>& samples, Index begin, Index end) {
      Differences<T> differences(samples, noise_);
      for (Index i = begin; i < end; ++i) {
        Variable unkept;
        take(differences, kind, i, history != nullptr ? variables[i] : unkept);
      }
    };
    if (this->threads == 1) return take_range(f, 0, f.size);
    const auto job = [&](std::size_t index) {
      const auto i = static_cast<Index>(index);
      const SerialOnly scope(SerialOnly::Reason::on_threads);
      this->with_own_samples([&](const Samples<T>& own) { take_range(own, i, i + 1); });
    };
    parallel_for(static_cast<std::size_t>(f.size), static_cast<std::size_t>(this->threads), job);
  }

  DESCENT_NOINLINE void take(Differences<T>& differences, Kind kind, Index i,
                             Variable& variable) const {
    T sign = 0;
    const auto keep = [&] {
      sign = *differences.slopes() > 0 ? 1 : -1;
      this->store(i, differences.slopes());
    };
    const std::optional<Difference<T>> known = on_known_step(differences, kind, i, variable);
    if (known) keep();
    // A fit that has crossed many steps has shown that its residuals are smooth on that scale.
    const bool is_smooth = f.rows > 1 && std::abs(f.x[i] - variable.chosen_at) >
                                             much * differences.relative_step() * std::abs(f.x[i]);
    const bool is_strict = history != nullptr && history->refined && !is_smooth;
    const Difference<T> d = known ? *known : differences.choose(i, is_strict, keep);
    if (!known && !is_trial_) {
      variable.step = static_cast<double>(d.step);
      variable.effect = static_cast<double>((std::max)(d.effect(), differences.error()));
      variable.chosen_at = static_cast<double>(f.x[i]);
    }
    if (d.a != d.b && d.finite()) {
      variable.curvature = static_cast<double>(d.curvature);
      variable.anchor = static_cast<double>(f.x[i]);
    }
    const bool is_blocked = f.rows == 1 && d.slope > d.error && f.box.blocks(i, f.x[i], sign);
    variable.slope = is_blocked ? -1 : static_cast<double>(d.slope);
    variable.error = static_cast<double>(d.error);
  }

  /// Nothing if the variable needs a new step.
  std::optional<Difference<T>> on_known_step(Differences<T>& differences, Kind kind, Index i,
                                             Variable& variable) const {
    if (this->fixed_step > 0) return differences.parabola(i, variable.step = this->fixed_step);
    // A step holds until the variable, or the effect of a long step, has changed much.
    const W step = variable.step;
    const W now = (std::max<W>)(std::abs(f.x[i]), much * step);
    const W then = (std::max<W>)(std::abs(variable.chosen_at), much * step);
    if (kind == Kind::calibration || step == 0 || now > much * then || then > much * now) return {};

    // One-sided differences balance at the square root of the noise, not at its cube root.
    const W share =
        kind == Kind::forward ? (std::min<W>)(8 * std::sqrt(differences.relative_step()), 1) : 1;
    Difference<T> d = kind == Kind::central
                          ? differences.parabola(i, step)
                          : differences.chord(i, share * step, variable.curvature);
    // That curvature comes from far away, and may be wrong by all of its size.
    if (kind == Kind::forward) d.error += std::abs(d.curvature) * d.step / 2;
    const bool is_long = step > root_of_epsilon<T>(3) * (std::max<W>)(std::abs(f.x[i]), 1);
    if (!d.finite() || (is_long && d.effect(step) > much * variable.effect)) return {};
    return d;
  }

  [[nodiscard]] bool within(W steps, double Variable::* place) const {
    for (Index i = 0; i < f.size; ++i) {
      if (std::abs(f.x[i] - variables[i].*place) > steps * variables[i].step) return false;
    }
    return true;
  }

  /// Of the last gradient, with each variable measured in its steps.
  [[nodiscard]] double relative_error() const {
    double error = 0;
    double slope = smallest_normal<double>;
    for (Index i = 0; i < f.size; ++i) {
      if (variables[i].slope < 0) continue;
      error = (std::max)(error, variables[i].error * variables[i].step);
      slope = (std::max)(slope, variables[i].slope * variables[i].step);
    }
    return error < slope ? error / slope : 1;
  }

  Noise noise_;
  bool is_trial_ = false;  ///< higher than the run has been: steps chosen here are not kept
};

template <Real T>
void estimate_derivatives(const DifferenceTask<T>& task) {
  GradientEstimator<T>(task).estimate();
}

DESCENT_COMPILED_FUNCTION(estimate_derivatives);

}  // namespace descent::detail
