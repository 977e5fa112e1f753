#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/least_squares/steps.hpp"
#include "descent/support/random.hpp"

namespace descent::detail {

/// Shows that the Hessian H is positive definite because it is near 2 J'J, which takes one
/// evaluation where the stopping test takes 2n. Half of H is R'(I + M) R, so a saddle needs an
/// eigenvalue of M below -1, and then powers of M cannot shrink a random vector.
template <Real T, class Model>
class CurvatureCheck {
  using W = Wide<T>;
  using At = typename Model::At;

 public:
  /// The latest evaluation must be the iterate's.
  CurvatureCheck(Evaluator<T>& f, const At& latest, FitSteps<T, Model>& steps)
      : f_(f),
        latest_(latest),
        steps_(steps),
        at_x_(f.workspace, latest.rows),
        vectors_(f.workspace, system_.rows(), 3) {
    std::copy_n(latest.r, latest.rows, at_x_[0]);
  }

  bool passes() {
    // The vector of a sparse fit is longer, and the stopping test costs it more.
    constexpr int most_powers = Model::is_sparse ? 12 : 4;
    constexpr W small_enough = 1.0 / 32;  // of entries that are near 1 at first
    SplitMix64 random(0);
    for (Index j = 0; j < system_.rows(); ++j) {
      z_[j] = system_.is_active(j) ? static_cast<T>(random.near_unit()) : 0;
      step_[j] = 0;
    }
    for (int power = 0;; ++power) {
      const W length = std::sqrt(dot(z_, z_, system_.rows()));
      if (!is_finite(length)) return false;
      if (length <= small_enough) return true;
      if (power == most_powers ||
          !multiply(static_cast<T>(latest_.noise.probe_change() / length))) {
        return false;
      }
    }
  }

  /// Whether the Jacobian explains the last probe so well that no column can be wrong. That saves
  /// the evaluations of a JacobianCheck. It can be asked once.
  bool confirms_jacobian() {
    W weakest = largest_finite<W>;
    for (Index j = 0; j < f_.size; ++j) {
      if (f_.bounds.lowest(j) == f_.bounds.highest(j)) continue;
      weakest = (std::min<W>)(weakest, steps_.model().norm(j) * std::abs(step_[j]));
    }
    return weakest > 0 && latest_.misfit(at_x_[0], step_) <= column_tolerance<W> * weakest;
  }

 private:
  /// z becomes M z, by a probe that changes the residuals by `share` z. Returns false if a bound or
  /// a limit is in the way.
  bool multiply(T share) {
    const TrustRegion<T, Model>& region = steps_.region();
    const T* const x = f_.iterate.x;
    std::copy_n(z_, system_.rows(), last_z_);
    system_.solve(z_);
    for (Index j = 0; j < f_.size; ++j) {
      f_.trial.x[j] = x[j] + (region.is_free(j) ? product(share, z_[j] / region.scaling(j)) : 0);
      if (!is_finite(f_.trial.x[j]) || !f_.bounds.contains(j, f_.trial.x[j])) return false;
      step_[j] = f_.trial.x[j] - x[j];
    }
    if (!steps_.evaluate()) return false;
    // For squares, R'M R s is the change of J' times the residuals at x, so their noise drops out.
    // A robust loss has a curvature of its own, which only the new residuals show.
    At there = latest_;
    if (!there.loss.is_robust()) there.r = at_x_[0];
    there.gradient(z_);
    for (Index j = 0; j < f_.size; ++j) {
      z_[j] = region.is_free(j) ? (z_[j] - f_.iterate.g[j]) / 2 / region.scaling(j) / share : 0;
    }
    system_.solve_transposed(z_);
    for (Index k = 0; there.loss.is_robust() && k < system_.rows(); ++k) z_[k] -= last_z_[k];
    return true;
  }

  Evaluator<T>& f_;
  const At& latest_;
  FitSteps<T, Model>& steps_;
  typename Model::System& system_ = steps_.region().system();
  Table<T> at_x_;  // the residuals
  Table<T> vectors_;
  T* z_ = vectors_[0];
  T* step_ = vectors_[1];
  T* last_z_ = vectors_[2];
};

}  // namespace descent::detail
