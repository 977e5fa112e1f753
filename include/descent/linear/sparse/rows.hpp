#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "descent/linear/passes.hpp"

namespace descent::detail {

/// A vector that takes signed indices. Sparse matrices count in `int`, as Eigen's do.
template <class E>
class List : public std::vector<E> {
 public:
  List() = default;
  explicit List(std::int64_t count, const E& value = E()) { reset(count, value); }

  void reset(std::int64_t count, const E& value = E()) {
    this->assign(static_cast<std::size_t>(count), value);
  }
  [[nodiscard]] int count() const { return static_cast<int>(this->size()); }
  E& operator[](std::int64_t i) { return std::vector<E>::operator[](static_cast<std::size_t>(i)); }
  const E& operator[](std::int64_t i) const {
    return std::vector<E>::operator[](static_cast<std::size_t>(i));
  }
};

/// Where a matrix in compressed rows has entries, borrowed.
struct RowPattern {
  int rows = 0;
  int columns = 0;
  const int* starts = nullptr;   ///< of each row's entries, and their end
  const int* indices = nullptr;  ///< the column of each entry

  [[nodiscard]] int length(Index row) const { return starts[row + 1] - starts[row]; }
};

template <Real T>
struct SparseRows : RowPattern {
  const T* values = nullptr;

  /// Entry i of A v. A column that v leaves out may be infinite.
  template <Real U>
  [[nodiscard]] Wide<T> row_times(Index i, const U* v) const {
    Wide<T> sum = 0;
    for (int p = starts[i]; p < starts[i + 1]; ++p) {
      const Wide<T> entry = v[indices[p]];
      sum += entry == 0 ? 0 : product<Wide<T>>(values[p], entry);
    }
    return sum;
  }

  /// Adds a multiple of row i to v. A row that is left out may be infinite.
  template <Real U>
  void add_row(Index i, Wide<T> factor, U* v) const {
    if (factor == 0) return;
    for (int p = starts[i]; p < starts[i + 1]; ++p)
      v[indices[p]] += product<Wide<T>>(factor, values[p]);
  }
};

}  // namespace descent::detail
