#pragma once

#include <algorithm>
#include <cmath>

#include "descent/termination/differences.hpp"

// The whole Hessian, from the stopping test's differences. The test needs only one digit of each
// curvature, so here the search for a scale goes on to the one with the least error.

namespace descent::detail {

template <Real T>
class HessianColumns {
  using W = Wide<T>;

 public:
  HessianColumns(const Evaluator<T>& f, const PointView<T>& point)
      : point_(point), size_(f.size), differences_(f, point), vectors_(f.size, 4) {
    std::fill_n(vectors_[0], size_, T{0});
  }

  /// Writes column i, and returns the error of its diagonal entry.
  T measure(Index i, T* column) {
    const T x = point_.x[i];
    const T guess = variable_scale(x, x, fallback_scale(point_.x, point_.x, size_));
    const T first = resolving_scale<T>(guess, 0, [&](T scale) { return probe(i, scale); });
    keep(column);
    // Noise falls as the step grows, and truncation rises.
    walk(i, (std::max)(first, best_.step / GradientDifferences<T>::relative_step), rung, column);
    walk(i, first, 1 / rung, column);
    if (!best_.finite) std::fill_n(column, size_, static_cast<T>(not_a_number()));
    vectors_[3][i] =
        best_.resolved ? static_cast<T>(std::sqrt(std::abs(best_.value)) * best_.step) : 0;
    return static_cast<T>(best_.error);
  }

  /// Entry (i, j) is in two columns. The one whose step changes f more has less noise.
  [[nodiscard]] T combine(Index i, T in_column_i, Index j, T in_column_j) const {
    if (is_nan(in_column_i)) return in_column_j;
    if (is_nan(in_column_j)) return in_column_i;
    if (vectors_[3][i] == 0 || vectors_[3][j] == 0) return (in_column_i + in_column_j) / 2;
    return vectors_[3][i] > vectors_[3][j] ? in_column_i : in_column_j;
  }

 private:
  static constexpr T rung = 16;
  static constexpr int most_rungs = 16;

  /// Of one entry of the diagonal.
  struct Estimate {
    W value = 0;
    W error = 0;
    T step = 0;
    bool finite = false;
    bool resolved = false;

    [[nodiscard]] bool is_exact() const {
      return resolved && error <= 2 * GradientDifferences<T>::relative_step * std::abs(value);
    }
    [[nodiscard]] bool improves_on(const Estimate& other) const {
      return resolved && (!other.resolved || 2 * error < other.error);
    }
  };

  void keep(T* column) {
    best_ = latest_;
    for (Index k = 0; k < size_; ++k) column[k] = vectors_[1][k] / best_.step;
  }

  /// Tries scales that differ by `factor`, until the error is least or rises.
  void walk(Index i, T scale, T factor, T* column) {
    const bool grows = factor > 1;
    for (int k = 0; k < most_rungs; ++k) {
      const T last_step = latest_.step;
      const bool is_next = grows && last_step == best_.step;
      if (best_.is_exact() && !is_next) return;
      probe(i, scale *= factor);
      if (latest_.step == last_step && k > 0) return;
      // Rounded differences may agree by chance, which the next longer step shows.
      if (is_next && latest_.resolved) {
        best_.error =
            (std::max)(best_.error, std::abs(latest_.value - best_.value) - latest_.error);
      }
      if (latest_.improves_on(best_)) keep(column);
      if (best_.resolved ? !(latest_.error <= rung * best_.error) : grows && !latest_.finite)
        return;
    }
  }

  Curvature<T> probe(Index i, T scale) {
    T* const axis = vectors_[0];
    const T step = axis[i] = GradientDifferences<T>::step_for(point_.x[i], scale);
    const Curvature<T> c = differences_.multiply(axis, vectors_[1], vectors_[2]);
    axis[i] = 0;
    latest_ = {c.value / step / step, c.error / step / step, step, c.finite(), c.is_resolved()};
    return c;
  }

  PointView<T> point_;
  Index size_;
  GradientDifferences<T> differences_;
  Table<T, 24, 4> vectors_;  // an axis, H times it, scratch, and each variable's signal
  Estimate latest_;
  Estimate best_;
};

/// Writes the symmetric Hessian, and the error of each entry of its diagonal.
template <Real T>
void measure_hessian(const Evaluator<T>& f, const PointView<T>& point, T* matrix, T* errors) {
  HessianColumns<T> columns(f, point);
  for (Index j = 0; j < f.size; ++j) {
    errors[j] = columns.measure(j, matrix + (j * f.size));
    for (Index i = 0; i < j; ++i) {
      T& upper = matrix[(j * f.size) + i];
      T& lower = matrix[(i * f.size) + j];
      upper = lower = columns.combine(j, upper, i, lower);
    }
  }
}

}  // namespace descent::detail
