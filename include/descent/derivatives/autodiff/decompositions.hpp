#pragma once

#include <Eigen/Core>
#include <cmath>

#include "descent/derivatives/autodiff/traits.hpp"

// Eigen skips work on entries that equal zero, which drops their derivatives. These
// specializations do that work for active numbers.

namespace descent::detail::ad {

/// Whether all entries are zero here, but not nearby.
template <class E>
bool passes_through_zero(const E& vector) {
  bool varies = false;
  for (Index i = 0; i < vector.size(); ++i) {
    const auto value = vector.coeff(i).value();
    if (value * value > smallest_normal<std::remove_const_t<decltype(value)>>) return false;
    varies = varies || !vector.coeff(i).derivative().is_zero();
  }
  return varies;
}

template <class VectorType, int Size,
          bool IsRow = (Eigen::internal::traits<VectorType>::Flags & Eigen::RowMajorBit) != 0>
using SegmentBase = Eigen::Block<VectorType, IsRow ? 1 : Size, IsRow ? Size : 1>;

}  // namespace descent::detail::ad

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace Eigen {

/// The type of `head`, `tail` and `segment`, on which Eigen calls the two members below.
template <class VectorType, int Size>
  requires descent::detail::ad::ActiveExpression<VectorType>
class VectorBlock<VectorType, Size> : public descent::detail::ad::SegmentBase<VectorType, Size> {
  using Base = descent::detail::ad::SegmentBase<VectorType, Size>;
  static constexpr bool is_row = (internal::traits<VectorType>::Flags & RowMajorBit) != 0;

 public:
  EIGEN_DENSE_PUBLIC_INTERFACE(VectorBlock)
  EIGEN_INHERIT_ASSIGNMENT_OPERATORS(VectorBlock)

  VectorBlock(VectorType& vector, Index start, Index length)
      : Base(vector, is_row ? 0 : start, is_row ? start : 0, is_row ? 1 : length,
             is_row ? length : 1) {}
  VectorBlock(VectorType& vector, Index start)
      : Base(vector, is_row ? 0 : start, is_row ? start : 0) {}

  /// Eigen omits the reflection of a column whose tail is zero. The derivative needs it, so this
  /// gives the limit of the reflection as the tail goes to zero.
  void makeHouseholderInPlace(Scalar& tau, Scalar& beta) {
    const Scalar first = this->coeff(0);
    auto rest = this->tail(this->size() - 1);
    if (first == 0 || !descent::detail::ad::passes_through_zero(rest)) {
      return Base::makeHouseholderInPlace(tau, beta);
    }
    tau = 2;
    beta = -first;
    rest /= 2 * first;
  }

  /// AngleAxis takes this norm of a quaternion's vector part, and at the identity it makes up a
  /// constant axis. A tiny norm in place of 0 keeps the derivative of angle × axis.
  [[nodiscard]] Scalar stableNorm() const {
    if constexpr (Size == 3 && internal::traits<VectorType>::RowsAtCompileTime == 4) {
      if (descent::detail::ad::passes_through_zero(*this)) {
        return std::sqrt(descent::detail::smallest_normal<typename Scalar::Value>);
      }
    }
    return Base::stableNorm();
  }
};

}  // namespace Eigen
// NOLINTEND(readability-identifier-naming)
