#pragma once

#include <algorithm>
#include <concepts>
#include <limits>
#include <type_traits>

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

// The kernel sees every parameter as a flat list of entries, in the storage order of the
// optimizer's type. These types say where in memory those entries are.

namespace descent::detail {

inline constexpr Index endless = (std::numeric_limits<Index>::max)();

/// How many entries are staged at a time when they are not adjacent in memory.
template <Real T>
inline constexpr Index tile_size = 16384 / sizeof(T);

/// Walks runs of adjacent entries with gaps between them, like the columns of a matrix block.
template <Real T>
struct Cursor {
  T* at = nullptr;
  Index left_in_run = endless;
  Index run_size = endless;
  Index gap = 0;

  /// Moves on by at most `left_in_run`. The gap is crossed only when there is more to read.
  DESCENT_INLINE void advance(Index count, bool more) {
    at += count;
    left_in_run -= count;
    if (left_in_run == 0 && more) {
      at += gap;
      left_in_run = run_size;
    }
  }
};

/// Entries that can be read in any range: in place if `direct`, else by copying.
template <class S, class T>
concept Source = requires(const S& source, Index index, T* buffer) {
  { source.direct() } -> std::same_as<bool>;
  { source.cursor(index) } -> std::same_as<Cursor<const T>>;
  source.read(index, index, buffer);
};

/// Dense entries with any strides.
template <Real T>
struct View {
  using Scalar = std::remove_const_t<T>;

  T* data = nullptr;
  Index run_size = endless;
  Index stride = 1;      ///< between the entries of a run
  Index run_stride = 0;  ///< between the starts of runs
  Index origin = 0;      ///< the flat index of `data[0]`

  bool operator==(const View&) const = default;

  [[nodiscard]] View<const Scalar> read_only() const {
    return {data, run_size, stride, run_stride, origin};
  }
  [[nodiscard]] bool direct() const { return stride == 1; }
  [[nodiscard]] bool contiguous() const { return direct() && run_size == endless; }

  [[nodiscard]] Cursor<T> cursor(Index index) const {
    index -= origin;
    if (run_size == endless) return {data + (index * stride)};
    const Index within = index % run_size;
    return {data + (index / run_size * run_stride) + (within * stride), run_size - within, run_size,
            run_stride - run_size};
  }

  void read(Index begin, Index count, Scalar* to) const {
    for_each(begin, count, [to](Index i, const Scalar& entry) { to[i] = entry; });
  }
  void write(Index begin, Index count, const Scalar* from) const {
    for_each(begin, count, [from](Index i, Scalar& entry) { entry = from[i]; });
  }

 private:
  template <std::invocable<Index, T&> F>
  void for_each(Index begin, Index count, F visit) const {
    for (Index i = 0; i < count;) {
      const Cursor<T> run = cursor(begin + i);
      const Index length = (std::min)(run.left_in_run, count - i);
      for (Index k = 0; k < length; ++k) visit(i + k, run.at[k * stride]);
      i += length;
    }
  }
};

/// A cursor on `count` entries of the source, staged in `buffer` if need be.
template <Real T, Source<T> S>
Cursor<const T> window(const S& source, Index begin, Index count, T* buffer) {
  if (source.direct()) return source.cursor(begin);
  source.read(begin, count, buffer);
  return {buffer};
}

}  // namespace descent::detail
