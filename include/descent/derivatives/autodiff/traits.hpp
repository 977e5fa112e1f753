#pragma once

#include <Eigen/Core>
#include <limits>

#include "descent/derivatives/autodiff/standard_names.hpp"

// What the standard library and Eigen ask of a scalar type. They choose the names.
// NOLINTBEGIN(readability-identifier-naming)

template <class D>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): it depends on a type of ours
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
  // By a pointer, since Clang's -ffast-math warns of a direct call, to which Eigen's hypot leads.
  static constexpr Active infinity() {
    constexpr auto plain_infinity = &Plain::infinity;
    return plain_infinity();
  }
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

/// Data mixes with active numbers, and either may be complex.
template <descent::detail::ad::ActiveScalar A, descent::detail::ad::PlainScalar B, class Operation>
struct ScalarBinaryOpTraits<A, B, Operation> {
  using ReturnType = decltype(A() * B());
};
template <descent::detail::ad::PlainScalar A, descent::detail::ad::ActiveScalar B, class Operation>
struct ScalarBinaryOpTraits<A, B, Operation> : ScalarBinaryOpTraits<B, A, Operation> {};

namespace internal {

/// Eigen's entrywise min and max want one type on both sides.
#define DESCENT_MIXED_EXTREMUM(functor, function)                                          \
  template <class A, class B, int Propagation>                                             \
    requires(descent::detail::ad::ActiveNumber<A> != descent::detail::ad::ActiveNumber<B>) \
  struct functor<A, B, Propagation> : binary_op_base<A, B> {                               \
    using result_type = descent::detail::ad::ActiveOf<A, B>;                               \
    result_type operator()(const A& a, const B& b) const {                                 \
      return (descent::detail::ad::function)(a, b);                                        \
    }                                                                                      \
  };
DESCENT_MIXED_EXTREMUM(scalar_min_op, min)
DESCENT_MIXED_EXTREMUM(scalar_max_op, max)
#undef DESCENT_MIXED_EXTREMUM

/// Eigen has its own complex roots, with special cases on the axes.
template <class D>
struct sqrt_impl<std::complex<descent::detail::ad::Active<D>>> {
  static auto run(const std::complex<descent::detail::ad::Active<D>>& z) { return std::sqrt(z); }
};
template <class D>
struct rsqrt_impl<std::complex<descent::detail::ad::Active<D>>> {
  static auto run(const std::complex<descent::detail::ad::Active<D>>& z) {
    return 1 / std::sqrt(z);
  }
};

#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
// Eigen 5 wants an arithmetic exponent, gives a power the type of its base, and selects only
// between numbers of one type.
template <class D>
struct is_arithmetic<descent::detail::ad::Active<D>> : std::true_type {};

template <class Base, descent::detail::ad::ActiveNumber Exponent>
struct scalar_unary_pow_op<Base, Exponent, false, false, false, false> {
  using result_type = Exponent;
  Exponent exponent;

  scalar_unary_pow_op(const Exponent& power) : exponent(power) {}
  Exponent operator()(const Base& base) const { return pow(base, exponent); }
};

template <class A, class B, class Condition>
  requires(descent::detail::ad::ActiveNumber<A> != descent::detail::ad::ActiveNumber<B>)
struct scalar_boolean_select_op<A, B, Condition> {
  using result_type = descent::detail::ad::ActiveOf<A, B>;
  result_type operator()(const result_type& a, const result_type& b,
                         const Condition& condition) const {
    return condition == Condition(0) ? b : a;
  }
};
#else
/// Eigen 3.4 gives a selection the scalar type of its first choice.
template <class Condition, class A, class B>
  requires descent::detail::ad::PlainScalar<typename traits<A>::Scalar> &&
           descent::detail::ad::ActiveScalar<typename traits<B>::Scalar>
struct traits<Select<Condition, A, B>> : traits<Select<Condition, B, A>> {};
#endif

}  // namespace internal
}  // namespace Eigen

// NOLINTEND(readability-identifier-naming)

namespace descent::detail::ad {

template <class X, class Scalar>
struct Rebind {
  using Type = Scalar;
};
template <template <class, int, int, int, int, int> class Dense, class T, int Rows, int Cols,
          int Layout, int MostRows, int MostCols, class Scalar>
struct Rebind<Dense<T, Rows, Cols, Layout, MostRows, MostCols>, Scalar> {
  using Type = Dense<Scalar, Rows, Cols, Layout, MostRows, MostCols>;
};

/// The shape of V with other entries.
template <class V, class Scalar>
using WithScalar = typename Rebind<V, Scalar>::Type;

/// An Eigen expression with real active entries. It may still be an incomplete type.
template <class E>
concept ActiveExpression = ActiveNumber<typename Eigen::internal::traits<E>::Scalar>;

/// The same, with real or complex ones.
template <class E>
concept ActiveEntries = ActiveScalar<typename Eigen::internal::traits<E>::Scalar>;

/// Whether all entries of a vector are zero here, but not nearby.
template <ActiveEntries E>
bool passes_through_zero(const E& vector) {
  using T = typename E::RealScalar::Value;
  const Eigen::internal::evaluator<E> entries(vector);
  bool any_varies = false;
  for (Index i = 0; i < vector.size(); ++i) {
    const auto entry = vector.cols() == 1 ? entries.coeff(i, 0) : entries.coeff(0, i);
    if (std::norm(complex_value<T>(entry)) > smallest_normal<T>) return false;
    any_varies = any_varies || varies(entry);
  }
  return any_varies;
}

/// Eigen's stableNorm, which is scale √sum, finds this step by its arguments. Its own multiplies by
/// 1 / scale, whose derivative overflows or underflows where the squares do.
template <class Vector, class D>
void stable_norm_impl_inner_step(const Vector& vector, Active<D>& sum, Active<D>& scale,
                                 Active<D>& /*inverse_scale*/) {
  scale = hypot(scale, vector.blueNorm());
  sum = 1;
}

}  // namespace descent::detail::ad

namespace descent {

/// The values of all entries, as a plain matrix or array.
template <class E>
auto value_of(const Eigen::DenseBase<E>& entries) {
  return entries.derived()
      .unaryExpr([](const typename E::Scalar& entry) { return value_of(entry); })
      .eval();
}

}  // namespace descent
