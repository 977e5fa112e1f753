#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "descent/kernel/instruction_set.hpp"
#include "descent/kernel/segment.hpp"
#include "descent/kernel/view.hpp"

// The read-only pass that comes before a step: is the gradient finite, and how large is it?

namespace descent::detail {

/// Up to this many entries, plain arithmetic beats setting up SIMD.
inline constexpr Index few_entries = 4;

/// The size of some entries. Parts are added in the order of their entries.
template <Real T>
struct Magnitude {
  T largest = 0;
  Wide<T> squares = 0;    ///< may have overflowed or underflowed
  Index non_finite = -1;  ///< the first NaN or infinity

  [[nodiscard]] bool finite() const { return non_finite < 0; }

  DESCENT_INLINE void include(Index index, const T& entry) {
    if (!is_finite(entry) && finite()) non_finite = index;
    largest = (std::max)(largest, std::abs(entry));
    squares += static_cast<Wide<T>>(entry) * static_cast<Wide<T>>(entry);
  }

  Magnitude& operator+=(const Magnitude& later) {
    largest = (std::max)(largest, later.largest);
    squares += later.squares;
    if (finite()) non_finite = later.non_finite;
    return *this;
  }
};

template <Real T>
DESCENT_INLINE Magnitude<T> scan_few(const T* entries, Index count) {
  Magnitude<T> size;
  DESCENT_UNROLL
  for (Index i = 0; i < few_entries; ++i) {
    if (i < count) size.include(i, entries[i]);
  }
  return size;
}

/// Calls `visit(pointer, index, count)` for each run of adjacent entries that are not frozen.
template <Real T, std::invocable<const T*, Index, Index> F>
DESCENT_INLINE void for_each_live_run(Cursor<const T> cursor, const Segment<T>* segment,
                                      Index begin, Index end, const F& visit) {
  while (begin < end) {
    const Index count = (std::min)((std::min)(end, segment->end) - begin, cursor.left_in_run);
    if (!segment->frozen) visit(cursor.at, begin, count);
    begin += count;
    cursor.advance(count, begin < end);
    if (begin == segment->end) ++segment;
  }
}

/// Running maxima and sums of squares. They span 128 bytes whatever the width of P and are folded
/// by halves, so that every instruction set adds in the same order.
template <class P, Real T = typename P::Scalar>
class ScanLanes {
 public:
  DESCENT_INLINE void include(const T* entries, Index count) {
    constexpr Index block = P::width * Index{packs};
    for (; count >= block; count -= block, entries += block) {
      DESCENT_UNROLL
      for (std::size_t k = 0; k < packs; ++k) include(k, P::load(entries + offset(k)));
    }
    DESCENT_UNROLL
    for (std::size_t k = 0; k < packs; ++k) {
      const Index left = count - offset(k);
      if (left > 0) include(k, P::load(entries + offset(k), (std::min)(left, Index{P::width})));
    }
  }

  DESCENT_INLINE Magnitude<T> total() {
    fold(largest_, squares_);
    std::array<T, std::size_t{P::width}> largest{};
    std::array<T, std::size_t{P::width}> squares{};
    largest_[0].store(largest.data());
    squares_[0].store(squares.data());
    fold(largest, squares);
    return {largest[0], squares[0]};
  }

 private:
  static constexpr std::size_t packs = 128 / sizeof(T) / std::size_t{P::width};
  static constexpr Index offset(std::size_t pack) { return static_cast<Index>(pack) * P::width; }

  DESCENT_INLINE void include(std::size_t k, const P& entries) {
    largest_[k] = maximum(largest_[k], abs(entries));
    squares_[k] += entries * entries;
  }

  static T maximum_of(T a, T b) { return (std::max)(a, b); }
  DESCENT_INLINE static P maximum_of(const P& a, const P& b) { return maximum(a, b); }

  template <std::size_t Count, class Lane, std::size_t Half = Count / 2>
  DESCENT_INLINE static void fold(std::array<Lane, Count>& largest,
                                  std::array<Lane, Count>& squares) {
    if constexpr (Half > 0) {
      DESCENT_UNROLL
      for (std::size_t k = 0; k < Half; ++k) {
        largest[k] = maximum_of(largest[k], largest[k + Half]);
        squares[k] += squares[k + Half];
      }
      fold<Count, Lane, Half / 2>(largest, squares);
    }
  }

  std::array<P, packs> largest_;
  std::array<P, packs> squares_;
};

template <Real T>
Magnitude<T> scan_tile(Cursor<const T> cursor, const Segment<T>* segment, Index begin, Index end) {
  if (end - begin > few_entries) {
    const Magnitude<T> quick = dispatch<T>([&]<class P>() DESCENT_INLINE_LAMBDA {
      ScanLanes<P> lanes;
      for_each_live_run(cursor, segment, begin, end,
                        [&](const T* entries, Index, Index count)
                            DESCENT_INLINE_LAMBDA { lanes.include(entries, count); });
      return lanes.total();
    });
    // Any NaN or infinity reaches the sum, but so does an overflow: look closer to tell which.
    if (is_finite(quick.squares)) return quick;
  }
  Magnitude<T> exact;
  for_each_live_run(cursor, segment, begin, end, [&](const T* entries, Index index, Index count) {
    for (Index k = 0; k < count; ++k) exact.include(index + k, entries[k]);
  });
  return exact;
}

/// Adds up `measure(cursor, segment, begin, end)` over the tiles of a range.
template <Real T, Source<T> S, std::invocable<Cursor<const T>, const Segment<T>*, Index, Index> F>
auto sum_over_tiles(const S& source, std::span<const Segment<T>> segments, Index begin, Index end,
                    const F& measure) {
  std::array<T, tile_size<T>> buffer;  // NOLINT(*-member-init): written before it is read
  std::invoke_result_t<F, Cursor<const T>, const Segment<T>*, Index, Index> total{};
  for (; begin < end; begin += tile_size<T>) {
    const Index count = (std::min)(end - begin, tile_size<T>);
    total += measure(window(source, begin, count, buffer.data()), segment_of(segments, begin),
                     begin, begin + count);
  }
  return total;
}

/// The magnitude of the entries in a range that are not frozen.
template <Real T, Source<T> S>
Magnitude<T> scan(const S& source, std::span<const Segment<T>> segments, Index begin, Index end) {
  return sum_over_tiles(source, segments, begin, end, scan_tile<T>);
}

/// The sum of (entry / unit)², for when the plain squares leave the range of T.
template <Real T, Source<T> S>
DESCENT_COLD Wide<T> relative_squares(const S& source, std::span<const Segment<T>> segments,
                                      Index begin, Index end, T unit) {
  return sum_over_tiles(source, segments, begin, end, [unit](auto... tile) {
    Wide<T> sum = 0;
    for_each_live_run(tile..., [&](const T* entries, Index, Index count) {
      for (Index k = 0; k < count; ++k) {
        const volatile Wide<T> ratio = Wide<T>{entries[k]} / unit;  // divided before it is squared
        sum += ratio * ratio;
      }
    });
    return sum;
  });
}

}  // namespace descent::detail
