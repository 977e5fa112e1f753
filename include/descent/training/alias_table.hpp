#pragma once

#include <vector>

#include "descent/support/random.hpp"
#include "descent/support/setting.hpp"

namespace descent::detail {

/// Draws indices in proportion to their weights, in constant time (Walker, 1977; Vose, 1991).
class AliasTable {
 public:
  AliasTable() = default;

  DESCENT_ON_DEMAND explicit AliasTable(const std::vector<double>& weights)
      : cells_(weights.size()) {
    std::size_t heaviest = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (!range::non_negative.contains(weights[i])) {
        reject({"train: sampling_weights is ", weights[i], " at index ", i, ", but must be ",
                range::non_negative.description});
      }
      if (weights[i] > weights[heaviest]) heaviest = i;
    }
    if (weights[heaviest] == 0) reject({"train: sampling_weights are all 0"});
    double total = 0;
    for (const double weight : weights) total += weight / weights[heaviest];

    std::vector<std::size_t> below;
    std::vector<std::size_t> above;
    const double mean = total / static_cast<double>(weights.size());
    for (std::size_t i = 0; i < weights.size(); ++i) {
      cells_[i] = {weights[i] / weights[heaviest] / mean, heaviest};
      (cells_[i].share < 1 ? below : above).push_back(i);
    }
    while (!below.empty() && !above.empty()) {
      Cell& filled = cells_[below.back()];
      filled.alias = above.back();
      cells_[filled.alias].share -= 1 - filled.share;
      below.pop_back();
      if (cells_[filled.alias].share < 1) {
        below.push_back(filled.alias);
        above.pop_back();
      }
    }
  }

  [[nodiscard]] bool empty() const { return cells_.empty(); }

  [[nodiscard]] std::size_t draw(SplitMix64& random) const {
    const auto index = static_cast<std::size_t>(random.next() % cells_.size());
    return random.uniform() < cells_[index].share ? index : cells_[index].alias;
  }

 private:
  /// Gives its own index with probability `share`, else the alias.
  struct Cell {
    double share;
    std::size_t alias;
  };

  std::vector<Cell> cells_;
};

}  // namespace descent::detail
