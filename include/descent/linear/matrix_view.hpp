#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "descent/linear/passes.hpp"

namespace descent::detail {

/// A borrowed matrix with any strides.
template <class Entry>
struct MatrixView {
  Entry* data;
  Index rows;
  Index cols;
  Index row_step = 1;
  Index column_step = rows;

  DESCENT_INLINE Entry& operator()(Index i, Index j) const {
    return data[(i * row_step) + (j * column_step)];
  }
  template <std::same_as<const Entry> Constant>
  operator MatrixView<Constant>() const {
    return {data, rows, cols, row_step, column_step};
  }

  /// The same shape and strides on other memory.
  template <class Other>
  [[nodiscard]] MatrixView<Other> over(Other* entries) const {
    return {entries, rows, cols, row_step, column_step};
  }
  [[nodiscard]] MatrixView transpose() const { return {data, cols, rows, column_step, row_step}; }
  /// Whether the entries of a row are closer together than those of a column.
  [[nodiscard]] bool is_row_major() const {
    return cols != 1 && (rows == 1 || column_step < row_step);
  }

  /// It must not be empty.
  [[nodiscard]] MatrixView block(Index row, Index column, Index height, Index width) const {
    return {&(*this)(row, column), height, width, row_step, column_step};
  }
  [[nodiscard]] MatrixView top(Index height) const { return block(0, 0, height, cols); }
  [[nodiscard]] MatrixView below(Index row) const { return block(row, 0, rows - row, cols); }
  [[nodiscard]] MatrixView left(Index width) const { return block(0, 0, rows, width); }
  [[nodiscard]] MatrixView right_of(Index column) const {
    return block(0, column, rows, cols - column);
  }
};

/// As a parameter it takes no part in deduction, so that a writable view converts to it.
template <class Entry>
using ConstView = std::type_identity_t<MatrixView<const Entry>>;

/// The four blocks of a matrix that is cut after `size` rows and columns.
template <class Entry>
struct Quadrants {
  Quadrants(MatrixView<Entry> m, Index size)
      : top_left(m.top(size).left(size)),
        top_right(m.top(size).right_of(size)),
        bottom_left(m.below(size).left(size)),
        bottom_right(m.below(size).right_of(size)) {}

  MatrixView<Entry> top_left;
  MatrixView<Entry> top_right;
  MatrixView<Entry> bottom_left;
  MatrixView<Entry> bottom_right;
};

/// Which entries of a matrix are meant. A triangle without its diagonal has ones there.
enum class Part : std::uint8_t { all, lower, strictly_lower, upper, strictly_upper };

constexpr bool is_lower(Part part) { return part == Part::lower || part == Part::strictly_lower; }
constexpr bool is_strict(Part part) {
  return part == Part::strictly_lower || part == Part::strictly_upper;
}

constexpr Part transpose(Part part) {
  if (part == Part::all) return part;
  if (is_strict(part)) return is_lower(part) ? Part::strictly_upper : Part::strictly_lower;
  return is_lower(part) ? Part::upper : Part::lower;
}

/// The rows that a part has in one column.
constexpr IndexRange rows_of(Part part, Index rows, Index column) {
  const Index gap = is_strict(part) ? 1 : 0;
  if (part == Part::all) return {0, rows};
  return is_lower(part) ? IndexRange{column + gap, rows} : IndexRange{0, column + 1 - gap};
}

/// Calls `visit(i, j)` for each entry of a part, column by column.
template <class Visit>
DESCENT_INLINE void for_each_entry(Part part, Index rows, Index cols, const Visit& visit) {
  for (Index j = 0; j < cols; ++j) {
    const auto [begin, end] = rows_of(part, rows, j);
    for (Index i = begin; i < end; ++i) visit(i, j);
  }
}

/// What a product does to the matrix that receives it.
enum class ProductUpdate : std::uint8_t { assign, add, subtract };

template <class Entry>
DESCENT_INLINE void apply_update(ProductUpdate update, Entry& entry, const Entry& term) {
  entry = update == ProductUpdate::assign ? term
          : update == ProductUpdate::add  ? entry + term
                                          : entry - term;
}

}  // namespace descent::detail
