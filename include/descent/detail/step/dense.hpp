#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "descent/detail/step/shares.hpp"
#include "descent/detail/step/view.hpp"
#include "descent/parameters.hpp"

// From Eigen's dense types to the kernel's views.

namespace descent::detail {

/// Entries that are in memory, as opposed to an expression that computes them.
template <class E>
concept Stored = Real<E> || (DenseExpression<E> && (E::Flags & Eigen::DirectAccessBit) != 0 &&
                             requires(const E& e) { e.data(); });

/// Stored, with the scalar type of V.
template <class E, class V>
concept StoredAs = Stored<E> && (!Real<E> || std::same_as<E, V>);

/// Whether a step can write to an argument of type `X&&`.
template <class X, class E = std::remove_reference_t<X>>
concept Writable = !std::is_const_v<E> &&
                   (Real<E> || (DenseExpression<E> && (E::Flags & Eigen::LvalueBit) != 0)) &&
                   (std::is_lvalue_reference_v<X> || !Parameter<E>);

/// The entries of `e` in the storage order of V.
template <Parameter V, class E>
  requires Stored<std::remove_const_t<E>>
auto view_as(E& e) {
  if constexpr (Parameter<std::remove_const_t<E>> && std::same_as<const E, const V>) {
    return View<std::remove_pointer_t<decltype(data_of(e))>>{data_of(e)};
  } else {
    using Result = View<std::remove_pointer_t<decltype(e.data())>>;
    const bool by_rows = e.cols() != 1 && (e.rows() == 1 || is_row_major<V>);
    const Index run_size = by_rows ? e.cols() : e.rows();
    const Index stride = by_rows ? e.colStride() : e.rowStride();
    const Index run_stride = by_rows ? e.rowStride() : e.colStride();
    const bool one_run = e.size() <= run_size || run_stride == run_size * stride;
    return one_run ? Result{e.data(), endless, e.size() <= 1 ? 1 : stride}
                   : Result{e.data(), run_size, stride, run_stride};
  }
}

/// Whether writing `size` entries of x in order could change an entry of g before it is read.
template <Real T>
DESCENT_INLINE bool may_clobber(const View<T>& x, const View<const T>& g, Index size) {
  if (size <= 1) return false;
  const auto extent = [size](const auto& view) DESCENT_INLINE_LAMBDA {
    const bool one_run = view.run_size == endless;
    const Index along = ((one_run ? size : view.run_size) - 1) * view.stride;
    const Index across = one_run ? 0 : ((size / view.run_size) - 1) * view.run_stride;
    const auto address = [&](Index offset) {
      return reinterpret_cast<std::uintptr_t>(view.data + offset);
    };
    return std::pair{address((std::min)(along, Index{0}) + (std::min)(across, Index{0})),
                     address((std::max)(along, Index{0}) + (std::max)(across, Index{0}))};
  };
  const auto [x_low, x_high] = extent(x);
  const auto [g_low, g_high] = extent(g);
  return x_low <= g_high && g_low <= x_high && x.read_only() != g;
}

/// A gradient with an entry for each of x.
template <Extent E, Real T, Source<T> S>
struct Complete {
  static constexpr bool complete = true;
  const S& source;
  Index size;
  int threads;

  DESCENT_INLINE Magnitude<T> sum(const std::invocable<const S&, Index, Index> auto& work) const {
    if constexpr (E == Extent::any) {
      if (size > tile_size<T>) {
        return sum_over_shares<T>(size, threads,
                                  [&](Index begin, Index end) { return work(source, begin, end); });
      }
    }
    return work(source, 0, size);
  }
};

}  // namespace descent::detail
