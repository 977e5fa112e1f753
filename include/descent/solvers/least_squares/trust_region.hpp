#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "descent/solvers/least_squares/damped_triangle.hpp"

// The step s that minimizes |r + J s|² with |D s| within a radius, and x + s within the box (Moré,
// "The Levenberg-Marquardt algorithm: implementation and theory", 1978). D holds the largest norm
// that each column of the Jacobian has had. All is computed in u = D s. The model
// is dense or sparse, and its System solves for u.

namespace descent::detail {

/// Of a step's actual decrease to the predicted one: above this the model is good, and below its
/// complement poor.
template <Real W>
inline constexpr W good_ratio = 0.75;

template <Real T, class Model = LinearModel<T>>
class TrustRegion {
  using W = Wide<T>;

 public:
  TrustRegion(Workspace& workspace, Model& model, const Box<T>& box)
      : model_(model),
        box_(box),
        size_(model.size()),
        vectors_(workspace, size_, 6),
        system_(workspace, model, variables_) {
    forget();
  }

  /// Finds the Gauss-Newton step from x, in the variables that no bound holds.
  void start_at(const T* x, const T* g) {
    x_ = x;
    g_ = g;
    for (Index j = 0; j < size_; ++j) scaling_[j] = (std::max)(scaling_[j], model_.norm(j));
    system_.forget_rank();
    if constexpr (outdoes_jacobian) has_null_space_ = has_null_space_ || model_.nullity() > 0;
    solve_undamped();
    is_regular_ = system_.has_full_rank();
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
    constexpr W slack = Model::is_sparse ? 1.5 : 1.1;  // a sparse trial costs as much as a step
    const bool was_undamped = is_undamped_;
    if (!Model::is_sparse || !resume_damping(radius, slack)) {
      if (!was_undamped) solve_undamped();
      damping_ = 0;
    }
    // Newton's method on 1 / |u(λ)|, which rises to its root from λ = 0.
    for (int trial = 0; trial < most_trials; ++trial) {
      const W length = norm_of(scaled_step_);
      if (is_finite(length) && length / slack <= radius) break;
      for (Index j = 0; j < size_; ++j) scratch_[j] = static_cast<T>(scaled_step_[j] / length);
      const W change = ((length / radius) - 1) / system_.inverse_form(scratch_);
      const W most = std::sqrt(static_cast<W>(size_)) * system_.residual_norm() / radius;
      damping_ = is_finite(change) && change > 0 ? (std::min)(damping_ + change, most) : most;
      solve(damping_);
    }
    if constexpr (Model::is_sparse) damped_length_ = scaled_length();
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
    if constexpr (Model::is_sparse) damping_ = 0;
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
  [[nodiscard]] bool is_free(Index j) const { return variables_.is_free(j); }
  [[nodiscard]] typename Model::System& system() { return system_; }

 private:
  /// Whether the equations are more precise than J, as those of a sparse fit in float are.
  static constexpr bool outdoes_jacobian = Model::is_sparse && !std::is_same_v<T, W>;

  [[nodiscard]] W norm_of(const T* v) const { return std::sqrt(dot(v, v, size_)); }
  [[nodiscard]] T room(const Limit<T>& limit, Index j) const {
    return product(limit[j] - x_[j], scaling(j));
  }
  [[nodiscard]] bool is_held(Index j) const {
    if constexpr (Model::is_sparse) {
      if (scaling_[j] == 0 && model_.is_unused(j)) return true;
    }
    return box_ && (box_.lower[j] == box_.upper[j] || (g_[j] != 0 && box_.blocks(j, x_[j], g_[j])));
  }

  /// The size of x, or where that is lost in the residuals, as for x = 0, theirs.
  W first_radius() {
    for (Index j = 0; j < size_; ++j) scratch_[j] = scaling(j) * x_[j];
    const W size = norm_of(scratch_);
    const W residuals = system_.residual_norm();
    return size > root_of_epsilon<T>(2) * residuals ? size : residuals;
  }

  /// If the last step was damped and this one must be, solves with a λ from the last. Newton's
  /// method takes several factorizations to get there from 0. Among many variables, λ goes about as
  /// 1 / |u|².
  bool resume_damping(W radius, W slack) {
    if (damping_ == 0 || (is_undamped_ && scaled_length() / slack <= radius)) return false;
    constexpr int most_trials = 4;
    choose_free();
    W length = damped_length_;
    for (int trial = 0; trial == 0 || (trial < most_trials && slack * length < radius); ++trial) {
      damping_ *= (length / radius) * (length / radius);
      if (!is_finite(damping_)) damping_ = 0;
      solve(damping_);
      length = scaled_length();
    }
    return true;
  }

  void solve_undamped() {
    choose_free();
    solve(0);
  }

  void choose_free() {
    for (Index j = 0; j < size_; ++j) {
      // A column that has fallen to a rounding error of its former self is as good as 0.
      const bool vanished = model_.norm(j) <= (epsilon_of<T> * scaling(j)) + smallest_normal<T>;
      inverse_scaling_[j] = vanished || is_held(j) ? 0 : 1 / scaling(j);
      scaled_step_[j] = 0;
    }
  }

  /// Minimizes |r + J s|² + λ|u|² over the free variables.
  void solve(W damping) {
    is_undamped_ = damping == 0;
    system_.solve_damped(damping);
    // The rounding of J gives a null vector a slope of up to that share of |r|, which an undamped
    // step would follow far. With this λ it moves less than the size of x.
    if constexpr (outdoes_jacobian) {
      if (has_null_space_ && damping == 0 && system_.residual_norm() > 0 &&
          !system_.has_full_rank())
        system_.solve_damped(model_.rounding() * system_.residual_norm() / first_radius());
    }
  }

  /// Of the model over the scaled step u, which it leaves unscaled as the step.
  W decrease_over(const T* u) {
    for (Index j = 0; j < size_; ++j) step_[j] = variables_.unscaled(u, j);
    return system_.decrease(step_);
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

  /// Halves the way from the feasible step to the scaled step, until its projection gains at least
  /// `decrease`. Among many variables, a factorization for each bound would take too long.
  bool search_projections(W decrease) {
    constexpr int most_halvings = 32;
    for (int k = 0; k < most_halvings; ++k) {
      for (Index j = 0; j < size_; ++j)
        scaled_step_[j] = feasible_[j] + ((scaled_step_[j] - feasible_[j]) / 2);
      project();
      if (decrease_over(scratch_) >= decrease) return true;
    }
    return false;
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
      const W at_first = decrease_over(feasible_);
      bool fixes_all = decrease_over(scratch_) >= at_first;
      if constexpr (Model::is_sparse) fixes_all = fixes_all || search_projections(at_first);
      if (fixes_all) std::copy_n(scratch_, size_, feasible_);
      for (Index j = 0; j < size_; ++j) {
        if (j == first || (fixes_all && feasible_[j] != u[j])) inverse_scaling_[j] = 0;
        u[j] = feasible_[j];
      }
      solve(damping_);
      is_undamped_ = false;
    }
  }

  Model& model_;
  Box<T> box_;
  Index size_;
  const T* x_ = nullptr;
  const T* g_ = nullptr;
  Table<T> vectors_;
  T* scaling_ = vectors_[0];          // D
  T* scaled_step_ = vectors_[1];      // u
  T* step_ = vectors_[2];             // s
  T* inverse_scaling_ = vectors_[3];  // 0 for a variable that stays where it is
  T* feasible_ = vectors_[4];         // a scaled step within the box
  T* scratch_ = vectors_[5];
  ScaledVariables<T> variables_{scaling_, inverse_scaling_, scaled_step_, scratch_};
  typename Model::System system_;
  W radius_ = 0;         // 0 until the first step
  W damping_ = 0;        // λ
  W damped_length_ = 0;  // of the step that a sparse model has found for it
  W decrease_ = 0;
  bool is_regular_ = false;
  bool is_undamped_ = false;
  bool has_null_space_ = false;  // at any iterate so far
};

}  // namespace descent::detail
