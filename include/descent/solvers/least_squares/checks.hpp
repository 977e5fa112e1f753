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

/// Compares a Jacobian that the user wrote with the changes of the residuals.
template <Real T>
class JacobianCheck {
  using W = Wide<T>;

 public:
  /// Each evaluation fills in `latest`. `scale` is each variable's.
  JacobianCheck(Evaluator<T>& f, const Residuals<T>& latest, const T* scale)
      : f_(f), latest_(latest), scale_(scale), residuals_(f.workspace, latest.rows) {
    f.evaluate_again();
    std::copy_n(latest.r, latest.rows, residuals_[0]);
  }

  /// Whether one probe of all columns together leaves a doubt.
  bool is_suspect() { return misfit(0, f_.size, 1, root_of_epsilon<T>(4)) > 0; }

  /// A column that the residuals contradict, or -1.
  DESCENT_COLD Index find_wrong_column() {
    constexpr W least_share = 0.01;
    constexpr W longer = 16;  // than a difference step, which is the second probe
    for (Index j = 0; j < f_.size; ++j) {
      const auto misfit_at = [&](W k) {
        return misfit(j, j + 1, static_cast<T>(k * longer), least_share);
      };
      const W first = misfit_at(1);
      if (first > 0 && is_slope_wrong<W>(first, {1 / longer}, misfit_at)) return j;
    }
    return -1;
  }

 private:
  /// The norm of what the Jacobian misses over `steps` difference steps in a range of variables, or
  /// 0 if that is less than a share of the change.
  W misfit(Index begin, Index end, T steps, W least_share) {
    const T* const x = f_.iterate.x;
    T* const moved = f_.trial.x;
    std::copy_n(x, f_.size, moved);
    for (Index j = begin; j < end; ++j) {
      const T step = product(steps, Probes<T>::step_for(x[j], scale_[j]));
      moved[j] += f_.bounds.highest(j) - x[j] > x[j] - f_.bounds.lowest(j) ? step : -step;
      if (!f_.bounds.contains(j, moved[j])) moved[j] = x[j];
    }
    if (!f_.evaluate()) return 0;
    W misfits = 0;
    W changes = 0;
    for (Index i = 0; i < latest_.rows; ++i) {
      const W change = W{latest_.r[i]} - residuals_[0][i];
      if (latest_.weight(i) == 0 || change == 0) continue;
      W missed = change;
      for (Index j = begin; j < end; ++j)
        missed -= product<W>(latest_.slope(i, j), moved[j] - x[j]);
      misfits += product(latest_.weight(i) * missed, missed);
      changes += product(latest_.weight(i) * change, change);
    }
    return is_finite(misfits) && misfits > least_share * least_share * changes ? std::sqrt(misfits)
                                                                               : 0;
  }

  Evaluator<T>& f_;
  const Residuals<T>& latest_;
  const T* scale_;
  Table<T> residuals_;  // at the iterate
};

}  // namespace descent::detail
