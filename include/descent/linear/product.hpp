#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "descent/linear/matrix_view.hpp"
#include "descent/linear/passes.hpp"
#include "descent/support/compiled.hpp"

// Matrix products on packs. Eigen's use wide registers only if the program is built for them, round
// differently from one -march to another, and allocate. Here each sum has the same order on every
// instruction set.

namespace descent::detail {

/// The rows of a tile: four of the widest registers.
template <Real T>
inline constexpr Index panel_rows = 4 * line_size<T>;

/// A panel of A with this many columns takes 32 kB, and stays in the L1 cache.
inline constexpr Index panel_depth = 128;

/// Copies a matrix to a column-major one, a cache line square at a time.
template <Real T>
void copy_by_squares(ConstView<T> from, MatrixView<T> to) {
  for (Index first_row = 0; first_row < from.rows; first_row += line_size<T>) {
    const Index count = (std::min)(line_size<T>, from.rows - first_row);
    for (Index j = 0; j < from.cols; ++j) {
      const T* const source = &from(first_row, j);
      T* const column = &to(first_row, j);
      DESCENT_UNROLL_BY_FOUR
      for (Index k = 0; k < count; ++k) column[k] = source[k * from.row_step];
    }
  }
}

/// Copies a part of A to aligned columns, with zeros up to the end of a cache line.
template <class P, Real T>
DESCENT_INLINE void pack_panel(ConstView<T> a, MatrixView<T> panel) {
  const Index whole = a.row_step == 1 ? a.rows - (a.rows % P::width) : 0;
  for (Index k = 0; k < a.cols; ++k) {
    const T* const from = &a(0, k);
    T* const to = &panel(0, k);
    for (Index i = 0; i < whole; i += P::width) P::load(from + i).store(to + i);
    if (whole < a.rows) P().store(to + ((a.rows - 1) / P::width * P::width));
  }
  if (whole < a.rows) copy_by_squares<T>(a.below(whole), panel.below(whole));
}

/// The tile of C at (row, column), which is held in registers. Each of its packs has `count` rows
/// of C. Where it would reach past the last column it repeats that.
template <class P, std::size_t Packs, std::size_t Columns, Real T>
DESCENT_INLINE void multiply_tile(const MatrixView<T>& panel, const ConstView<T>& b,
                                  const MatrixView<T>& c, ProductUpdate update, Index row,
                                  Index column, Index count) {
  const auto for_each_sum = [&](const auto& visit) DESCENT_INLINE_LAMBDA {
    unrolled<Packs * Columns>(Packs * Columns, [&](std::size_t k) DESCENT_INLINE_LAMBDA {
      visit(k, static_cast<Index>(k % Packs) * P::width,
            (std::min)(column + static_cast<Index>(k / Packs), c.cols - 1));
    });
  };
  auto sums = zeros<P>(std::make_index_sequence<Packs * Columns>());
  for (Index term = 0; term < b.rows; ++term) {
    const T* const from_a = panel.data + (term * panel.column_step) + row;
    const T* const from_b = b.data + (term * b.row_step);
    for_each_sum([&](std::size_t k, Index i, Index j) DESCENT_INLINE_LAMBDA {
      sums[k] += P::load(from_a + i) * from_b[j * b.column_step];
    });
  }
  T* const to = c.data + row;
  const Index stride = c.column_step;
  if (update != ProductUpdate::assign) {
    const P sign = update == ProductUpdate::add ? 1 : -1;
    for_each_sum([&](std::size_t k, Index i, Index j) DESCENT_INLINE_LAMBDA {
      sums[k] = P::load(to + (j * stride) + i, count) + (sign * sums[k]);
    });
  }
  for_each_sum([&](std::size_t k, Index i, Index j)
                   DESCENT_INLINE_LAMBDA { sums[k].store(to + (j * stride) + i, count); });
}

/// For an A that fits the panel, and a column-major C.
template <Real T>
void multiply_panel(const ConstView<T>& a, const ConstView<T>& b, const MatrixView<T>& c,
                    ProductUpdate update) {
  T* cells = DESCENT_ON_STACK(T, (whole_lines<T>(a.rows) * a.cols) + line_size<T>);
  const std::size_t to_line =
      (0 - reinterpret_cast<std::uintptr_t>(cells)) % cache_line / sizeof(T);
  cells += to_line;
  dispatch<T>([&]<class P>() DESCENT_INLINE_LAMBDA {
    // As many sums as leave room for the operands, in 32 registers or in 16.
    constexpr bool widest = P::width == line_size<T>;
    constexpr std::size_t packs = widest ? 4 : 2;
    constexpr std::size_t columns = widest ? 6 : 5;
    constexpr Index tile_rows = Index{packs} * P::width;
    const MatrixView<T> panel{cells, a.rows, a.cols, 1, whole_lines<T>(a.rows)};
    pack_panel<P>(a, panel);
    for (Index j = 0; j < c.cols; j += Index{columns}) {
      Index i = 0;
      for (; i + tile_rows <= c.rows; i += tile_rows) {
        multiply_tile<P, packs, columns>(panel, b, c, update, i, j, P::width);
      }
      for (; i < c.rows; i += P::width) {
        multiply_tile<P, 1, columns>(panel, b, c, update, i, j, (std::min)(P::width, c.rows - i));
      }
    }
  });
}

/// A pass over this many rows or columns of A shares the loads and stores of the vector.
inline constexpr Index vectors_at_once = 4;

/// y from the columns of A, whose entries are adjacent, as are those of y.
template <Real T>
void combine_columns(const ConstView<T>& a, const ConstView<T>& x, T* y, ProductUpdate update) {
  if (update == ProductUpdate::assign) std::fill_n(y, a.rows, T{0});
  const T sign = update == ProductUpdate::subtract ? -1 : 1;
  dispatch<T>([&]<class P>() DESCENT_INLINE_LAMBDA {
    for (Index k = 0; k < a.cols; k += vectors_at_once) {
      const auto used = static_cast<std::size_t>((std::min)(vectors_at_once, a.cols - k));
      const T* const first = &a(0, k);
      const Index stride = a.column_step;
      auto weights = zeros<P>(std::make_index_sequence<vectors_at_once>());
      unrolled<vectors_at_once>(used, [&](std::size_t m) DESCENT_INLINE_LAMBDA {
        weights[m] = sign * x(k + static_cast<Index>(m), 0);
      });
      for_each_pack<P>(first, a.rows, [&](const At<P>& at) DESCENT_INLINE_LAMBDA {
        P sum = at(y);
        unrolled<vectors_at_once>(used, [&](std::size_t m) DESCENT_INLINE_LAMBDA {
          sum += weights[m] * at(first + (static_cast<Index>(m) * stride));
        });
        at.set(y, sum);
      });
    }
  });
}

/// y from the rows of A, whose entries are adjacent, as are those of x.
template <Real T>
void dot_rows(const ConstView<T>& a, const T* x, const MatrixView<T>& y, ProductUpdate update) {
  for (Index i = 0; i < a.rows; i += vectors_at_once) {
    const auto used = static_cast<std::size_t>((std::min)(vectors_at_once, a.rows - i));
    const T* const first = &a(i, 0);
    std::array<T, vectors_at_once> sums{};
    Passes<T, -1>(a.cols).template accumulate<vectors_at_once>(
        sums.data(), used, [&](const auto& at, auto& running) DESCENT_INLINE_LAMBDA {
          unrolled<vectors_at_once>(used, [&](std::size_t m) DESCENT_INLINE_LAMBDA {
            running[m] += at(x) * at(first + (static_cast<Index>(m) * a.row_step));
          });
        });
    for (std::size_t m = 0; m < used; ++m)
      apply_update(update, y(i + static_cast<Index>(m), 0), sums[m]);
  }
}

/// For a C whose columns have adjacent entries.
template <Real T>
void multiply_by_panels(const ConstView<T>& a, const ConstView<T>& b, const MatrixView<T>& c,
                        ProductUpdate update) {
  for (Index k = 0; k < a.cols; k += panel_depth) {
    const Index depth = (std::min)(panel_depth, a.cols - k);
    const Index most_rows = panel_depth / depth * panel_rows<T>;
    for (Index i = 0; i < c.rows; i += most_rows) {
      const Index rows = (std::min)(most_rows, c.rows - i);
      multiply_panel<T>(a.block(i, k, rows, depth), b.block(k, 0, depth, c.cols),
                        c.block(i, 0, rows, c.cols), update);
    }
    if (update == ProductUpdate::assign) update = ProductUpdate::add;
  }
}

/// Updates C with A B. One of C's steps must be 1, unless it is a vector, and A must have a column.
template <Real T>
DESCENT_NOINLINE void multiply(const ConstView<T>& a, const ConstView<T>& b, const MatrixView<T>& c,
                               ProductUpdate update) {
  if (c.is_row_major()) return multiply<T>(b.transpose(), a.transpose(), c.transpose(), update);
  const bool adjacent = c.row_step == 1 || c.rows == 1;
  if (c.cols == 1 && a.column_step == 1 && b.row_step == 1 && a.cols > 1)
    return dot_rows(a, b.data, c, update);
  if (c.cols == 1 && a.row_step == 1 && adjacent) return combine_columns(a, b, c.data, update);
  if (adjacent) return multiply_by_panels(a, b, c, update);
  multiply_by_panels(b.transpose(), a.transpose(), c.transpose(), update);  // a column, as a row
}
DESCENT_COMPILED_FUNCTION(multiply);

}  // namespace descent::detail
