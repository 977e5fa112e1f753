#pragma once

#include "descent/core/parameters.hpp"

namespace descent::detail {

/// The parameter type that an X evaluates to.
template <class X>
struct PlainType {
  using Type = X;
};
template <DenseExpression X>
struct PlainType<X> {
  using Type = typename X::PlainObject;
};
template <class X>
using PlainOf = typename PlainType<X>::Type;

/// The same for a point that a user has written, where a whole number stands for a double.
template <class X>
using StartOf = std::conditional_t<std::is_integral_v<X>, double, PlainOf<X>>;

}  // namespace descent::detail
