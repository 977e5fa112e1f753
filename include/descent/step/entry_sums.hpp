#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

/// Entries by increasing index, each with a value.
template <Real T>
struct EntryList {
  std::vector<Index> indices;  ///< both may be longer than `count`
  std::vector<T> values;
  Index count = 0;

  /// Makes room for so many more.
  DESCENT_INLINE void reserve(Index more) {
    if (count + more <= std::ssize(indices)) return;
    indices.resize(static_cast<std::size_t>(2 * (count + more)));
    values.resize(indices.size());
  }
};

/// A sparse accumulator (Gilbert, Moler and Schreiber, 1992): a sum for each entry of x, and a bit
/// that says whether anything was added to it.
template <Real T>
class EntrySums {
 public:
  /// Starts to take the entries of an x of this size.
  void open(Index size) {
    sums_.swap(idle_sums_);
    sums_.resize(static_cast<std::size_t>(size));
    marks_.resize((sums_.size() + word_bits - 1) / word_bits);
  }

  [[nodiscard]] bool is_open() const { return !sums_.empty(); }

  /// Whether it is open and has this entry, in one comparison.
  [[nodiscard]] DESCENT_INLINE bool takes(Index index) const {
    return static_cast<std::size_t>(index) < sums_.size();
  }

  DESCENT_INLINE void add(Index index, T value) {
    const auto i = static_cast<std::size_t>(index);
    sums_[i] += value;
    marks_[i / word_bits] |= bit_of(i);
  }

  /// Removes an entry, and returns its sum.
  T take(Index index) {
    const auto i = static_cast<std::size_t>(index);
    marks_[i / word_bits] &= ~bit_of(i);
    return std::exchange(sums_[i], 0);
  }

  /// Moves all entries to the list.
  void close(EntryList<T>& list) {
    list_marks(list);
    const Index* const indices = list.indices.data();
    T* const values = list.values.data();
    T* const sums = sums_.data();
    for (Index k = 0; k < list.count; ++k) values[k] = std::exchange(sums[indices[k]], 0);
    sums_.swap(idle_sums_);
  }

 private:
  static constexpr std::size_t word_bits = 64;

  static std::uint64_t bit_of(std::size_t i) { return std::uint64_t{1} << (i % word_bits); }

  /// Clears the marks and lists their indices. A loop that ends after a random number of bits is
  /// mispredicted for most words, so this takes several at a time, and overwrites the surplus.
  void list_marks(EntryList<T>& list) {
    constexpr int bits_at_a_time = 6;
    constexpr std::size_t words_at_a_time = 16;
    list.count = 0;
    for (std::size_t w = 0; w < marks_.size();) {
      list.reserve(Index{(words_at_a_time * word_bits) + 1});
      Index* next = list.indices.data() + list.count;
      for (const std::size_t end = (std::min)(w + words_at_a_time, marks_.size()); w < end; ++w) {
        std::uint64_t word = std::exchange(marks_[w], 0);
        do {
          DESCENT_UNROLL
          for (int k = 0; k < bits_at_a_time; ++k) {
            *next =
                static_cast<Index>(w * word_bits) + std::countr_zero(word | bit_of(word_bits - 1));
            next += word != 0 ? 1 : 0;
            word &= word - 1;
          }
        } while (word != 0);
      }
      list.count = next - list.indices.data();
    }
  }

  std::vector<T> sums_;       // empty unless it is open
  std::vector<T> idle_sums_;  // their memory in the meantime, all 0
  std::vector<std::uint64_t> marks_;
};

}  // namespace descent::detail
