#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/taped_operations.hpp"
#include "descent/derivatives/autodiff/traits.hpp"

// Products, solves and factorizations of active numbers. A large one goes on the tape whole, and
// any other is computed entry by entry.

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

/// Below this size, or this many multiplications in a product, the bookkeeping of a whole operation
/// costs more than taping each term.
inline constexpr Index smallest_whole_factorization = 8;
inline constexpr Index fewest_whole_terms = 32;

/// Whether a square matrix of this type can reach that size. If not, no kernel is compiled for it.
template <class M>
inline constexpr bool may_be_large = M::MaxRowsAtCompileTime == Eigen::Dynamic ||
                                     M::MaxRowsAtCompileTime >= smallest_whole_factorization;

template <class Number>
concept RealTaped = Number::Derivative::is_taped;

/// Calls `store(i, j, entry)` for each entry of A B.
template <class Result, class A, class B, class Store>
void active_product(MatrixView<const A> a, MatrixView<const B> b, const Store& store) {
  if constexpr (RealTaped<Result>) {
    using T = typename Result::Value;
    if (a.rows * a.cols * b.cols >= fewest_whole_terms && cursor<T>().tape != nullptr) {
      return TapedOperations<T>::current().product(a, b, store);
    }
  }
  for_each_entry(Part::all, a.rows, b.cols, [&](Index i, Index j) {
    store(i, j, a.cols > 0 ? product_entry<Result>(a, b, i, j) : Result(0));
  });
}

/// Calls `whole(operations)` or else `by_blocks(multiply)`, for a square matrix of type M.
template <class Number, class M, class Whole, class ByBlocks>
auto choose_method(Index size, const Whole& whole, const ByBlocks& by_blocks) {
  if constexpr (RealTaped<Number> && may_be_large<M>) {
    using T = typename Number::Value;
    if (size >= smallest_whole_factorization && cursor<T>().tape != nullptr) {
      return whole(TapedOperations<T>::current());
    }
  }
  return by_blocks(EntrywiseProduct());
}

template <class M, class A, ActiveScalar B>
void active_solve(MatrixView<const A> triangle, Part part, MatrixView<B> b) {
  if (b.rows == 0 || b.cols == 0) return;
  choose_method<B, M>(
      b.rows, [&](auto& tape) { tape.solve(triangle, part, b); },
      [&](const auto& multiply) { solve_triangular(triangle, part, b, multiply); });
}

template <class M, ActiveNumber E>
bool active_cholesky(MatrixView<E> a) {
  return a.rows == 0 || choose_method<E, M>(
                            a.rows, [&](auto& tape) { return tape.cholesky(a); },
                            [&](const auto& multiply) { return factor_cholesky(a, multiply); });
}

template <class M, ActiveScalar E>
void active_lu(MatrixView<E> a, int* pivots) {
  if (a.rows == 0) return;
  choose_method<E, M>(
      a.rows, [&](auto& tape) { tape.lu(a, pivots); },
      [&](const auto& multiply) { factor_lu(a, pivots, multiply); });
}

}  // namespace descent::detail::ad
