// Reference linear algebra, by Eigen in long double.
#pragma once

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <limits>

#include "support/numbers.hpp"

namespace exact {

using Matrix = Eigen::MatrixX<long double>;

template <class T>
inline constexpr long double epsilon = std::numeric_limits<T>::epsilon();

inline Matrix times(const Matrix& a, const Matrix& b) { return a.lazyProduct(b); }
inline Matrix transposed(const Matrix& a) { return a.transpose(); }
inline Matrix gram(const Matrix& a) { return times(transposed(a), a); }

/// A⁻¹B, for a positive definite A.
inline Matrix solve(const Matrix& a, Matrix b) {
  const Eigen::LDLT<Matrix> factors(a);
  for (Eigen::Index j = 0; j < b.cols(); ++j) {
    const Eigen::VectorX<long double> column = b.col(j);
    b.col(j) = Eigen::VectorX<long double>(factors.solve(column));
  }
  return b;
}

/// Entries between -1 and 1 that a float holds exactly.
inline Matrix random_matrix(support::Random& random, Eigen::Index rows, Eigen::Index columns) {
  Matrix a(rows, columns);
  for (Eigen::Index i = 0; i < a.size(); ++i) a(i) = static_cast<float>(random.between(-1, 1));
  return a;
}

/// Relative to the norm of what is expected.
inline long double error(const Matrix& found, const Matrix& expected) {
  return Matrix(found - expected).norm() / expected.norm();
}

}  // namespace exact
