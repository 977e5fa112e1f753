#pragma once

#include <cstddef>

#include "descent/solvers/lbfgs/columns.hpp"

// The quasi-Newton step in the compact form of Byrd, Nocedal and Schnabel (1994):
//
//   d = -(D (g - Y a) + S c),  where  R a = S'g  and  R'c = diag(R) a - Y'D (g - Y a).
//
// It equals the two-loop recursion, but reads each column of Y once, not twice, and no product
// waits for the one before.

namespace descent::detail {

template <Real T, Index Size>
class CompactForm {
 public:
  CompactForm(Workspace& workspace, Index pairs) : numbers_(workspace, 2 * pairs, 2) {}

  /// Writes D (g - Y a) to `remainder`, and returns c.
  const T* begin_step(InverseHessian<T, Size>& hessian, const T* g, T* remainder) {
    const Pairs<T> pairs = hessian.pairs();
    T* products = numbers_[0];
    T* a = numbers_[1];
    T* c = a + pairs.count;

    const T* newest_y = pairs.count > 0 ? pairs.y(pairs.count - 1) : g;
    multiply_columns(hessian.passes(), pairs, pairs.steps, products, g, newest_y);
    hessian.set_newest_products(products + 1, 2);
    // Each unknown waits for the one before, so that one stays in a register and enters last.
    T latest = 0;
    for (Index j = pairs.count - 1; j >= 0; --j) {
      const T inverse = 1 / hessian.s_dot_y(j, j);
      T sum = products[2 * j];
      for (Index k = pairs.count - 1; k > j + 1; --k) sum -= product(hessian.s_dot_y(j, k), a[k]);
      const T coupling = j + 1 < pairs.count ? hessian.s_dot_y(j, j + 1) * inverse : 0;
      a[j] = latest = product(sum, inverse) - product(coupling, latest);
    }

    multiply_changes(hessian, pairs, g, a, remainder, products);
    for (Index j = 0; j < pairs.count; ++j) {
      const T inverse = 1 / hessian.s_dot_y(j, j);
      T sum = products[j];
      for (Index k = 0; k + 1 < j; ++k) sum += product(hessian.s_dot_y(k, j), c[k]);
      const T coupling = j > 0 ? hessian.s_dot_y(j - 1, j) * inverse : 0;
      c[j] = latest = (a[j] - product(sum, inverse)) - product(coupling, latest);
    }
    return c;
  }

  /// a and then c, of the last step.
  [[nodiscard]] const T* coefficients() const { return numbers_[1]; }

 private:
  static constexpr Index batch = Columns<T, Size>::batch;

  /// The remainder D (g - Y a), and its product with each change y.
  DESCENT_INLINE static void multiply_changes(const InverseHessian<T, Size>& hessian,
                                              const Pairs<T>& pairs, const T* g, const T* a,
                                              T* remainder, T* products) {
    const Diagonal<T, Size>& diagonal = hessian.diagonal();
    for (Index first = 0; first == 0 || first < pairs.count; first += batch) {
      const Columns<T, Size> changes(pairs, pairs.changes, first);
      hessian.passes().backward().template accumulate<batch>(
          products + first, changes.count(), [&](const auto& at, auto& sums) DESCENT_INLINE_LAMBDA {
            const auto pack =
                first == 0 ? diagonal(at) * (at(g) - changes.times(at, a)) : at(remainder);
            changes.for_each(at, [&](std::size_t k, const auto& y)
                                     DESCENT_INLINE_LAMBDA { sums[k] += y * pack; });
            at.set(remainder, pack);
          });
    }
  }

  Table<T> numbers_;
};

}  // namespace descent::detail
