#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/least_squares/trust_region.hpp"
#include "descent/support/random.hpp"
#include "descent/termination/probes.hpp"

// What a fit checks before it trusts its linear model.

namespace descent::detail {

/// Sets the trial point one difference step from x, along the scaled direction u. Returns how many
/// such steps u is long, or -1 if the box is in the way.
template <Real T>
T place_probe(const TrustRegion<T>& region, Evaluator<T>& f, const T* u, const T* scale,
              T relative_step) {
  const T* const x = f.iterate.x;
  T longest = 0;
  for (Index j = 0; j < f.size; ++j) {
    if (!region.is_free(j)) continue;
    const T step = (std::max)(relative_step * scale[j], 64 * epsilon_of<T> * std::abs(x[j]));
    longest = (std::max)(longest, std::abs(u[j]) / region.scaling(j) / step);
  }
  for (Index j = 0; j < f.size && longest > 0; ++j) {
    f.trial.x[j] = x[j] + (region.is_free(j) ? u[j] / region.scaling(j) / longest : 0);
    if (!is_finite(f.trial.x[j]) || !f.bounds.contains(j, f.trial.x[j])) return -1;
  }
  return longest;
}

/// Whether the Hessian H is positive definite because it is near 2 J'J, which takes one evaluation
/// where the stopping test takes 2n. Half of H is R'(I + M) R, so a saddle needs an eigenvalue of M
/// below -1, and then powers of M cannot shrink a random vector. `scale` is each variable's.
template <Real T>
bool is_nearly_linear(const TrustRegion<T>& region, Evaluator<T>& f, const T* scale,
                      T relative_step) {
  using W = Wide<T>;
  constexpr int most_powers = 4;
  constexpr W small_enough = 1.0 / 32;  // of entries that are near 1 at first

  const Triangle<T>& r = region.scaled_triangle();
  const PointView<T> point = f.here();
  const Table<T> vectors(f.workspace, f.size, 2);
  T* const z = vectors[0];
  T* const u = vectors[1];
  SplitMix64 random(0);
  for (Index j = 0; j < f.size; ++j) {
    const double draw = random.uniform() - 0.5;
    z[j] = region.is_free(j) ? static_cast<T>(draw + std::copysign(0.75, draw)) : 0;
  }
  for (int power = 0; power < most_powers; ++power) {
    std::copy_n(z, f.size, u);
    r.solve(u);
    const T longest = place_probe(region, f, u, scale, relative_step);
    if (longest <= 0) return longest == 0;
    if (!f.evaluate()) return false;
    const Point<T>& there = f.trial;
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

/// A column of the Jacobian that the residuals contradict, or -1. A wrong factor there would leave
/// the estimates right and their errors wrong. Each evaluation fills in `latest`.
template <Real T>
DESCENT_COLD Index find_wrong_column(Evaluator<T>& f, const Residuals<T>& latest, const T* scale) {
  using W = Wide<T>;
  constexpr W least_share = 0.01;  // of the change
  constexpr T longer = 16;         // than a difference step, which is the second probe
  if (!f.evaluate_again()) return -1;
  const Table<T> copy(f.workspace, latest.rows);
  T* const r = copy[0];
  std::copy_n(latest.r, latest.rows, r);
  for (Index j = 0; j < f.size; ++j) {
    const T x = f.iterate.x[j];
    const T inward = f.bounds.highest(j) - x > x - f.bounds.lowest(j) ? 1 : -1;
    const auto misfit_at = [&](W k) -> W {
      const T moved =
          x + product(static_cast<T>(k) * inward * longer, Probes<T>::step_for(x, scale[j]));
      if (!f.bounds.contains(j, moved) || !f.evaluate_with(j, moved)) return 0;
      W misfits = 0;
      W changes = 0;
      for (Index i = 0; i < latest.rows; ++i) {
        if (latest.weight(i) == 0 || latest.r[i] == r[i]) continue;
        const W change = W{latest.r[i]} - r[i];
        const W misfit = change - product<W>(latest.slope(i, j), moved - x);
        misfits += product(latest.weight(i) * misfit, misfit);
        changes += product(latest.weight(i) * change, change);
      }
      return is_finite(misfits) && misfits > least_share * least_share * changes
                 ? std::sqrt(misfits)
                 : 0;
    };
    const W misfit = misfit_at(1);
    if (misfit > 0 && is_slope_wrong<W>(misfit, {1 / longer}, misfit_at)) return j;
  }
  return -1;
}

}  // namespace descent::detail
