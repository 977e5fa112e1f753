#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "descent/step/runs.hpp"

namespace descent::detail {

/// The storage of a SparseGradient: ranges of entries with their values.
template <Real T>
class Pieces {
 public:
  struct Piece {
    Index index;
    Index count;
    Index offset;  ///< of its values
  };

  /// From now on, pieces that lie in a frozen one of these segments are dropped.
  void drop_frozen(Segments<T> segments) { segments_ = segments; }

  /// Where to write the values of a new piece, or null if they are not needed.
  T* append(Index index, Index count) {
    if (count == 0) return nullptr;
    if (segments_.count > 1) {
      const Segment<T>* segment = segments_.holding(index);
      if (segment->frozen && index + count <= segment->end) return nullptr;
    }
    is_merged_ =
        is_merged_ && (pieces_.empty() || pieces_.back().index + pieces_.back().count <= index);
    pieces_.push_back({index, count, used_});
    used_ += count;
    if (used_ > std::ssize(values_)) values_.resize(static_cast<std::size_t>(2 * used_));
    return values_.data() + pieces_.back().offset;
  }

  void clear() {
    pieces_.clear();
    used_ = 0;
    is_merged_ = true;
  }

  void scale(T factor) {
    for (Index i = 0; i < used_; ++i) values_.data()[i] *= factor;
  }

  void add_multiple(T factor, const Pieces& other) {
    for (const Piece& piece : other.pieces_) {
      T* const to = append(piece.index, piece.count);
      for (Index i = 0; to != nullptr && i < piece.count; ++i)
        to[i] = factor * other.values(piece)[i];
    }
  }

  /// The pieces in order and without overlaps. Repeats are summed in the order of their adding.
  std::span<const Piece> merged() {
    if (!std::exchange(is_merged_, true)) merge();
    return pieces_;
  }

  [[nodiscard]] const T* values(const Piece& piece) const { return values_.data() + piece.offset; }

  /// Overwrites the entries of a dense array that the pieces cover.
  void write_to(T* dense) {
    for (const Piece& piece : merged())
      std::copy_n(values(piece), piece.count, dense + piece.index);
  }

  /// As a GradientLister, for merged pieces and all of x.
  void operator()(Index /*begin*/, Index /*end*/, RunList<T>& list) const {
    for (const Piece& piece : pieces_) list.add(piece.index, piece.count, values(piece));
  }

 private:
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
  void merge() {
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
  Segments<T> segments_{nullptr, 0};
};

}  // namespace descent::detail
