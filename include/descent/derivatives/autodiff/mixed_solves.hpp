#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/cholesky.hpp"
#include "descent/derivatives/autodiff/data_factors.hpp"
#include "descent/derivatives/autodiff/iterations.hpp"
#include "descent/derivatives/autodiff/lu.hpp"

// Linear solves in which either the matrix or the right side is data. Eigen would give the solution
// the scalar type of the right side, and apply reflections in that of the matrix.

namespace descent::detail::ad {

template <class Solver, class Rhs>
concept DataReflections =
    DataQr<Solver, Rhs> && Real<typename Solver::Scalar> && ActiveExpression<Rhs> &&
    requires(const Solver& qr) { qr.householderQ(), qr.matrixQR(); };

template <class Solver, class Rhs>
concept DataIterations =
    DataOnLeft<Solver, Rhs> && requires(const Solver& solver) { solver.preconditioner(); };

template <class Solver, class Rhs>
concept MixedSolve = NarrowRightSide<Solver, Rhs> || DataQr<Solver, Rhs> ||
                     DataSparseLu<Solver, Rhs> || DataIterations<Solver, Rhs>;

template <class Solver, class Rhs, class Solution>
  requires DataIterations<Solver, Rhs>
void solve_into(Solution& /*solution*/, const Solver& /*solver*/, const Rhs& /*rhs*/) {
  refuse_solver<Rhs>();
}

template <class Solver, class Rhs, class Solution>
  requires NarrowRightSide<Solver, Rhs>
void solve_into(Solution& solution, const Solver& solver, const Rhs& rhs) {
  solution = solver.solve(rhs.template cast<SolutionScalar<Solver, Rhs>>().eval());
}

/// x = P R⁻¹ Qᵀ b
template <class Solver, class Rhs, class Solution>
  requires DataReflections<Solver, Rhs>
void solve_into(Solution& solution, const Solver& qr, const Rhs& rhs) {
  constexpr bool pivots = requires { qr.colsPermutation(); };
  Eigen::Index rank = qr.hCoeffs().size();
  if constexpr (pivots) rank = qr.nonzeroPivots();
  typename Rhs::PlainObject b = rhs;
  for (Eigen::Index k = 0; k < rank; ++k) {
    for (Eigen::Index j = 0; j < b.cols(); ++j) {
      const auto v = qr.matrixQR().col(k).tail(b.rows() - k - 1);
      const auto along = qr.hCoeffs()[k] * (b(k, j) + v.dot(b.col(j).tail(v.size())));
      b(k, j) -= along;
      b.col(j).tail(v.size()) -= along * v;
    }
  }
  const auto triangle = qr.matrixQR().topLeftCorner(rank, rank);
  triangle.template triangularView<Eigen::Upper>().solveInPlace(b.topRows(rank));
  solution.resize(qr.cols(), b.cols());
  solution.setZero();
  for (Eigen::Index k = 0; k < rank; ++k) {
    Eigen::Index row = k;
    if constexpr (pivots) row = qr.colsPermutation().indices()[k];
    solution.row(row) = b.row(k);
  }
}

}  // namespace descent::detail::ad

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace Eigen::internal {

template <class Solver, class Rhs>
  requires descent::detail::ad::NarrowRightSide<Solver, Rhs>
struct solve_traits<Solver, Rhs, Dense>
    : solve_traits<Solver,
                   descent::detail::ad::WithScalar<
                       typename Rhs::PlainObject, descent::detail::ad::SolutionScalar<Solver, Rhs>>,
                   Dense> {};

template <int Side, class Triangle, class Rhs>
  requires descent::detail::ad::NarrowRightSide<Triangle, Rhs>
struct traits<triangular_solve_retval<Side, Triangle, Rhs>> {
  using ReturnType =
      descent::detail::ad::WithScalar<typename plain_matrix_type_column_major<Rhs>::type,
                                      descent::detail::ad::SolutionScalar<Triangle, Rhs>>;
};

template <class Solver, class Rhs>
  requires descent::detail::ad::MixedSolve<Solver, Rhs>
struct evaluator<Solve<Solver, Rhs>> : evaluator<typename Solve<Solver, Rhs>::PlainObject> {
  using PlainObject = typename Solve<Solver, Rhs>::PlainObject;
  using Base = evaluator<PlainObject>;
  enum { Flags = Base::Flags | EvalBeforeNestingBit };

  explicit evaluator(const Solve<Solver, Rhs>& solve) {
    descent::detail::ad::solve_into(solution_, solve.dec(), solve.rhs());
    ::new (static_cast<Base*>(this)) Base(solution_);
  }

 private:
  PlainObject solution_;
};

template <class To, class Solver, class Rhs, class Scalar>
  requires descent::detail::ad::MixedSolve<Solver, Rhs>
struct Assignment<To, Solve<Solver, Rhs>, assign_op<Scalar, Scalar>, Dense2Dense> {
  static void run(To& to, const Solve<Solver, Rhs>& solve,
                  const assign_op<Scalar, Scalar>& /*op*/) {
    descent::detail::ad::solve_into(to, solve.dec(), solve.rhs());
  }
};

}  // namespace Eigen::internal
// NOLINTEND(readability-identifier-naming)
