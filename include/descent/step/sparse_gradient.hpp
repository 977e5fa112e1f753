#pragma once

#include <Eigen/Core>
#include <concepts>
#include <iterator>
#include <type_traits>
#include <utility>

#include "descent/core/layout.hpp"
#include "descent/core/parameters.hpp"
#include "descent/step/pieces.hpp"
#include "descent/support/access.hpp"

namespace descent {

/// A std::vector, array or span of integers, or an Eigen vector of them.
template <class L>
concept IndexList = requires(const L& list) {
  requires std::integral<std::remove_cvref_t<decltype(*std::begin(list))>>;
  std::size(list);
};

/// A gradient that is 0 but for what is added to it. Repeats are summed. Its time and memory
/// follow what was added, and not the size of x.
template <Parameter V>
class SparseGradient {
  using T = ScalarOf<V>;

 public:
  SparseGradient() = default;

  /// For an x of this shape.
  template <detail::Like<V> X>
  explicit SparseGradient(const X& x) : shape_(detail::checked_shape<V>(x, "x")) {}

  /// One entry, counted in the storage order of x.
  template <Number N>
  DESCENT_INLINE void add(Index index, N value) {
    if (!pieces_.try_add(index, static_cast<T>(value))) [[unlikely]]
      check_and_add(index, static_cast<T>(value));
  }

  /// One column of a block, such as an embedding.
  template <std::integral N, detail::Like<V> G>
  void add_column(const Block& block, N column, const G& values) {
    block.require_within(shape_.size());
    require_column(column, block.cols, values, block.rows);
    store(block.offset + (static_cast<Index>(column) * block.rows), values);
  }

  /// One column of an x that is a matrix.
  template <std::integral N, detail::Like<V> G>
    requires(!detail::is_vector<V>)
  void add_column(N column, const G& values) {
    require_column(column, shape_.cols, values, shape_.rows);
    if constexpr (detail::is_row_major<V>) {
      for (Eigen::Index row = 0; row < values.size(); ++row) {
        add((row * shape_.cols) + static_cast<Index>(column), values(row));
      }
    } else {
      store(static_cast<Index>(column) * shape_.rows, values);
    }
  }

  /// A whole block. The values of a frozen one are not even evaluated in `train`.
  template <detail::Like<V> G>
  void add(const Block& block, const G& values) {
    block.require_within(shape_.size());
    const detail::Shape got{values.rows(), values.cols()};
    const detail::Shape wanted{block.rows, block.cols};
    const bool both_vectors =
        (got.rows == 1 || got.cols == 1) && (block.rows == 1 || block.cols == 1);
    if (got != wanted && !(both_vectors && got.size() == wanted.size())) {
      detail::reject_shape("the gradient", got, wanted, "block \"" + block.name + "\"");
    }
    store(block.offset, values);
  }

  /// Back to 0. The memory is kept for the next gradient.
  void clear() { pieces_.clear(); }

 private:
  friend struct detail::Access;

  DESCENT_NOINLINE void check_and_add(Index index, T value) {
    if (index < 0 || index >= shape_.size()) reject_index(index);
    pieces_.add(index, value, shape_.size());
  }

  [[noreturn]] DESCENT_COLD void reject_index(Index index) const {
    detail::reject({"the sparse gradient has index ", index, ", but x has ", shape_.str()});
  }

  template <std::integral N, DenseExpression G>
  static void require_column(N column, Index cols, const G& values, Index rows) {
    if (std::cmp_less(column, 0) || std::cmp_greater_equal(column, cols)) {
      detail::reject({"column ", column, " is outside a table of ", cols, " columns"});
    }
    detail::require_shape<Eigen::VectorX<T>>(values, "the gradient", {rows, 1}, "a column");
  }

  /// Column by column, as a Block lies.
  template <DenseExpression G>
  void store(Index index, const G& values) {
    constexpr int rows = G::IsVectorAtCompileTime ? G::RowsAtCompileTime : Eigen::Dynamic;
    constexpr int cols = G::IsVectorAtCompileTime ? G::ColsAtCompileTime : Eigen::Dynamic;
    using Matrix =
        Eigen::Matrix<T, rows, cols, rows == 1 && cols != 1 ? Eigen::RowMajor : Eigen::ColMajor>;
    if (T* entries = pieces_.append(index, values.size())) {
      Eigen::Map<Matrix>(entries, values.rows(), values.cols()).noalias() = values.matrix();
    }
  }

  detail::Shape shape_;
  mutable detail::Pieces<T> pieces_;  // a step merges them, which does not change their sum
};

}  // namespace descent
