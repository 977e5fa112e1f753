#pragma once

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
  /// Makes room for an x of this size.
  void fit(Index size) {
    if (size <= this->size()) return;
    sums_.resize(static_cast<std::size_t>(size));
    marks_.resize((sums_.size() + word_bits - 1) / word_bits);
  }

  [[nodiscard]] Index size() const { return std::ssize(sums_); }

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

  /// Removes all entries, and puts them in the list.
  void move_to(EntryList<T>& list) {
    list.count = 0;
    T* const sums = sums_.data();
    Index first = 0;
    for (std::uint64_t& word : marks_) {
      if (word != 0) {
        list.reserve(word_bits);
        Index* index = list.indices.data() + list.count;
        T* value = list.values.data() + list.count;
        for (std::uint64_t left = std::exchange(word, 0); left != 0; left &= left - 1) {
          const Index i = first + std::countr_zero(left);
          *index++ = i;
          *value++ = std::exchange(sums[i], 0);
        }
        list.count = index - list.indices.data();
      }
      first += Index{word_bits};
    }
  }

 private:
  static constexpr std::size_t word_bits = 64;

  static std::uint64_t bit_of(std::size_t i) { return std::uint64_t{1} << (i % word_bits); }

  std::vector<T> sums_;
  std::vector<std::uint64_t> marks_;
};

}  // namespace descent::detail
