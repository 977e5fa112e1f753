#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "descent/step/entry_sums.hpp"
#include "descent/step/runs.hpp"

namespace descent::detail {

/// The storage of a SparseGradient: ranges of entries with their values. Many single entries are
/// summed in an array like x instead, which is faster than sorting them.
template <Real T>
class Pieces {
 public:
  /// From now on, pieces that lie in a frozen one of these segments are dropped.
  void drop_frozen(Segments<T> segments) { segments_ = segments; }

  /// Where to write the values of a new piece, or null if they are not needed.
  T* append(Index index, Index count) {
    if (count == 0) return nullptr;
    if (segments_.count > 1) {
      const Segment<T>* segment = segments_.holding(index);
      if (segment->frozen && index + count <= segment->end) return nullptr;
    }
    is_merged_ = is_merged_ && summed_.count == 0 &&
                 (pieces_.empty() || pieces_.back().index + pieces_.back().count <= index);
    pieces_.push_back({index, count, used_});
    used_ += count;
    if (used_ > std::ssize(values_)) values_.resize(static_cast<std::size_t>(2 * used_));
    return values_.data() + pieces_.back().offset;
  }

  /// Adds one entry if that is quick. It then lies within x.
  DESCENT_INLINE bool try_add(Index index, T value) {
    if (!sums_.takes(index)) return false;
    sums_.add(index, value);
    return true;
  }

  /// One entry of an x that has `size`.
  void add(Index index, T value, Index size) {
    if (try_add(index, value)) return;
    if (T* const entry = append(index, 1)) *entry = value;
    size_ = size;
    if (++singles_ > size / entries_per_single) start_summing();
  }

  void clear() {
    if (sums_.is_open()) sums_.close(summed_);
    summed_.count = singles_ = 0;
    pieces_.clear();
    used_ = 0;
    is_merged_ = true;
  }

  void scale(T factor) {
    if (sums_.is_open()) merge();
    for (Index i = 0; i < used_; ++i) values_.data()[i] *= factor;
    for (Index i = 0; i < summed_.count; ++i) summed_.values.data()[i] *= factor;
  }

  void add_multiple(T factor, Pieces& other, Index size) {
    other.for_each([&](Index index, Index count, const T* values) {
      if (count == 1) return add(index, product(factor, *values), size);
      T* const to = append(index, count);
      for (Index i = 0; to != nullptr && i < count; ++i) to[i] = factor * values[i];
    });
  }

  /// Removes overlaps. Repeats are summed in the order of their adding.
  void merge() {
    if (is_merged_) return;
    if (sums_.is_open() || summed_.count > 0) start_summing();
    merge_pieces();
    if (sums_.is_open()) finish_summing();
    is_merged_ = true;
  }

  /// Merges, and calls `visit(index, count, values)` for each range of entries.
  DESCENT_INLINE void for_each(const auto& visit) {
    merge();
    for (const Piece& piece : pieces_) visit(piece.index, piece.count, values(piece));
    const Index* const indices = summed_.indices.data();
    T* const sums = summed_.values.data();
    for (Index k = 0, count = summed_.count; k < count; ++k) visit(indices[k], Index{1}, sums + k);
  }

  /// Takes the entries of `other`, with the values that a dense array has there.
  void assign(Pieces& other, const T* dense) {
    clear();
    other.merge();
    for (const Piece& piece : other.pieces_) {
      std::copy_n(dense + piece.index, piece.count, append(piece.index, piece.count));
    }
    const Index count = other.summed_.count;
    summed_.reserve(count);
    summed_.count = count;
    Index* const indices = summed_.indices.data();
    std::copy_n(other.summed_.indices.data(), count, indices);
    for (Index k = 0; k < count; ++k) summed_.values.data()[k] = dense[indices[k]];
  }

  /// Whether a dense array has other values at the merged entries.
  [[nodiscard]] bool differs_from(const T* dense) const {
    for (const Piece& piece : pieces_) {
      const T* const own = values_.data() + piece.offset;
      if (!std::equal(own, own + piece.count, dense + piece.index)) return true;
    }
    for (Index k = 0; k < summed_.count; ++k) {
      if (summed_.values.data()[k] != dense[summed_.indices.data()[k]]) return true;
    }
    return false;
  }

  /// Overwrites the entries of a dense array that the pieces cover.
  void write_to(T* dense) {
    for_each([dense](Index index, Index count, const T* values) {
      std::copy_n(values, count, dense + index);
    });
  }

  /// As a GradientLister, for merged pieces and all of x.
  DESCENT_FLATTEN void operator()(Index /*begin*/, Index /*end*/, RunList<T>& list) const {
    for (const Piece& piece : pieces_)
      list.add(piece.index, piece.count, values_.data() + piece.offset);
    list.add_scattered(summed_.indices.data(), summed_.count, summed_.values.data());
  }

 private:
  struct Piece {
    Index index;
    Index count;
    Index offset;  ///< of its values
  };

  /// The sums are used from one single entry for so many of x on. Reading their marks then takes
  /// four words an entry, so the time still follows what was added.
  static constexpr Index entries_per_single = 256;

  T* values(const Piece& piece) { return values_.data() + piece.offset; }

  /// Moves all single entries into the sums.
  void start_summing() {
    if (!sums_.is_open()) sums_.open(size_);
    for (Index k = 0; k < summed_.count; ++k) {
      sums_.add(summed_.indices.data()[k], summed_.values.data()[k]);
    }
    summed_.count = 0;
    std::size_t kept = 0;
    for (const Piece& piece : pieces_) {
      if (piece.count == 1) sums_.add(piece.index, *values(piece));
      if (piece.count > 1) pieces_[kept++] = piece;
    }
    pieces_.resize(kept);
    is_merged_ = false;
  }

  /// A sum that lies in a piece is added to that. The others are listed, unless they are frozen.
  void finish_summing() {
    for (const Piece& piece : pieces_) {
      for (Index i = 0; i < piece.count; ++i) values(piece)[i] += sums_.take(piece.index + i);
    }
    sums_.close(summed_);
    if (segments_.count < 2) return;
    const Index count = std::exchange(summed_.count, 0);
    for (Index k = 0; k < count; ++k) {
      const Index index = summed_.indices.data()[k];
      if (segments_.holding(index)->frozen) continue;
      summed_.indices.data()[summed_.count] = index;
      summed_.values.data()[summed_.count++] = summed_.values.data()[k];
    }
  }

  /// A stable radix sort by bytes. On one batch it takes a fifth of the time of std::sort.
  void sort_by_index() {
    constexpr unsigned digit_bits = 8;
    std::uint64_t varying = 0;
    for (const Piece& piece : pieces_)
      varying |= static_cast<std::uint64_t>(piece.index ^ pieces_[0].index);
    sorted_.resize(pieces_.size());
    while (varying != 0) {
      const int shift = std::countr_zero(varying);
      const auto digit = [shift](const Piece& piece) {
        return static_cast<std::uint8_t>(piece.index >> shift);
      };
      std::array<std::size_t, 1U << digit_bits> starts{};
      for (const Piece& piece : pieces_) ++starts[digit(piece)];
      std::size_t total = 0;
      for (std::size_t& start : starts) total += std::exchange(start, total);
      for (const Piece& piece : pieces_) sorted_[starts[digit(piece)]++] = piece;
      pieces_.swap(sorted_);
      varying &= ~(std::uint64_t{starts.size() - 1} << shift);
    }
  }

  /// Where two pieces overlap, the later one is added to the earlier and keeps only what is beyond.
  void merge_pieces() {
    sort_by_index();
    std::size_t kept = 0;
    for (Piece piece : pieces_) {
      const Index end = piece.index + piece.count;
      for (std::size_t k = kept; k > 0; --k) {
        const Piece& earlier = pieces_[k - 1];
        if (earlier.index + earlier.count <= piece.index) break;
        const Index last = (std::min)(end, earlier.index + earlier.count);
        for (Index i = (std::max)(piece.index, earlier.index); i < last; ++i) {
          values_.data()[earlier.offset + (i - earlier.index)] += values(piece)[i - piece.index];
        }
      }
      const Index covered = kept > 0 ? pieces_[kept - 1].index + pieces_[kept - 1].count : 0;
      const Index shared = (std::max)(covered - piece.index, Index{0});
      if (shared < piece.count) {
        pieces_[kept++] = {piece.index + shared, piece.count - shared, piece.offset + shared};
      }
    }
    pieces_.resize(kept);
  }

  std::vector<Piece> pieces_;
  std::vector<Piece> sorted_;
  std::vector<T> values_;
  Index used_ = 0;
  bool is_merged_ = true;
  Index singles_ = 0;  // that were appended as pieces
  Index size_ = 0;     // of x
  EntrySums<T> sums_;
  EntryList<T> summed_;  // what the sums held when they were last closed
  Segments<T> segments_{nullptr, 0};
};

}  // namespace descent::detail
