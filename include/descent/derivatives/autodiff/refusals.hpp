#pragma once

#include <Eigen/Core>
#include <type_traits>
#include <utility>

#include "descent/derivatives/autodiff/traits.hpp"

// Mistakes in Eigen code, each with one error that says what to write. Nothing else in such code
// fails to compile, so no other error follows.

namespace descent::detail::ad {

template <class Plain>
constexpr bool refuse_plain_result() {
  static_assert(std::is_void_v<Plain>,
                "descent: this depends on x, so plain numbers cannot hold it: declare it with x's "
                "scalar type T, as T or Eigen::MatrixX<T>, or take descent::value_of");
  return true;
}

/// A plain number, real or complex, or an Eigen expression of them.
template <class P>
concept PlainValues = PlainScalar<std::remove_reference_t<P>> ||
                      PlainScalar<typename std::remove_reference_t<P>::Scalar>;

// A macro for these would add its own lines to the error.
template <PlainValues P, ActiveScalar S>
P&& operator+=(P&& plain, const S& /*active*/) {
  return refuse_plain_result<P>(), std::forward<P>(plain);
}
template <PlainValues P, ActiveScalar S>
P&& operator-=(P&& plain, const S& /*active*/) {
  return refuse_plain_result<P>(), std::forward<P>(plain);
}
template <PlainValues P, ActiveScalar S>
P&& operator*=(P&& plain, const S& /*active*/) {
  return refuse_plain_result<P>(), std::forward<P>(plain);
}
template <PlainValues P, ActiveScalar S>
P&& operator/=(P&& plain, const S& /*active*/) {
  return refuse_plain_result<P>(), std::forward<P>(plain);
}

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

/// Eigen 5's += and its kin.
template <class To, class From, class Operation>
struct compound_assign_op;

template <descent::detail::ad::PlainScalar To, descent::detail::ad::ActiveScalar From,
          class Operation>
struct compound_assign_op<To, From, Operation> : assign_op<To, From> {
  using traits = functor_traits<assign_op<To, From>>;
};

/// This gives the error at the call of cast(), and not from deep within an assignment.
template <descent::detail::ad::ActiveEntries From, class To>
  requires descent::Real<typename To::Scalar>
struct cast_return_type<From, To> {
  static_assert(descent::detail::ad::refuse_plain_result<typename To::Scalar>());
  using type = To;
};

template <descent::detail::ad::ActiveScalar From, descent::Real To>
struct cast_impl<From, To> {
  static To run(const From& /*from*/) { return descent::detail::ad::refuse_plain_result<To>(), 0; }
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
