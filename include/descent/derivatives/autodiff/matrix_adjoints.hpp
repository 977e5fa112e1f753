#pragma once

#include "descent/derivatives/autodiff/block_products.hpp"

// The steps of linear/factorizations.hpp in reverse order. Each function turns the adjoint of the
// factors into that of the matrix, in place, in twice the operations of the factorization.

namespace descent::detail::ad {

/// From L̄ in the lower triangle to Ā + Āᵀ in the whole square, where Ā is lower triangular too.
template <Real T>
void reverse_cholesky(ConstView<T> factor, MatrixView<T> adjoint, PlainProduct<T> multiply) {
  if (factor.rows == 1) return solve_triangular(factor, Part::lower, adjoint, multiply);
  const Index half = first_half(factor.rows);
  const Quadrants l(factor, half);
  const Quadrants bar(adjoint, half);
  reverse_cholesky(l.bottom_right, bar.bottom_right, multiply);
  multiply(bar.bottom_right, l.bottom_left, bar.bottom_left, ProductUpdate::subtract);
  solve_triangular(l.top_left.transpose(), Part::upper, bar.bottom_left.transpose(), multiply);
  copy_by_squares(bar.bottom_left.transpose(), bar.top_right);
  multiply(bar.top_right, l.bottom_left, bar.top_left, ProductUpdate::subtract, Part::lower);
  reverse_cholesky(l.top_left, bar.top_left, multiply);
}

/// From L̄ and Ū to the adjoint of P A.
template <Real T>
void reverse_lu(ConstView<T> factors, MatrixView<T> adjoint, PlainProduct<T> multiply) {
  if (factors.cols == 1) {
    if (factors.rows == 1 || factors(0, 0) == 0) return;
    const MatrixView<T> under_pivot = adjoint.below(1).transpose();
    solve_triangular(factors.top(1), Part::upper, under_pivot, multiply);
    return multiply(under_pivot, factors.below(1), adjoint.top(1), ProductUpdate::subtract);
  }
  const Index half = first_half(factors.cols);
  const Quadrants lu(factors, half);
  const Quadrants bar(adjoint, half);
  reverse_lu(lu.bottom_right, bar.bottom_right, multiply);
  multiply(bar.bottom_right, lu.top_right.transpose(), bar.bottom_left, ProductUpdate::subtract);
  multiply(lu.bottom_left.transpose(), bar.bottom_right, bar.top_right, ProductUpdate::subtract);
  solve_triangular(lu.top_left.transpose(), Part::strictly_upper, bar.top_right, multiply);
  multiply(bar.top_right, lu.top_right.transpose(), bar.top_left, ProductUpdate::subtract,
           Part::strictly_lower);
  reverse_lu(factors.left(half), adjoint.left(half), multiply);
}

}  // namespace descent::detail::ad
