#pragma once

#include <algorithm>
#include <cmath>

#include "descent/linear/passes.hpp"
#include "descent/termination/tolerance.hpp"

namespace descent::detail {

/// The errors in a fit's residuals and Jacobian at the iterate, and what they hide.
template <Real T>
class FitNoise {
  using W = Wide<T>;

 public:
  /// `rounding` is the squared change of the residuals from rounding x, which stands for the
  /// rounding within the model too. `jacobian_error` is as in TrustRegion.
  void move_to(W value, Index rows, W rounding, W jacobian_error) {
    value_ = value;
    variance_ = value / static_cast<W>(rows);
    rounding_ = rounding;
    jacobian_error_ = jacobian_error;
    // Noise may grow with the model, so a measurement holds only until f has fallen by a good part.
    constexpr W fall = 4;
    if (measured_at_ > fall * value) measured_ = 0, measured_at_ = -1;
  }

  /// Takes the norm of the noise in the weighted residuals, as measured where f has this value.
  void record(W norm, W value) {
    measured_ = product(norm, norm);
    measured_at_ = value;
  }
  [[nodiscard]] bool is_measured() const { return measured_at_ >= 0; }
  [[nodiscard]] W rounding() const { return rounding_; }

  /// Of f, which noise e in the residuals changes by 2 r'e + e'e.
  [[nodiscard]] W deviation() const {
    return std::sqrt(product(4 * measured_, variance_) + product(rounding_ / 4, value_));
  }
  [[nodiscard]] W value_error() const {
    return rounding_error<T>(value_) + rounding_ + measured_ + (deviations * deviation());
  }

  /// A predicted decrease below this means nothing.
  [[nodiscard]] W least_decrease() const {
    constexpr W share = 1.0 / 16;  // a Jacobian that is worse is too poor for a verdict
    return value_error() + (std::min)(false_decrease(), decrease_over(share));
  }

  /// Whether the residuals are noisy, and a step with this decrease does not matter to the data.
  [[nodiscard]] bool is_immaterial(W decrease) const {
    constexpr W share = 1.0 / 64;
    return measured_ > deviations * deviations * rounding_ && decrease <= decrease_over(share);
  }

  /// About the norm of the model's values: |J x| without cancellation, and the residuals.
  [[nodiscard]] W model_size() const {
    return (std::sqrt(rounding_) / epsilon_of<T> / 2) + std::sqrt(value_);
  }

  /// A change of the residuals that is far above all their errors, and else as small as can be.
  [[nodiscard]] W probe_change() const {
    constexpr W margin = 64;
    // Of the model. In double, it leaves room for noise that has not been measured.
    constexpr W least_share = (std::max<W>)(0x1p-28, deviations * margin * epsilon_of<T>);
    return (std::max)(least_share * model_size(), margin * std::sqrt(false_decrease() + measured_));
  }

 private:
  static constexpr W deviations = 4;  // the difference of two noisy values rarely exceeds this many

  /// The decrease that a Gauss-Newton step predicts from the error in the Jacobian alone.
  [[nodiscard]] W false_decrease() const { return product(jacobian_error_, variance_); }
  /// Of f, over a step to the minimum of so many standard errors.
  [[nodiscard]] W decrease_over(W errors) const { return product(errors * errors, variance_); }

  W value_ = 0;
  W variance_ = 0;  // of one residual
  W rounding_ = 0;
  W jacobian_error_ = 0;
  W measured_ = 0;      // the squared norm
  W measured_at_ = -1;  // f then
};

}  // namespace descent::detail
