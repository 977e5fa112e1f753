#pragma once

#include "descent/detail/simd/passes.hpp"

namespace descent::detail {

/// Where entry (row, column) of a lower triangle lies, row after row.
DESCENT_INLINE constexpr Index packed(Index row, Index column) {
  return (row * (row + 1) / 2) + column;
}

/// a'b, in four partial sums so that no addition waits for the one before.
template <Real T>
DESCENT_INLINE T short_dot(const T* a, const T* b, Index size) {
  std::array<T, 4> sums{};
  Index k = 0;
  for (; k + 4 <= size; k += 4) {
    unrolled<4>(4, [&](std::size_t lane) DESCENT_INLINE_LAMBDA {
      sums[lane] += product((a + k)[lane], (b + k)[lane]);
    });
  }
  for (; k < size; ++k) sums[0] += product(a[k], b[k]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// Solves a symmetric system by LDL' elimination, which needs no pivoting since the first half is
/// positive definite and what remains is negative definite. Row `size` is the right-hand side, and
/// becomes the solution. An unknown whose pivot rounding has spoilt is set to 0.
template <Real T>
T* solve_quasi_definite(T* matrix, Index size) {
  for (Index i = 0; i <= size; ++i) {
    T* row = matrix + packed(i, 0);
    for (Index j = 0; j < i; ++j) row[j] -= short_dot(row, matrix + packed(j, 0), j);
    T pivot = i < size ? row[i] : 0;
    for (Index j = 0; j < i; ++j) {
      const T factor = row[j] * matrix[packed(j, j)];
      pivot -= product(factor, row[j]);
      row[j] = factor;
    }
    if (i < size) row[i] = (2 * i < size ? pivot : -pivot) > smallest_normal<T> ? 1 / pivot : 0;
  }
  T* solution = matrix + packed(size, 0);
  for (Index i = size - 1; i > 0; --i) {
    for (Index j = 0; j < i; ++j) solution[j] -= product(matrix[packed(i, j)], solution[i]);
  }
  return solution;
}

}  // namespace descent::detail
