#pragma once

#include <Eigen/Core>
#include <limits>

#include "descent/detail/autodiff/functions.hpp"
#include "descent/detail/autodiff/piecewise.hpp"

// What the standard library and Eigen ask of a scalar type. They choose the names.
// NOLINTBEGIN(readability-identifier-naming)

template <class D>
class std::numeric_limits<descent::detail::ad::Active<D>>
    : public std::numeric_limits<typename D::Scalar> {
  using Plain = std::numeric_limits<typename D::Scalar>;
  using Active = descent::detail::ad::Active<D>;

 public:
  static constexpr Active(min)() { return (Plain::min)(); }
  static constexpr Active(max)() { return (Plain::max)(); }
  static constexpr Active lowest() { return Plain::lowest(); }
  static constexpr Active epsilon() { return Plain::epsilon(); }
  static constexpr Active round_error() { return Plain::round_error(); }
  static constexpr Active infinity() { return Plain::infinity(); }
  static constexpr Active quiet_NaN() { return Plain::quiet_NaN(); }
  static constexpr Active signaling_NaN() { return Plain::signaling_NaN(); }
  static constexpr Active denorm_min() { return Plain::denorm_min(); }
};

namespace Eigen {

template <class D>
struct NumTraits<descent::detail::ad::Active<D>>
    : GenericNumTraits<descent::detail::ad::Active<D>> {
  using Real = descent::detail::ad::Active<D>;
  using NonInteger = Real;
  using Nested = Real;
  using Literal = typename D::Scalar;
  enum { RequireInitialization = 1, ReadCost = 1, AddCost = 3, MulCost = 3 };

  static constexpr Real dummy_precision() { return NumTraits<Literal>::dummy_precision(); }
};

template <class D, std::floating_point Data, class Operation>
struct ScalarBinaryOpTraits<descent::detail::ad::Active<D>, Data, Operation> {
  using ReturnType = descent::detail::ad::Active<D>;
};
template <class D, std::floating_point Data, class Operation>
struct ScalarBinaryOpTraits<Data, descent::detail::ad::Active<D>, Operation> {
  using ReturnType = descent::detail::ad::Active<D>;
};

}  // namespace Eigen

// NOLINTEND(readability-identifier-naming)

namespace descent::detail::ad {

/// An Eigen expression with active entries. It may still be an incomplete type.
template <class E>
concept ActiveExpression = ActiveNumber<typename Eigen::internal::traits<E>::Scalar>;

}  // namespace descent::detail::ad
