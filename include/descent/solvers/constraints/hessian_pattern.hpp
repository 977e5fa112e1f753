#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "descent/solvers/constraints/subproblem.hpp"
#include "descent/support/random.hpp"

namespace descent::detail {

/// Pairs of a row and a column.
using Entries = Array<std::pair<int, int>>;

/// Gives columns that share a row different colours, so that one difference of the gradient shows
/// all columns of a colour (Curtis, Powell and Reid, 1974). The entries are sorted by row. Returns
/// the number of colours; a column without entries gets -1.
inline int colour_columns(const Entries& entries, Index columns, Array<int>& colours) {
  CompressedRows<float> rows_of;  // of each column: where each of its rows starts in the entries
  rows_of.clear();
  rows_of.append_rows(columns, [&](const auto& visit) {
    for (Index k = 0, start = 0; k < entries.size(); ++k) {
      if (entries[k].first != entries[start].first) start = k;
      visit(entries[k].second, start, 0.0F);
    }
  });
  colours.assign(columns, -1);
  Array<Index> taken_for;  // the last column that could not have each colour
  for (Index j = 0; j < columns; ++j) {
    if (rows_of.starts[j] == rows_of.starts[j + 1]) continue;
    rows_of.for_each(j, [&](Index start, float /*value*/) {
      for (Index k = start; k < entries.size() && entries[k].first == entries[start].first; ++k) {
        if (const int colour = colours[entries[k].second]; colour >= 0) taken_for[colour] = j;
      }
    });
    int colour = 0;
    while (colour < taken_for.size() && taken_for[colour] == j) ++colour;
    if (colour == taken_for.size()) taken_for.push_back(-1);
    colours[j] = colour;
  }
  return static_cast<int>(taken_for.size());
}

enum class PatternOutcome : std::uint8_t { found, too_dense, not_finite };

/// Finds where the Hessian of any Lagrangian has entries, from which slopes change when blocks of
/// variables move. It halves the blocks until they are single variables, and moves those of one
/// colour together (Carter, Hossain and Sultana, 2016). So a band takes a few times log₂ n
/// evaluations. The points and the multipliers are random, so that no entry is 0 by chance.
template <Real T>
class HessianPattern {
  using W = Wide<T>;

 public:
  Entries entries;       ///< sorted, and without the dense rows
  Array<char> is_dense;  ///< of each row. Its entries then show in the other rows.

  PatternOutcome find(Subproblem<T>& at) {
    const Index size = at.size();
    choose_points(at);
    if (!slopes_at(at, [](Index /*j*/) { return false; }, base_)) return PatternOutcome::not_finite;
    Index width = 1;
    while (width < size) width *= 2;
    entries.clear();
    is_dense.assign(size, 0);
    for (int i = 0; i < size; ++i) entries.push_back({i, 0});
    for (Index blocks = 2; (width /= 2) > 0; blocks *= 2) {
      if (!halve_blocks(at, width)) return PatternOutcome::not_finite;
      // A dense method suits a Hessian that is full in blocks this fine.
      const Index filled = (size + width - 1) / width * size;
      if (2 * blocks * blocks >= size && 10 * entries.size() > 9 * filled)
        return PatternOutcome::too_dense;
      remove_dense_rows();
      if (std::count(is_dense.begin(), is_dense.end(), 1) > most_in_row)
        return PatternOutcome::too_dense;
    }
    return PatternOutcome::found;
  }

 private:
  static constexpr Index most_in_row = 64;

  void choose_points(const Subproblem<T>& at) {
    constexpr W length = 1e-3;
    SplitMix64 random(1);
    moves_.resize(at.qp.limits());
    for (Index k = 0; k < at.qp.limits(); ++k) {
      moves_[k] = random.near_unit();
      if (k >= at.size()) continue;
      moves_[k] = at.qp.is_equality(k) ? 0 : length * at.inward(k) * std::abs(moves_[k]);
    }
  }

  /// Every variable moves once, and the chosen ones twice. False if a slope is not finite.
  bool slopes_at(Subproblem<T>& at, const auto& is_chosen, Array<W>& slopes) {
    const Index size = at.size();
    slopes.resize(size);
    for (Index j = 0; j < size; ++j) slopes[j] = moves_[j] * (is_chosen(j) ? 2 : 1);
    if (!at.evaluate(slopes.data())) return false;
    const Linearization<T>& there = at.state->latest;
    slopes.assign(there.gradient.data(), size);
    for (Index k = size; k < at.qp.limits(); ++k) {
      there.jacobian.add_to(k - size, moves_[k] * at.unit / at.scales[k], slopes.data());
    }
    return is_finite(dot(slopes.data(), slopes.data(), size));
  }

  bool halve_blocks(Subproblem<T>& at, Index width) {
    const Index blocks = (at.size() + width - 1) / width;
    Entries halves;
    for (const auto& [row, block] : entries) {
      for (const int half : {2 * block, (2 * block) + 1}) {
        if (half < blocks) halves.push_back({row, half});
      }
    }
    Array<int> colours;
    Array<char> is_kept;
    Array<W> slopes;
    is_kept.resize(halves.size());
    for (int colour = colour_columns(halves, blocks, colours); colour-- > 0;) {
      if (!slopes_at(at, [&](Index j) { return colours[j / width] == colour; }, slopes))
        return false;
      for (Index k = 0; k < halves.size(); ++k) {
        const auto [row, block] = halves[k];
        if (colours[block] != colour || moves_[row] == 0) continue;
        is_kept[k] = std::abs(slopes[row] - base_[row]) > 2 * at.f->accuracy(row).error ? 1 : 0;
      }
    }
    entries.clear();
    for (Index k = 0; k < halves.size(); ++k) {
      if (is_kept[k] != 0) entries.push_back(halves[k]);
    }
    return true;
  }

  void remove_dense_rows() {
    Index kept = 0;
    for (Index start = 0, end = 0; start < entries.size(); start = end) {
      const int row = entries[start].first;
      while (end < entries.size() && entries[end].first == row) ++end;
      if (end - start > most_in_row) {
        is_dense[row] = 1;
      } else {
        for (Index k = start; k < end; ++k) entries[kept++] = entries[k];
      }
    }
    entries.resize(kept);
  }

  Array<W> moves_;  // of each variable, and then the multiplier of each row
  Array<W> base_;
};

}  // namespace descent::detail
