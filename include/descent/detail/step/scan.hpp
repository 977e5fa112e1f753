#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <utility>

#include "descent/detail/simd/instruction_set.hpp"
#include "descent/detail/step/magnitude.hpp"
#include "descent/detail/step/segment.hpp"
#include "descent/detail/step/view.hpp"

// The read-only pass that comes before a step: is the gradient finite, and how large is it?

namespace descent::detail {

template <Real T>
DESCENT_INLINE Magnitude<T> scan_few(const T* entries, Index count) {
  Magnitude<T> size;
  DESCENT_UNROLL
  for (Index i = 0; i < few_entries; ++i) {
    if (i < count) size.include(i, entries[i]);
  }
  return size;
}

/// What a scan is for. A norm must not depend on where the entries lie in memory. A check may, and
/// so can align its loads.
enum class Purpose : std::uint8_t { check, norm };

/// Entries `begin` to `end` of a direct view.
template <Real T>
struct Tile {
  const View<const T>& view;
  const Segment<T>* segment;  ///< the one that holds `begin`
  Index begin;
  Index end;

  /// Calls `visit(pointer, index, count)` for each run of adjacent entries that are not frozen.
  DESCENT_INLINE void for_each_run(const std::invocable<const T*, Index, Index> auto& visit) const {
    Cursor<const T> entries = view.cursor(begin);
    const Segment<T>* current = segment;
    for (Index index = begin; index < end;) {
      const Index count = (std::min)((std::min)(end, current->end) - index, entries.left_in_run);
      if (!current->frozen) visit(entries.at, index, count);
      index += count;
      entries.advance(count, index < end);
      if (index == current->end) ++current;
    }
  }

  /// The magnitude, entry by entry, in the given unit.
  [[nodiscard]] DESCENT_NOINLINE Magnitude<T> measure(T unit = 1) const {
    Magnitude<T> size;
    for_each_run([&](const T* entries, Index index, Index count) {
      for (Index k = 0; k < count; ++k) {
        const volatile T ratio = entries[k] / unit;  // even -ffast-math must divide before squaring
        size.include(index + k, T{ratio});
      }
    });
    return size;
  }
};

/// Running maxima and sums of squares in `Count` packs. They are nested by halves and not in an
/// array, which compilers would keep in memory.
template <class P, Index Count>
struct Tally {
  static constexpr Index width = Count * P::width;
  Tally<P, Count / 2> low;
  Tally<P, Count / 2> high;

  DESCENT_INLINE void include(const typename P::Scalar* entries, Index count) {
    low.include(entries, count);
    if (count > width / 2) high.include(entries + (width / 2), count - (width / 2));
  }
  DESCENT_INLINE void absorb(const Tally& other) {
    low.absorb(other.low);
    high.absorb(other.high);
  }
  DESCENT_INLINE auto& first() { return low.first(); }
  DESCENT_INLINE auto total() {
    low.absorb(high);
    return low.total();
  }
};

template <class P>
struct Tally<P, 1> {
  using T = typename P::Scalar;
  P largest;
  P squares;

  DESCENT_INLINE void include(const T* entries, Index count) {
    const P pack = P::load(entries, (std::min)(count, Index{P::width}));
    largest = maximum(largest, abs(pack));
    squares += pack * pack;
  }
  DESCENT_INLINE void absorb(const Tally& other) {
    largest = maximum(largest, other.largest);
    squares += other.squares;
  }
  DESCENT_INLINE Tally& first() { return *this; }
  [[nodiscard]] DESCENT_INLINE Magnitude<T> total() const {
    return {.largest = largest.fold([](auto& a, const auto& b)
                                        DESCENT_INLINE_LAMBDA { a = a < b ? b : a; }),
            .squares = squares.fold([](auto& a, const auto& b) DESCENT_INLINE_LAMBDA { a += b; })};
  }
};

template <Extent E, Real T>
DESCENT_INLINE Magnitude<T> scan_tile(const Tile<T>& tile, Purpose purpose) {
  if constexpr (E == Extent::any) {
    if (tile.end - tile.begin > few_entries) {
      const Magnitude<T> quick = dispatch<T>([&]<class P>() DESCENT_INLINE_LAMBDA {
        // 128 bytes whatever the width of P, so that every instruction set adds in the same order.
        constexpr Index width = 128 / sizeof(T);
        Tally<P, width / P::width> tally;
        tile.for_each_run([&](const T* entries, Index, Index count) DESCENT_INLINE_LAMBDA {
          if (purpose == Purpose::check && count > 4 * width) {
            const auto past =
                static_cast<Index>(reinterpret_cast<std::uintptr_t>(entries) / sizeof(T));
            const Index head = P::width - (past & (P::width - 1));
            tally.first().include(entries, head);
            entries += head;
            count -= head;
          }
          for (; count >= width; count -= width, entries += width) tally.include(entries, width);
          if (count > 0) tally.include(entries, count);
        });
        return tally.total();
      });
      // Any NaN or infinity reaches the sum, but so does an overflow: look closer to tell which.
      if (is_finite(quick.squares)) return {.largest = quick.largest, .squares = quick.squares};
    }
  }
  return tile.measure();
}

/// The magnitude of the entries in a range that are not frozen. A `unit` other than 1 is for when
/// their plain squares leave the range of T.
template <Extent E, Real T, Source<T> S>
Magnitude<T> scan(const S& source, Segments<T> segments, Index begin, Index end,
                  Purpose purpose = Purpose::check, T unit = 1) {
  constexpr Index tile_entries = E == Extent::few ? few_entries : tile_size<T>;
  std::array<T, std::size_t{tile_entries}> buffer;
  Magnitude<T> total;
  for (; begin < end; begin += tile_entries) {
    const Index count = (std::min)(end - begin, tile_entries);
    const Window<T> window(source, begin, count, buffer.data());
    const Tile<T> tile{window.view(), segments.holding(begin), begin, begin + count};
    total += unit == 1 ? scan_tile<E>(tile, purpose) : tile.measure(unit);
  }
  return total;
}

}  // namespace descent::detail
