#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/least_squares/linear_model.hpp"

namespace descent::detail {

/// The arrays of a trust region, which its System reads and writes.
template <Real T>
struct ScaledVariables {
  const T* scaling;          ///< D
  const T* inverse_scaling;  ///< 0 for a variable that stays where it is
  T* step;                   ///< u = D s
  T* scratch;

  [[nodiscard]] bool is_free(Index j) const { return inverse_scaling[j] != 0; }
  [[nodiscard]] T unscaled(const T* u, Index j) const { return u[j] == 0 ? 0 : u[j] / scaling[j]; }
};

/// The equations of a step for a dense Jacobian. Its R is the triangle of the latest solve, so R'R
/// is D⁻¹J'J D⁻¹ + λI in the free variables.
template <Real T>
class DampedTriangle {
  using W = Wide<T>;

 public:
  DampedTriangle(Workspace& workspace, LinearModel<T>& model, const ScaledVariables<T>& variables)
      : model_(model), v_(variables), size_(model.size()), damped_(workspace, size_) {}

  /// Minimizes |b + R s|² + λ|u|² over the free variables, as the QR factorization of R on √λ I.
  void solve_damped(W damping) {
    const Triangle<T>& r = model_.triangle();
    const T* const inverse = v_.inverse_scaling;
    if (damping == 0 && floor_ == 0 && !holds_any()) {
      for (Index k = 0; k < size_; ++k) {
        for (Index j = k; j < size_; ++j) damped_[k][j] = r[k][j] * inverse[j];
        damped_[k][size_] = r[k][size_];
      }
    } else {
      stack(damping);
    }
    for (Index j = 0; j < size_; ++j) v_.scratch[j] = -damped_[j][size_];
    damped_.solve(v_.scratch);
    for (Index j = 0; j < size_; ++j) {
      if (v_.is_free(j)) v_.step[j] = v_.scratch[j];
    }
  }

  void forget_rank() { floor_ = 0; }

  /// After an undamped solve. If the answer is no, it solves again with the least damping.
  bool has_full_rank() {
    for (Index j = 0; j < size_; ++j) {
      if (v_.is_free(j) &&
          !(std::abs(damped_[j][j]) > model_.rank_tolerance() * relative_norm(j))) {
        floor_ = model_.rank_tolerance();
      }
    }
    if (floor_ != 0) solve_damped(0);
    return floor_ == 0;
  }

  /// Whether R will serve for another gradient.
  [[nodiscard]] bool is_reusable() const { return !holds_any(); }

  /// Of the model, over a step that is not scaled.
  [[nodiscard]] W decrease(const T* step) const {
    W decrease = 0;
    for (Index k = 0; k < size_; ++k) {
      const W change = model_.triangle().row_times(k, step);
      decrease -= product(change, (2 * W{model_.triangle()[k][size_]}) + change);
    }
    return decrease;
  }

  /// At least the norm of the residuals that a step can remove.
  W residual_norm() {
    for (Index k = 0; k < size_; ++k) v_.scratch[k] = model_.triangle()[k][size_];
    return std::sqrt(dot(v_.scratch, v_.scratch, size_));
  }

  /// The rows of R, and whether one takes part.
  [[nodiscard]] Index rows() const { return size_; }
  [[nodiscard]] bool is_active(Index k) const { return v_.is_free(k); }
  [[nodiscard]] T pivot(Index j) const { return std::abs(damped_[j][j]); }

  /// z becomes R⁻¹z, or R⁻ᵀz.
  void solve(T* z) const { damped_.solve(z); }
  void solve_transposed(T* z) const { damped_.solve_transposed(z); }
  /// |R⁻ᵀu|². It may overwrite u.
  W inverse_form(T* u) const { return damped_.solve_transposed(u), dot(u, u, size_); }

  /// |E R⁻¹|², for the error E that differences leave in the Jacobian. E moves the step by about
  /// |E R⁻¹| standard errors.
  W squared_jacobian_error() {
    W sum = 0;
    for (Index j = 0; j < size_; ++j) {
      if (model_.error(j) == 0 || !v_.is_free(j)) continue;
      std::fill_n(v_.scratch, size_, T{0});
      v_.scratch[j] = model_.error(j) * v_.inverse_scaling[j];
      sum += inverse_form(v_.scratch);
    }
    return sum;
  }

 private:
  [[nodiscard]] T relative_norm(Index j) const { return model_.norm(j) * v_.inverse_scaling[j]; }
  [[nodiscard]] bool holds_any() const {
    return std::find(v_.inverse_scaling, v_.inverse_scaling + size_, T{0}) !=
           v_.inverse_scaling + size_;
  }

  void stack(W damping) {
    const Triangle<T>& r = model_.triangle();
    RowBlock<T>& block = model_.scratch();
    damped_.set_zero();
    for (Index j = 0; j < size_; ++j) {
      const W least = product<W>(W{floor_} * relative_norm(j), relative_norm(j));
      damped_[j][j] = v_.is_free(j) ? static_cast<T>(std::sqrt(damping + least)) : 1;
      v_.scratch[j] = v_.is_free(j) ? 0 : v_.unscaled(v_.step, j);
    }
    for (Index first = 0; first < size_; first += block.capacity()) {
      const Index count = (std::min)(block.capacity(), size_ - first);
      block.start(count, size_ + 1);
      for (Index i = 0; i < count; ++i) {
        const T* row = r[first + i];
        for (Index j = 0; j < size_; ++j) block[j][i] = row[j] * v_.inverse_scaling[j];
        block[size_][i] = row[size_] + r.row_times(first + i, v_.scratch);
      }
      damped_.absorb(block);
    }
  }

  LinearModel<T>& model_;
  const ScaledVariables<T>& v_;
  Index size_;
  Triangle<T> damped_;
  T floor_ = 0;  // the damping that a singular Jacobian always gets
};

}  // namespace descent::detail
