#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace descent {

/// Eigen's default index type.
using Index = std::ptrdiff_t;

template <class T>
concept Real = std::floating_point<T>;

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::same_as<T, bool>;

/// At least double: the type of objective values and norms.
template <Real T>
using Wide = std::common_type_t<T, double>;

}  // namespace descent
