#pragma once

#include "descent/detail/lbfgs/compact_form.hpp"

// The minimum of the model over the free variables F, given the moves d_H of those held at a bound:
// the subspace step of L-BFGS-B (Byrd, Lu, Nocedal and Zhu, 1995). Eliminating the multipliers of
// the held variables from the compact form leaves 2m equations,
//
//   [ diag(R) + Y_F'D Y_F    .               ] [ a ]   [  Y'D w ]
//   [ S_H'Y_H - R           -S_H'D^-1 S_H    ] [ c ] = [ -S'w   ]    w_F = g_F,  w_H = -D^-1 d_H,
//
// and then d_F = -(D (g - Y a) + S c)_F as without bounds.

namespace descent::detail {

/// Where entry (row, column) of a lower triangle lies, row after row.
DESCENT_INLINE constexpr Index packed(Index row, Index column) {
  return (row * (row + 1) / 2) + column;
}

/// Solves the system above by LDL' elimination, which needs no pivoting since the first half is
/// positive definite and what remains is negative definite. Row `size` is the right-hand side, and
/// becomes the solution. An unknown whose pivot rounding has spoilt is set to 0.
template <Real T>
T* solve_quasi_definite(T* matrix, Index size) {
  for (Index i = 0; i <= size; ++i) {
    T* row = matrix + packed(i, 0);
    for (Index j = 0; j < i; ++j) {
      const T* earlier = matrix + packed(j, 0);
      T sum = row[j];
      for (Index k = 0; k < j; ++k) sum -= row[k] * earlier[k];
      row[j] = sum;
    }
    T pivot = i < size ? row[i] : 0;
    for (Index j = 0; j < i; ++j) {
      const T factor = row[j] * matrix[packed(j, j)];
      pivot -= factor * row[j];
      row[j] = factor;
    }
    if (i < size) row[i] = (2 * i < size ? pivot : -pivot) > smallest_normal<T> ? 1 / pivot : 0;
  }
  T* solution = matrix + packed(size, 0);
  for (Index i = size - 1; i > 0; --i) {
    for (Index j = 0; j < i; ++j) solution[j] -= matrix[packed(i, j)] * solution[i];
  }
  return solution;
}

template <Real T, Index Size>
class Subspace {
 public:
  /// With no pairs it takes no room, for a run without bounds.
  explicit Subspace(Index pairs) : totals_(line_size<T>, totals_for(pairs)) {}

  /// Sets the entries of `d` where `free` is 1, and keeps those where it is 0.
  void step(InverseHessian<T, Size>& hessian, const T* g, const T* free, T* d) {
    const Pairs<T> pairs = hessian.pairs();
    const T* diagonal = hessian.diagonal();
    assemble(hessian, g, free, d);
    const T* a = solve_quasi_definite(totals_[0], 2 * pairs.count);
    const Columns<T, Size> steps(pairs, pairs.steps);
    const Columns<T, Size> changes(pairs, pairs.changes);
    hessian.passes().map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto remainder = at(diagonal) * (at(g) - changes.times(at, a));
      at.set(d, select(at(free) > 0, -(remainder + steps.times(at, a + pairs.count)), at(d)));
    });
  }

 private:
  /// The triangle, its right-hand side, and the newest column of R.
  static constexpr Index totals_for(Index pairs) { return packed(2 * pairs, 3 * pairs); }

  void assemble(InverseHessian<T, Size>& hessian, const T* g, const T* free, const T* d) {
    const Pairs<T> pairs = hessian.pairs();
    const Index m = pairs.count;
    if (m == 0) return;
    const T* diagonal = hessian.diagonal();
    T* totals = totals_[0];
    hessian.passes().tally(totals, totals_for(m), [&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto is_free = at(free);
      const auto is_held = 1 - is_free;
      const auto held_per_d = quotient(is_held, at(diagonal));
      const auto minus_w = (held_per_d * at(d)) - (is_free * at(g));
      const auto d_w = -(at(diagonal) * minus_w);
      for (Index j = 0; j < m; ++j) {
        const auto s = at(pairs.s(j));
        const auto y = at(pairs.y(j));
        const auto minus_free_y = -(is_free * y);
        const auto free_d_y = is_free * at(diagonal) * y;
        const auto held_s = is_held * s;
        const auto minus_held_s_per_d = -(held_per_d * s);
        for (Index k = 0; k <= j; ++k) {
          const auto older_s = at(pairs.s(k));
          const auto older_y = at(pairs.y(k));
          at.add(totals, packed(j, k), free_d_y * older_y);
          at.add(totals, packed(m + j, m + k), minus_held_s_per_d * older_s);
          at.add(totals, packed(m + k, j), minus_free_y * older_s);
          if (k < j) at.add(totals, packed(m + j, k), held_s * older_y);
        }
        at.add(totals, packed(2 * m, j), y * d_w);
        at.add(totals, packed(2 * m, m + j), s * minus_w);
        at.add(totals, packed(2 * m, (2 * m) + j), s * at(pairs.y(m - 1)));
      }
    });
    hessian.set_newest_products(totals + packed(2 * m, 2 * m), 1);
    for (Index j = 0; j < m; ++j) totals[packed(j, j)] += hessian.s_dot_y(j, j);
  }

  Table<T, (Size < 0 ? -1 : line_size<T>), totals_for(pairs_inside(Size))> totals_;
};

}  // namespace descent::detail
