#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/least_squares/trust_region.hpp"
#include "descent/support/random.hpp"

// What a fit checks before it trusts its linear model.

namespace descent::detail {

/// Sets the trial point one difference step from x, along the scaled direction u. Returns how many
/// such steps u is long, or -1 if the box is in the way.
template <Real T>
T place_probe(const TrustRegion<T>& region, const Evaluator<T>& f, const T* x, const T* u,
              const T* scale, T relative_step) {
  T longest = 0;
  for (Index j = 0; j < f.size; ++j) {
    if (!region.is_free(j)) continue;
    const T step = (std::max)(relative_step * scale[j], 64 * epsilon_of<T> * std::abs(x[j]));
    longest = (std::max)(longest, std::abs(u[j]) / region.scaling(j) / step);
  }
  for (Index j = 0; j < f.size && longest > 0; ++j) {
    f.x[j] = x[j] + (region.is_free(j) ? u[j] / region.scaling(j) / longest : 0);
    if (!is_finite(f.x[j]) || f.x[j] < f.lower(j) || f.x[j] > f.upper(j)) return -1;
  }
  return longest;
}

/// Whether the Hessian H is positive definite because it is near 2 J'J, which takes one evaluation
/// where the stopping test takes 2n. Half of H is R'(I + M) R, so a saddle needs an eigenvalue of M
/// below -1, and then powers of M cannot shrink a random vector. `scale` is each variable's.
template <Real T>
bool is_nearly_linear(const TrustRegion<T>& region, const Evaluator<T>& f,
                      const PointView<T>& point, const T* scale, T relative_step) {
  using W = Wide<T>;
  constexpr int most_powers = 4;
  constexpr W small_enough = 1.0 / 32;  // of entries that are near 1 at first

  const Triangle<T>& r = region.scaled_triangle();
  Table<T, parameters_inside, 2> vectors(f.size, 2);
  T* const z = vectors[0];
  T* const u = vectors[1];
  SplitMix64 random(0);
  for (Index j = 0; j < f.size; ++j) {
    const double draw = random.uniform() - 0.5;
    z[j] = region.is_free(j) ? static_cast<T>(draw + std::copysign(0.75, draw)) : 0;
  }
  for (int power = 0; power < most_powers && f.can_evaluate(); ++power) {
    std::copy_n(z, f.size, u);
    r.solve(u);
    const T longest = place_probe(region, f, point.x, u, scale, relative_step);
    if (longest <= 0) return longest == 0;
    const PointView<T> there = f.evaluate();
    for (Index j = 0; j < f.size; ++j) {
      u[j] = (there.x[j] - point.x[j]) * region.scaling(j);
      z[j] = region.is_free(j) ? (there.g[j] - point.g[j]) / 2 / region.scaling(j) : 0;
    }
    r.solve_transposed(z);
    for (Index k = 0; k < f.size; ++k) z[k] = (z[k] - r.row_times(k, u)) * longest;
    const W length = std::sqrt(dot(z, z, f.size));
    if (!is_finite(length)) return false;
    if (length <= small_enough) return true;
  }
  return false;
}

/// A column of the Jacobian that the residuals `r` at x contradict, or -1. A wrong factor there
/// would leave the estimates right and their errors wrong. Its misfit is in proportion to the step,
/// while that from noise stays the same and that from curvature grows faster.
template <Real T>
DESCENT_COLD Index find_wrong_column(const Evaluator<T>& f, const Residuals<T>& latest, const T* x,
                                     const T* r, const T* scale) {
  using W = Wide<T>;
  constexpr W least_share = 1e-4;  // of the squared change: an error of 1%
  for (Index j = 0; j < f.size; ++j) {
    const auto squared_error = [&](T step) -> W {
      std::copy_n(x, f.size, f.x);
      f.x[j] += f.upper(j) - x[j] > x[j] - f.lower(j) ? step : -step;
      if (!f.can_evaluate() || f.x[j] < f.lower(j) || f.x[j] > f.upper(j)) return 0;
      f.evaluate();
      W misfit = 0;
      W change = 0;
      for (Index i = 0; i < latest.rows; ++i) {
        if (latest.weight(i) == 0 || latest.r[i] == r[i]) continue;
        const W slope = (W{latest.r[i]} - r[i]) / (f.x[j] - x[j]);
        misfit += latest.weight(i) * (slope - latest.slope(i, j)) * (slope - latest.slope(i, j));
        change += latest.weight(i) * slope * slope;
      }
      return is_finite(misfit) && misfit > least_share * change ? misfit : 0;
    };
    const T step = GradientDifferences<T>::step_for(x[j], scale[j]);
    const W longer = squared_error(16 * step);
    if (longer > 0 && 8 * std::abs(squared_error(step) - longer) < longer) return j;
  }
  return -1;
}

}  // namespace descent::detail
