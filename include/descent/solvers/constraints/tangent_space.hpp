#pragma once

#include <algorithm>
#include <cmath>

#include "descent/linear/matrix_view.hpp"
#include "descent/solvers/constraints/state.hpp"

namespace descent::detail {

/// The moves from a point that keep to the constraints that are at their limits there, to first
/// order. Gauss-Jordan elimination chooses free variables, on which the others depend. A variable
/// on a bound is neither.
template <Real T>
class TangentSpace {
  using W = Wide<T>;

 public:
  /// At the state's current point. It sets the state's multipliers.
  TangentSpace(ConstrainedState<T>& state, const Box<T>& box) : size_(state.current.x.size()) {
    const Linearization<T>& at = state.current;
    scales_.resize(size_);
    for (Index j = 0; j < size_; ++j) {
      scales_[j] =
          box.touches(j, at.x[j]) ? 0 : (std::max)(std::abs(at.x[j]), state.limits.sizes().least);
    }
    find_active_rows(state);
    fill_tableau(at);
    pivots_.assign(size_, -1);
    while (eliminate_once()) continue;
    state.multipliers.assign(state.limits.count(), 0);
    for (Index r = 0; r < rows_.size(); ++r) {
      state.multipliers[rows_[r]] = -tableau()(rows_.size(), size_ + r);
    }
    for (Index j = 0; j < size_; ++j) {
      if (scales_[j] > 0 && pivots_[j] < 0) free.push_back(j);
    }
  }

  Array<Index> free;  ///< the variables

  /// How far variable j moves for a unit of free variable k.
  [[nodiscard]] W slope(Index j, Index k) {
    if (pivots_[j] < 0) return j == free[k] ? 1 : 0;
    const W entry = tableau()(pivots_[j], free[k]);
    return std::abs(entry) > rounding_error<T>(1) ? -entry * scales_[j] / scales_[free[k]] : 0;
  }

 private:
  /// The active rows and then the gradient, each followed by its coefficients in the given rows.
  [[nodiscard]] MatrixView<W> tableau() {
    const Index width = size_ + rows_.size();
    return {cells_.data(), rows_.size() + 1, width, width, 1};
  }

  void find_active_rows(const ConstrainedState<T>& state) {
    constexpr W most_violation = 1e-3;  // x may have been rounded for print
    const Linearization<T>& at = state.current;
    const ConstraintSet<T>& limits = state.limits;
    for (Index i = 0; i < limits.count(); ++i) {
      const W c = at.constraints[i];
      const W miss = std::abs(limits.excess(at, i));
      if (!is_finite(miss) || miss > most_violation * limits.scale(i)) {
        reject({"x misses the limit of constraint ", i, " by ", miss, ", so it is no estimate"});
      }
      const W slack = (std::min)(c - limits.lower(i), limits.upper(i) - c);
      if (slack <= margin<T> * limits.tolerance(at, i, false)) rows_.push_back(i);
    }
  }

  void fill_tableau(const Linearization<T>& at) {
    cells_.assign((rows_.size() + 1) * (size_ + rows_.size()), 0);
    const MatrixView<W> t = tableau();
    for (Index r = 0; r < rows_.size(); ++r) {
      at.jacobian.for_each(rows_[r], [&](Index j, W value) {
        if (scales_[j] > 0) t(r, j) = value * scales_[j];
      });
      t(r, size_ + r) = 1;
      const W norm = largest_magnitude(&t(r, 0), size_);
      for (Index j = 0; j < t.cols && norm > 0; ++j) t(r, j) /= norm;
    }
    for (Index j = 0; j < size_; ++j) t(rows_.size(), j) = at.gradient[j] * scales_[j];
    is_used_.assign(rows_.size(), 0);
  }

  /// On the largest entry that is left. Returns false if the other rows depend on those used.
  bool eliminate_once() {
    const MatrixView<W> t = tableau();
    W pivot = root_of_epsilon<T>(2);
    Index row = -1;
    Index column = -1;
    for (Index r = 0; r < rows_.size(); ++r) {
      for (Index j = 0; j < size_ && is_used_[r] == 0; ++j) {
        if (std::abs(t(r, j)) > std::abs(pivot)) pivot = t(r, j), row = r, column = j;
      }
    }
    if (row < 0) return false;
    is_used_[row] = 1;
    pivots_[column] = row;
    for (Index j = 0; j < t.cols; ++j) t(row, j) /= pivot;
    for (Index r = 0; r < t.rows; ++r) {
      if (r != row) add_multiple(&t(r, 0), -t(r, column), &t(row, 0), t.cols);
    }
    return true;
  }

  Index size_;
  Array<W> scales_;      // of the variables; 0 on a bound
  Array<Index> rows_;    // the active constraints
  Array<Index> pivots_;  // the row that gives each variable, or -1
  Array<char> is_used_;
  Array<W> cells_;
};

}  // namespace descent::detail
