#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "descent/core/segment.hpp"
#include "descent/step/view.hpp"
#include "descent/support/allocator.hpp"
#include "descent/support/function_ref.hpp"

// Every phase of a step sees x and g as a list of runs. Groups, matrix blocks, strides, sparse
// entries and threads differ only in the runs that they give.

namespace descent::detail {

/// How many entries are copied at a time when they are not adjacent. They fit the L1 cache.
template <Real T>
inline constexpr Index tile_size = 16384 / sizeof(T);

/// How many scattered entries are gathered into one run. More are no faster.
inline constexpr Index gather_size = 128;

/// Entries that are adjacent in both x and g, and lie in one segment that is not frozen.
template <Real T>
struct Run {
  Index index;  ///< of the first entry
  Index count;
  T* x;
  const T* g;
  const Segment<T>* segment;
  const Index* indices;  ///< null, unless the entries are scattered and `x` is a copy of them

  /// Up to `most` entries, from the one at `first` on.
  [[nodiscard]] Run part(Index first, Index most) const {
    return {index + first, (std::min)(count - first, most),
            x + first,     g + first,
            segment,       indices != nullptr ? indices + first : nullptr};
  }

  /// Calls `visit(k, entry)` with each place in the run and its place in the rule's state.
  DESCENT_INLINE void for_each_entry(const auto& visit) const {
    const Run run = *this;  // so that no store can alias it
    const Index skipped = segment->skipped;
    if (run.indices == nullptr) {
      for (Index k = 0; k < run.count; ++k) visit(k, run.index + k - skipped);
    } else {
      for (Index k = 0; k < run.count; ++k) visit(k, run.indices[k] - skipped);
    }
  }

  /// Copies the run's entries of an array that is indexed like the state.
  void gather(const T* array, T* to) const {
    if (indices == nullptr) {
      std::copy_n(array + (index - segment->skipped), count, to);
    } else {
      for_each_entry([=](Index k, Index entry) { to[k] = array[entry]; });
    }
  }
  void scatter(const T* from, T* array) const {
    for_each_entry([=](Index k, Index entry) { array[entry] = from[k]; });
  }
};

template <Real T>
using Runs = std::span<const Run<T>>;

/// Cuts the entries of a gradient into runs, and hands them on several at a time.
template <Real T>
class RunList {
 public:
  /// With a null `x`, so are those of the runs. `writes_x` says whether `consume` changes it.
  /// If it `gathers`, single entries are joined into scattered runs, each handed on alone.
  RunList(const View<T>* x, bool writes_x, bool gathers, Segments<T> segments,
          FunctionRef<void(Runs<T>)> consume)
      : x_(x), writes_x_(writes_x), gathers_(gathers), segments_(segments), consume_(consume) {}

  /// The gradient of `count` entries from `index` on. It must stay valid until `flush`.
  void add(Index index, Index count, const T* g) {
    if (count == 1 && gathers_) return add_single(index, *g);
    const Index end = index + count;
    for (const Segment<T>* segment = segments_.holding(index); index < end; ++segment) {
      const Index length = (std::min)(end, segment->end) - index;
      if (!segment->frozen) append({index, length, nullptr, g, segment, nullptr});
      index += length;
      g += length;
    }
  }

  /// The same for entries whose indices increase, or lie in one segment.
  DESCENT_NOINLINE void add_scattered(const Index* indices, Index count, const T* g) {
    for (Index first = 0, length = 1; first < count; first += length) {
      if (!gathers_) {
        add(indices[first], 1, g + first);
        continue;
      }
      const Segment<T>* const segment = segments_.holding(indices[first]);
      length = (std::min)(count - first, gather_size);
      while (indices[first + length - 1] >= segment->end) --length;
      if (!segment->frozen) consume_gathered(indices + first, length, g + first, segment);
    }
  }

  /// The same for a gradient that `source.read(index, count, buffer)` must copy first.
  void add_copies(Index begin, Index end, const auto& source) {
    T* const buffer = DESCENT_ON_STACK(T, (std::min)(end - begin, tile_size<T>));
    for (; begin < end; begin += tile_size<T>) {
      const Index count = (std::min)(end - begin, tile_size<T>);
      source.read(begin, count, buffer);
      add(begin, count, buffer);
      flush();
    }
  }

  DESCENT_NOINLINE void flush() {
    if (size_ > 0) consume_({runs_.data(), size_});
    size_ = 0;
    flush_singles();
  }

 private:
  /// Enough for the cache misses of scattered runs to overlap, and for one call to serve many.
  static constexpr std::size_t capacity = 64;

  /// Finds the x of entries in one segment, and makes a run of those in each of its lines.
  DESCENT_INLINE void append(Run<T> run) {
    if (x_ != nullptr) {
      if (x_->stride != 1) return consume_on_copies_of_x(run);
      const View<T> x = *x_;
      auto [entry, left] = x.locate(run.index);
      for (; left < run.count; left = x.line_length) {
        push({run.index, left, entry, run.g, run.segment, nullptr});
        entry += left + x.line_stride - x.line_length;
        run.index += left;
        run.count -= left;
        run.g += left;
      }
      run.x = entry;
    }
    push(run);
  }

  DESCENT_INLINE void push(const Run<T>& run) {
    const std::size_t size = size_;
    runs_[size] = run;
    size_ = size + 1;
    if (size + 1 == capacity) flush();
  }

  DESCENT_NOINLINE void consume_on_copies_of_x(const Run<T> all) {
    T* const copy = DESCENT_ON_STACK(T, (std::min)(all.count, tile_size<T>));
    for (Index first = 0; first < all.count; first += tile_size<T>) {
      const Run<T> run{all.index + first,
                       (std::min)(all.count - first, tile_size<T>),
                       copy,
                       all.g + first,
                       all.segment,
                       nullptr};
      x_->read(run.index, run.count, copy);
      consume_({&run, 1});
      if (writes_x_) x_->write(run.index, run.count, copy);
    }
  }

  DESCENT_INLINE void add_single(Index index, T g) {
    if (singles_ == capacity || (singles_ > 0 && index < single_indices_[singles_ - 1])) {
      flush_singles();
    }
    single_indices_[singles_] = index;
    single_values_[singles_++] = g;
  }

  void flush_singles() {
    const auto count = static_cast<Index>(std::exchange(singles_, 0));
    if (count > 0) add_scattered(single_indices_.data(), count, single_values_.data());
  }

  DESCENT_NOINLINE void consume_gathered(const Index* indices, Index count, const T* g,
                                         const Segment<T>* segment) {
    alignas(cache_line) std::array<T, std::size_t{gather_size}> buffer;
    const Run<T> run{indices[0], count,   x_ != nullptr ? buffer.data() : nullptr,
                     g,          segment, indices};
    if (x_ != nullptr) x_->for_each_of(indices, count, [&](Index k, T& x) { run.x[k] = x; });
    consume_({&run, 1});
    if (writes_x_) x_->for_each_of(indices, count, [&](Index k, T& x) { x = run.x[k]; });
  }

  const View<T>* x_;
  bool writes_x_;
  bool gathers_;
  Segments<T> segments_;
  FunctionRef<void(Runs<T>)> consume_;
  std::array<Run<T>, capacity> runs_;
  std::size_t size_ = 0;
  std::array<Index, capacity> single_indices_;  // increasing
  std::array<T, capacity> single_values_;
  std::size_t singles_ = 0;
};

}  // namespace descent::detail
