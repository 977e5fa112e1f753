#pragma once

#include <cmath>
#include <concepts>
#include <utility>

#include "descent/linear/matrix_view.hpp"

// Triangular solves, Cholesky and LU, in place, for any kind of number. Each halves its matrix
// until one entry is left, so nearly all of its work is in products.

namespace descent::detail {

/// `multiply(a, b, c, update, part)` updates a part of C with A B.
template <class Multiply, class A, class B>
concept BlockProduct = std::invocable<const Multiply&, MatrixView<A>, MatrixView<B>, MatrixView<B>,
                                      ProductUpdate, Part>;

/// About half, in whole registers once there are enough rows for that.
constexpr Index first_half(Index size) {
  constexpr Index widest_pack = 16;
  return size > 2 * widest_pack ? (size + widest_pack) / (2 * widest_pack) * widest_pack : size / 2;
}

/// B ← T⁻¹ B. As in Eigen, a zero needs no division, so that a singular system may have a solution.
template <class A, class B, BlockProduct<A, B> Multiply>
void solve_triangular(MatrixView<A> triangle, Part part, MatrixView<B> b,
                      const Multiply& multiply) {
  if (triangle.rows == 1) {
    if (is_strict(part)) return;
    using std::abs;
    const A pivot = triangle(0, 0);
    const bool regular = abs(pivot) > 0;
    for (Index j = 0; j < b.cols; ++j) {
      if (regular || b(0, j) != B(0)) b(0, j) /= pivot;
    }
    return;
  }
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

/// A = L Lᵀ, in the lower triangle. False if A is not positive definite.
template <class E, BlockProduct<E, E> Multiply>
bool factor_cholesky(MatrixView<E> matrix, const Multiply& multiply) {
  if (matrix.rows == 1) {
    using std::sqrt;
    if (!(matrix(0, 0) > 0)) return false;
    matrix(0, 0) = sqrt(matrix(0, 0));
    return true;
  }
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

/// The row of the first entry with the largest magnitude.
template <class E>
int largest_in_column(MatrixView<E> column) {
  using std::abs;
  Index row = 0;
  for (Index i = 1; i < column.rows; ++i) {
    if (abs(column(i, 0)) > abs(column(row, 0))) row = i;
  }
  return static_cast<int>(row);
}

/// P A = L U, for at least as many rows as columns. Without `pivots` no rows are swapped. As in
/// Eigen, the column under a zero pivot is not divided.
template <class E, BlockProduct<E, E> Multiply>
void factor_lu(MatrixView<E> matrix, int* pivots, const Multiply& multiply) {
  if (matrix.cols == 1) {
    if (pivots != nullptr) *pivots = largest_in_column(matrix);
    swap_rows(matrix, pivots, 1);
    if (matrix.rows == 1 || matrix(0, 0) == 0) return;
    return solve_triangular(matrix.top(1), Part::upper, matrix.below(1).transpose(), multiply);
  }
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
