#pragma once

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <span>

#include "descent/linear/sparse/arrow_ldlt.hpp"
#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

/// Of `term(i)`, in four parts, so that no addition waits for the one before.
template <class S, class Term>
DESCENT_INLINE S sum_of(int count, const Term& term) {
  S first = 0;
  S second = 0;
  S third = 0;
  S fourth = 0;
  int i = 0;
  for (; i + 4 <= count; i += 4) {
    first += term(i);
    second += term(i + 1);
    third += term(i + 2);
    fourth += term(i + 3);
  }
  for (; i < count; ++i) first += term(i);
  return (first + third) + (second + fourth);
}

template <class S>
DESCENT_INLINE S sparse_dot(const S* values, const int* indices, int count, const S* x) {
  return sum_of<S>(count, [=](int p) DESCENT_INLINE_LAMBDA { return values[p] * x[indices[p]]; });
}

/// Eigen's A = L D L', for the upper triangle of a matrix that is in a good order already. It gives
/// L and D themselves, without the copies that Eigen's own accessors and analysis make.
template <class S>
class SparseLdlt
    : Eigen::SimplicialLDLT<Eigen::SparseMatrix<S>, Eigen::Upper, Eigen::NaturalOrdering<int>> {
 public:
  /// If the matrix starts with blocks as those of ArrowLdlt, their `widths` may save time.
  void analyze(const Eigen::SparseMatrix<S>& upper, std::span<const int> widths = {}) {
    if (arrow_.analyze(upper, widths, this->m_matrix)) {
      this->m_diag.resize(upper.cols());
    } else {
      this->analyzePattern_preordered(upper, true);
    }
  }

  /// Returns whether every pivot is positive.
  bool factor(const Eigen::SparseMatrix<S>& upper) {
    arrow_ ? arrow_.factor(upper, this->m_matrix, this->m_diag.data()) : this->factorize(upper);
    const auto is_positive = [](S pivot) {
      return is_finite(static_cast<double>(pivot)) && static_cast<double>(pivot) > 0;
    };
    return (arrow_ || this->info() == Eigen::Success) &&
           std::all_of(this->m_diag.data(), this->m_diag.data() + size(), is_positive);
  }

  [[nodiscard]] int size() const { return static_cast<int>(this->m_matrix.cols()); }
  [[nodiscard]] S pivot(int k) const { return this->m_diag.data()[k]; }

  /// Column k of L, below its diagonal of 1, with the rows in ascending order.
  [[nodiscard]] int length(int k) const { return starts()[k + 1] - starts()[k]; }
  [[nodiscard]] const int* rows(int k) const {
    return this->m_matrix.innerIndexPtr() + starts()[k];
  }
  [[nodiscard]] const S* values(int k) const { return this->m_matrix.valuePtr() + starts()[k]; }

  /// About how many `factor` takes.
  [[nodiscard]] double multiplications() const {
    double sum = 0;
    for (int k = 0; k < size(); ++k) sum += 0.5 * length(k) * length(k);
    return sum;
  }

  /// x becomes L⁻¹x.
  void solve_lower(S* x) const {
    for (int k = 0; k < size(); ++k) {
      const S entry = x[k];
      const int* const row = rows(k);
      const S* const value = values(k);
      for (int p = 0, count = length(k); p < count; ++p) x[row[p]] -= value[p] * entry;
    }
  }

  /// x becomes L⁻ᵀx.
  void solve_upper(S* x) const {
    for (int k = size(); k-- > 0;) x[k] -= sparse_dot(values(k), rows(k), length(k), x);
  }

  /// x becomes A⁻¹x.
  void solve(S* x) const {
    solve_lower(x);
    for (int k = 0; k < size(); ++k) x[k] = x[k] / pivot(k);
    solve_upper(x);
  }

 private:
  [[nodiscard]] const int* starts() const { return this->m_matrix.outerIndexPtr(); }

  ArrowLdlt<S> arrow_;
};

}  // namespace descent::detail
