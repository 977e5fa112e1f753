#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/traits.hpp"

// Mistakes in Eigen code, each with one error that says what to write. Nothing else in such code
// fails to compile, so no other error follows.

namespace descent::detail::ad {

template <class E>
constexpr bool refuse_matrix_function() {
  static_assert(!ActiveEntries<E>,
                "descent: for a function of each entry write A.array().exp(); autodiff cannot "
                "follow a function of a whole matrix, so use descent::finite_difference for that");
  return true;
}

/// The result of exp(), log(), sqrt(), pow(), sin() and so on of a whole matrix.
template <class E>
struct RefusedMatrixFunction : E::PlainObject, std::bool_constant<refuse_matrix_function<E>()> {
  template <class... Arguments>
  RefusedMatrixFunction(const Arguments&... /*arguments*/) {}
};

/// Eigen 5 takes the determinant of a singular matrix's QR for a constant 0.
template <class Scalar>
struct RefusedQrDeterminant {
  template <class Coefficients>
  static void run(const Coefficients& /*coefficients*/, Scalar& /*sign*/) {
    static_assert(!ActiveScalar<Scalar>,
                  "descent: autodiff cannot follow the determinant of a QR: take determinant() of "
                  "the matrix or of its LU");
  }
};

}  // namespace descent::detail::ad

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace Eigen {

#define DESCENT_REFUSE_MATRIX_FUNCTION(key, Result)                             \
  template <descent::detail::ad::ActiveEntries E>                               \
  key Result<E> : public descent::detail::ad::RefusedMatrixFunction<E> {        \
   public:                                                                      \
    using descent::detail::ad::RefusedMatrixFunction<E>::RefusedMatrixFunction; \
  };
DESCENT_REFUSE_MATRIX_FUNCTION(struct, MatrixExponentialReturnValue)
DESCENT_REFUSE_MATRIX_FUNCTION(class, MatrixFunctionReturnValue)
DESCENT_REFUSE_MATRIX_FUNCTION(class, MatrixSquareRootReturnValue)
DESCENT_REFUSE_MATRIX_FUNCTION(class, MatrixLogarithmReturnValue)
DESCENT_REFUSE_MATRIX_FUNCTION(class, MatrixPowerReturnValue)
#undef DESCENT_REFUSE_MATRIX_FUNCTION

namespace internal {

template <descent::detail::ad::PlainScalar To, descent::detail::ad::ActiveScalar From>
struct assign_op<To, From> {
  void assignCoeff(To& /*to*/, const From& /*from*/) const {
    descent::detail::ad::refuse_plain_result<To>();
  }
};

template <class Coefficients, class Scalar, bool IsComplex>
struct householder_determinant;

template <class Coefficients, descent::detail::ad::ActiveScalar Scalar>
struct householder_determinant<Coefficients, Scalar, false>
    : descent::detail::ad::RefusedQrDeterminant<Scalar> {};
template <class Coefficients, descent::detail::ad::ActiveScalar Scalar>
struct householder_determinant<Coefficients, Scalar, true>
    : descent::detail::ad::RefusedQrDeterminant<Scalar> {};

}  // namespace internal
}  // namespace Eigen
// NOLINTEND(readability-identifier-naming)
