#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/taped_products.hpp"

// Eigen's kernels for large products take one scalar type, and would tape every multiplication.
// These specializations replace them wherever a factor is active.

namespace descent::detail::ad {

/// The expression itself if its entries are in memory, else its evaluation.
template <class E>
decltype(auto) in_memory(const E& e) {
  if constexpr (!std::derived_from<E, Eigen::DenseBase<E>> && requires { e.toDenseMatrix(); }) {
    return e.toDenseMatrix();
  } else if constexpr ((int{E::Flags} & Eigen::DirectAccessBit) != 0) {
    return e;
  } else {
    return typename E::PlainObject(e);
  }
}

/// Calls `store(i, j, entry)` for each entry of lhs × rhs.
template <class Result, class Lhs, class Rhs, class Store>
void multiply(const Lhs& lhs, const Rhs& rhs, const Store& store) {
  if constexpr (Result::Derivative::is_taped) {
    using T = typename Result::Value;
    // Up to 5 × 5 times a vector, the bookkeeping costs more than taping each term.
    constexpr Index fewest_terms = 32;
    if (lhs.size() * rhs.cols() >= fewest_terms && cursor<T>().tape != nullptr) {
      return TapedProducts<T>::current().record(lhs, rhs, store);
    }
  }
  for (Index j = 0; j < rhs.cols(); ++j) {
    for (Index i = 0; i < lhs.rows(); ++i) {
      Result sum = 0;
      for (Index k = 0; k < lhs.cols(); ++k) sum += lhs.coeff(i, k) * rhs.coeff(k, j);
      store(i, j, sum);
    }
  }
}

/// The interface of Eigen::internal::generic_product_impl.
// NOLINTBEGIN(readability-identifier-naming)
template <class Lhs, class Rhs>
struct ActiveProduct {
  using Scalar = ActiveOf<typename Lhs::Scalar, typename Rhs::Scalar>;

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
    multiply<Scalar>(in_memory(lhs), in_memory(rhs), [&](Index i, Index j, const Scalar& product) {
      combine(to.coeffRef(i, j), product);
    });
  }
};
// NOLINTEND(readability-identifier-naming)

template <class Lhs, class Rhs>
concept ActiveFactors = ActiveExpression<Lhs> || ActiveExpression<Rhs>;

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
