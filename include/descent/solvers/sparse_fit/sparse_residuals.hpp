#pragma once

#include <algorithm>
#include <cmath>

#include "descent/linear/sparse/rows.hpp"
#include "descent/solvers/least_squares/residuals.hpp"

namespace descent::detail {

/// Residuals with a sparse Jacobian. The members are those of DenseResiduals.
template <Real T>
struct SparseResiduals : Residuals<T> {
  using W = Wide<T>;
  using Residuals<T>::r, Residuals<T>::rows, Residuals<T>::weight;

  SparseRows<T> jacobian{};

  [[nodiscard]] W row_times(Index i, const T* d) const { return jacobian.row_times(i, d); }

  void gradient(T* g) const {
    List<W> sums(this->columns);
    const bool is_plain = this->is_plain();
    for (Index i = 0; i < rows; ++i)
      jacobian.add_row(i, is_plain ? r[i] : this->half_slope(i), sums.data());
    for (Index j = 0; j < this->columns; ++j) g[j] = static_cast<T>(2 * sums[j]);
  }

  [[nodiscard]] W misfit(const T* before, const T* d) const {
    return this->misfit_by_rows(before, [&](Index i) { return row_times(i, d); });
  }

  [[nodiscard]] Index first_non_finite() const {
    for (Index i = 0; i < rows; ++i) {
      if (weight(i) != 0 && !is_finite(r[i])) return i;
    }
    for (Index i = 0; i < rows; ++i) {
      for (int p = jacobian.starts[i]; weight(i) != 0 && p < jacobian.starts[i + 1]; ++p) {
        if (!is_finite(jacobian.values[p])) return i;
      }
    }
    return -1;
  }
};

template <Real T>
Wide<T> sum_of_losses(const SparseResiduals<T>& at, T* g) {
  if (at.with_gradient) at.gradient(g);
  return at.value();
}

}  // namespace descent::detail
