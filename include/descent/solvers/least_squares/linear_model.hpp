#pragma once

#include <algorithm>
#include <cmath>

#include "descent/linear/qr.hpp"
#include "descent/solvers/least_squares/dense_residuals.hpp"

namespace descent::detail {

template <Real T>
class DampedTriangle;
template <Real T>
struct FitReport;

/// A power of two that brings the largest entry of column j near 1, or 0 for an infinite entry if a
/// bound blocks the slope of the sum. Otherwise the unit stays.
template <Real T, Real Unit>
Unit column_unit(Unit unit, T largest, Wide<T> slope, const Box<T>& box, Index j, T x) {
  if (!is_finite(largest))
    return !is_nan(slope) && box.blocks(j, x, static_cast<T>(slope)) ? 0 : unit;
  return largest >= smallest_normal<T> ? std::ldexp(Unit{1}, -std::ilogb(largest)) : unit;
}

/// The relative error of a column from its rounding, and that of the sums over the rows.
template <Real T>
struct ColumnRounding {
  static constexpr T margin = 64;  // for cancellation within the user's Jacobian

  static T of(Index rows) {
    return epsilon_of<T> * (std::max)(T{1}, std::sqrt(static_cast<T>(rows)) / margin);
  }
};

/// |r + J s|² near one point, as |b + R s|² and a constant, where J = Q R and b = Q'r.
template <Real T>
class LinearModel {
  using W = Wide<T>;

 public:
  using At = DenseResiduals<T>;
  using System = DampedTriangle<T>;
  using Report = FitReport<T>;
  static constexpr bool is_sparse = false;

  /// What the models of one run share.
  struct Scratch : RowBlock<T> {
    Scratch(Workspace& workspace, Index rows, Index size)
        : RowBlock<T>(workspace, (std::max)(rows, size), size + 1) {}
  };

  /// `block` is scratch, with a column for each variable and one more.
  LinearModel(Workspace& workspace, RowBlock<T>& block, Index size)
      : size_(size), triangle_(workspace, size), block_(block), vectors_(workspace, size, 4) {
    std::fill_n(units_, size, T{1});
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] const Triangle<T>& triangle() const { return triangle_; }
  [[nodiscard]] RowBlock<T>& scratch() { return block_; }

  /// Of column j of the Jacobian.
  [[nodiscard]] T norm(Index j) const { return norms_[j]; }
  [[nodiscard]] const T* norms() const { return norms_; }
  /// The norm of the error that differences leave in that column.
  [[nodiscard]] T error(Index j) const { return errors_[j]; }

  [[nodiscard]] T rounding() const { return rounding_; }

  /// A column of norm 1 that is this near to the span of others counts as dependent on them.
  [[nodiscard]] T rank_tolerance() const { return rank_tolerance_; }

  /// Factors the residuals at x. Returns false, with the model lost, if they are not finite.
  bool factor(const DenseResiduals<T>& at, W least_curvature, const Box<T>& box, const T* x) {
    rounding_ = ColumnRounding<T>::of(at.rows);
    rank_tolerance_ = at.slope_errors != nullptr ? 4 * root_of_epsilon<T>(2)
                                                 : ColumnRounding<T>::margin * rounding_;
    std::replace(units_, units_ + size_, T{0}, T{1});
    absorb_all(at, least_curvature);
    if (!measure_columns() && choose_units(at, least_curvature, box, x)) {
      absorb_all(at, least_curvature);
      measure_columns();
    }
    W sum = 0;
    for (Index j = 0; j < size_; ++j) {
      if (const T unit = units_[j]; unit != 1 && unit != 0) {
        for (Index k = 0; k <= j; ++k) triangle_[k][j] /= unit;
        norms_[j] /= unit;
      }
      errors_[j] = at.slope_errors != nullptr
                       ? at.slope_errors[j] * static_cast<T>(std::sqrt(at.total_weight))
                       : 0;
      sum += W{norm(j)} + triangle_[j][size_];
    }
    return is_finite(sum);
  }

  /// Keeps R, and finds the b that has this gradient, as the semi-normal equations do.
  void set_gradient(const T* g) {
    T* const b = vectors_[3];
    for (Index j = 0; j < size_; ++j) b[j] = g[j] / 2;
    triangle_.solve_transposed(b);
    for (Index k = 0; k < size_; ++k) triangle_[k][size_] = b[k];
  }

  /// Of the sum of squares: 2 R'b.
  void gradient(T* g) const {
    std::fill_n(g, size_, T{0});
    for (Index k = 0; k < size_; ++k) {
      const T* row = triangle_[k];
      for (Index j = k; j < size_; ++j) g[j] += product(2 * row[size_], row[j]);
    }
  }

 private:
  void absorb_all(const DenseResiduals<T>& at, W least_curvature) {
    triangle_.set_zero();
    for (Index first = 0; first < at.rows; first += block_.capacity()) {
      copy_rows(at, least_curvature, first, (std::min)(block_.capacity(), at.rows - first));
      triangle_.absorb(block_);
    }
  }

  void copy_rows(const DenseResiduals<T>& at, W least_curvature, Index first, Index count) {
    block_.start(count, size_ + 1);
    for (Index j = 0; j < size_; ++j) {
      T* const to = block_[j];
      if (const T unit = units_[j]; unit == 0) {
        std::fill_n(to, count, T{0});
      } else if (at.is_row_major) {
        for (Index i = 0; i < count; ++i) to[i] = unit * at.slope(first + i, j);
      } else {
        std::copy_n(at.jacobian + (j * at.rows) + first, count, to);
        for (Index i = 0; unit != 1 && i < count; ++i) to[i] *= unit;
      }
    }
    std::copy_n(at.r + first, count, block_[size_]);
    if (at.is_plain()) return;

    T* const factors = DESCENT_ON_STACK(T, count);
    for (Index i = 0; i < count; ++i) {
      const auto [for_jacobian, for_residual] = at.row_factors(first + i, least_curvature);
      factors[i] = for_jacobian;
      block_[size_][i] *= for_residual;
      for (Index j = 0; for_jacobian == 0 && j <= size_; ++j) block_[j][i] = 0;
    }
    for (Index j = 0; j < size_; ++j) {
      T* const column = block_[j];
      for_each_pack<PortablePack<T>>(column, count, [&](const auto& rows) DESCENT_INLINE_LAMBDA {
        rows.set(column, rows(column) * rows(factors));
      });
    }
  }

  /// Returns whether every column is clear of overflow and underflow.
  bool measure_columns() {
    constexpr T least = Triangle<T>::least_square / (epsilon_of<T> * epsilon_of<T>);
    bool in_range = true;
    for (Index j = 0; j < size_; ++j) {
      T square = 0;
      for (Index k = 0; k <= j; ++k) square += product(triangle_[k][j], triangle_[k][j]);
      norms_[j] = std::sqrt(square);
      in_range = in_range && is_finite(square + triangle_[j][size_]) && square >= least &&
                 square * least <= 1;
    }
    return in_range;
  }

  /// Finds for each column a power of two that brings it near 1, or 0 for one with an infinite
  /// slope that a bound blocks. Returns whether any has changed.
  DESCENT_COLD bool choose_units(const DenseResiduals<T>& at, W least_curvature, const Box<T>& box,
                                 const T* x) {
    bool changed = false;
    for (Index j = 0; j < size_; ++j) {
      const T scaled_norm = norm(j);
      if (is_finite(scaled_norm) && scaled_norm > epsilon_of<T> &&
          scaled_norm * epsilon_of<T> < 1) {
        continue;
      }
      T largest = 0;
      W slope = 0;
      for (Index i = 0; i < at.rows; ++i) {
        const T factor = at.row_factors(i, least_curvature).jacobian;
        if (factor == 0) continue;
        largest = larger(largest, std::abs(factor * at.slope(i, j)));
        slope += product<W>(at.slope(i, j), at.r[i]);
      }
      const T unit = column_unit(units_[j], largest, slope, box, j, x[j]);
      changed = changed || unit != units_[j];
      units_[j] = unit;
    }
    return changed;
  }

  Index size_;
  T rounding_ = 0;
  T rank_tolerance_ = 0;
  Triangle<T> triangle_;
  RowBlock<T>& block_;
  Table<T> vectors_;  // these three, and scratch
  T* units_ = vectors_[0];
  T* norms_ = vectors_[1];
  T* errors_ = vectors_[2];
};

}  // namespace descent::detail
