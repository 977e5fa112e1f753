#pragma once

#include <cmath>

#include "descent/solvers/least_squares/damped_triangle.hpp"
#include "descent/solvers/sparse_fit/sparse_model.hpp"

namespace descent::detail {

/// The equations of a step for a sparse Jacobian, with the members of DampedTriangle. Its R has
/// more rows than there are parameters if a dense row was stretched.
template <Real T>
class SparseSystem {
  using W = Wide<T>;

 public:
  SparseSystem(Workspace& /*workspace*/, SparseModel<T>& model, const ScaledVariables<T>& variables)
      : model_(model), problem_(model.problem()), v_(variables), size_(model.size()) {}

  void solve_damped(W damping) {
    model_.hold([&](Index j) { return !v_.is_free(j); });
    model_.factor_damped(damping, v_.scaling);
    work_.reset(rows());
    bool has_moves = false;
    for (Index j = 0; j < size_; ++j) {
      if (v_.is_free(j) || v_.step[j] == 0) continue;
      work_[j] = v_.step[j] / reach(j);
      has_moves = true;
    }
    problem_.equations([&](auto& e) { e.minimize(work_.data(), has_moves); });
    for (Index j = 0; j < size_; ++j) {
      if (v_.is_free(j)) v_.step[j] = scaled(j);
    }
  }

  void forget_rank() {}
  bool has_full_rank() { return model_.is_regular(); }
  /// An old factorization may cost one more step, so it serves only if a new one would be a good
  /// part of a step's work. A gradient in T is too coarse for extended equations.
  [[nodiscard]] bool is_reusable() const {
    constexpr double per_entry =
        16;  // an entry of J takes about as long as so many multiplications
    return !problem_.equations.is_extended() && model_.nullity() == 0 &&
           problem_.equations([](auto& e) { return e.multiplications(); }) >
               per_entry * problem_.entries();
  }

  [[nodiscard]] W decrease(const T* step) const { return problem_.decrease(step); }
  [[nodiscard]] W residual_norm() const {
    return std::sqrt(problem_.equations([](auto& e) { return e.squared_residuals(); }));
  }

  [[nodiscard]] Index rows() const { return problem_.variables(); }
  [[nodiscard]] bool is_active(Index k) const { return model_.is_active(k); }
  [[nodiscard]] T pivot(Index j) const {
    if (!is_active(j)) return v_.is_free(j) ? 0 : 1;
    return static_cast<T>(std::sqrt(problem_.equations([j](auto& e) { return e.pivot(j); })) /
                          reach(j));
  }

  void solve(T* z) {
    work_.assign(z, z + rows());
    problem_.equations([&](auto& e) { e.solve_root(work_.data()); });
    for (Index j = 0; j < size_; ++j) z[j] = scaled(j);
  }
  void solve_transposed(T* z) {
    divide_by_root(z);
    for (Index k = 0; k < rows(); ++k) z[k] = is_active(k) ? static_cast<T>(work_[k]) : 0;
  }
  W inverse_form(const T* u) { return divide_by_root(u), dot(work_.data(), work_.data(), rows()); }

  /// No sparse Jacobian comes from differences.
  [[nodiscard]] W squared_jacobian_error() const { return 0; }

 private:
  /// Entry j of u, for a 1 in that variable of the equations.
  [[nodiscard]] W reach(Index j) const { return v_.scaling[j] * problem_.unit(j); }
  [[nodiscard]] T scaled(Index j) const {
    return is_active(j) ? static_cast<T>(work_[j] * reach(j)) : 0;
  }

  void divide_by_root(const T* u) {
    work_.reset(rows());
    for (Index j = 0; j < size_; ++j) work_[j] = is_active(j) ? u[j] * reach(j) : 0;
    problem_.equations([&](auto& e) { e.solve_root_transposed(work_.data()); });
  }

  SparseModel<T>& model_;
  SparseProblem<T>& problem_;
  const ScaledVariables<T>& v_;
  Index size_;
  List<W> work_;
};

}  // namespace descent::detail
