#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "descent/linear/sparse/gram_pattern.hpp"
#include "descent/linear/sparse/inverse_diagonal.hpp"

namespace descent::detail {

/// |r + A s|² as H = A'A and b = A'r, with the factorization H + shifts = R'R. They are computed in
/// numbers S, and all else is passed as W. Vectors are in the order of A's columns.
template <Real W, class S>
class NormalEquations {
 public:
  /// As a shift, it holds a variable: the others are solved for as if it were 0.
  static constexpr W held = -1;

  explicit NormalEquations(std::shared_ptr<const GramPattern> pattern)
      : pattern_(std::move(pattern)), b_(size()), diagonal_(size()), work_(size()) {
    pattern_->shape(h_);
    ldlt_.analyze(h_, pattern_->leading_widths());
  }

  [[nodiscard]] int size() const { return pattern_->size(); }
  [[nodiscard]] W diagonal(Index j) const { return static_cast<W>(diagonal_[place(j)]); }
  [[nodiscard]] W b(Index j) const { return static_cast<W>(b_[place(j)]); }
  void set_b(Index j, W entry) { b_[place(j)] = entry; }
  [[nodiscard]] W squared_residuals() const { return squared_residuals_; }
  [[nodiscard]] double multiplications() const { return ldlt_.multiplications(); }
  /// The square of entry j of R's diagonal.
  [[nodiscard]] W pivot(Index j) const { return static_cast<W>(ldlt_.pivot(place(j))); }

  /// `factors(i)` gives the two numbers that row i and its residual are multiplied by, and `units`
  /// those for the columns. What is multiplied by 0 may hold anything. Returns false if A has an
  /// entry outside the pattern.
  template <Real T, class Factors>
  bool assemble(const SparseRows<T>& a, const T* r, const Factors& factors, const W* units) {
    if (a.rows != pattern_->rows() || a.columns != size()) return false;
    std::fill_n(h_.valuePtr(), h_.nonZeros(), S{0});
    b_.reset(size());
    squared_residuals_ = 0;
    for (int c = 0; c < pattern_->clique_count(); ++c) {
      list_columns(c);
      const int end = pattern_->clique(c + 1).first_row;
      for (int first = pattern_->clique(c).first_row; first < end; first += most_rows) {
        const int count = (std::min)(most_rows, end - first);
        const int padded = count + (count % 2);
        if (!copy_rows(a, r, factors, first, count, padded)) return false;
        scale_columns(units, padded);
        padded == 2 ? add_products<2>(c, 2) : add_products<0>(c, padded);
      }
    }
    for (int k = 0; k < size(); ++k) diagonal_[k] = diagonal_entry(k);
    return true;
  }

  /// Adds `shift(j)` to the diagonal. Returns whether the sum is positive definite.
  template <class Shift>
  bool factor(const Shift& shift) {
    constexpr W huge = 0x1p200;  // the effect of a held variable is lost in any rounding
    for (int j = 0; j < size(); ++j) {
      const W added = shift(j);
      const S own = diagonal_[place(j)];
      diagonal_entry(place(j)) = added != held ? own + added : diagonal(j) > 0 ? own * huge : 1;
    }
    return ldlt_.factor(h_);
  }

  /// s holds the moves of the held variables, and 0 for the others. It becomes the best moves of
  /// the others, with about 0 for the held.
  void minimize(W* s, bool has_moves) {
    List<S> right = b_;
    if (has_moves) {
      load(s);
      for_each_entry([&](int i, int k, S entry) {
        right[i] += entry * work_[k];
        right[k] += entry * work_[i];
      });
    }
    ldlt_.solve(right.data());
    for (int j = 0; j < size(); ++j) s[j] = -static_cast<W>(right[place(j)]);
  }

  /// |r|² - |r + A s|².
  W decrease(const W* s) {
    load(s);
    const int* const starts = h_.outerIndexPtr();
    S sum = 0;
    for (int k = 0; k < size(); ++k) {
      const S half = b_[k] + (diagonal_[k] * work_[k] * W{0.5}) +
                     sparse_dot(h_.valuePtr() + starts[k], h_.innerIndexPtr() + starts[k],
                                starts[k + 1] - starts[k] - 1, work_.data());
      sum += half * work_[k];
    }
    return -2 * static_cast<W>(sum);
  }

  /// v becomes (R'R)⁻¹v. Several threads may do that at once.
  void solve(W* v) const {
    List<S> work(size());
    for (int j = 0; j < size(); ++j) work[place(j)] = v[j];
    ldlt_.solve(work.data());
    for (int j = 0; j < size(); ++j) v[j] = static_cast<W>(work[place(j)]);
  }

  /// v becomes R⁻¹v.
  void solve_root(W* v) {
    for (int j = 0; j < size(); ++j) work_[place(j)] = v[j] / std::sqrt(pivot(j));
    ldlt_.solve_upper(work_.data());
    for (int j = 0; j < size(); ++j) v[j] = static_cast<W>(work_[place(j)]);
  }

  /// v becomes R⁻ᵀv.
  void solve_root_transposed(W* v) {
    load(v);
    ldlt_.solve_lower(work_.data());
    for (int j = 0; j < size(); ++j) v[j] = static_cast<W>(work_[place(j)]) / std::sqrt(pivot(j));
  }

  /// Writes the diagonal of (R'R)⁻¹.
  void inverse_diagonal(W* v) const {
    const InverseDiagonal<S> inverse(ldlt_);
    for (int j = 0; j < size(); ++j) v[j] = static_cast<W>(inverse[place(j)]);
  }

  /// Frees what `solve` does not need.
  void keep_factor_alone() {
    Eigen::SparseMatrix<S>().swap(h_);
    b_ = diagonal_ = work_ = List<S>();
  }

 private:
  static constexpr int most_rows = 64;  // that are copied at once, so that they stay in the cache

  [[nodiscard]] int place(Index j) const { return pattern_->place(j); }
  S& diagonal_entry(int k) { return h_.valuePtr()[h_.outerIndexPtr()[k + 1] - 1]; }

  void load(const W* v) {
    for (int j = 0; j < size(); ++j) work_[place(j)] = v[j];
  }

  /// Those above the diagonal.
  template <class Visit>
  void for_each_entry(const Visit& visit) const {
    for (int k = 0; k < size(); ++k) {
      for (int p = h_.outerIndexPtr()[k]; p + 1 < h_.outerIndexPtr()[k + 1]; ++p)
        visit(h_.innerIndexPtr()[p], k, h_.valuePtr()[p]);
    }
  }

  void list_columns(int clique) {
    columns_.clear();
    for (const int b : pattern_->blocks_of(clique)) {
      const GramPattern::Block& block = pattern_->block(b);
      for (int j = 0; j < block.width; ++j) columns_.push_back(block.column + j);
    }
    const std::size_t cells = (columns_.size() + 1) * most_rows;
    if (dense_.size() < cells) dense_.resize(cells);
  }

  /// Into dense columns of `padded` rows, with the residuals last.
  template <Real T, class Factors>
  bool copy_rows(const SparseRows<T>& a, const T* r, const Factors& factors, int first, int count,
                 Index padded) {
    const int width = columns_.count();
    const int* const columns = columns_.data();
    for (int i = 0; i < padded; ++i) {
      W* const to = dense_.data() + i;
      const auto [for_row, for_residual] = i < count ? factors(first + i) : decltype(factors(0)){};
      const int length = for_row == 0 ? 0 : a.length(first + i);
      const int* const indices = a.indices + a.starts[first + i];
      const T* const values = a.values + a.starts[first + i];
      int p = 0;
      for (; length == width && p < width && indices[p] == columns[p]; ++p)
        to[p * padded] = W{for_row} * values[p];
      for (int j = p; j < width; ++j)
        to[j * padded] = p < length && indices[p] == columns[j] ? W{for_row} * values[p++] : 0;
      if (p < length) return false;
      to[width * padded] = for_row == 0 ? 0 : W{for_residual} * r[first + i];
    }
    return true;
  }

  void scale_columns(const W* units, Index padded) {
    for (int j = 0; j < columns_.count(); ++j) {
      const W unit = units[columns_[j]];
      W* const column = dense_.data() + (j * padded);
      for (int i = 0; unit != 1 && i < padded; ++i) column[i] = unit == 0 ? 0 : unit * column[i];
    }
  }

  DESCENT_INLINE static S times(const W* a, const W* b, Index rows) {
    S even = S{a[0]} * b[0];
    S odd = S{a[1]} * b[1];
    for (Index i = 2; i < rows; i += 2) {
      even += S{a[i]} * b[i];
      odd += S{a[i + 1]} * b[i + 1];
    }
    return even + odd;
  }

  /// Adds the products of two blocks' columns to those of H for the later one, from `offset` on.
  DESCENT_INLINE void add_block(GramPattern::Block later, const W* right,
                                GramPattern::Block earlier, const W* left, int offset, Index rows) {
    for (int j = 0; j < later.width; ++j) {
      S* const to = h_.valuePtr() + h_.outerIndexPtr()[later.place + j] + offset;
      const int count = left == right ? j + 1 : earlier.width;
      for (int i = 0; i < count; ++i) to[i] += times(left + (i * rows), right + (j * rows), rows);
    }
  }

  /// `Rows` is their even number, or 0 if that is known only at run time.
  template <int Rows>
  void add_products(int clique, Index rows) {
    if constexpr (Rows > 0) rows = Rows;
    const W* const residuals = dense_.data() + (columns_.count() * rows);
    squared_residuals_ += static_cast<W>(times(residuals, residuals, rows));
    const std::span<const int> blocks = pattern_->blocks_of(clique);
    const int* offset = pattern_->offsets_of(clique);
    const W* own_columns = dense_.data();
    for (std::size_t k = 0; k < blocks.size(); ++k) {
      const GramPattern::Block own = pattern_->block(blocks[k]);
      const W* other_columns = dense_.data();
      for (std::size_t m = 0; m <= k; ++m, ++offset) {
        const GramPattern::Block other = pattern_->block(blocks[m]);
        if (own.place >= other.place) {
          add_block(own, own_columns, other, other_columns, *offset, rows);
        } else {
          add_block(other, other_columns, own, own_columns, *offset, rows);
        }
        other_columns += other.width * rows;
      }
      for (int j = 0; j < own.width; ++j, own_columns += rows)
        b_[own.place + j] += times(own_columns, residuals, rows);
    }
  }

  std::shared_ptr<const GramPattern> pattern_;
  // These are in the pattern's order.
  Eigen::SparseMatrix<S> h_;  // its upper triangle, with the latest shifts
  List<S> b_;
  List<S> diagonal_;  // without shifts
  List<S> work_;
  SparseLdlt<S> ldlt_;
  W squared_residuals_ = 0;
  List<int> columns_;  // of a clique
  List<W> dense_;      // its rows
};

}  // namespace descent::detail
