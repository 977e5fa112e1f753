#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "descent/core/parameters.hpp"
#include "descent/step/runs.hpp"
#include "descent/step/view.hpp"

// From Eigen's dense types to the kernel's views.

namespace descent::detail {

/// Entries that are in memory, as opposed to an expression that computes them.
template <class E>
concept Stored = Real<E> || (DenseExpression<E> && (E::Flags & Eigen::DirectAccessBit) != 0 &&
                             requires(const E& e) { e.data(); });

/// Stored, with the scalar type of V.
template <class E, class V>
concept StoredAs = Stored<E> && (!Real<E> || std::same_as<E, V>);

/// Whether the type shows that a step will see adjacent entries, in `E` or in a copy of it.
template <class E, class V>
concept Adjacent = !StoredAs<E, V> || std::same_as<E, V> ||
                   (E::IsVectorAtCompileTime == 1 && E::InnerStrideAtCompileTime == 1);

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
    const Index line_length = by_rows ? e.cols() : e.rows();
    const Index stride = by_rows ? e.colStride() : e.rowStride();
    const Index line_stride = by_rows ? e.rowStride() : e.colStride();
    const bool one_line = e.size() <= line_length || line_stride == line_length * stride;
    return one_line ? Result{e.data(), unlimited, e.size() <= 1 ? 1 : stride}
                    : Result{e.data(), line_length, stride, line_stride};
  }
}

/// Whether writing `size` entries of x in order could change an entry of g before it is read.
template <Real T>
DESCENT_INLINE bool may_clobber(const View<T>& x, const View<const T>& g, Index size) {
  if (size <= 1) return false;
  const auto extent = [size](const auto& view) DESCENT_INLINE_LAMBDA {
    const bool one_line = view.line_length == unlimited;
    const Index along = ((one_line ? size : view.line_length) - 1) * view.stride;
    const Index across = one_line ? 0 : ((size / view.line_length) - 1) * view.line_stride;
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

/// As a GradientLister: a dense gradient whose entries are not all adjacent.
template <Real T>
struct StridedGradient {
  View<const T> view;

  void operator()(Index begin, Index end, RunList<T>& list) const {
    if (view.stride != 1) return list.add_copies(begin, end, view);
    while (begin < end) {
      const auto [entry, left] = view.locate(begin);
      const Index count = (std::min)(left, end - begin);
      list.add(begin, count, entry);
      begin += count;
    }
  }
};

}  // namespace descent::detail
