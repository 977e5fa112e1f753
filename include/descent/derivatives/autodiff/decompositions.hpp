#pragma once

#include <Eigen/Core>
#include <cmath>

#include "descent/derivatives/autodiff/traits.hpp"

// Eigen skips work on entries that equal zero, which drops their derivatives. These
// specializations do that work for active numbers.

namespace descent::detail::ad {

/// Solves in place by substitution. The triangle may be data.
template <class Triangle, class Rhs, int Side, int Mode>
struct Substitution {
  static void run(const Triangle& triangle, Rhs& rhs) {
    constexpr bool on_left = Side == Eigen::OnTheLeft;
    constexpr bool forward = ((Mode & Eigen::Lower) != 0) == on_left;
    const Eigen::internal::evaluator<Triangle> entries(triangle);
    const auto a = [&](Index i, Index k) {
      return on_left ? entries.coeff(i, k) : entries.coeff(k, i);
    };
    const Index size = triangle.rows();
    for (Index j = 0; j < (on_left ? rhs.cols() : rhs.rows()); ++j) {
      const auto x = [&](Index i) -> auto& {
        return on_left ? rhs.coeffRef(i, j) : rhs.coeffRef(j, i);
      };
      for (Index step = 0; step < size; ++step) {
        const Index i = forward ? step : size - 1 - step;
        const Index first = forward ? 0 : i + 1;
        auto sum = x(i);
        for (Index k = first; k < first + step; ++k) sum -= a(i, k) * x(k);
        // As in Eigen, a zero needs no division, so that a singular system may have a solution.
        const bool divide = (Mode & Eigen::UnitDiag) == 0 && (sum != 0 || a(i, i) != 0);
        x(i) = divide ? sum / a(i, i) : sum;
      }
    }
  }
};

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
namespace internal {

template <class Lhs, class Rhs, int Side, int Mode>
  requires descent::detail::ad::ActiveExpression<Rhs>
struct triangular_solver_selector<Lhs, Rhs, Side, Mode, NoUnrolling, 1>
    : descent::detail::ad::Substitution<Lhs, Rhs, Side, Mode> {};

template <class Lhs, class Rhs, int Side, int Mode>
  requires descent::detail::ad::ActiveExpression<Rhs>
struct triangular_solver_selector<Lhs, Rhs, Side, Mode, NoUnrolling, Dynamic>
    : descent::detail::ad::Substitution<Lhs, Rhs, Side, Mode> {};

template <class Derived, int Size>
struct determinant_impl;

/// A singular matrix has a determinant with a derivative. Full pivoting leaves its zero pivot to
/// the end, where no elimination depends on it.
template <class Derived, int Size>
  requires(descent::detail::ad::ActiveExpression<Derived> && (Size == Dynamic || Size > 4))
struct determinant_impl<Derived, Size> {
  static typename traits<Derived>::Scalar run(const Derived& matrix) {
    if (matrix.rows() == 0) return 1;
    return matrix.fullPivLu().determinant();
  }
};

}  // namespace internal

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
