#pragma once

#include <cmath>
#include <concepts>
#include <utility>

#include "descent/linear/matrix_view.hpp"

// Triangular solves, Cholesky and LU, in place, for any kind of number. Each halves its matrix
// until a small block is left, so nearly all of its work is in products.

namespace descent::detail {

/// `multiply(a, b, c, update, part)` updates a part of C with A B. A matrix of up to
/// `largest_unblocked` rows is not worth cutting for it.
template <class Multiply, class A, class B>
concept BlockProduct = Multiply::largest_unblocked >= 1 &&
                       std::invocable<const Multiply&, MatrixView<A>, MatrixView<B>, MatrixView<B>,
                                      ProductUpdate, Part>;

/// About half, in whole registers once there are enough rows for that.
constexpr Index first_half(Index size) {
  constexpr Index widest_pack = line_size<float>;
  return size > 2 * widest_pack ? (size + widest_pack) / (2 * widest_pack) * widest_pack : size / 2;
}

/// B ← T⁻¹ B. As in Eigen, a zero needs no division, so that a singular system may have a solution.
template <class A, class B>
void substitute(const MatrixView<A>& triangle, Part part, const MatrixView<B>& b) {
  using std::abs;
  for (Index step = 0; step < b.rows; ++step) {
    const Index i = is_lower(part) ? step : b.rows - 1 - step;
    const Index first = is_lower(part) ? 0 : i + 1;
    const A pivot = triangle(i, i);
    const bool regular = abs(pivot) > 0;
    for (Index j = 0; j < b.cols; ++j) {
      B sum = b(i, j);
      for (Index k = first; k < first + step; ++k) sum -= triangle(i, k) * b(k, j);
      if (!is_strict(part) && (regular || sum != B(0))) sum /= pivot;
      b(i, j) = sum;
    }
  }
}

template <class A, class B, BlockProduct<A, B> Multiply>
void solve_triangular(const MatrixView<A>& triangle, Part part, const MatrixView<B>& b,
                      const Multiply& multiply) {
  if (triangle.rows == 1 && is_strict(part)) return;
  if (triangle.rows <= Multiply::largest_unblocked) return substitute(triangle, part, b);
  const Index half = first_half(triangle.rows);
  const Quadrants t(triangle, half);
  if (is_lower(part)) {
    solve_triangular(t.top_left, part, b.top(half), multiply);
    multiply(t.bottom_left, b.top(half), b.below(half), ProductUpdate::subtract, Part::all);
    solve_triangular(t.bottom_right, part, b.below(half), multiply);
  } else {
    solve_triangular(t.bottom_right, part, b.below(half), multiply);
    multiply(t.top_right, b.below(half), b.top(half), ProductUpdate::subtract, Part::all);
    solve_triangular(t.top_left, part, b.top(half), multiply);
  }
}

template <class E>
bool unblocked_cholesky(const MatrixView<E>& a) {
  using std::sqrt;
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = j; i < a.rows; ++i) {
      E sum = a(i, j);
      for (Index k = 0; k < j; ++k) sum -= a(i, k) * a(j, k);
      if (i == j && !(sum > 0)) return false;
      a(i, j) = i == j ? sqrt(sum) : sum / a(j, j);
    }
  }
  return true;
}

/// A = L Lᵀ, in the lower triangle. False if A is not positive definite.
template <class E, BlockProduct<E, E> Multiply>
bool factor_cholesky(const MatrixView<E>& matrix, const Multiply& multiply) {
  if (matrix.rows <= Multiply::largest_unblocked) return unblocked_cholesky(matrix);
  const Quadrants a(matrix, first_half(matrix.rows));
  if (!factor_cholesky(a.top_left, multiply)) return false;
  solve_triangular(a.top_left, Part::lower, a.bottom_left.transpose(), multiply);
  multiply(a.bottom_left, a.bottom_left.transpose(), a.bottom_right, ProductUpdate::subtract,
           Part::lower);
  return factor_cholesky(a.bottom_right, multiply);
}

/// Swaps row k with row `pivots[k]`, for each k below `count` in turn.
template <class E>
void swap_rows(MatrixView<E> matrix, const int* pivots, Index count) {
  for (Index j = 0; j < matrix.cols && pivots != nullptr; ++j) {
    for (Index k = 0; k < count; ++k) std::swap(matrix(k, j), matrix(pivots[k], j));
  }
}

/// The first row with the largest magnitude in column 0.
template <class E>
int largest_in_column(MatrixView<E> column) {
  using std::abs;
  Index row = 0;
  for (Index i = 1; i < column.rows; ++i) {
    if (abs(column(i, 0)) > abs(column(row, 0))) row = i;
  }
  return static_cast<int>(row);
}

template <class E>
void unblocked_lu(const MatrixView<E>& a, int* pivots) {
  const bool symmetric = pivots == nullptr;
  for (Index k = 0; k < a.cols; ++k) {
    if (symmetric) {
      for (Index j = k + 1; j < a.cols; ++j) a(k, j) = a(j, k);
    } else {
      pivots[k] = static_cast<int>(k) + largest_in_column(a.below(k).right_of(k));
      for (Index j = 0; j < a.cols; ++j) std::swap(a(k, j), a(pivots[k], j));
    }
    const E pivot = a(k, k);
    for (Index i = k + 1; i < a.rows && pivot != E(0); ++i) a(i, k) /= pivot;
    for (Index j = k + 1; j < a.cols; ++j) {
      const E above = a(k, j);
      for (Index i = symmetric ? j : k + 1; i < a.rows; ++i) a(i, j) -= a(i, k) * above;
    }
  }
}

/// P A = L U, for at least as many rows as columns. Without `pivots`, A must be symmetric, and no
/// rows are swapped. As in Eigen, the column under a zero pivot is not divided.
template <class E, BlockProduct<E, E> Multiply>
void factor_lu(const MatrixView<E>& matrix, int* pivots, const Multiply& multiply) {
  if (matrix.cols <= Multiply::largest_unblocked) return unblocked_lu(matrix, pivots);
  const Index half = first_half(matrix.cols);
  const Quadrants a(matrix, half);
  int* const later_pivots = pivots != nullptr ? pivots + half : nullptr;
  factor_lu(matrix.left(half), pivots, multiply);
  swap_rows(matrix.right_of(half), pivots, half);
  solve_triangular(a.top_left, Part::strictly_lower, a.top_right, multiply);
  multiply(a.bottom_left, a.top_right, a.bottom_right, ProductUpdate::subtract, Part::all);
  factor_lu(a.bottom_right, later_pivots, multiply);
  swap_rows(a.bottom_left, later_pivots, matrix.cols - half);
  for (Index k = half; k < matrix.cols && pivots != nullptr; ++k) {
    pivots[k] += static_cast<int>(half);
  }
}

}  // namespace descent::detail
