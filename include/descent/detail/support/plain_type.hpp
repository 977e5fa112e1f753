#pragma once

#include "descent/parameters.hpp"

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

}  // namespace descent::detail
