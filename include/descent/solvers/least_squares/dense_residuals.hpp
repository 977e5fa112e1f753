#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/least_squares/residuals.hpp"
#include "descent/support/compiled.hpp"

namespace descent::detail {

/// Residuals with a dense Jacobian.
template <Real T>
struct DenseResiduals : Residuals<T> {
  using W = Wide<T>;
  using Residuals<T>::r, Residuals<T>::rows, Residuals<T>::columns, Residuals<T>::weights,
      Residuals<T>::weight, Residuals<T>::is_plain;

  const T* jacobian = nullptr;
  bool is_row_major = false;

  [[nodiscard]] T slope(Index i, Index j) const {
    return jacobian[is_row_major ? (i * columns) + j : (j * rows) + i];
  }
  /// Entry i of J d. A column that d leaves out may be infinite.
  [[nodiscard]] W row_times(Index i, const T* d) const {
    W sum = 0;
    for (Index j = 0; j < columns; ++j) sum += d[j] == 0 ? 0 : product<W>(slope(i, j), d[j]);
    return sum;
  }

  /// Writes the gradient of the sum of the losses.
  void gradient(T* g) const {
    T* const storage = DESCENT_ON_STACK(T, (std::min)(rows, chunk));
    std::fill_n(g, columns, T{0});
    const Index stride = is_plain() ? rows : chunk;
    for (Index first = 0; first < rows; first += stride) {
      const Index count = (std::min)(stride, rows - first);
      for (Index i = first; i < first + count && !is_plain(); ++i) {
        storage[i - first] = static_cast<T>(this->half_slope(i));
      }
      const T* const half_slopes = is_plain() ? r : storage;
      for (Index j = 0; j < columns; ++j)
        g[j] += static_cast<T>(2 * column_product(j, first, count, half_slopes));
    }
  }

  /// The weighted norm of r - J d - `before`, which is overwritten.
  [[nodiscard]] W misfit(T* before, const T* d) const {
    if (is_row_major || weights != nullptr)
      return this->misfit_by_rows(before, [&](Index i) { return row_times(i, d); });
    W sum = 0;
    for (Index first = 0; first < rows; first += chunk) {
      const Index count = (std::min)(chunk, rows - first);
      T* const e = before + first;
      for (Index j = -1; j < columns; ++j) {
        const T* const column = (j < 0 ? r : jacobian + (j * rows)) + first;
        const T factor = j < 0 ? -1 : d[j];
        for_each_pack<PortablePack<T>>(e, count, [&](const auto& at) DESCENT_INLINE_LAMBDA {
          at.set(e, at(e) + (factor * at(column)));
        });
      }
      sum += long_dot(e, e, count);
    }
    return std::sqrt(sum);
  }

  /// The first residual that is not finite, or else the first with such a derivative, or -1.
  [[nodiscard]] DESCENT_COLD Index first_non_finite() const {
    for (Index j = -1; j < columns; ++j) {
      for (Index i = 0; i < rows; ++i) {
        if (weight(i) != 0 && !is_finite(j < 0 ? r[i] : slope(i, j))) return i;
      }
    }
    return -1;
  }

 private:
  using Residuals<T>::long_dot;
  static constexpr Index chunk = 256;  // rows that stay in the cache

  /// Of `count` rows of column j with v.
  [[nodiscard]] W column_product(Index j, Index first, Index count, const T* v) const {
    if (!is_row_major) return long_dot(v, jacobian + (j * rows) + first, count);
    W sum = 0;
    for (Index i = 0; i < count; ++i) sum += v[i] == 0 ? 0 : product<W>(v[i], slope(first + i, j));
    return sum;
  }
};

/// The sum of the losses, with its gradient in g if the search has asked for that.
template <Real T>
Wide<T> sum_of_losses(const DenseResiduals<T>& at, T* g) {
  if (at.with_gradient) at.gradient(g);
  return at.value();
}

DESCENT_COMPILED_FUNCTION(sum_of_losses);

}  // namespace descent::detail
