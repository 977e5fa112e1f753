#pragma once

#include <Eigen/Core>
#include <concepts>

#include "descent/derivatives/autodiff/traits.hpp"

// Solves with an active right side, by factorizations of data whose own code takes only data.

namespace descent::detail::ad {

template <class Solver, class Rhs>
using SolutionScalar = decltype(typename Solver::Scalar() * typename Rhs::Scalar());

/// The solution is active or complex, and the right side is not.
template <class Solver, class Rhs>
concept NarrowRightSide = (ActiveScalar<typename Solver::Scalar> || ActiveEntries<Rhs>) &&
                          !std::same_as<SolutionScalar<Solver, Rhs>, typename Rhs::Scalar>;

template <class Solver, class Rhs>
concept DataOnLeft =
    PlainScalar<typename Solver::Scalar> && ActiveEntries<Rhs> && !NarrowRightSide<Solver, Rhs>;

template <class Solver, class Rhs>
concept DataSparseLu =
    DataOnLeft<Solver, Rhs> && requires(const Solver& lu) { lu.matrixL().m_mapL; };

/// Any QR, and CompleteOrthogonalDecomposition.
template <class Solver, class Rhs>
concept DataQr = DataOnLeft<Solver, Rhs> && requires(const Solver& qr) { qr.hCoeffs(); };

/// The solution is a matrix of data times the right side. The transposed solve gives that matrix
/// without an identity as large as the number of equations.
template <class Solver, class Rhs, class Solution>
  requires DataQr<Solver, Rhs>
void solve_into(Solution& solution, const Solver& qr, const Rhs& rhs) {
  using A = typename Solver::MatrixType::PlainObject;
  using Square = Eigen::Matrix<typename A::Scalar, A::ColsAtCompileTime, A::ColsAtCompileTime>;
  const Square identity = Square::Identity(qr.cols(), qr.cols());
  solution = qr.transpose().solve(identity).eval().transpose() * rhs;
}

/// The columns of L are stored with the entries of U that lie in the same supernode.
template <class Solver, class Rhs, class Solution>
  requires DataSparseLu<Solver, Rhs>
void solve_into(Solution& solution, const Solver& lu, const Rhs& rhs) {
  const auto factors = lu.matrixU();
  const auto for_each_in_column = [](const auto& factor, Index k, const auto& visit) {
    using Entry = typename std::remove_cvref_t<decltype(factor)>::InnerIterator;
    for (Entry entry(factor, k); entry; ++entry) visit(entry.index(), entry.value());
  };
  typename Rhs::PlainObject x = lu.rowsPermutation() * rhs;
  for (Index k = 0; k < x.rows(); ++k) {
    for_each_in_column(factors.m_mapL, k, [&](Index i, auto entry) {
      if (i > k) x.row(i) -= entry * x.row(k);
    });
  }
  for (Index k = x.rows(); k-- > 0;) {
    const auto eliminate = [&](Index i, auto entry) {
      if (i < k) x.row(i) -= entry * x.row(k);
    };
    for_each_in_column(factors.m_mapL, k, [&](Index i, auto entry) {
      if (i == k) x.row(k) = x.row(k) / entry;
    });
    for_each_in_column(factors.m_mapL, k, eliminate);
    for_each_in_column(factors.m_mapU, k, eliminate);
  }
  solution = lu.colsPermutation().inverse() * x;
}

}  // namespace descent::detail::ad
