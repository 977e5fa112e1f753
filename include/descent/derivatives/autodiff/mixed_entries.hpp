#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/traits.hpp"

// In data.cwiseMax(x), cwiseMin and cwiseQuotient, Eigen names the operation for the data's scalar
// on both sides. Such an expression becomes the one for the two scalars that it has.

namespace descent::detail::ad {

template <class Operation, class Right>
struct MixedOperation {};
template <Real T, int Propagation, class Right>
struct MixedOperation<Eigen::internal::scalar_max_op<T, T, Propagation>, Right> {
  using Type = Eigen::internal::scalar_max_op<T, Right, Propagation>;
};
template <Real T, int Propagation, class Right>
struct MixedOperation<Eigen::internal::scalar_min_op<T, T, Propagation>, Right> {
  using Type = Eigen::internal::scalar_min_op<T, Right, Propagation>;
};
template <Real T, class Right>
struct MixedOperation<Eigen::internal::scalar_quotient_op<T, T>, Right> {
  using Type = Eigen::internal::scalar_quotient_op<T, Right>;
};

template <class Operation, class Lhs, class Rhs>
using MixedExpression = Eigen::CwiseBinaryOp<
    typename MixedOperation<Operation, typename Eigen::internal::traits<Rhs>::Scalar>::Type,
    const Lhs, const Rhs>;

template <class Operation, class Rhs>
concept NamedForData =
    requires { typename MixedOperation<Operation, void>::Type; } && ActiveExpression<Rhs>;

}  // namespace descent::detail::ad

namespace Eigen {

template <class Operation, class Lhs, class Rhs>
  requires descent::detail::ad::NamedForData<Operation, Rhs>
class CwiseBinaryOp<Operation, const Lhs, const Rhs>
    : public descent::detail::ad::MixedExpression<Operation, Lhs, Rhs> {
 public:
  CwiseBinaryOp(const Lhs& data, const Rhs& active)
      : descent::detail::ad::MixedExpression<Operation, Lhs, Rhs>(data, active) {}
};

namespace internal {

template <class Operation, class Lhs, class Rhs>
  requires descent::detail::ad::NamedForData<Operation, Rhs>
struct traits<CwiseBinaryOp<Operation, const Lhs, const Rhs>>
    : traits<descent::detail::ad::MixedExpression<Operation, Lhs, Rhs>> {};

template <class Operation, class Lhs, class Rhs>
  requires descent::detail::ad::NamedForData<Operation, Rhs>
struct evaluator<CwiseBinaryOp<Operation, const Lhs, const Rhs>>
    : evaluator<descent::detail::ad::MixedExpression<Operation, Lhs, Rhs>> {
  using evaluator<descent::detail::ad::MixedExpression<Operation, Lhs, Rhs>>::evaluator;
};

}  // namespace internal
}  // namespace Eigen
