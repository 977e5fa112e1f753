#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/matrix_operations.hpp"

// Eigen's kernels for large products take one scalar type, and would tape every multiplication.
// These specializations replace them wherever a factor is active.

namespace descent::detail::ad {

/// The interface of Eigen::internal::generic_product_impl.
// NOLINTBEGIN(readability-identifier-naming)
template <class Lhs, class Rhs>
struct ActiveProduct {
  using Scalar =
      typename Eigen::ScalarBinaryOpTraits<typename Lhs::Scalar, typename Rhs::Scalar>::ReturnType;

  template <class To>
  static void evalTo(To& to, const Lhs& lhs, const Rhs& rhs) {
    update(to, lhs, rhs, [](Scalar& entry, const Scalar& product) { entry = product; });
  }
  template <class To>
  static void addTo(To& to, const Lhs& lhs, const Rhs& rhs) {
    update(to, lhs, rhs, [](Scalar& entry, const Scalar& product) { entry += product; });
  }
  template <class To>
  static void subTo(To& to, const Lhs& lhs, const Rhs& rhs) {
    update(to, lhs, rhs, [](Scalar& entry, const Scalar& product) { entry -= product; });
  }
  template <class To>
  static void scaleAndAddTo(To& to, const Lhs& lhs, const Rhs& rhs, const Scalar& factor) {
    update(to, lhs, rhs, [&](Scalar& entry, const Scalar& product) { entry += factor * product; });
  }

 private:
  template <class To, class Combine>
  static void update(To& to, const Lhs& lhs, const Rhs& rhs, const Combine& combine) {
    const auto store = [&](Index i, Index j, const Scalar& product)
                           DESCENT_INLINE_LAMBDA { combine(to.coeffRef(i, j), product); };
    const auto& a = in_memory(lhs);
    const auto& b = in_memory(rhs);
    active_product<Scalar, Eigen::Product<Lhs, Rhs>>(view_of(a), view_of(b), store);
  }
};
// NOLINTEND(readability-identifier-naming)

template <class Lhs, class Rhs>
concept ActiveFactors = ActiveEntries<Lhs> || ActiveEntries<Rhs>;

}  // namespace descent::detail::ad

namespace Eigen::internal {

#define DESCENT_DENSE_PRODUCT(Kind)                                   \
  template <class Lhs, class Rhs>                                     \
    requires descent::detail::ad::ActiveFactors<Lhs, Rhs>             \
  struct generic_product_impl<Lhs, Rhs, DenseShape, DenseShape, Kind> \
      : descent::detail::ad::ActiveProduct<Lhs, Rhs> {};
DESCENT_DENSE_PRODUCT(GemvProduct)
DESCENT_DENSE_PRODUCT(GemmProduct)
#undef DESCENT_DENSE_PRODUCT

#define DESCENT_SHAPED_PRODUCT(LhsShape, RhsShape)                \
  template <class Lhs, class Rhs, int Kind>                       \
    requires descent::detail::ad::ActiveFactors<Lhs, Rhs>         \
  struct generic_product_impl<Lhs, Rhs, LhsShape, RhsShape, Kind> \
      : descent::detail::ad::ActiveProduct<Lhs, Rhs> {};
DESCENT_SHAPED_PRODUCT(TriangularShape, DenseShape)
DESCENT_SHAPED_PRODUCT(DenseShape, TriangularShape)
DESCENT_SHAPED_PRODUCT(SelfAdjointShape, DenseShape)
DESCENT_SHAPED_PRODUCT(DenseShape, SelfAdjointShape)
#undef DESCENT_SHAPED_PRODUCT

}  // namespace Eigen::internal
