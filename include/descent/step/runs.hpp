#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "descent/core/segment.hpp"
#include "descent/step/view.hpp"
#include "descent/support/function_ref.hpp"

// Every phase of a step sees x and g as a list of runs. Groups, matrix blocks, strides, sparse
// entries and threads differ only in the runs that they give.

namespace descent::detail {

/// How many entries are copied at a time when they are not adjacent. They fit the L1 cache.
template <Real T>
inline constexpr Index tile_size = 16384 / sizeof(T);

/// Entries that are adjacent in both x and g, and lie in one segment that is not frozen.
template <Real T>
struct Run {
  Index index;  ///< of the first entry
  Index count;
  T* x;
  const T* g;
  const Segment<T>* segment;
};

template <Real T>
using Runs = std::span<const Run<T>>;

/// Cuts the entries of a gradient into runs, and hands them on several at a time.
template <Real T>
class RunList {
 public:
  /// With a null `x`, so are those of the runs. `writes_x` says whether `consume` changes it.
  RunList(const View<T>* x, bool writes_x, Segments<T> segments, FunctionRef<void(Runs<T>)> consume)
      : x_(x), writes_x_(writes_x), segments_(segments), consume_(consume) {}

  /// The gradient of `count` entries from `index` on. It must stay valid until `flush`.
  void add(Index index, Index count, const T* g) {
    for (const Segment<T>* segment = segments_.holding(index); count > 0;) {
      Index length = (std::min)(count, segment->end - index);
      if (!segment->frozen) length = append(index, length, g, segment);
      index += length;
      g += length;
      count -= length;
      if (index == segment->end) ++segment;
    }
  }

  /// The same for a gradient that `source.read(index, count, buffer)` must copy first.
  void add_copies(Index begin, Index end, const auto& source) {
    std::array<T, std::size_t{tile_size<T>}> buffer;
    for (; begin < end; begin += tile_size<T>) {
      const Index count = (std::min)(end - begin, tile_size<T>);
      source.read(begin, count, buffer.data());
      add(begin, count, buffer.data());
      flush();
    }
  }

  void flush() {
    if (size_ > 0) consume_({runs_.data(), size_});
    size_ = 0;
  }

 private:
  /// Enough for the cache misses of scattered runs to overlap, and for one call to serve many.
  static constexpr std::size_t capacity = 64;

  /// Makes a run of as many of the entries as are adjacent in x, and returns their number.
  DESCENT_INLINE Index append(Index index, Index count, const T* g, const Segment<T>* segment) {
    T* entries = nullptr;
    if (x_ != nullptr) {
      if (x_->stride != 1) return consume_on_copy_of_x({index, count, nullptr, g, segment});
      const auto [entry, left] = x_->locate(index);
      entries = entry;
      count = (std::min)(count, left);
    }
    runs_[size_++] = {index, count, entries, g, segment};
    if (size_ == capacity) flush();
    return count;
  }

  DESCENT_NOINLINE Index consume_on_copy_of_x(Run<T> run) {
    std::array<T, std::size_t{tile_size<T>}> buffer;
    run.x = buffer.data();
    run.count = (std::min)(run.count, tile_size<T>);
    x_->read(run.index, run.count, run.x);
    consume_({&run, 1});
    if (writes_x_) x_->write(run.index, run.count, run.x);
    return run.count;
  }

  const View<T>* x_;
  bool writes_x_;
  Segments<T> segments_;
  FunctionRef<void(Runs<T>)> consume_;
  std::array<Run<T>, capacity> runs_;
  std::size_t size_ = 0;
};

}  // namespace descent::detail
