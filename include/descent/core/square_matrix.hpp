#pragma once

#include <Eigen/Core>

#include "descent/core/parameters.hpp"

namespace descent {
namespace detail {

/// Up to this many parameters of a fixed size, a run needs no heap.
inline constexpr Index parameters_inside = 24;

template <Parameter V>
inline constexpr int size_if_small =
    fixed_size<V> > 0 && fixed_size<V> <= parameters_inside ? fixed_size<V> : Eigen::Dynamic;

}  // namespace detail

/// A matrix with a row and a column for each entry of V, in V's storage order.
template <Parameter V>
using SquareMatrix = Eigen::Matrix<ScalarOf<V>, detail::size_if_small<V>, detail::size_if_small<V>>;

}  // namespace descent
