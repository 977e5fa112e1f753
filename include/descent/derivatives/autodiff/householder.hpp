#pragma once

#include <Eigen/Core>
#include <type_traits>

#include "descent/derivatives/autodiff/traits.hpp"

// makeHouseholder omits the reflection of a column whose tail is zero and whose first entry is
// real. The derivative needs it. That member cannot be specialized, but the segment that it works
// on can.

namespace descent::detail::ad {

template <class VectorType, int Size,
          bool IsRow = (Eigen::internal::traits<VectorType>::Flags & Eigen::RowMajorBit) != 0>
using SegmentBase = Eigen::Block<VectorType, IsRow ? 1 : Size, IsRow ? Size : 1>;

}  // namespace descent::detail::ad

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace Eigen {

/// The type of `head`, `tail` and `segment`.
template <class VectorType, int Size>
  requires descent::detail::ad::ActiveEntries<VectorType>
class VectorBlock<VectorType, Size> : public descent::detail::ad::SegmentBase<VectorType, Size> {
  using Base = descent::detail::ad::SegmentBase<VectorType, Size>;
  static constexpr bool is_row = (internal::traits<VectorType>::Flags & RowMajorBit) != 0;

 public:
  EIGEN_DENSE_PUBLIC_INTERFACE(VectorBlock)
  EIGEN_INHERIT_ASSIGNMENT_OPERATORS(VectorBlock)

  /// Only makeHouseholder gives the start as the int 1: `tail` and `segment` give an Index.
  template <class Start>
  VectorBlock(VectorType& vector, Start start, Index length)
      : Base(vector, is_row ? 0 : static_cast<Index>(start), is_row ? static_cast<Index>(start) : 0,
             is_row ? 1 : length, is_row ? length : 1),
        is_householder_tail_(std::same_as<Start, int> && start == 1) {}
  VectorBlock(VectorType& vector, Index start)
      : Base(vector, is_row ? 0 : start, is_row ? start : 0) {}

  /// A tiny norm in place of 0 gives the limit of the reflection as the tail goes to zero. There is
  /// none if the first entry is zero too.
  [[nodiscard]] RealScalar squaredNorm() const {
    const RealScalar norm = Base::squaredNorm();
    if constexpr (std::is_const_v<VectorType>) {
      if (is_householder_tail_ && norm < tiny) {
        const Scalar first = internal::evaluator<VectorType>(this->nestedExpression()).coeff(0, 0);
        const bool needed = descent::detail::ad::varies(numext::imag(first)) ||
                            descent::detail::ad::passes_through_zero(this->derived());
        if (needed && numext::abs2(first) * NumTraits<Plain>::epsilon() > tiny) return tiny;
      }
    }
    return norm;
  }

  /// A single entry has no tail to ask, but a complex one is reflected onto the real axis.
  void makeHouseholderInPlace(Scalar& tau, RealScalar& beta) {
    Base::makeHouseholderInPlace(tau, beta);
    const Scalar first = this->coeff(0);
    if (tau != 0 || first == 0 || !descent::detail::ad::varies(numext::imag(first))) return;
    beta = -beta;
    tau = numext::conj((beta - first) / beta);
  }

 private:
  using Plain = typename RealScalar::Value;
  static constexpr Plain tiny = 2 * descent::detail::smallest_normal<Plain>;  // above Eigen's limit

  bool is_householder_tail_ = false;
};

}  // namespace Eigen
// NOLINTEND(readability-identifier-naming)
