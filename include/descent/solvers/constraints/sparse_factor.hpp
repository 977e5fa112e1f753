#pragma once

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <vector>

#include "descent/linear/sparse/ldlt.hpp"
#include "descent/solvers/constraints/kkt_system.hpp"

namespace descent::detail {

/// Factors a KktSystem whose H is sparse, as L D L' without pivoting: regularized, the matrix
/// [H J'; J -Dc] is quasi-definite where H is positive (Vanderbei, 1995), and the signs of D show
/// its inertia. The order and the pattern of L are kept while those of H and J stay the same.
template <Real W>
class SparseFactor {
 public:
  SparseFactor() = default;
  /// Eigen's factor cannot be copied, so a copy starts afresh.
  SparseFactor(const SparseFactor& /*other*/) {}
  SparseFactor& operator=(const SparseFactor&) = delete;
  ~SparseFactor() = default;

  /// H has another pattern.
  void forget() { starts_.clear(); }

  /// `hessian` holds both triangles, and `extra` is added to its diagonal.
  bool factor(const KktSystem<W>& system, const CompressedRows<W>& jacobian,
              const CompressedRows<W>& hessian, W extra) {
    size_ = hessian.rows();
    if (starts_ != jacobian.starts || columns_ != jacobian.columns) analyze(jacobian, hessian);
    W* const values = matrix_.valuePtr();
    const int* place = places_.data();
    for (Index k = 0; k < system.diagonal.size(); ++k) {
      const W own = system.is_constant(k) ? 1 : system.diagonal[k];
      values[*place++] =
          k < size_ ? own + extra + system.shift + regularization : -own - regularization;
    }
    for_each_entry(jacobian, hessian, [&](Index i, Index j, W value) {
      const W entry = system.is_constant(i) || system.is_constant(j) ? 0 : value;
      values[*place] = i == j ? values[*place] + entry : entry;
      ++place;
    });
    ldlt_.factor(matrix_);
    Index positive = 0;
    for (int k = 0; k < ldlt_.size(); ++k) {
      if (!is_finite(ldlt_.pivot(k)) || ldlt_.pivot(k) == 0) return false;
      positive += ldlt_.pivot(k) > 0 ? 1 : 0;
    }
    return positive == size_;
  }

  void substitute(W* right) {
    for (Index k = 0; k < order_.size(); ++k) vector_[order_[k]] = right[k];
    ldlt_.solve(vector_.data());
    for (Index k = 0; k < order_.size(); ++k) right[k] = (k < size_ ? 1 : -1) * vector_[order_[k]];
  }

 private:
  /// It bounds the growth of the pivots, and a few rounds of refinement remove it.
  static constexpr W regularization = 1e-9;

  /// Calls `visit(row, column, value)` for the lower triangle of H, and for J below it.
  void for_each_entry(const CompressedRows<W>& jacobian, const CompressedRows<W>& hessian,
                      const auto& visit) const {
    for (Index i = 0; i < size_; ++i) {
      hessian.for_each(i, [&](Index j, W value) {
        if (j <= i) visit(i, j, value);
      });
    }
    for (Index i = 0; i < jacobian.rows(); ++i) {
      jacobian.for_each(i, [&](Index j, W value) { visit(size_ + i, j, value); });
    }
  }

  void analyze(const CompressedRows<W>& jacobian, const CompressedRows<W>& hessian) {
    starts_ = jacobian.starts;
    columns_ = jacobian.columns;
    const Index count = size_ + jacobian.rows();
    order_.resize(count);
    vector_.resize(count);
    std::vector<Eigen::Triplet<W>> entries;
    const auto shape_matrix = [&] {
      entries.clear();
      const auto add = [&](Index i, Index j, W /*value*/) {
        entries.emplace_back((std::min)(order_[i], order_[j]), (std::max)(order_[i], order_[j]), 1);
      };
      for (Index k = 0; k < count; ++k) add(k, k, 0);
      for_each_entry(jacobian, hessian, add);
      matrix_.resize(count, count);
      matrix_.setFromTriplets(entries.begin(), entries.end());
    };
    for (int k = 0; k < count; ++k) order_[k] = k;
    shape_matrix();
    Eigen::AMDOrdering<int>::PermutationType permutation;
    Eigen::AMDOrdering<int>()(matrix_.template selfadjointView<Eigen::Upper>(), permutation);
    for (int k = 0; k < count; ++k) order_[permutation.indices()[k]] = k;
    shape_matrix();
    places_.clear();
    for (const Eigen::Triplet<W>& entry : entries) {
      places_.push_back(
          static_cast<int>(&matrix_.coeffRef(entry.row(), entry.col()) - matrix_.valuePtr()));
    }
    ldlt_.analyze(matrix_);
  }

  Index size_ = 0;
  Array<Index> starts_;  // the pattern of J that was analyzed
  Array<int> columns_;
  Array<int> order_;   // where each unknown comes
  Array<int> places_;  // in the matrix: of the diagonal, and then of each entry
  Array<W> vector_;
  Eigen::SparseMatrix<W> matrix_;  // its upper triangle, in that order
  SparseLdlt<W> ldlt_;
};

}  // namespace descent::detail
