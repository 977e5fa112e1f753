#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "descent/linear/passes.hpp"
#include "descent/support/precision.hpp"

// The R of a QR factorization, updated by Householder reflections with one block of rows at a time
// (Demmel, Grigori, Hoemmen and Langou, 2012). A block stays in the cache, and Q is never stored.
// Eigen's HouseholderQR needs a copy of the whole matrix, and has only the compiler's own SIMD.

namespace descent::detail {

/// Rows of a matrix, column by column, with zeros below them up to a whole cache line.
template <Real T>
class RowBlock {
 public:
  /// For a matrix of `rows` by `columns`.
  static constexpr Index capacity_for(Index rows, Index columns) {
    return (std::min)(std::clamp(cache_share / columns / line * line, least_rows, most_rows),
                      whole_lines<T>(rows));
  }

  RowBlock(Workspace& workspace, Index rows, Index columns)
      : capacity_(capacity_for(rows, columns)), cells_(workspace, capacity_ * columns) {}

  [[nodiscard]] Index capacity() const { return capacity_; }
  [[nodiscard]] Index padded_rows() const { return padded_rows_; }
  T* operator[](Index column) { return cells_[0] + (column * padded_rows_); }

  /// Makes room for `rows`, at most the capacity, which the caller then writes.
  void start(Index rows, Index columns) {
    padded_rows_ = whole_lines<T>(rows);
    for (Index j = 1; j <= columns && rows < padded_rows_; ++j) {
      std::fill_n((*this)[j] - line, line, T{0});
    }
  }

  static constexpr Index most_rows = 32 * line_size<T>;

 private:
  static constexpr Index line = line_size<T>;
  static constexpr Index cache_share = 384 * line;  // 24 KiB, of a first-level cache of 32 or more
  static constexpr Index least_rows = 24 * line;    // fewer spend their time on adding up lanes

  Index capacity_;
  Index padded_rows_ = 0;
  Table<T> cells_;
};

/// An upper triangle [R b] of `size` rows and one more column, stored by rows.
template <Real T>
class Triangle {
 public:
  /// A sum of squares below this has lost digits to underflow, and counts as 0.
  static constexpr T least_square = smallest_normal<T> / epsilon_of<T>;

  Triangle(Workspace& workspace, Index size) : size_(size), rows_(workspace, size + 1, size + 1) {}

  T* operator[](Index row) { return rows_[row]; }
  const T* operator[](Index row) const { return rows_[row]; }

  void set_zero() { std::fill_n(rows_[0], rows_.stride * size_, T{0}); }

  /// Becomes the factor of itself stacked on the block, which is overwritten.
  DESCENT_NOINLINE void absorb(RowBlock<T>& block) {
    dispatch<T>([&]<class P>() DESCENT_INLINE_LAMBDA {
      T* const products = rows_[size_];
      std::fill_n(products, size_ + 1, T{0});
      for (Index k = 0; k < size_; ++k) {
        // One pass applies the last reflection, and multiplies column k with those that follow.
        const Columns<P> columns{block[(std::max)(k - 1, Index{0})], block[k], block.padded_rows()};
        Index j = k;
        for (; !small_code && j + 4 <= size_ + 1; j += 4) {
          columns.template reflect<4>(block[j], products + j);
        }
        for (; j <= size_; ++j) columns.template reflect<1>(block[j], products + j);
        find_reflection(k, products);
      }
    });
  }

  /// x becomes R⁻¹x.
  void solve(T* x) const {
    for (Index k = size_ - 1; k >= 0; --k) {
      const T* row = rows_[k];
      T sum = x[k];
      for (Index j = size_ - 1; j > k; --j) sum -= product(row[j], x[j]);
      x[k] = sum / row[k];
    }
  }

  /// x becomes R⁻ᵀx.
  void solve_transposed(T* x) const {
    for (Index k = 0; k < size_; ++k) {
      const T* row = rows_[k];
      const T entry = x[k] /= row[k];
      for (Index j = k + 1; j < size_; ++j) x[j] -= product(row[j], entry);
    }
  }

  /// Entry k of R x.
  [[nodiscard]] T row_times(Index k, const T* x) const {
    T sum = 0;
    for (Index j = k; j < size_; ++j) sum += product(rows_[k][j], x[j]);
    return sum;
  }

 private:
  template <class P>
  struct Columns {
    const T* reflector;
    const T* pivot;  ///< the first of the columns to be reflected
    Index rows;

    /// Takes `products[c]` reflectors from column c, then sets it to the product with the pivot.
    template <std::size_t Count>
    DESCENT_INLINE void reflect(T* first, T* products) const {
      constexpr std::size_t groups = line_size<T> / P::width;
      auto factors = zeros<P>(std::make_index_sequence<Count>());
      unrolled<Count>(Count,
                      [&](std::size_t c) DESCENT_INLINE_LAMBDA { factors[c] = products[c]; });
      // As in Passes, entry i goes to partial sum i % line_size on every instruction set.
      alignas(array_alignment) std::array<T, Count * line_size<T>> lines;
      for (std::size_t group = 0; group < groups; ++group) {
        auto running = zeros<P>(std::make_index_sequence<Count>());
        for (Index i = static_cast<Index>(group) * P::width; i < rows; i += line_size<T>) {
          const P v = P::load(reflector + i);
          P next;
          unrolled<Count>(Count, [&](std::size_t c) DESCENT_INLINE_LAMBDA {
            T* const cell = first + (static_cast<Index>(c) * rows) + i;
            const P entry = P::load(cell) - (factors[c] * v);
            entry.store(cell);
            if (c == 0) next = P::load(pivot + i);
            running[c] += entry * next;
          });
        }
        unrolled<Count>(Count, [&](std::size_t c) DESCENT_INLINE_LAMBDA {
          running[c].store(&lines[((c * groups) + group) * P::width]);
        });
      }
      unrolled<Count>(Count, [&](std::size_t c) DESCENT_INLINE_LAMBDA {
        products[c] = fold(&lines[c * line_size<T>], false);
      });
    }
  };

  /// The reflection that moves the block's column k into the diagonal (Golub and Van Loan, "Matrix
  /// Computations", section 5.1). It updates row k, and turns the products into their factors.
  DESCENT_INLINE void find_reflection(Index k, T* products) {
    T* const row = rows_[k];
    if (!is_nan(products[k]) && products[k] < least_square) {
      std::fill_n(products + k, size_ + 1 - k, T{0});
      return;
    }
    const T diagonal = -std::copysign(std::sqrt(product(row[k], row[k]) + products[k]), row[k]);
    const T head = row[k] - diagonal;
    const T scale = -1 / (diagonal * head);
    row[k] = diagonal;
    for (Index j = k + 1; j <= size_; ++j) {
      products[j] = (product(head, row[j]) + products[j]) * scale;
      row[j] -= product(products[j], head);
    }
  }

  Index size_;
  Table<T> rows_;  // the last is scratch
};

}  // namespace descent::detail
