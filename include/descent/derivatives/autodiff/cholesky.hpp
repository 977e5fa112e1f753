#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/factorization.hpp"

// The names are Eigen's, and the constructors are inherited, so they are public.
// NOLINTBEGIN(*-identifier-naming,*-reserved-identifier,*-crtp-constructor-accessibility)
namespace descent::detail::ad {

/// What LLT and LDLT share. `Views` is Eigen's own struct that gives the types of L and U.
template <class Derived, class M, class Pivots, int Triangle, class Views>
class SymmetricFactorization : public Factorization<Derived, M, Pivots> {
 public:
  using Factorization<Derived, M, Pivots>::Factorization;
  using Traits = Views;
  enum { UpLo = Triangle };

  [[nodiscard]] typename Traits::MatrixL matrixL() const { return Traits::getL(this->matrix_); }
  [[nodiscard]] typename Traits::MatrixU matrixU() const { return Traits::getU(this->matrix_); }
  [[nodiscard]] const Derived& adjoint() const { return this->derived(); }

  template <bool Conjugate, class Rhs, class Solution>
  void _solve_impl_transposed(const Rhs& rhs, Solution& x) const {
    this->derived()._solve_impl(rhs, x);
  }

 protected:
  /// The stored triangle, as a lower one.
  static auto lower_view(M& matrix) {
    return Triangle == Eigen::Lower ? view_of(matrix) : view_of(matrix).transpose();
  }
};

struct NoPivots {};

}  // namespace descent::detail::ad

namespace Eigen {
namespace internal {

template <class Scalar, int UpLo>
struct llt_inplace;
template <int UpLo>
struct ldlt_inplace;
template <class M, int UpLo>
struct LLT_Traits;
template <class M, int UpLo>
struct LDLT_Traits;

}  // namespace internal

template <class M, int Triangle>
  requires descent::detail::ad::ActiveExpression<M>
class LLT<M, Triangle>
    : public descent::detail::ad::SymmetricFactorization<LLT<M, Triangle>, M,
                                                         descent::detail::ad::NoPivots, Triangle,
                                                         internal::LLT_Traits<M, Triangle>> {
  using Pivots = descent::detail::ad::NoPivots;
  using Shared = typename LLT::SymmetricFactorization;
  friend descent::detail::ad::Factorization<LLT, M, Pivots>;

 public:
  using Shared::Shared;

  [[nodiscard]] const M& matrixLLT() const { return this->matrix_; }
  [[nodiscard]] typename M::PlainObject reconstructedMatrix() const {
    return this->matrixL() * this->matrixU().toDenseMatrix();
  }

  template <class Rhs>
  void solveInPlace(const MatrixBase<Rhs>& b) const {
    this->matrixL().solveInPlace(b);
    this->matrixU().solveInPlace(b);
  }
  template <class Rhs, class Solution>
  void _solve_impl(const Rhs& rhs, Solution& x) const {
    x = rhs;
    solveInPlace(x);
  }

  template <class Vector>
  LLT& rankUpdate(const Vector& v, const typename M::Scalar& sigma = 1) {
    using Updater = internal::llt_inplace<typename M::Scalar, Triangle>;
    this->info_ = Updater::rankUpdate(this->matrix_, v, sigma) < 0 ? Success : NumericalIssue;
    return *this;
  }

 private:
  /// After a failure L is NaN, so that an objective that does not ask for `info` is NaN too.
  static bool factor(M& matrix, Pivots& /*pivots*/) {
    namespace detail = descent::detail;
    const auto l = Shared::lower_view(matrix);
    if (detail::ad::active_cholesky<M>(l)) return true;
    const typename M::Scalar nan = detail::not_a_number();
    for_each_entry(detail::Part::lower, l.rows, l.cols, [&](Index i, Index j) { l(i, j) = nan; });
    return false;
  }
};

/// A small matrix of a fixed size keeps Eigen's class, which does half the work.
template <class M, int Triangle>
  requires descent::detail::ad::ActiveExpression<M> && descent::detail::ad::may_be_large<M>
class LDLT<M, Triangle> : public descent::detail::ad::SymmetricFactorization<
                              LDLT<M, Triangle>, M, descent::detail::ad::TranspositionsFor<M>,
                              Triangle, internal::LDLT_Traits<M, Triangle>> {
 public:
  using TranspositionType = descent::detail::ad::TranspositionsFor<M>;

 private:
  using Shared = typename LDLT::SymmetricFactorization;
  using Plain = typename M::PlainObject;
  friend descent::detail::ad::Factorization<LDLT, M, TranspositionType>;

 public:
  using Shared::Shared;

  void setZero() { this->m_isInitialized = false; }

  [[nodiscard]] const M& matrixLDLT() const { return this->matrix_; }
  [[nodiscard]] Diagonal<const M> vectorD() const { return this->matrix_.diagonal(); }
  [[nodiscard]] const TranspositionType& transpositionsP() const { return this->pivots_; }
  [[nodiscard]] bool isPositive() const { return !(vectorD().array() < 0).any(); }
  [[nodiscard]] bool isNegative() const { return !(vectorD().array() > 0).any(); }
  [[nodiscard]] Plain reconstructedMatrix() const {
    const Plain l = transpositionsP().transpose() * this->matrixL().toDenseMatrix();
    return l * vectorD().asDiagonal() * l.transpose();
  }

  template <class Rhs>
  bool solveInPlace(MatrixBase<Rhs>& b) const {
    b = this->solve(b);
    return true;
  }
  /// As in Eigen, with the pseudo-inverse of D.
  template <class Rhs, class Solution>
  void _solve_impl(const Rhs& rhs, Solution& x) const {
    x = transpositionsP() * rhs;
    this->matrixL().solveInPlace(x);
    for (Index i = 0; i < this->rows(); ++i) {
      if (abs(vectorD()[i]) <= descent::detail::smallest_normal<typename M::Scalar::Value>) {
        x.row(i).setZero();
      } else {
        x.row(i) /= vectorD()[i];
      }
    }
    this->matrixU().solveInPlace(x);
    x = transpositionsP().transpose() * x;
  }

  template <class Vector>
  LDLT& rankUpdate(const MatrixBase<Vector>& v, const typename M::Scalar& sigma = 1) {
    if (!this->m_isInitialized) this->compute(Plain::Zero(v.rows(), v.rows()));
    Matrix<typename M::Scalar, M::RowsAtCompileTime, 1, 0, M::MaxRowsAtCompileTime, 1> work;
    internal::ldlt_inplace<Triangle>::update(this->matrix_, this->pivots_, work, v, sigma);
    return *this;
  }

 private:
  /// Eigen's pivots sort the diagonal of A, so they are known beforehand. Then the LU factors of
  /// P A Pᵀ, with no further pivoting, are L and D Lᵀ.
  static bool factor(M& matrix, TranspositionType& pivots) {
    namespace detail = descent::detail;
    const Index size = matrix.rows();
    Plain full = matrix.template selfadjointView<Triangle>();
    const auto lu = detail::ad::view_of(full);
    const auto l = Shared::lower_view(matrix);
    const detail::MatrixView<typename M::Scalar> diagonal{l.data, size, 1,
                                                          l.row_step + l.column_step};
    pivots.resize(size);
    for (Index k = 0; k < size; ++k) {
      pivots[k] = static_cast<int>(k) + largest_in_column(diagonal.below(k));
      std::swap(diagonal(k, 0), diagonal(pivots[k], 0));
    }
    swap_rows(lu, pivots.indices().data(), size);
    swap_rows(lu.transpose(), pivots.indices().data(), size);
    detail::ad::active_lu<M>(lu, nullptr);

    // Once a pivot is zero, all that is left must be.
    bool singular = false;
    bool failed = false;
    for_each_entry(detail::Part::lower, size, size, [&](Index i, Index j) {
      l(i, j) = lu(i, j);
      singular = singular || lu(j, j) == 0;
      failed = failed || (singular && lu(i, j) != 0);
    });
    return !failed;
  }
};

}  // namespace Eigen
// NOLINTEND(*-identifier-naming,*-reserved-identifier,*-crtp-constructor-accessibility)
