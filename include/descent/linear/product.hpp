#pragma once

#include <algorithm>
#include <cstddef>

#include "descent/linear/passes.hpp"
#include "descent/support/compiled.hpp"

// Matrix products on packs. Eigen's use wide registers only if the program is built for them, round
// differently from one -march to another, and allocate.

namespace descent::detail {

/// C = A B, where A and C are column-major and have their columns `stride` apart.
template <Real T>
struct MatrixProduct {
  const T* a;
  const T* b;
  T* c;
  Index rows;  ///< A has zeros from here to the end of the cache line
  Index depth;
  Index cols;
  Index stride;
  Index b_row_step;
  Index b_column_step;
  bool symmetric;  ///< the caller knows that C is
};

/// The rows that one thread takes at a time: four of the widest registers.
template <Real T>
inline constexpr Index panel_rows = 4 * line_size<T>;

/// A panel of A with this many columns takes 32 kB, and stays in the L1 cache.
inline constexpr Index panel_depth = 128;

/// Writes the transpose of a column-major matrix, a cache line square at a time.
template <Real T>
void transpose(const T* from, Index from_stride, Index rows, Index cols, T* to, Index to_stride) {
  constexpr Index side = line_size<T>;
  for (Index first_column = 0; first_column < cols; first_column += side) {
    const Index count = (std::min)(side, cols - first_column);
    for (Index i = 0; i < rows; ++i) {
      const T* const row = from + (first_column * from_stride) + i;
      T* const column = to + (i * to_stride) + first_column;
      DESCENT_UNROLL_BY_FOUR
      for (Index k = 0; k < count; ++k) column[k] = row[k * from_stride];
    }
  }
}

/// Adds some terms to a tile of C, which is held in registers. Where the tile would reach past its
/// range it repeats the last pack or column.
template <class P, std::size_t Packs, std::size_t Columns, Real T>
DESCENT_INLINE void multiply_tile(const MatrixProduct<T>& p, IndexRange rows, IndexRange cols,
                                  IndexRange terms) {
  const auto row = [&](std::size_t i) DESCENT_INLINE_LAMBDA {
    return (std::min)(rows.begin + (static_cast<Index>(i) * P::width), rows.end - P::width);
  };
  const auto column = [&](std::size_t j) DESCENT_INLINE_LAMBDA {
    return (std::min)(cols.begin + static_cast<Index>(j), cols.end - 1);
  };
  const auto for_each_sum = [](const auto& visit) DESCENT_INLINE_LAMBDA {
    unrolled<Packs * Columns>(Packs * Columns, [&](std::size_t k) DESCENT_INLINE_LAMBDA {
      visit(k, k % Packs, k / Packs);
    });
  };
  auto sums = zeros<P>(std::make_index_sequence<Packs * Columns>());
  for (Index term = terms.begin; term < terms.end; ++term) {
    const T* const a = p.a + (term * p.stride);
    const T* const b = p.b + (term * p.b_row_step);
    for_each_sum([&](std::size_t k, std::size_t i, std::size_t j) DESCENT_INLINE_LAMBDA {
      sums[k] += P::load(a + row(i)) * b[column(j) * p.b_column_step];
    });
  }
  T* const c = p.c;
  const Index stride = p.stride;
  if (terms.begin > 0) {
    for_each_sum([&](std::size_t k, std::size_t i, std::size_t j) DESCENT_INLINE_LAMBDA {
      sums[k] += P::load(c + (column(j) * stride) + row(i));
    });
  }
  for_each_sum([&](std::size_t k, std::size_t i, std::size_t j)
                   DESCENT_INLINE_LAMBDA { sums[k].store(c + (column(j) * stride) + row(i)); });
}

/// One panel of C. Each sum has the same order on every instruction set.
template <Real T>
void multiply_panel(const MatrixProduct<T>& p, Index first_row) {
  const Index end_row = (std::min)(first_row + panel_rows<T>, p.rows);
  const Index cols = p.symmetric ? end_row : p.cols;
  dispatch<T>([&]<class P>() DESCENT_INLINE_LAMBDA {
    // As many sums as leave room for the operands, in 32 registers or in 16.
    constexpr bool widest = P::width == line_size<T>;
    constexpr std::size_t packs = widest ? 4 : 2;
    constexpr std::size_t columns = widest ? 6 : 5;
    const Index end = (end_row + P::width - 1) / P::width * P::width;
    for (Index k = 0; k < p.depth; k += panel_depth) {
      for (Index j = 0; j < cols; j += Index{columns}) {
        for (Index i = first_row; i < end; i += Index{packs} * P::width) {
          multiply_tile<P, packs, columns>(p, {i, end}, {j, cols},
                                           {k, (std::min)(k + panel_depth, p.depth)});
        }
      }
    }
  });
  if (p.symmetric) {
    transpose(p.c + first_row, p.stride, end_row - first_row, first_row,
              p.c + (first_row * p.stride), p.stride);
  }
}
DESCENT_COMPILED_FUNCTION(multiply_panel);

/// Of a symmetric C, the panels are computed only up to the diagonal.
template <Real T>
DESCENT_NOINLINE void multiply(const MatrixProduct<T>& product, [[maybe_unused]] int threads) {
  const Index panels = (product.rows + panel_rows<T> - 1) / panel_rows<T>;
#ifdef _OPENMP
  if (threads > 1 && panels > 1) {
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (Index k = 0; k < panels; ++k) multiply_panel(product, (panels - 1 - k) * panel_rows<T>);
    return;
  }
#endif
  for (Index k = 0; k < panels; ++k) multiply_panel(product, k * panel_rows<T>);
}

}  // namespace descent::detail
