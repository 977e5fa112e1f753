#pragma once

#include <algorithm>
#include <cmath>

#include "descent/termination/axes.hpp"

namespace descent::detail {

/// What the values at the probes show beside their gradients: the noise in f, a wrong gradient, and
/// whether f is quadratic over the length of a difference step.
template <Real T>
class ValueCheck {
  using W = Wide<T>;

 public:
  ValueCheck(W least_noise, bool trusts_gradient)
      : least_noise_(least_noise), noise_(least_noise), trusts_gradient_(trusts_gradient) {}

  /// The noise in f that was known before any probe, and as they have measured it.
  [[nodiscard]] W least_noise() const { return least_noise_; }
  [[nodiscard]] W noise() const { return noise_; }
  /// What rounding x adds to f.
  [[nodiscard]] W rounding() const { return rounding_; }
  /// A decrease of f that does not count, however far away it is.
  [[nodiscard]] W negligible() const { return noise_ + rounding_; }
  [[nodiscard]] bool is_quadratic() const { return is_quadratic_; }
  [[nodiscard]] bool is_gradient_wrong() const { return unexplained_decrease_ > negligible(); }
  /// Whether f slopes where a probe has left its domain. Nothing can be confirmed there.
  [[nodiscard]] bool is_at_edge() const { return is_at_edge_; }

  /// Takes in the two probes along d.
  DESCENT_COLD void record(Probes<T>& probes, const T* d, const Curvature<T>& c) {
    // The misfit from a third derivative grows 64 times from the shorter probe to the longer, and
    // that from noise not at all.
    constexpr W noise_ratio = 16;
    const W misfit = std::abs(c.longer.misfit());
    if (!trusts_gradient_ && probes.is_gradient_wrong(d, c, negligible())) {
      // As far as the minimum that the values show, but no further than the probes have gone.
      const W steps = c.longer.curvature > 0 ? misfit / c.longer.curvature / 2 : noise_ratio;
      record_unexplained((std::min)(steps, noise_ratio) * misfit);
    } else if (c.is_resolved() && misfit <= noise_ratio * std::abs(c.shorter.misfit())) {
      for (const Probe<T>& probe : {c.longer, c.shorter}) {
        // Rounding at a probe that is far above x says nothing of the noise at x.
        noise_ = (std::max)(noise_, (2 * std::abs(probe.misfit())) -
                                        (std::abs(probe.curvature) / noise_ratio));
      }
    }
    const bool measured = c.is_resolved() || (c.finite() && c.error == 0);
    is_quadratic_ =
        is_quadratic_ && measured && misfit <= noise_ + (std::abs(c.value) / noise_ratio);
    is_at_edge_ = is_at_edge_ || (!c.finite() && probes.slope_along(d) != 0);
  }

  /// A decrease that the values show and the gradient does not.
  void record_unexplained(W decrease) {
    unexplained_decrease_ = (std::max)(unexplained_decrease_, decrease);
  }

  /// It counts only where f is quadratic.
  void record_rounding(W rise) { rounding_ = is_quadratic_ ? rise : 0; }

 private:
  W least_noise_;
  W noise_;
  W rounding_ = 0;
  W unexplained_decrease_ = 0;
  bool trusts_gradient_;
  bool is_quadratic_ = true;
  bool is_at_edge_ = false;
};

}  // namespace descent::detail
