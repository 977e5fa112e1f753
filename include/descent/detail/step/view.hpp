#pragma once

#include <algorithm>
#include <concepts>
#include <limits>
#include <type_traits>

#include "descent/detail/support/compiler.hpp"
#include "descent/detail/support/real.hpp"

// The kernel sees every parameter as a flat list of entries, in the storage order of the
// optimizer's type. These types say where in memory those entries are.
//
// They travel by reference. A struct that is copied just after its members were stored stalls the
// processor, and a few such stalls take longer than a step over a hundred entries.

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

/// Entries that can be copied out in any range.
template <class S, class T>
concept Source =
    requires(const S& source, Index index, T* buffer) { source.read(index, index, buffer); };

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

  [[nodiscard]] DESCENT_INLINE Cursor<T> cursor(Index index) const {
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
      const Index step = stride;
      DESCENT_UNROLL_BY_FOUR
      for (Index k = 0; k < length; ++k) visit(i + k, run.at[k * step]);
      i += length;
    }
  }
};

/// The source itself if its entries can be read in place, else null.
template <Real T, Source<T> S>
DESCENT_INLINE const View<const T>* in_place([[maybe_unused]] const S& source) {
  if constexpr (std::same_as<S, View<const T>>) {
    if (source.direct()) return &source;
  }
  return nullptr;
}

/// Some entries of a source, in place or copied to a buffer.
template <Real T>
class Window {
 public:
  template <Source<T> S>
  DESCENT_INLINE Window(const S& source, Index begin, Index count, T* buffer)
      : original_(in_place<T>(source)), copy_{.data = buffer, .origin = begin} {
    if (original_ == nullptr) source.read(begin, count, buffer);
  }

  [[nodiscard]] const View<const T>& view() const {
    return original_ != nullptr ? *original_ : copy_;
  }

 private:
  const View<const T>* original_;
  View<const T> copy_;
};

}  // namespace descent::detail
