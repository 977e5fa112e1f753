#pragma once

#include <algorithm>
#include <cmath>

#include "descent/support/random.hpp"
#include "descent/termination/local_model.hpp"

// The second-order conditions for many variables, by preconditioned conjugate gradients on
// differences of the gradient (Nocedal and Wright, algorithm 7.1). From g they give the Newton
// step. From a random vector they are Lanczos's method, and find negative curvature that g, which
// stays in any symmetric subspace, cannot.

namespace descent::detail {

template <Real T>
class KrylovHessian {
  using W = Wide<T>;

 public:
  explicit KrylovHessian(LocalModel<T>& model)
      : model_(model), size_(model.f.size), vectors_(model.f.workspace, size_, 6) {}

  /// Estimates the response of every variable from random probes, and corrects the scales.
  void measure_axes() {
    T* guess = residual_;
    for (Index i = 0; i < size_; ++i) guess[i] = model_.axes.scale(i);
    // Among many variables some are small by accident, so first none counts as less than the mean.
    W sum = 0;
    for (Index i = 0; i < size_; ++i) sum += (std::min)(guess[i], T{1});
    const auto mean = static_cast<T>(sum / static_cast<W>(size_));
    const auto measure = [&](T floor) {
      for (Index i = 0; i < size_; ++i) {
        if (guess[i] == 0) continue;
        model_.axes.set_scale(
            i, floor < mean ? guess[i] * (floor / mean) : (std::max)(guess[i], floor));
      }
      randomize_direction();
      return model_.probes.multiply(direction_, change_, scratch_);
    };
    const Curvature<T> c = resolve_curvature<T>(mean, model_.values.negligible(), measure);
    model_.values.record(model_.probes, direction_, c);

    // In one probe the terms of a row may cancel.
    constexpr int samples = 3;
    for (int k = 0; k < samples; ++k) {
      if (k > 0) randomize_direction();
      if (k > 0 && !model_.probes.probe(direction_, 1, change_).finite) return;
      for (Index i = 0; i < size_; ++i) {
        if (model_.axes.is_free(i)) model_.axes.record_response(i, change_[i], direction_[i]);
      }
    }
  }

  /// Finds the Newton step, or a lower point. Returns whether both runs have converged within their
  /// steps.
  bool solve(Index newton_steps, Index random_steps) {
    // An inexact Newton step: the residual falls by this factor.
    constexpr W forcing = 1.0 / 16;
    for (Index i = 0; i < size_; ++i) {
      // A slope without curvature gets a step of its variable's scale.
      const T response = (std::max)(model_.axes.response(i), std::abs(model_.point.g[i]));
      const bool responds = model_.axes.is_free(i) && response > smallest_normal<T>;
      preconditioner_[i] =
          responds ? (std::min)(model_.axes.scale(i) / response, largest_finite<T>) : 0;
      residual_[i] = responds ? model_.point.g[i] : 0;
      random_residual_[i] = responds ? random_number() / std::sqrt(preconditioner_[i]) : 0;
    }
    // One eigenvector holds about 1 / n of a random vector's squared norm.
    const W one_eigenvector = 1 / (4 * static_cast<W>(size_));
    has_newton_step_ = conjugate_gradients(residual_, newton_steps, forcing * forcing);
    if (!has_newton_step_) return false;
    const bool converged = conjugate_gradients(random_residual_, random_steps, one_eigenvector);
    for (Index i = 0; i < size_ && !model_.is_decided(); ++i) {
      // A variable that hardly affects f does not count in the residual's norm.
      if (model_.axes.response(i) > 0)
        model_.add_move(i, -product(preconditioner_[i], residual_[i]));
    }
    return converged;
  }

  [[nodiscard]] bool has_newton_step() const { return has_newton_step_; }

 private:
  /// d'Hd if H were the inverse of the preconditioner.
  [[nodiscard]] W typical_curvature(const T* d) const {
    W sum = 0;
    for (Index i = 0; i < size_; ++i) {
      if (preconditioner_[i] > 0) sum += product<W>(d[i] / preconditioner_[i], d[i]);
    }
    return sum;
  }

  /// From 1 to 2 in size, with either sign.
  T random_number() {
    const std::uint64_t bits = random_.next();
    const T magnitude = 1 + (static_cast<T>(bits >> 48U) / 65536);
    return (bits & 1U) == 0 ? magnitude : -magnitude;
  }

  /// Moves each free variable by about a difference step, away from a bound that is near.
  void randomize_direction() {
    for (Index i = 0; i < size_; ++i) {
      const T move = model_.axes.is_free(i) ? random_number() * model_.axes.step(i) : 0;
      const T there = model_.point.x[i] + move;
      const bool inside = model_.f.box.contains(i, there);
      direction_[i] = inside ? move : -move;
    }
  }

  /// Scales a vector, and zeroes the variables that the runs leave out.
  void keep_responding(T* vector, T factor) const {
    for (Index i = 0; i < size_; ++i) vector[i] = preconditioner_[i] > 0 ? vector[i] * factor : 0;
  }

  /// Writes H s to `change_` and returns s'Hs, or 0, for s = `length` times the direction. The part
  /// of s that a bound cuts off is probed the other way.
  W multiply(T length) {
    Probes<T>& probes = model_.probes;
    const Probe<T> probe = probes.probe(direction_, length, change_);
    if (!probe.finite || !probe.is_clipped) return probe.finite ? probe.curvature : 0;
    for (Index i = 0; i < size_; ++i) {
      const T there = model_.f.trial.x[i];
      const T rest = product(length, direction_[i]) - (there - model_.point.x[i]);
      scratch_[i] = model_.f.box.touches(i, there) ? rest : 0;
    }
    if (!probes.probe(scratch_, -1).finite) return 0;
    for (Index i = 0; i < size_; ++i) change_[i] -= probes.gradient()[i] - model_.point.g[i];
    return length * dot(direction_, change_, size_);
  }

  /// Runs on `source` until its squared norm has fallen by `reduction`, and says whether it has.
  /// Every direction also adds its term to the Newton step.
  bool conjugate_gradients(T* source, Index steps, W reduction) {
    T* d = direction_;
    T* z = scratch_;
    constexpr W null_curvature = 16 * Probes<T>::relative_step;  // near the error of a product
    std::fill_n(d, size_, T{0});
    W target = 0;
    W last_norm = 0;
    W least_eigenvalue = 1;
    for (Index k = 0; !model_.is_decided(); ++k) {
      for (Index i = 0; i < size_; ++i) z[i] = preconditioner_[i] * source[i];
      const W norm = dot(z, source, size_);
      if (k == 0) target = reduction * norm;
      // The error is the residual over the least eigenvalue. The largest is about 1.
      if (!(norm > target * least_eigenvalue)) break;
      if (k == steps) return false;
      const auto beta = static_cast<T>(k == 0 ? 0 : norm / last_norm);
      for (Index i = 0; i < size_; ++i) d[i] = product(beta, d[i]) - z[i];
      last_norm = norm;

      const T length = 1 / model_.axes.length_in_steps(d);
      const W curvature = multiply(length) / length / length;
      if (!(curvature > 0)) {
        model_.add_flat_direction(d, residual_);
        model_.search_along(d, curvature);
        break;
      }
      // On a singular H the random run cannot converge. It turns into the null space, which it
      // reaches later than any direction of negative curvature.
      if (source != residual_ && curvature <= null_curvature * typical_curvature(d)) break;
      keep_responding(change_, 1 / length);
      if (source == residual_) least_eigenvalue = (std::min)(least_eigenvalue, curvature / norm);
      const W slope = dot(d, residual_, size_);
      model_.add_newton_term(d, slope, curvature);
      add_multiple(residual_, -slope / curvature, change_, size_);
      if (source == residual_) continue;
      add_multiple(source, -dot(d, source, size_) / curvature, change_, size_);
    }
    return true;
  }

  LocalModel<T>& model_;
  Index size_;
  Table<T> vectors_;
  T* residual_ = vectors_[0];  // of the Newton step
  T* random_residual_ = vectors_[1];
  T* preconditioner_ = vectors_[2];
  T* direction_ = vectors_[3];
  T* change_ = vectors_[4];
  T* scratch_ = vectors_[5];
  SplitMix64 random_{0};
  bool has_newton_step_ = false;
};

}  // namespace descent::detail
