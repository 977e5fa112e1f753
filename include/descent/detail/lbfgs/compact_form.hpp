#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "descent/detail/lbfgs/inverse_hessian.hpp"

// The quasi-Newton step in the compact form of Byrd, Nocedal and Schnabel (1994):
//
//   d = -(D (g - Y a) + S c),  where  R a = S'g  and  R'c = diag(R) a - Y'D (g - Y a).
//
// It equals the two-loop recursion, but reads each column of Y once, not twice, and no product
// waits for the one before.

namespace descent::detail {

/// S or Y, from the oldest pair to the newest. Processors update to prefetch by instruction, so
/// each of the first columns has a load of its own: in a plain loop they are read at half the
/// speed.
template <Real T, Index Size>
class Columns {
 public:
  static constexpr std::size_t batch = Size < 0 ? 10 : (std::min)(useful_pairs(Size), Index{10});

  DESCENT_INLINE Columns(const Pairs<T>& pairs, const T* cells, Index first = 0)
      : pairs_(pairs),
        cells_(cells),
        count_((std::min)(static_cast<std::size_t>(pairs.count - first), batch)) {
    for (std::size_t k = 0; k < count_; ++k) batch_[k] = column(first + static_cast<Index>(k));
  }

  /// The number of columns in the batch that starts at `first`.
  [[nodiscard]] DESCENT_INLINE std::size_t count() const { return count_; }

  /// Calls `visit(k, pack)` for each of those.
  template <class P, class Visit>
  DESCENT_INLINE void for_each(const At<P>& at, const Visit& visit) const {
    unrolled<batch>(count_, [&](std::size_t k) DESCENT_INLINE_LAMBDA { visit(k, at(batch_[k])); });
  }

  /// A pack of the product of all columns and a vector. `first` must be 0.
  template <class P>
  DESCENT_INLINE P times(const At<P>& at, const T* vector) const {
    P sum = 0;
    for_each(at,
             [&](std::size_t k, const P& pack) DESCENT_INLINE_LAMBDA { sum += vector[k] * pack; });
    for (Index j = batch; j < pairs_.count; ++j) sum += vector[j] * at(column(j));
    return sum;
  }

 private:
  [[nodiscard]] DESCENT_INLINE const T* column(Index j) const {
    return cells_ + (pairs_.slot(j) * pairs_.stride);
  }

  const Pairs<T>& pairs_;
  const T* cells_;
  std::size_t count_;
  std::array<const T*, batch> batch_;
};

template <Real T, Index Size>
class CompactForm {
 public:
  explicit CompactForm(Index pairs) : numbers_(2 * pairs, 2) {}

  /// Writes D (g - Y a) to `remainder`, and returns c.
  const T* begin_step(InverseHessian<T, Size>& hessian, const T* g, T* remainder) {
    const Pairs<T> pairs = hessian.pairs();
    T* products = numbers_[0];
    T* a = numbers_[1];
    T* c = a + pairs.count;

    multiply_steps(hessian, pairs, g, products);
    hessian.set_newest_products(products + 1, 2);
    for (Index j = pairs.count - 1; j >= 0; --j) {
      T sum = products[2 * j];
      for (Index k = pairs.count - 1; k > j; --k) sum -= hessian.s_dot_y(j, k) * a[k];
      a[j] = sum * (1 / hessian.s_dot_y(j, j));
    }

    multiply_changes(hessian, pairs, g, a, remainder, products);
    for (Index j = 0; j < pairs.count; ++j) {
      T sum = products[j];
      for (Index k = 0; k < j; ++k) sum += hessian.s_dot_y(k, j) * c[k];
      c[j] = a[j] - (sum * (1 / hessian.s_dot_y(j, j)));
    }
    return c;
  }

 private:
  static constexpr Index batch = Columns<T, Size>::batch;

  /// For each step s, the products s'g and s'y with the newest y.
  DESCENT_INLINE static void multiply_steps(const InverseHessian<T, Size>& hessian,
                                            const Pairs<T>& pairs, const T* g, T* products) {
    for (Index first = 0; first < pairs.count; first += batch) {
      const Columns<T, Size> steps(pairs, pairs.steps, first);
      const T* newest_y = pairs.y(pairs.count - 1);
      hessian.passes().template accumulate<2 * batch>(
          products + (2 * first), 2 * steps.count(),
          [&](const auto& at, auto& sums) DESCENT_INLINE_LAMBDA {
            const auto gradient = at(g);
            const auto change = at(newest_y);
            steps.for_each(at, [&](std::size_t k, const auto& s) DESCENT_INLINE_LAMBDA {
              sums[2 * k] += s * gradient;
              sums[(2 * k) + 1] += s * change;
            });
          });
    }
  }

  /// The remainder D (g - Y a), and its product with each change y.
  DESCENT_INLINE static void multiply_changes(const InverseHessian<T, Size>& hessian,
                                              const Pairs<T>& pairs, const T* g, const T* a,
                                              T* remainder, T* products) {
    const T* diagonal = hessian.diagonal();
    for (Index first = 0; first == 0 || first < pairs.count; first += batch) {
      const Columns<T, Size> changes(pairs, pairs.changes, first);
      hessian.passes().template accumulate<batch>(
          products + first, changes.count(), [&](const auto& at, auto& sums) DESCENT_INLINE_LAMBDA {
            const auto pack =
                first == 0 ? at(diagonal) * (at(g) - changes.times(at, a)) : at(remainder);
            changes.for_each(at, [&](std::size_t k, const auto& y)
                                     DESCENT_INLINE_LAMBDA { sums[k] += y * pack; });
            at.set(remainder, pack);
          });
    }
  }

  Table<T, 2 * pairs_inside(Size), 2> numbers_;
};

}  // namespace descent::detail
