#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "descent/core/square_matrix.hpp"

namespace descent {

/// A list of variables, by their index. That of a small problem needs no heap.
class Indices {
 public:
  [[nodiscard]] const Index* begin() const { return all_.empty() ? few_.data() : all_.data(); }
  [[nodiscard]] const Index* end() const { return begin() + size(); }
  [[nodiscard]] std::size_t size() const { return all_.empty() ? few_size_ : all_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  Index operator[](std::size_t k) const { return begin()[k]; }

  void push_back(Index index) {
    if (few_size_ < few_.size()) {
      few_[few_size_++] = index;
      return;
    }
    if (all_.empty()) all_.assign(few_.begin(), few_.end());
    all_.push_back(index);
  }

 private:
  std::array<Index, detail::parameters_inside> few_{};
  std::vector<Index> all_;  // once there are more
  std::size_t few_size_ = 0;
};

}  // namespace descent
