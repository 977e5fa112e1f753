#pragma once

#include <Eigen/Core>
#include <complex>

#include "descent/derivatives/autodiff/traits.hpp"

// Algorithms of Eigen that stop, or skip a step, on values alone. Derivatives that have not
// converged by then would be wrong, so each of these is a compile error on active numbers.

namespace descent::detail::ad {

/// Schur and QZ forms, complex eigenvalues and LLT::rankUpdate all use plane rotations.
template <class Scalar>
struct RefusedRotation : Eigen::JacobiRotation<typename RealPart<Scalar>::Value> {
  static_assert(
      !std::is_class_v<Scalar>,
      "descent: autodiff cannot follow Schur forms, rankUpdate or other Jacobi rotations: "
      "take eigenvalues() of a real matrix, factor anew, or use "
      "descent::finite_difference");

  template <class... Arguments>
  void makeGivens(const Arguments&... /*arguments*/) {}  // NOLINT(readability-identifier-naming)
};

/// A function, since Clang goes on to report every use of a class whose assertion has failed.
template <class E>
constexpr bool refuse_solver() {
  static_assert(!ActiveEntries<E>,
                "descent: autodiff cannot follow an iterative solver or SparseQR: use a dense "
                "decomposition, SimplicialLDLT or SparseLU");
  return true;
}

}  // namespace descent::detail::ad

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace Eigen {

template <descent::detail::ad::ActiveScalar Scalar>
class JacobiRotation<Scalar> : public descent::detail::ad::RefusedRotation<Scalar> {};

template <class Solver, class Rhs>
struct SparseQR_QProduct;

namespace internal {

/// Every iterative solver asks this of its matrix.
template <class MatrixType>
struct is_ref_compatible;

template <descent::detail::ad::ActiveEntries MatrixType>
struct is_ref_compatible<MatrixType>
    : std::bool_constant<descent::detail::ad::refuse_solver<MatrixType>()> {};

template <class Solver, descent::detail::ad::ActiveEntries Rhs>
struct traits<SparseQR_QProduct<Solver, Rhs>>
    : std::bool_constant<descent::detail::ad::refuse_solver<Rhs>()> {
  using ReturnType = typename Rhs::PlainObject;
};

}  // namespace internal
}  // namespace Eigen
// NOLINTEND(readability-identifier-naming)
