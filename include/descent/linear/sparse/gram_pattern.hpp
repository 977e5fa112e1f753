#pragma once

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>

#include "descent/linear/sparse/rows.hpp"
#include "descent/support/errors.hpp"

namespace descent::detail {

/// Where A'A has entries, in an order of the columns that keeps its Cholesky factor sparse. The
/// work is done on two coarser things, as a user of Ceres would declare them. A *clique* is
/// adjacent rows whose columns are among those of the first, and a *block* is adjacent columns that
/// every clique has together or not at all.
class GramPattern {
 public:
  struct Block {
    int column = 0;  ///< its first, in A
    int width = 0;
    int place = 0;  ///< of that column in the order
  };

  struct Clique {
    int first_row = 0;
    int first_block = 0;
    Index first_offset = 0;
  };

  explicit GramPattern(const RowPattern& a) : rows_(a.rows), places_(a.columns) {
    find_cliques(a);
    find_blocks(a);
    list_cliques_of_blocks();
    order_blocks();
    find_offsets();
    require_factor_to_fit();
    cliques_of_ = {};
  }

  [[nodiscard]] int rows() const { return rows_; }
  [[nodiscard]] int size() const { return places_.count(); }
  [[nodiscard]] int place(Index column) const { return places_[column]; }
  /// The most terms that are added up in one entry of A'A, with a clique as one.
  [[nodiscard]] int most_terms() const { return most_terms_; }

  [[nodiscard]] int clique_count() const { return cliques_.count() - 1; }
  /// Valid for one past the last, too.
  [[nodiscard]] const Clique& clique(int c) const { return cliques_[c]; }
  [[nodiscard]] const Block& block(int b) const { return blocks_[b]; }
  [[nodiscard]] std::span<const int> blocks_of(int c) const {
    return part(clique_blocks_, cliques_[c].first_block, cliques_[c + 1].first_block);
  }
  /// For each block of the clique, and each up to it: where the one that comes earlier in the order
  /// starts within a column of the other.
  [[nodiscard]] const int* offsets_of(int c) const {
    return offsets_.data() + cliques_[c].first_offset;
  }

  /// The widths of the blocks at the start of the order that share no clique with each other.
  [[nodiscard]] List<int> leading_widths() const {
    List<int> widths;
    for (int k = 0; k < order_.count() && above_[k].size() == 1; ++k)
      widths.push_back(blocks_[order_[k]].width);
    return widths;
  }

  /// Gives a matrix the pattern of the upper triangle, with the diagonal last in each column.
  template <class S>
  void shape(Eigen::SparseMatrix<S>& upper) const {
    upper.resize(size(), size());
    upper.resizeNonZeros(static_cast<Eigen::Index>(entries_));
    int* const rows = upper.innerIndexPtr();
    int* next = rows;
    for (int k = 0; k < order_.count(); ++k) {
      const Block& own = blocks_[order_[k]];
      for (int column = own.place; column < own.place + own.width; ++column) {
        for (const int above : above_[k]) {
          const Block& other = blocks_[order_[above]];
          for (int i = other.place; i < other.place + other.width && i <= column; ++i) *next++ = i;
        }
        upper.outerIndexPtr()[column + 1] = static_cast<int>(next - rows);
      }
    }
  }

 private:
  static std::span<const int> part(const List<int>& list, int begin, int end) {
    return {list.data() + begin, list.data() + end};
  }

  /// Lists of integers, one after the other.
  struct Lists {
    List<int> starts{1, 0};
    List<int> entries;

    std::span<const int> operator[](int k) const { return part(entries, starts[k], starts[k + 1]); }
  };

  void find_cliques(const RowPattern& a) {
    constexpr int most_padding = 4;  // a row costs as much as the first of its clique
    std::span<const int> first;
    for (int i = 0; i < a.rows; ++i) {
      const std::span<const int> row(a.indices + a.starts[i], a.indices + a.starts[i + 1]);
      if (i > 0 && most_padding * row.size() >= first.size() &&
          std::includes(first.begin(), first.end(), row.begin(), row.end())) {
        continue;
      }
      cliques_.push_back({.first_row = i});
      first = row;
    }
    cliques_.push_back({.first_row = a.rows});
  }

  void find_blocks(const RowPattern& a) {
    List<int> uses(a.columns);
    List<int> follows(a.columns);  // in how many cliques a column comes with the one before
    for (int c = 0; c < clique_count(); ++c) {
      const int begin = a.starts[cliques_[c].first_row];
      for (int p = begin; p < a.starts[cliques_[c].first_row + 1]; ++p) {
        ++uses[a.indices[p]];
        if (p > begin && a.indices[p - 1] + 1 == a.indices[p]) ++follows[a.indices[p]];
      }
    }
    List<int> block_at(a.columns, -1);
    for (int j = 0; j < a.columns; ++j) {
      if (follows[j] == 0 || follows[j] != uses[j] || follows[j] != uses[j - 1]) {
        block_at[j] = blocks_.count();
        blocks_.push_back({.column = j});
      }
      ++blocks_.back().width;
      most_terms_ = (std::max)(most_terms_, uses[j]);
    }
    for (int c = 0; c < clique_count(); ++c) {
      const int row = cliques_[c].first_row;
      for (int p = a.starts[row]; p < a.starts[row + 1]; ++p) {
        if (const int b = block_at[a.indices[p]]; b >= 0) clique_blocks_.push_back(b);
      }
      const Index count = clique_blocks_.count() - cliques_[c].first_block;
      cliques_[c + 1].first_block = clique_blocks_.count();
      cliques_[c + 1].first_offset = cliques_[c].first_offset + (count * (count + 1) / 2);
    }
  }

  void list_cliques_of_blocks() {
    List<int>& starts = cliques_of_.starts;
    starts.reset(blocks_.count() + 1);
    for (const int b : clique_blocks_) ++starts[b];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    cliques_of_.entries.reset(clique_blocks_.count());
    for (int c = clique_count(); c-- > 0;) {
      for (const int b : blocks_of(c)) cliques_of_.entries[--starts[b]] = c;
    }
  }

  /// For each step of the order, the steps up to it whose blocks share a clique with its own.
  void list_neighbours() {
    for (int k = 0; k < order_.count(); ++k) step_of_[order_[k]] = k;
    List<int> seen_at(blocks_.count(), -1);
    List<int>& entries = above_.entries;
    above_.starts.reset(1);
    entries.clear();
    for (int k = 0; k < order_.count(); ++k) {
      for (const int c : cliques_of_[order_[k]]) {
        for (const int b : blocks_of(c)) {
          if (step_of_[b] < k && std::exchange(seen_at[b], k) != k) entries.push_back(step_of_[b]);
        }
      }
      const auto first = entries.begin() + above_.starts[k];
      if (!std::is_sorted(first, entries.end())) std::sort(first, entries.end());
      entries.push_back(k);
      above_.starts.push_back(entries.count());
    }
  }

  /// Blocks with far more neighbours than the others, such as cameras among points, if a dense
  /// corner of the factor for them is no larger than A'A. They would only slow the ordering down.
  [[nodiscard]] List<char> find_hubs() const {
    constexpr std::int64_t far_more = 16;
    const int count = blocks_.count();
    List<std::int64_t> degrees(count);
    std::int64_t entries = 0;
    for (int b = 0; b < count; ++b) {
      for (const int other : above_[b]) {
        ++degrees[b], ++degrees[other];
        entries += std::int64_t{blocks_[b].width} * blocks_[other].width;
      }
    }
    List<char> is_hub(count);
    std::int64_t width = 0;
    for (int b = 0; b < count; ++b) {
      is_hub[b] = degrees[b] * count > far_more * 2 * above_.entries.count() ? 1 : 0;
      width += is_hub[b] != 0 ? blocks_[b].width : 0;
    }
    return width * width / 2 <= entries ? is_hub : List<char>(count);
  }

  /// By approximate minimum degree, with the hubs last.
  void order_blocks() {
    const int count = blocks_.count();
    order_.reset(count);
    step_of_.reset(count);
    std::iota(order_.begin(), order_.end(), 0);
    list_neighbours();
    const List<char> is_hub = find_hubs();
    Eigen::SparseMatrix<double> graph(count, count);
    graph.reserve(above_.entries.count());
    for (int b = 0; b < count; ++b) {
      graph.startVec(b);
      for (const int other : above_[b]) {
        if (other == b || is_hub[b] + is_hub[other] == 0) graph.insertBack(other, b) = 1;
      }
    }
    graph.finalize();
    Eigen::AMDOrdering<int>::PermutationType permutation(count);
    permutation.setIdentity();
    if (graph.nonZeros() > count) {
      Eigen::AMDOrdering<int>()(graph.selfadjointView<Eigen::Upper>(), permutation);
    }
    const int* const first = permutation.indices().data();
    const auto hub = [&](int b) { return is_hub[b] != 0; };
    std::copy_if(first, first + count,
                 std::remove_copy_if(first, first + count, order_.begin(), hub), hub);
    list_neighbours();
    int place = 0;
    for (const int b : order_) {
      blocks_[b].place = place;
      for (int j = 0; j < blocks_[b].width; ++j) places_[blocks_[b].column + j] = place++;
    }
  }

  void find_offsets() {
    offsets_.reset(cliques_.back().first_offset);
    List<int> offset_of(blocks_.count());
    for (int k = 0; k < order_.count(); ++k) {
      int offset = 0;
      for (const int above : above_[k]) {
        offset_of[order_[above]] = offset;
        offset += blocks_[order_[above]].width;
      }
      const std::int64_t width = blocks_[order_[k]].width;
      entries_ += (width * offset) - (width * (width - 1) / 2);
      for (const int c : cliques_of_[order_[k]]) {
        const std::span<const int> blocks = blocks_of(c);
        const Index own = std::find(blocks.begin(), blocks.end(), order_[k]) - blocks.begin();
        for (Index other = 0; const int b : blocks) {
          const auto [low, high] = std::minmax(own, other);
          if (step_of_[b] <= k)
            offsets_[cliques_[c].first_offset + (high * (high + 1) / 2) + low] = offset_of[b];
          ++other;
        }
      }
    }
  }

  /// Eigen would let the count of the factor's entries overflow. Row k of the factor is the paths
  /// in the elimination tree from its neighbours to k.
  void require_factor_to_fit() const {
    constexpr std::int64_t most = (std::numeric_limits<int>::max)();
    if (std::int64_t{size()} * size() / 2 < most - size()) return;
    List<int> parent(order_.count(), -1);
    List<int> seen_at(order_.count(), -1);
    std::int64_t entries = 0;
    for (int k = 0; k < order_.count(); ++k) {
      std::int64_t length = 0;
      for (int step : above_[k]) {
        for (; step >= 0 && std::exchange(seen_at[step], k) != k; step = parent[step]) {
          if (parent[step] < 0 && step < k) parent[step] = k;
          length += blocks_[order_[step]].width;
        }
      }
      entries += length * blocks_[order_[k]].width;
      if (entries > most) {
        reject({"the Jacobian couples its parameters so widely that its factor would have over ",
                most, " entries; give the sum of squares to minimize with LBFGS"});
      }
    }
  }

  int rows_;
  int most_terms_ = 0;
  std::int64_t entries_ = 0;  // of the upper triangle
  List<Clique> cliques_;
  List<int> clique_blocks_;
  List<int> offsets_;
  List<Block> blocks_;
  List<int> order_;    // the block at each step
  List<int> step_of_;  // each block
  List<int> places_;
  Lists cliques_of_;  // each block
  Lists above_;       // each step
};

}  // namespace descent::detail
