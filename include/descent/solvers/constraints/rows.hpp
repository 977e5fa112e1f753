#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "descent/support/real.hpp"

namespace descent::detail {

/// A vector with a signed index. It keeps its memory, so that a solve of the same size needs none.
template <class Entry>
class Array {
 public:
  Array() = default;
  Array(const Array& other) { *this = other; }
  Array(Array&&) noexcept = default;
  /// A copy has as much room.
  Array& operator=(const Array& other) {
    entries_.reserve(other.entries_.capacity());
    entries_ = other.entries_;
    return *this;
  }
  Array& operator=(Array&&) noexcept = default;
  ~Array() = default;

  Entry& operator[](Index i) { return entries_.data()[i]; }
  const Entry& operator[](Index i) const { return entries_.data()[i]; }
  [[nodiscard]] Index size() const { return std::ssize(entries_); }
  [[nodiscard]] Entry* data() { return entries_.data(); }
  [[nodiscard]] const Entry* data() const { return entries_.data(); }
  [[nodiscard]] Entry* begin() { return data(); }
  [[nodiscard]] Entry* end() { return data() + size(); }
  [[nodiscard]] const Entry* begin() const { return data(); }
  [[nodiscard]] const Entry* end() const { return data() + size(); }

  void reserve(Index count) { entries_.reserve(static_cast<std::size_t>(count)); }
  void resize(Index count) { entries_.resize(static_cast<std::size_t>(count)); }
  void assign(Index count, Entry value) { entries_.assign(static_cast<std::size_t>(count), value); }
  void assign(const auto* first, Index count) { entries_.assign(first, first + count); }
  void push_back(const Entry& entry) { entries_.push_back(entry); }
  void clear() { entries_.clear(); }
  bool operator==(const Array&) const = default;

 private:
  std::vector<Entry> entries_;
};

template <Real W>
W largest_magnitude(const W* entries, Index size) {
  W largest = 0;
  for (Index i = 0; i < size; ++i) largest = (std::max)(largest, std::abs(entries[i]));
  return largest;
}

/// A matrix in compressed rows, which holds a dense Jacobian as well as a sparse one.
template <Real W>
struct CompressedRows {
  Array<Index> starts;  ///< of each row, and then the end of the last
  Array<int> columns;
  Array<W> values;

  [[nodiscard]] Index rows() const { return starts.size() - 1; }

  void clear() {
    starts.assign(1, 0);
    columns.clear();
    values.clear();
  }

  /// The entries of a dense row that are not 0.
  void append_row(const auto* entries, Index size, Index stride) {
    Index end = values.size();
    resize(end + size);
    for (Index j = 0; j < size; ++j) {
      columns[end] = static_cast<int>(j);
      values[end] = entries[j * stride];
      end += values[end] != 0 || is_nan(values[end]) ? 1 : 0;
    }
    resize(end);
    starts.push_back(end);
  }

  /// `for_each_entry(visit)` calls `visit(row, column, value)`, with rising columns in each row.
  void append_rows(Index count, const auto& for_each_entry) {
    const Index first = starts.size();
    starts.resize(first + count);
    Index* const ends = starts.data() + first;
    for_each_entry([&](Index i, Index /*j*/, W /*value*/) { ++ends[i]; });
    Index total = values.size();
    for (Index i = 0; i < count; ++i) total += std::exchange(ends[i], total);
    resize(total);
    for_each_entry([&](Index i, Index j, W value) {
      columns[ends[i]] = static_cast<int>(j);
      values[ends[i]++] = value;
    });
  }

  void resize(Index entries) {
    columns.resize(entries);
    values.resize(entries);
  }

  /// Calls `visit(column, value)` for each entry of row i.
  void for_each(Index i, const auto& visit) const {
    for (Index k = starts[i]; k < starts[i + 1]; ++k) visit(Index{columns[k]}, values[k]);
  }
  [[nodiscard]] W dot(Index i, const W* v) const {
    W sum = 0;
    for_each(i, [&](Index j, W value) { sum += value * v[j]; });
    return sum;
  }
  /// v += factor * row i
  void add_to(Index i, W factor, auto* v) const {
    if (factor != 0)
      for_each(i, [&](Index j, W value) {
        v[j] += static_cast<std::remove_reference_t<decltype(*v)>>(factor * value);
      });
  }
};

}  // namespace descent::detail
