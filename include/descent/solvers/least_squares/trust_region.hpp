#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "descent/solvers/least_squares/linear_model.hpp"

// The step s that minimizes |b + R s|² with |D s| within a radius, and x + s within the box (Moré,
// "The Levenberg-Marquardt algorithm: implementation and theory", 1978). D holds the largest norm
// that each column of the Jacobian has had. All is computed in u = D s, where R becomes R D⁻¹.

namespace descent::detail {

/// Of a step's actual decrease to the predicted one: above this the model is good, and below its
/// complement poor.
template <Real W>
inline constexpr W good_ratio = 0.75;

template <Real T>
class TrustRegion {
  using W = Wide<T>;

 public:
  TrustRegion(Workspace& workspace, LinearModel<T>& model, const Box<T>& box)
      : model_(model),
        box_(box),
        size_(model.size()),
        damped_(workspace, size_),
        vectors_(workspace, size_, 6) {
    forget();
  }

  /// Finds the Gauss-Newton step from x, in the variables that no bound holds.
  void start_at(const T* x, const T* g) {
    x_ = x;
    g_ = g;
    for (Index j = 0; j < size_; ++j) scaling_[j] = (std::max)(scaling_[j], model_.norm(j));
    floor_ = 0;
    solve_undamped();
    for (Index j = 0; j < size_; ++j) {
      if (is_free(j) && !(std::abs(damped_[j][j]) > model_.rank_tolerance() * relative_norm(j))) {
        floor_ = model_.rank_tolerance();
      }
    }
    is_regular_ = floor_ == 0;
    if (!is_regular_) solve(0);
    for (Index j = 0; j < size_; ++j) is_regular_ = is_regular_ && (is_free(j) || is_held(j));
    decrease_ = decrease_over(scaled_step_);
  }

  /// Replaces the step by the best one within the radius and the box.
  void restrict() {
    if (radius_ == 0) radius_ = first_radius();
    restrict_to(radius_);
  }

  /// The same within another radius.
  void restrict_to(W radius) {
    constexpr int most_trials = 16;
    constexpr W slack = 1.1;
    const bool was_undamped = is_undamped_;
    if (!was_undamped) solve_undamped();
    damping_ = 0;
    // Newton's method on 1 / |u(λ)|, which rises to its root from λ = 0.
    for (int trial = 0; trial < most_trials; ++trial) {
      const W length = norm_of(scaled_step_);
      if (is_finite(length) && length / slack <= radius) break;
      for (Index j = 0; j < size_; ++j) scratch_[j] = static_cast<T>(scaled_step_[j] / length);
      damped_.solve_transposed(scratch_);
      const W change = ((length / radius) - 1) / dot(scratch_, scratch_, size_);
      const W most = std::sqrt(static_cast<W>(size_)) * residual_norm() / radius;
      damping_ = is_finite(change) && change > 0 ? (std::min)(damping_ + change, most) : most;
      solve(damping_);
    }
    if (box_) keep_within_box();
    if (!was_undamped || is_damped() || box_) decrease_ = decrease_over(scaled_step_);
  }

  /// Follows the ratio of the step's actual decrease to the predicted one.
  void update_radius(W ratio) {
    const W length = scaled_length();
    if (ratio < 1 - good_ratio<W>) {
      radius_ = (std::min)(radius_, length) * (ratio < -1 ? 0.25 : 0.5);
    } else if (ratio > good_ratio<W> || damping_ == 0) {
      radius_ = 2 * length;
    }
  }

  /// Halves the reach of the region in one variable.
  void restrain(Index j) {
    scaling_[j] *= 2;
    is_undamped_ = false;
  }

  void take_scaling(const TrustRegion& other) { std::copy_n(other.scaling_, size_, scaling_); }

  /// After a move that was not this model's.
  void forget() {
    radius_ = 0;
    std::fill_n(scaling_, size_, T{0});
  }

  /// Writes x + s. A step to a bound ends exactly on it.
  void move(T* to) const {
    for (Index j = 0; j < size_; ++j) {
      to[j] = x_[j] + step()[j];
      if (!box_ || step()[j] == 0) continue;
      if (scaled_step_[j] <= room(box_.lower, j) || to[j] < box_.lower[j]) to[j] = box_.lower[j];
      if (scaled_step_[j] >= room(box_.upper, j) || to[j] > box_.upper[j]) to[j] = box_.upper[j];
    }
  }

  /// Entry j of D. It is 0 just if the column has been 0 since `forget`.
  [[nodiscard]] T scaling(Index j) const { return scaling_[j]; }
  [[nodiscard]] const T* step() const { return step_; }
  [[nodiscard]] W predicted_decrease() const { return decrease_; }
  [[nodiscard]] W scaled_length() const { return norm_of(scaled_step_); }
  [[nodiscard]] bool is_damped() const { return damping_ > 0; }

  // The rest describes the Gauss-Newton step, until `restrict` is called.

  /// Whether the Jacobian has full rank in the variables that no bound holds.
  [[nodiscard]] bool is_regular() const { return is_regular_; }
  /// Whether any variable stays where it is.
  [[nodiscard]] bool holds_any() const {
    return std::find(inverse_scaling_, inverse_scaling_ + size_, T{0}) != inverse_scaling_ + size_;
  }
  [[nodiscard]] bool is_free(Index j) const { return inverse_scaling_[j] != 0; }
  [[nodiscard]] const Triangle<T>& scaled_triangle() const { return damped_; }
  /// |E R⁻¹|², for the error E that differences leave in the Jacobian. E moves the step by about
  /// |E R⁻¹| standard errors.
  W squared_jacobian_error() {
    W sum = 0;
    for (Index j = 0; j < size_; ++j) {
      if (model_.error(j) == 0 || !is_free(j)) continue;
      std::fill_n(scratch_, size_, T{0});
      scratch_[j] = model_.error(j) * inverse_scaling_[j];
      damped_.solve_transposed(scratch_);
      sum += dot(scratch_, scratch_, size_);
    }
    return sum;
  }

 private:
  [[nodiscard]] W norm_of(const T* v) const { return std::sqrt(dot(v, v, size_)); }
  [[nodiscard]] T relative_norm(Index j) const { return model_.norm(j) * inverse_scaling_[j]; }
  [[nodiscard]] T room(const Limit<T>& limit, Index j) const {
    return product(limit[j] - x_[j], scaling(j));
  }
  [[nodiscard]] bool is_held(Index j) const {
    return box_ && (box_.lower[j] == box_.upper[j] || (g_[j] != 0 && box_.blocks(j, x_[j], g_[j])));
  }

  W residual_norm() {
    for (Index k = 0; k < size_; ++k) scratch_[k] = model_.triangle()[k][size_];
    return norm_of(scratch_);
  }

  /// The size of x, or where that is lost in the residuals, as for x = 0, theirs.
  W first_radius() {
    for (Index j = 0; j < size_; ++j) scratch_[j] = scaling(j) * x_[j];
    const W size = norm_of(scratch_);
    const W residuals = residual_norm();
    return size > root_of_epsilon<T>(2) * residuals ? size : residuals;
  }

  void solve_undamped() {
    for (Index j = 0; j < size_; ++j) {
      // A column that has fallen to a rounding error of its former self is as good as 0.
      const bool vanished = model_.norm(j) <= (epsilon_of<T> * scaling(j)) + smallest_normal<T>;
      inverse_scaling_[j] = vanished || is_held(j) ? 0 : 1 / scaling(j);
      scaled_step_[j] = 0;
    }
    solve(0);
  }

  /// Minimizes |b + R s|² + λ|u|² over the free variables, as the QR factorization of R on √λ I.
  void solve(W damping) {
    const Triangle<T>& r = model_.triangle();
    const T* const inverse = inverse_scaling_;
    is_undamped_ = damping == 0;
    if (damping == 0 && floor_ == 0 && !holds_any()) {
      for (Index k = 0; k < size_; ++k) {
        for (Index j = k; j < size_; ++j) damped_[k][j] = r[k][j] * inverse[j];
        damped_[k][size_] = r[k][size_];
      }
    } else {
      stack(damping);
    }
    for (Index j = 0; j < size_; ++j) scratch_[j] = -damped_[j][size_];
    damped_.solve(scratch_);
    for (Index j = 0; j < size_; ++j) {
      if (is_free(j)) scaled_step_[j] = scratch_[j];
    }
  }

  void stack(W damping) {
    const Triangle<T>& r = model_.triangle();
    RowBlock<T>& block = model_.scratch();
    damped_.set_zero();
    for (Index j = 0; j < size_; ++j) {
      const W least = product<W>(W{floor_} * relative_norm(j), relative_norm(j));
      damped_[j][j] = is_free(j) ? static_cast<T>(std::sqrt(damping + least)) : 1;
      scratch_[j] = is_free(j) ? 0 : unscaled(scaled_step_, j);
    }
    for (Index first = 0; first < size_; first += block.capacity()) {
      const Index count = (std::min)(block.capacity(), size_ - first);
      block.start(count, size_ + 1);
      for (Index i = 0; i < count; ++i) {
        const T* row = r[first + i];
        for (Index j = 0; j < size_; ++j) block[j][i] = row[j] * inverse_scaling_[j];
        block[size_][i] = row[size_] + r.row_times(first + i, scratch_);
      }
      damped_.absorb(block);
    }
  }

  [[nodiscard]] T unscaled(const T* u, Index j) const { return u[j] == 0 ? 0 : u[j] / scaling(j); }

  /// Of the model over the scaled step u, which it leaves unscaled as the step.
  W decrease_over(const T* u) {
    for (Index j = 0; j < size_; ++j) step_[j] = unscaled(u, j);
    W decrease = 0;
    for (Index k = 0; k < size_; ++k) {
      const W change = model_.triangle().row_times(k, step());
      decrease -= product(change, (2 * W{model_.triangle()[k][size_]}) + change);
    }
    return decrease;
  }

  /// Projects the scaled step into the box, as the scratch vector. Returns the first variable to
  /// cross a bound on the way from the feasible step, or -1, and at what share of the way.
  std::pair<Index, T> project() {
    const T* const u = scaled_step_;
    T share = 1;
    Index first = -1;
    for (Index j = 0; j < size_; ++j) {
      scratch_[j] = u[j];
      if (!is_free(j)) continue;
      scratch_[j] = std::clamp(u[j], room(box_.lower, j), room(box_.upper, j));
      if (!is_finite(u[j]) || scratch_[j] == u[j]) continue;
      const T reach = (scratch_[j] - feasible_[j]) / (u[j] - feasible_[j]);
      if (first < 0 || reach < share) {
        share = reach;
        first = j;
      }
    }
    return {first, share};
  }

  /// Fixes variables on the bounds that they cross, and solves for the others, until none crosses.
  /// It fixes all at once if that is no worse than stopping at the first, so the model never rises.
  void keep_within_box() {
    T* const u = scaled_step_;
    std::fill_n(feasible_, size_, T{0});
    for (;;) {
      const auto [first, share] = project();
      if (first < 0) return;
      for (Index j = 0; j < size_; ++j) feasible_[j] += product(share, u[j] - feasible_[j]);
      feasible_[first] = scratch_[first];
      const bool fixes_all = decrease_over(scratch_) >= decrease_over(feasible_);
      if (fixes_all) std::copy_n(scratch_, size_, feasible_);
      for (Index j = 0; j < size_; ++j) {
        if (j == first || (fixes_all && feasible_[j] != u[j])) inverse_scaling_[j] = 0;
        u[j] = feasible_[j];
      }
      solve(damping_);
      is_undamped_ = false;
    }
  }

  LinearModel<T>& model_;
  Box<T> box_;
  Index size_;
  const T* x_ = nullptr;
  const T* g_ = nullptr;
  Triangle<T> damped_;
  Table<T> vectors_;
  T* scaling_ = vectors_[0];          // D
  T* scaled_step_ = vectors_[1];      // u
  T* step_ = vectors_[2];             // s
  T* inverse_scaling_ = vectors_[3];  // 0 for a variable that stays where it is
  T* feasible_ = vectors_[4];         // a scaled step within the box
  T* scratch_ = vectors_[5];
  W radius_ = 0;   // 0 until the first step
  W damping_ = 0;  // λ
  T floor_ = 0;    // the damping that a singular Jacobian always gets
  W decrease_ = 0;
  bool is_regular_ = false;
  bool is_undamped_ = false;
};

}  // namespace descent::detail
