#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/factorization.hpp"

// The names are Eigen's, and the constructors are inherited, so they are public.
// NOLINTBEGIN(*-identifier-naming,*-reserved-identifier,*-crtp-constructor-accessibility)
namespace descent::detail::ad {

template <class M, class PermutationIndex>
using PermutationFor =
    Eigen::PermutationMatrix<M::RowsAtCompileTime, M::MaxRowsAtCompileTime, PermutationIndex>;

/// The members of Eigen::PartialPivLU.
template <class Derived, class M, class PermutationIndex>
class Lu : public Factorization<Derived, M, PermutationFor<M, PermutationIndex>> {
 public:
  using PermutationType = PermutationFor<M, PermutationIndex>;
  using TranspositionType = TranspositionsFor<M>;

 private:
  using Shared = Factorization<Derived, M, PermutationType>;
  using Plain = typename M::PlainObject;
  friend Shared;

 public:
  using Shared::Shared;

  [[nodiscard]] const M& matrixLU() const { return this->matrix_; }
  [[nodiscard]] const PermutationType& permutationP() const { return this->pivots_; }
  [[nodiscard]] Eigen::Inverse<Derived> inverse() const {
    return Eigen::Inverse<Derived>(this->derived());
  }

  [[nodiscard]] typename M::Scalar determinant() const {
    const auto sign = static_cast<int>(permutationP().determinant());
    for (Index k = 0; k + 1 < this->rows(); ++k) {
      if (matrixLU()(k, k) == 0) return sign * singular_determinant(k);
    }
    return sign * matrixLU().diagonal().prod();
  }

  [[nodiscard]] Plain reconstructedMatrix() const {
    Plain product = lower() * upper().toDenseMatrix();
    // Under a zero pivot lies the column itself, whose zeros may have derivatives.
    for_each_entry(Part::strictly_lower, this->rows(), this->cols(), [&](Index i, Index j) {
      if (matrixLU()(j, j) == 0) product(i, j) += matrixLU()(i, j);
    });
    return permutationP().transpose() * product;
  }

  template <class Rhs, class Solution>
  void _solve_impl(const Rhs& rhs, Solution& x) const {
    x = permutationP() * rhs;
    lower().solveInPlace(x);
    upper().solveInPlace(x);
  }
  template <bool Conjugate, class Rhs, class Solution>
  void _solve_impl_transposed(const Rhs& rhs, Solution& x) const {
    x = rhs.template conjugateIf<Conjugate>();
    matrixLU().transpose().template triangularView<Eigen::Lower>().solveInPlace(x);
    matrixLU().transpose().template triangularView<Eigen::UnitUpper>().solveInPlace(x);
    x = permutationP().transpose() * x;
    if constexpr (Conjugate) x = x.conjugate();
  }

 private:
  [[nodiscard]] auto lower() const {
    return matrixLU().template triangularView<Eigen::UnitLower>();
  }
  [[nodiscard]] auto upper() const { return matrixLU().template triangularView<Eigen::Upper>(); }

  static bool factor(M& matrix, PermutationType& permutation) {
    TranspositionType pivots(matrix.rows());
    active_lu<M>(view_of(matrix), pivots.indices().data());
    permutation = pivots;
    return true;
  }

  /// det(L U), where pivot k is the first that is zero. The product of the pivots would lack the
  /// derivatives of the zeros under it. So that column takes the remaining row operations and moves
  /// to the end, where nothing is divided by it, and the rest is factored again.
  [[nodiscard]] typename M::Scalar singular_determinant(Index k) const {
    Plain copy = matrixLU();
    const auto rest = view_of(copy).below(k).right_of(k);
    const Quadrants blocks(rest, 1);
    const auto later = blocks.bottom_right;
    active_solve<M>(ConstView<typename M::Scalar>(later), Part::strictly_lower, blocks.bottom_left);
    for_each_entry(Part::strictly_lower, later.rows, later.cols,
                   [&](Index i, Index j) { later(i, j) = 0; });
    for (Index i = 0; i < rest.rows; ++i) std::swap(rest(i, 0), rest(i, rest.cols - 1));
    TranspositionType pivots(copy.rows());
    active_lu<M>(rest, pivots.indices().data());
    int sign = -1;
    for (Index i = 0; i < rest.rows; ++i) sign = pivots[i] == i ? sign : -sign;
    return sign * copy.diagonal().prod();
  }
};

}  // namespace descent::detail::ad

namespace Eigen {

#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
template <class M, class PermutationIndex>
  requires descent::detail::ad::ActiveEntries<M>
class PartialPivLU<M, PermutationIndex>
    : public descent::detail::ad::Lu<PartialPivLU<M, PermutationIndex>, M, PermutationIndex> {
 public:
  using descent::detail::ad::Lu<PartialPivLU, M, PermutationIndex>::Lu;
};
#else
template <class M>
  requires descent::detail::ad::ActiveEntries<M>
class PartialPivLU<M> : public descent::detail::ad::Lu<PartialPivLU<M>, M, int> {
 public:
  using descent::detail::ad::Lu<PartialPivLU, M, int>::Lu;
};
#endif

}  // namespace Eigen
// NOLINTEND(*-identifier-naming,*-reserved-identifier,*-crtp-constructor-accessibility)
