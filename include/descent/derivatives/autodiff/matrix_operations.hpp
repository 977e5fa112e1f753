#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/tangent_product.hpp"
#include "descent/derivatives/autodiff/taped_operations.hpp"
#include "descent/derivatives/autodiff/traits.hpp"

// Products, solves and factorizations of active numbers. A large one goes on the tape whole, or in
// forward mode is cut into products of plain matrices. Any other is computed entry by entry.

namespace descent::detail::ad {

/// The expression itself if its entries are in memory, else its evaluation.
template <class E>
decltype(auto) in_memory(const E& e) {
  if constexpr (!std::derived_from<E, Eigen::DenseBase<E>> && requires { e.toDenseMatrix(); }) {
    return e.toDenseMatrix();
  } else if constexpr ((int{E::Flags} & Eigen::DirectAccessBit) != 0) {
    return e;
  } else {
    return typename E::PlainObject(e);
  }
}

template <class E>
auto view_of(E&& e) {
  using Entry = std::remove_pointer_t<decltype(e.data())>;
  return MatrixView<Entry>{e.data(), e.rows(), e.cols(), e.rowStride(), e.colStride()};
}

/// With fewer multiplications, the bookkeeping of a whole product costs more than taping each one.
inline constexpr Index fewest_product_terms = 128;
/// The same for a solve or a factorization, which is many small products.
inline constexpr Index fewest_solve_terms = 2048;
inline constexpr Index smallest_whole_factorization = 20;

/// Whether a square matrix of this type can reach that size. If not, no kernel is compiled for it.
template <class M>
inline constexpr bool may_be_large = M::MaxRowsAtCompileTime == Eigen::Dynamic ||
                                     M::MaxRowsAtCompileTime >= smallest_whole_factorization;

template <class Number>
concept RealTaped = Number::Derivative::is_taped;

/// Forward mode takes the kernel, which needs the heap, only for a matrix M that is there already.
template <class Number, class M>
concept SplitsTangents =
    ActiveNumber<Number> && !RealTaped<Number> && M::MaxSizeAtCompileTime == Eigen::Dynamic;

/// The stamp of the first entry that is not a constant, or 0.
template <class E>
Stamp first_stamp(const MatrixView<E>& matrix) {
  if constexpr (!Passive<E>) {
    for (Index j = 0; j < matrix.cols; ++j) {
      for (Index i = 0; i < matrix.rows; ++i) {
        if (const Stamp stamp = matrix(i, j).derivative().stamp()) return stamp;
      }
    }
  }
  return 0;
}

/// Calls `whole(operations)` if the operands are on a tape that takes whole operations.
template <Real T, class Whole, class... E>
bool try_whole(const Whole& whole, const MatrixView<E>&... operands) {
  const typename SharedRecording<T>::Lock lock(
      cursor<T>().tape != nullptr ? 0 : (first_stamp(operands) | ...));
  if (cursor<T>().tape == nullptr || !cursor<T>().tape->records_matrices) return false;
  whole(TapedOperations<T>::current());
  return true;
}

/// Calls `store(i, j, entry)` for each entry of A B, which has the shape of M.
template <class Number, class M, class A, class B, class Store>
void active_product(const MatrixView<const A>& a, const MatrixView<const B>& b,
                    const Store& store) {
  if constexpr (RealTaped<Number>) {
    const auto whole = [&](auto& tape) { tape.product(a, b, store); };
    const bool is_large = a.rows * a.cols * b.cols >= fewest_product_terms;
    if (is_large && try_whole<typename Number::Value>(whole, a, b)) return;
  }
  if constexpr (SplitsTangents<Number, M> && M::IsVectorAtCompileTime == 0) {
    TangentProduct<Number>::for_each(a, b, Part::all, store);
  } else {
    EntrywiseProduct::for_each<Number>(a, b, Part::all, store);
  }
}

/// Calls `whole(operations)` or else `by_blocks(multiply)`, for a square matrix of type M.
template <class Number, class M, class Whole, class ByBlocks, class... E>
void choose_method([[maybe_unused]] bool is_large, const Whole& whole, const ByBlocks& by_blocks,
                   [[maybe_unused]] const MatrixView<E>&... operands) {
  if constexpr (RealTaped<Number> && may_be_large<M>) {
    if (is_large && try_whole<typename Number::Value>(whole, operands...)) return;
  }
  by_blocks(
      std::conditional_t<SplitsTangents<Number, M>, TangentProduct<Number>, EntrywiseProduct>());
}

template <class M, class A, ActiveScalar B>
void active_solve(MatrixView<const A> triangle, Part part, MatrixView<B> b) {
  if (b.rows == 0 || b.cols == 0) return;
  choose_method<B, M>(
      b.rows * b.rows * b.cols / 2 >= fewest_solve_terms,
      [&](auto& tape) { tape.solve(triangle, part, b); },
      [&](const auto& multiply) { solve_triangular(triangle, part, b, multiply); }, triangle, b);
}

template <class M, ActiveNumber E>
bool active_cholesky(MatrixView<E> a) {
  bool positive = true;
  if (a.rows == 0) return positive;
  choose_method<E, M>(
      a.rows >= smallest_whole_factorization, [&](auto& tape) { positive = tape.cholesky(a); },
      [&](const auto& multiply) { positive = factor_cholesky(a, multiply); }, a);
  return positive;
}

template <class M, ActiveScalar E>
void active_lu(MatrixView<E> a, int* pivots) {
  if (a.rows == 0) return;
  choose_method<E, M>(
      a.rows >= smallest_whole_factorization, [&](auto& tape) { tape.lu(a, pivots); },
      [&](const auto& multiply) { factor_lu(a, pivots, multiply); }, a);
}

}  // namespace descent::detail::ad
