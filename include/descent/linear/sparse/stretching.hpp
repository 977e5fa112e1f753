#pragma once

#include <cmath>
#include <cstdint>

#include "descent/linear/sparse/rows.hpp"

namespace descent::detail {

/// A least-squares problem with its dense rows cut into short pieces, since one such row would fill
/// A'A (Adlers and Björck, "Matrix stretching for sparse least squares problems", 2000). New
/// variables pass partial sums up a tree of q pieces, which are multiplied by √q. At the least sum
/// of squares over those variables all pieces are equal, and the sum is the square of the row.
template <Real T>
class Stretching {
  using W = Wide<T>;

 public:
  /// Returns false, and holds nothing, if no row is dense.
  bool stretch(const SparseRows<T>& a, const T* residuals) {
    *this = {};
    const std::int64_t entries = a.starts[a.rows];
    const auto is_dense = [&](int i) {
      const std::int64_t length = a.length(i);
      return length > piece_length * piece_length && length * length > piece_length * entries;
    };
    int i = 0;
    while (i < a.rows && !is_dense(i)) ++i;
    if (i == a.rows) return false;
    columns_ = a.columns;
    starts_.push_back(0);
    for (i = 0; i < a.rows; ++i) {
      if (is_dense(i)) {
        add_pieces(a, i, residuals[i]);
      } else {
        for (int p = a.starts[i]; p < a.starts[i + 1]; ++p) add_entry(a.indices[p], a.values[p]);
        end_row(i, residuals[i]);
      }
    }
    return true;
  }

  explicit operator bool() const { return !origins_.empty(); }
  [[nodiscard]] SparseRows<T> matrix() const {
    return {{origins_.count(), columns_, starts_.data(), indices_.data()}, values_.data()};
  }
  [[nodiscard]] const T* residuals() const { return residuals_.data(); }
  /// The row of the problem that a row here comes from.
  [[nodiscard]] Index origin(Index row) const { return origins_.empty() ? row : origins_[row]; }

  /// Sets the new variables, which must be 0, to their best values for the others. `counts(row)`
  /// tells whether a row of the problem does.
  template <class Counts>
  void complete(W* x, const Counts& counts) const {
    const SparseRows<T> a = matrix();
    for (const auto [first, count] : trees_) {
      if (!counts(origins_[first])) continue;
      W mean = 0;
      for (int i = first; i < first + count; ++i) mean += a.row_times(i, x) / count;
      for (int i = first; i + 1 < first + count; ++i)
        x[indices_[starts_[i + 1] - 1]] = a.row_times(i, x) - mean;
    }
  }

 private:
  /// A row is dense if it alone would give A'A this many times the entries of A.
  static constexpr std::int64_t piece_length = 8;

  struct Tree {
    int first_row;
    int pieces;
  };

  /// The row's entries, and after them the new variables, are taken in turn. Each piece but the
  /// last subtracts a new variable, which a later piece adds.
  void add_pieces(const SparseRows<T>& a, int i, T residual) {
    constexpr int length = piece_length;
    const int pieces = (a.length(i) + length - 3) / (length - 1);
    const T root = std::sqrt(static_cast<T>(pieces));
    trees_.push_back({origins_.count(), pieces});
    int p = a.starts[i];
    int next_new = columns_;
    for (int piece = 1; piece <= pieces; ++piece) {
      for (int k = 0; k < length; ++k) {
        if (p < a.starts[i + 1]) {
          add_entry(a.indices[p], root * a.values[p]);
          ++p;
        } else if (next_new < columns_) {
          add_entry(next_new++, 1);
        }
      }
      if (piece < pieces) add_entry(columns_++, -1);
      end_row(i, residual / root);
    }
  }

  void add_entry(int column, T value) {
    indices_.push_back(column);
    values_.push_back(value);
  }
  void end_row(int origin, T residual) {
    starts_.push_back(indices_.count());
    origins_.push_back(origin);
    residuals_.push_back(residual);
  }

  int columns_ = 0;
  List<int> starts_;
  List<int> indices_;
  List<T> values_;
  List<T> residuals_;
  List<int> origins_;
  List<Tree> trees_;
};

}  // namespace descent::detail
