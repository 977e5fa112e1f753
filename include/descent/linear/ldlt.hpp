#pragma once

#include "descent/linear/passes.hpp"

namespace descent::detail {

/// A symmetric system: its lower triangle column after column, with the right-hand side as row
/// `size`. Its first half is positive definite and what then remains is negative definite, so LDL'
/// elimination needs no pivoting.
template <Real T>
struct QuasiDefinite {
  T* cells;
  Index size;

  static constexpr Index cells_for(Index unknowns) { return unknowns * (unknowns + 3) / 2; }

  DESCENT_INLINE T& operator()(Index row, Index column) const {
    return cells[(column * ((2 * size) + 1 - column) / 2) + row];
  }

  /// Leaves L D below the diagonal and D⁻¹ on it. An unknown whose pivot rounding has spoilt is set
  /// to 0.
  DESCENT_NOINLINE void solve(T* solution) const {
    const QuasiDefinite& matrix = *this;
    T* row = solution;  // of L, until the solution needs the room
    for (Index j = 0; j < size; ++j) {
      for (Index k = 0; k < j; ++k) row[k] = matrix(j, k) * matrix(k, k);
      subtract_earlier_columns(j, row);
      T& pivot = matrix(j, j);
      pivot = (2 * j < size ? pivot : -pivot) > smallest_normal<T> ? 1 / pivot : 0;
    }
    for (Index j = size - 1; j >= 0; --j) {
      T sum = matrix(size, j);
      for (Index i = size - 1; i > j; --i) sum -= product(matrix(i, j), solution[i]);
      solution[j] = sum * matrix(j, j);
    }
  }

 private:
  DESCENT_INLINE void subtract_earlier_columns(Index j, const T* weights) const {
    T* const column = &(*this)(j, j);
    Passes<T, -1>(size + 1 - j).map([&]<class P>(const At<P>& at) DESCENT_INLINE_LAMBDA {
      // In two sums, so that no addition waits for the one before.
      P even = at(column);
      P odd = 0;
      const T* earlier = cells + j;
      for (Index k = 0; k < j; ++k) {
        even -= weights[k] * at(earlier);
        earlier += size - k;
        if (++k == j) break;
        odd += weights[k] * at(earlier);
        earlier += size - k;
      }
      at.set(column, even - odd);
    });
  }
};

}  // namespace descent::detail
