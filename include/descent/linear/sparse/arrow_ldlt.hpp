#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <numeric>
#include <span>

#include "descent/linear/sparse/rows.hpp"

namespace descent::detail {

/// L D L' of an arrow matrix: blocks on the diagonal that meet only in a narrow border, as the
/// points of a bundle adjustment meet in its cameras. The border's Schur complement is taken as
/// dense, so no entry must be searched for, and three columns are subtracted at a time.
template <class S>
class ArrowLdlt {
  using Matrix = Eigen::SparseMatrix<S>;

 public:
  /// `widths` are those of the blocks. Each is full, and its rows have the same entries in the
  /// border. Gives `lower` the pattern of L, unless Eigen's factorization would be as fast.
  bool analyze(const Matrix& upper, std::span<const int> widths, Matrix& lower) {
    const int size = static_cast<int>(upper.cols());
    border_ = std::accumulate(widths.begin(), widths.end(), 0);
    ends_.clear();
    if (widths.empty() || !count_entries(upper)) return false;
    ends_.reset(std::ssize(widths) + 1, size);
    std::partial_sum(widths.begin(), widths.end(), ends_.begin());
    lower.resize(size, size);
    int* const starts = lower.outerIndexPtr();
    for (int k = 0; k < size; ++k)
      starts[k + 1] = starts[k] + (k < border_ ? next_[k] : size - k - 1);
    lower.resizeNonZeros(starts[size]);
    int* const rows = lower.innerIndexPtr();
    for (int k = border_; k < size; ++k) std::iota(rows + starts[k], rows + starts[k + 1], k + 1);
    transpose(upper, starts, [rows](int to, int /*from*/, int row) { rows[to] = row; });
    return true;
  }

  explicit operator bool() const { return !ends_.empty(); }

  void factor(const Matrix& upper, Matrix& lower, S* pivots) {
    const Columns l{lower.outerIndexPtr(), lower.innerIndexPtr(), lower.valuePtr(), pivots};
    const S* const entries = upper.valuePtr();
    std::fill(l.values + l.starts[border_], l.values + lower.nonZeros(), S{0});
    transpose(upper, l.starts,
              [&](int to, int from, int /*row*/) { l.values[to] = entries[from]; });
    for (int k = 0; k < upper.cols(); ++k) pivots[k] = entries[upper.outerIndexPtr()[k + 1] - 1];
    for (int k = 0; const int end : ends_) {
      while (k < end) {
        const int first = k;
        const int last = (std::min)(first + 2, end - 1);
        for (; k <= last; ++k) {
          const S inverse = S{1} / pivots[k];
          for (int p = l.starts[k]; p < l.starts[k + 1]; ++p) l.values[p] = l.values[p] * inverse;
          subtract(l, k, k, last - k, end);
        }
        subtract(l, first, last, l.starts[last + 1] - l.starts[last], end);
      }
    }
  }

 private:
  struct Columns {
    const int* starts;
    const int* rows;
    S* values;
    S* pivots;
  };

  /// Leaves the lengths of the blocks' columns of L in `next_`. Returns whether those are long, and
  /// take more memory and more work than a dense border.
  bool count_entries(const Matrix& upper) {
    constexpr double least_length = 8;  // on shorter columns, Eigen's loops are as fast
    const auto width = static_cast<double>(upper.cols() - border_);
    const auto entries = static_cast<double>(upper.nonZeros());
    if (width * width / 2 > entries || entries < least_length * border_) return false;
    next_.reset(border_, -1);  // without the diagonal
    for (const int i : std::span(upper.innerIndexPtr(), upper.innerIndexPtr() + upper.nonZeros())) {
      if (i < border_) ++next_[i];
    }
    double squares = 0;
    for (const double length : next_) squares += length * length;
    return width * width * width / 3 <= squares;
  }

  /// Calls `visit(place in L, place in upper, row in L)` for the entries off the diagonal.
  template <class Visit>
  void transpose(const Matrix& upper, const int* starts, const Visit& visit) {
    int* const next = next_.data();
    const int* const rows = upper.innerIndexPtr();
    std::copy_n(starts, border_, next);
    for (int k = 0; k < upper.cols(); ++k) {
      for (int p = upper.outerIndexPtr()[k], end = upper.outerIndexPtr()[k + 1] - 1; p < end; ++p) {
        const int i = rows[p];
        visit(i < border_ ? next[i]++ : starts[i] + k - i - 1, p, k);
      }
    }
  }

  /// Subtracts up to three finished columns, of the block that ends at `end`, from the next `count`
  /// columns in which they have rows.
  static void subtract(const Columns& l, int first, int last, int count, int end) {
    const int length = l.starts[last + 1] - l.starts[last];
    const int* const rows = l.rows + l.starts[last];
    const int middle = (first + last) / 2;
    const S* const a = l.values + l.starts[first + 1] - length;
    const S* const b = l.values + l.starts[middle + 1] - length;
    const S* const c = l.values + l.starts[last];
    for (int j = 0; j < count; ++j) {
      const S of_a = a[j] * l.pivots[first];
      const S of_b = middle > first ? b[j] * l.pivots[middle] : S{0};
      const S of_c = last > first ? c[j] * l.pivots[last] : S{0};
      const auto term = [&](int i) DESCENT_INLINE_LAMBDA {
        return a[i] * of_a + b[i] * of_b + c[i] * of_c;
      };
      const int k = rows[j];
      S* const column = l.values + l.starts[k];
      l.pivots[k] -= term(j);
      if (k < end) {
        for (int i = j + 1; i < length; ++i) column[i - j - 1] -= term(i);
      } else {
        for (int i = j + 1; i < length; ++i) column[Index{rows[i]} - k - 1] -= term(i);
      }
    }
  }

  int border_ = 0;  // its first column
  List<int> ends_;  // of the blocks, and of the border
  List<int> next_;  // in each column of a block, the place of the next entry
};

}  // namespace descent::detail
