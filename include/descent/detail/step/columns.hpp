#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

#include "descent/detail/step/magnitude.hpp"
#include "descent/detail/step/view.hpp"
#include "descent/parameters.hpp"

namespace descent {

/// A std::vector, array or span of integers, or an Eigen vector of them.
template <class L>
concept IndexList = requires(const L& list) {
  requires std::integral<std::remove_cvref_t<decltype(*std::begin(list))>>;
  std::size(list);
};

namespace detail {

/// The gradient of some columns of a table. Its buffers are reused from step to step.
template <Parameter V, Real T = ScalarOf<V>>
class ColumnGradient {
 public:
  static constexpr bool complete = false;

  /// Column k of `gradients` belongs to column `columns[k]` of the table. Repeats are summed.
  template <IndexList L, DenseExpression G>
  void collect(Shape table, const L& columns, const G& gradients) {
    const Shape wanted{table.rows, static_cast<Index>(std::size(columns))};
    const Shape got{gradients.rows(), gradients.cols()};
    if (got != wanted) reject_shape("the gradient", got, wanted, "the chosen columns");
    table_ = table;
    order_.clear();
    for (const auto column : columns) {
      if (std::cmp_less(column, 0) || std::cmp_greater_equal(column, table.cols)) {
        reject({"column ", column, " is outside a table of ", table.cols, " columns"});
      }
      order_.emplace_back(static_cast<Index>(column), std::ssize(order_));
    }
    std::sort(order_.begin(), order_.end());

    sums_.assign(static_cast<std::size_t>(wanted.size()), 0);
    Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>> sums(sums_.data(), wanted.rows,
                                                                      wanted.cols);
    distinct_.clear();
    for (const auto& [column, position] : order_) {
      if (distinct_.empty() || distinct_.back() != column) distinct_.push_back(column);
      sums.col(std::ssize(distinct_) - 1) += gradients.col(position).matrix();
    }
  }

  /// Adds up `work(source, begin, end)` over the runs of entries in the chosen columns.
  Magnitude<T> sum(const std::invocable<const View<const T>&, Index, Index> auto& work) const {
    Magnitude<T> total{};
    const Index run = is_row_major<V> ? 1 : table_.rows;
    const T* values = sums_.data();
    for (const Index column : distinct_) {
      for (Index row = 0; row < table_.rows; row += run, values += run) {
        const Index begin = is_row_major<V> ? (row * table_.cols) + column : column * table_.rows;
        total += work(View<const T>{.data = values, .origin = begin}, begin, begin + run);
      }
    }
    return total;
  }

 private:
  Shape table_;
  std::vector<std::pair<Index, Index>> order_;
  std::vector<Index> distinct_;
  std::vector<T> sums_;
};

}  // namespace detail
}  // namespace descent
