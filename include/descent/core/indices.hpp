#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

#include "descent/core/square_matrix.hpp"
#include "descent/support/function_ref.hpp"

namespace descent {

/// A list of variables, by their index. That of a small problem needs no heap.
class Indices {
 public:
  Indices() = default;
  Indices(std::initializer_list<Index> list) { assign(list); }
  /// From a container of integers. One of `bool` would be a mask.
  template <class List, class Entry = std::iter_value_t<decltype(std::declval<List&>().begin())>>
    requires std::integral<Entry> && Number<Entry>
  Indices(const List& list) {
    assign(list);
  }

  /// Becomes the indices below `size` that are chosen.
  DESCENT_COLD void select(Index size, detail::FunctionRef<bool(Index)> is_chosen) {
    std::size_t count = 0;
    for (Index i = 0; i < size; ++i) count += is_chosen(i) ? 1U : 0U;
    Index* next = resize(count);
    for (Index i = 0; i < size; ++i) {
      if (is_chosen(i)) *next++ = i;
    }
  }

  [[nodiscard]] const Index* begin() const { return many_.empty() ? few_.data() : many_.data(); }
  [[nodiscard]] const Index* end() const { return begin() + size(); }
  [[nodiscard]] std::size_t size() const { return few_size_ + many_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  Index operator[](std::size_t k) const { return begin()[k]; }

 private:
  Index* resize(std::size_t count) {
    few_size_ = count <= few_.size() ? count : 0;
    many_ = std::vector<Index>(count - few_size_);
    return many_.empty() ? few_.data() : many_.data();
  }

  void assign(const auto& list) {
    Index* next = resize(static_cast<std::size_t>(std::size(list)));
    for (const auto index : list) *next++ = static_cast<Index>(index);
  }

  std::array<Index, detail::parameters_inside> few_{};
  std::size_t few_size_ = 0;
  std::vector<Index> many_;
};

}  // namespace descent
