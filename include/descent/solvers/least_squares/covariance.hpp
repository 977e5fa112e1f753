#pragma once

#include <Eigen/Core>
#include <Eigen/QR>
#include <algorithm>
#include <cmath>

#include "descent/core/parameters.hpp"
#include "descent/core/square_matrix.hpp"
#include "descent/linear/box.hpp"
#include "descent/linear/qr.hpp"

namespace descent::detail {

template <Real T>
bool is_on_bound(const Box<T>& box, Index i, T x) {
  return box && (x <= box.lower[i] || x >= box.upper[i]);
}

/// (A'A)⁻¹ for a square A whose columns have norm 1 or 0. Where A is singular, a variable that is
/// part of a null vector gets an infinite variance, and the others keep theirs. `Most` is the
/// largest size, which keeps it off the heap, or Eigen::Dynamic.
template <Real T, int Most>
class InverseGram {
 public:
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor, Most, Most>;

  /// A must be upper triangular. Its distance from a singular matrix must exceed `tolerance`.
  InverseGram(const Matrix& a, T tolerance) : inverse_(a.rows(), a.rows()), rank_(a.rows()) {
    Matrix root = a;
    invert_triangle(root, rank_);
    const T size = root.squaredNorm();
    if (is_finite(size) && size * tolerance * tolerance < 1) {
      for (Eigen::Index j = 0; j < rank_; ++j) {
        for (Eigen::Index i = 0; i <= j; ++i) inverse_(i, j) = inverse_(j, i) = row_dot(root, i, j);
      }
    } else {
      invert_with_pivoting(a, tolerance);
    }
  }

  [[nodiscard]] Eigen::Index rank() const { return rank_; }
  [[nodiscard]] bool is_determined(Eigen::Index j) const { return is_finite(inverse_(j, j)); }
  [[nodiscard]] T operator()(Eigen::Index i, Eigen::Index j) const { return inverse_(i, j); }

 private:
  /// Inverts the leading triangle in place, and multiplies the columns beside it by its inverse.
  static void invert_triangle(Matrix& r, Eigen::Index size) {
    for (Eigen::Index j = 0; j < r.cols(); ++j) {
      const Eigen::Index above = (std::min)(j, size);
      const T factor = j < size ? -1 / r(j, j) : 1;
      for (Eigen::Index i = 0; i < above; ++i) {
        T sum = 0;
        for (Eigen::Index k = i; k < above; ++k) sum += r(i, k) * r(k, j);
        r(i, j) = sum * factor;
      }
      if (j < size) r(j, j) = -factor;
    }
  }

  /// Of rows i and j of a triangle, where i is at most j.
  [[nodiscard]] T row_dot(const Matrix& r, Eigen::Index i, Eigen::Index j) const {
    T sum = 0;
    for (Eigen::Index k = j; k < rank_; ++k) sum += r(i, k) * r(j, k);
    return sum;
  }

  /// With A P = Q [R S; 0 0], the null vectors are the columns of P [-R⁻¹S; I].
  DESCENT_COLD void invert_with_pivoting(const Matrix& a, T tolerance) {
    const Eigen::ColPivHouseholderQR<Matrix> qr(a);
    Matrix root = qr.matrixQR();
    for (rank_ = 0; rank_ < a.rows() && std::abs(root(rank_, rank_)) > tolerance;) ++rank_;
    invert_triangle(root, rank_);
    const auto& order = qr.colsPermutation().indices();
    inverse_.setConstant(hidden_infinity<T>());
    for (Eigen::Index j = 0; j < rank_; ++j) {
      for (Eigen::Index i = 0; i <= j; ++i) {
        inverse_(order[i], order[j]) = inverse_(order[j], order[i]) = row_dot(root, i, j);
      }
      T& variance = inverse_(order[j], order[j]);
      const T error = tolerance * std::sqrt(variance);
      for (Eigen::Index k = rank_; k < a.rows(); ++k) {
        if (std::abs(root(j, k)) > error) variance = hidden_infinity<T>();
      }
    }
  }

  Matrix inverse_;
  Eigen::Index rank_;
};

/// The smallest sizes share one instance.
template <Parameter V>
using InverseGramFor = InverseGram < ScalarOf<V>,
      size_if_small<V><0 ? Eigen::Dynamic : (std::max)(size_if_small<V>, 8)>;

}  // namespace descent::detail
