#pragma once

#include <cmath>
#include <initializer_list>

#include "descent/support/compiler.hpp"
#include "descent/support/function_ref.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

/// Whether values contradict a derivative. A misfit is the part of the change over a step that the
/// derivative does not explain. That of a wrong derivative is in proportion to the step, while that
/// of noise stays the same and that of curvature grows faster.
///
/// `misfit_at(k)` is the misfit over k times the step, or NaN. It is called for each of the
/// `multiples` until one disagrees.
template <Real W>
DESCENT_COLD bool is_slope_wrong(W misfit, std::initializer_list<W> multiples,
                                 FunctionRef<W(W)> misfit_at) {
  constexpr W agreement = 8;  // two random misfits agree this well about once in 50 times
  for (const W k : multiples) {
    const W other = misfit_at(k);
    if (!is_finite(other) || !(agreement * std::abs((other / k) - misfit) < std::abs(misfit)))
      return false;
  }
  return true;
}

}  // namespace descent::detail
