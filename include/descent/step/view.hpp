#pragma once

#include <algorithm>
#include <concepts>
#include <limits>
#include <type_traits>

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

inline constexpr Index unlimited = (std::numeric_limits<Index>::max)();

/// Where the entries of a dense parameter lie in memory. They are counted in the storage order of
/// the optimizer's type, and lie in lines with gaps between them, like the columns of a block.
template <Real T>
struct View {
  using Scalar = std::remove_const_t<T>;

  T* data = nullptr;
  Index line_length = unlimited;
  Index stride = 1;       ///< between the entries of a line
  Index line_stride = 0;  ///< between the starts of lines

  bool operator==(const View&) const = default;

  [[nodiscard]] View<const Scalar> read_only() const {
    return {data, line_length, stride, line_stride};
  }
  [[nodiscard]] bool contiguous() const { return stride == 1 && line_length == unlimited; }

  /// An entry, and how many are left in its line.
  struct Position {
    T* entry;
    Index left;
  };

  [[nodiscard]] DESCENT_INLINE Position locate(Index index) const {
    if (line_length == unlimited) return {data + (index * stride), unlimited};
    const Index within = index % line_length;
    return {data + (index / line_length * line_stride) + (within * stride), line_length - within};
  }

  void read(Index begin, Index count, Scalar* to) const {
    for_each(begin, count, [to](Index i, const Scalar& entry) { to[i] = entry; });
  }
  void write(Index begin, Index count, const Scalar* from) const {
    for_each(begin, count, [from](Index i, Scalar& entry) { entry = from[i]; });
  }

  /// Calls `visit(k, entry)` with the entry at each `indices[k]`.
  DESCENT_INLINE void for_each_of(const Index* indices, Index count, const auto& visit) const {
    T* const entries = data;
    if (contiguous()) {
      for (Index k = 0; k < count; ++k) visit(k, entries[indices[k]]);
    } else {
      for (Index k = 0; k < count; ++k) visit(k, *locate(indices[k]).entry);
    }
  }

 private:
  template <std::invocable<Index, T&> F>
  void for_each(Index begin, Index count, F visit) const {
    for (Index i = 0; i < count;) {
      const auto [entry, left] = locate(begin + i);
      const Index length = (std::min)(left, count - i);
      const Index step = stride;
      DESCENT_UNROLL_BY_FOUR
      for (Index k = 0; k < length; ++k) visit(i + k, entry[k * step]);
      i += length;
    }
  }
};

}  // namespace descent::detail
