#pragma once

#include <algorithm>

#include "descent/derivatives/autodiff/block_products.hpp"
#include "descent/derivatives/autodiff/stamp.hpp"

namespace descent::detail::ad {

/// A matrix of forward mode as plain matrices: its values, then its derivative by each variable.
template <class Number>
class SplitMatrix {
  using T = typename Number::Value;
  static constexpr Index width = Number::Derivative::width;

 public:
  Stamp stamp = 0;
  bool finite = true;

  SplitMatrix(Index rows, Index cols, bool has_derivatives = true)
      : rows_(rows),
        cols_(cols),
        cells_(memory_.resize(stride() * (has_derivatives ? width + 1 : 1))) {}

  template <class E>
  explicit SplitMatrix(const MatrixView<E>& m) : SplitMatrix(m.rows, m.cols, !Passive<E>) {
    T sum = 0;
    for_each_entry(Part::all, rows_, cols_, [&](Index i, Index j) DESCENT_INLINE_LAMBDA {
      T entry_sum = values()(i, j) = value_as<Number>(m(i, j));
      if constexpr (!Passive<E>) {
        const auto slopes = m(i, j).derivative().entries();
        for (Index k = 0; k < width; ++k) entry_sum += derivative(k)(i, j) = slopes.data()[k];
        stamp |= m(i, j).derivative().stamp();
      }
      sum += entry_sum;
    });
    finite = is_finite(sum);
  }

  [[nodiscard]] MatrixView<T> values() const { return {cells_, rows_, cols_}; }
  [[nodiscard]] MatrixView<T> derivative(Index k) const {
    return values().over(cells_ + ((k + 1) * stride()));
  }

  [[nodiscard]] Number operator()(Index i, Index j) const {
    auto slopes = typename Number::Derivative().entries();
    for (Index k = 0; k < width; ++k) slopes.data()[k] = derivative(k)(i, j);
    return {values()(i, j), Number::Derivative::from(slopes.data(), stamp)};
  }

 private:
  /// An odd number of cache lines, so that the parts of one entry fall into different cache sets.
  [[nodiscard]] Index stride() const { return whole_lines<T>(rows_ * cols_) | line_size<T>; }

  Buffer<T, 0> memory_;
  Index rows_;
  Index cols_;
  T* cells_;
};

/// Forward mode on the SIMD kernel: d(A B) = dA B + A dB, for each variable.
template <class Number>
struct TangentProduct {
  /// With a shorter side, splitting the matrices costs more than the kernel saves.
  static constexpr Index shortest_side = 8;
  static constexpr Index largest_unblocked = 2 * shortest_side;

  template <class A, class B>
  void operator()(const MatrixView<A>& a, const MatrixView<B>& b, const MatrixView<Number>& c,
                  ProductUpdate update, Part part) const {
    for_each(a, b, part, [&](Index i, Index j, const Number& entry) DESCENT_INLINE_LAMBDA {
      apply_update(update, c(i, j), entry);
    });
  }

  /// Calls `store(i, j, entry)` for each entry in a part of A B.
  template <class A, class B, class Store>
  static void for_each(const MatrixView<A>& a, const MatrixView<B>& b, Part part,
                       const Store& store) {
    if ((std::min)({a.rows, a.cols, b.cols}) < shortest_side) {
      return EntrywiseProduct::for_each<Number>(a, b, part, store);
    }
    const SplitMatrix<Number> left(a);
    const SplitMatrix<Number> right(b);
    if (!left.finite || !right.finite) return EntrywiseProduct::for_each<Number>(a, b, part, store);
    const PlainProduct<typename Number::Value> product;
    SplitMatrix<Number> c(a.rows, b.cols);
    c.stamp = left.stamp | right.stamp;
    product(left.values(), right.values(), c.values(), ProductUpdate::assign, part);
    for (Index k = 0; k < Number::Derivative::width; ++k) {
      if constexpr (!Passive<A>) {
        product(left.derivative(k), right.values(), c.derivative(k), ProductUpdate::assign, part);
      }
      if constexpr (!Passive<B>) {
        product(left.values(), right.derivative(k), c.derivative(k),
                Passive<A> ? ProductUpdate::assign : ProductUpdate::add, part);
      }
    }
    for_each_entry(part, a.rows, b.cols,
                   [&](Index i, Index j) DESCENT_INLINE_LAMBDA { store(i, j, c(i, j)); });
  }
};

}  // namespace descent::detail::ad
