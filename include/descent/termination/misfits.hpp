#pragma once

#include <cmath>

#include "descent/termination/line.hpp"

namespace descent::detail {

/// Compares the values along a line with its gradients. From one probe to the next, the misfit of
/// noise stays the same, that of a wrong gradient grows with the length on both sides, and that of
/// a third derivative with its cube.
template <Real T>
class Misfits {
  using W = Wide<T>;

 public:
  /// The model receives the noise. `step` is the length of a difference. f is taken to be smooth
  /// over two more probes, unless the gradient is an estimate, whose errors are misfits too.
  Misfits(LocalModel<T>& model, T step, bool is_estimate)
      : model_(model),
        short_length_(is_estimate ? step : probe_growth<T> * probe_growth<T> * step),
        is_estimate_(is_estimate) {}

  DESCENT_COLD void record(const LinePoint<T>& shorter, const LinePoint<T>& longer) {
    // Beyond the scale of x, rounding grows with the length too. A rounded f may not change at all.
    const bool is_linear = longer.rise != 0 && std::abs(longer.misfit) > model_.negligible() &&
                           longer.length / shorter.length < 0 && std::abs(longer.length) <= 1 &&
                           longer.has_grown(shorter, &LinePoint<T>::misfit, 1);
    linear_ = is_linear ? linear_ + 1 : 0;
    // The minimum of the values is lower than that of the gradients by misfit² / 2 s'y, and by no
    // more than the misfit over the neighbourhood.
    contradicts_ = is_linear &&
                   std::abs(longer.misfit / longer.length) * neighbourhood<T> > model_.goal() &&
                   longer.misfit * longer.misfit > 2 * model_.goal() * longer.curvature;
    // A misfit is noise if the gradients fit a parabola, or if it dwarfs them on both sides.
    const bool is_unexplained = std::abs(longer.length) <= short_length_ &&
                                longer.is_dwarfed_by(longer.misfit) &&
                                longer.is_dwarfed_by(shorter.misfit);
    // Beyond a region in which f and g are exactly level, a misfit comes from its edges.
    is_level_ = is_level_ || (shorter.rise == 0 && shorter.curvature == 0 && shorter.slope == 0);
    const bool fits_parabola = !is_estimate_ && longer.agrees_with(shorter);
    if (is_linear || is_level_ || !(is_unexplained || fits_parabola)) return;
    for (const LinePoint<T>& at : {shorter, longer}) {
      // A misfit that still agrees with the curvature, as in `is_shown_by_values`, is no noise.
      const W noise = std::abs(at.misfit) - (std::abs(at.curvature) / (4 * margin<T>));
      if (at.finite && std::abs(at.length) <= neighbourhood<T>) model_.record_noise(2 * noise);
    }
  }

  /// Whether the latest misfit is like that of a wrong gradient, and whether it would matter.
  [[nodiscard]] bool is_linear() const { return linear_ > 0; }
  [[nodiscard]] bool contradicts() const { return contradicts_; }
  /// Where f is 0 at the start, any rounding stands out, so it takes one more probe.
  [[nodiscard]] bool is_gradient_wrong() const {
    return contradicts_ && linear_ > (model_.noise() > 0 ? 1 : 2);
  }

 private:
  LocalModel<T>& model_;
  T short_length_;
  bool is_estimate_;
  int linear_ = 0;  // pairs of probes in a row
  bool contradicts_ = false;
  bool is_level_ = false;
};

}  // namespace descent::detail
