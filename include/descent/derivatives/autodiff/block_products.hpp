#pragma once

#include <array>

#include "descent/derivatives/autodiff/active.hpp"
#include "descent/linear/factorizations.hpp"
#include "descent/linear/product.hpp"

// The kinds of BlockProduct that autodiff needs.

namespace descent::detail::ad {

/// In the arithmetic of the entries.
struct EntrywiseProduct {
  static constexpr Index largest_unblocked = 32;  // such a block stays in the L1 cache

  template <class A, class B, class C>
  void operator()(const MatrixView<A>& a, const MatrixView<B>& b, const MatrixView<C>& c,
                  ProductUpdate update, Part part) const {
    for_each<C>(a, b, part,
                [&](Index i, Index j, const C& entry) { apply_update(update, c(i, j), entry); });
  }

  /// Calls `store(i, j, entry)` for each entry in a part of A B.
  template <class Result, class A, class B, class Store>
  static void for_each(const MatrixView<A>& a, const MatrixView<B>& b, Part part,
                       const Store& store) {
    for_each_entry(part, a.rows, b.cols, [&](Index i, Index j) {
      Result sum = a.cols > 0 ? Result(a(i, 0) * b(0, j)) : Result(0);
      for (Index k = 1; k < a.cols; ++k) sum += a(i, k) * b(k, j);
      store(i, j, sum);
    });
  }
};

/// Plain numbers, on the SIMD kernel.
template <Real T>
struct PlainProduct {
  /// Every product of two numbers is then made here, where it is neither fused nor unguarded.
  static constexpr Index largest_unblocked = 1;

  bool guarded = false;  ///< 0 × ∞ is 0

  void operator()(const ConstView<T>& a, const ConstView<T>& b, const MatrixView<T>& c,
                  ProductUpdate update, Part part = Part::all) const {
    if (part != Part::all) return update_triangle(a, b, c, update, part);
    if (!guarded || (all_finite(a) && all_finite(b))) return multiply(a, b, c, update);
    for_each_entry(part, c.rows, c.cols, [&](Index i, Index j) {
      T sum = 0;
      for (Index k = 0; k < a.cols && !is_nan(sum); ++k) sum += chain(a(i, k), b(k, j));
      apply_update(update, c(i, j), sum);
    });
  }

 private:
  static bool all_finite(ConstView<T> m) {
    if (m.is_row_major()) m = m.transpose();
    bool finite = true;
    for_each_entry(Part::all, m.rows, m.cols,
                   [&](Index i, Index j) { finite = finite && is_finite(m(i, j)); });
    return finite;
  }

  void update_triangle(ConstView<T> a, ConstView<T> b, MatrixView<T> c, ProductUpdate update,
                       Part part) const {
    if (c.rows <= panel_rows<double>) return update_small_triangle(a, b, c, update, part);
    const Index half = first_half(c.rows);
    const Quadrants q(c, half);
    update_triangle(a.top(half), b.left(half), q.top_left, update, part);
    update_triangle(a.below(half), b.right_of(half), q.bottom_right, update, part);
    if (is_lower(part)) return (*this)(a.below(half), b.left(half), q.bottom_left, update);
    (*this)(a.top(half), b.right_of(half), q.top_right, update);
  }

  /// Computes the whole square.
  DESCENT_NOINLINE void update_small_triangle(ConstView<T> a, ConstView<T> b, MatrixView<T> c,
                                              ProductUpdate update, Part part) const {
    std::array<T, panel_rows<double> * panel_rows<double>> cells;
    const MatrixView<T> square{cells.data(), c.rows, c.cols};
    (*this)(a, b, square, ProductUpdate::assign);
    for_each_entry(part, c.rows, c.cols,
                   [&](Index i, Index j) { apply_update(update, c(i, j), square(i, j)); });
  }
};

}  // namespace descent::detail::ad
