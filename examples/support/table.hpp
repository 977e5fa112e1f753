#pragma once

#include <fmt/core.h>

#include <concepts>
#include <string>
#include <utility>
#include <vector>

namespace support {

// Text in aligned columns: the first to the left, the others to the right.
class Table {
 public:
  Table(std::string title, std::vector<std::string> headings)
      : title_(std::move(title)), rows_{std::move(headings)} {}

  template <class... Cells>
  void add_row(const Cells&... cells) {
    rows_.push_back({text(cells)...});
  }

  template <class Cell>
  void extend_row(const Cell& cell) {
    rows_.back().push_back(text(cell));
  }

  void print() const;

 private:
  template <class Cell>
  static std::string text(const Cell& cell) {
    if constexpr (std::floating_point<Cell>) {
      return fmt::format("{:.7g}", cell);
    } else {
      return fmt::format("{}", cell);
    }
  }

  std::string title_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace support
