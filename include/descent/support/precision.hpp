#pragma once

#include <limits>

#include "descent/support/real.hpp"

namespace descent::detail {

template <Real T>
inline constexpr T epsilon_of = std::numeric_limits<T>::epsilon();

/// The n-th root of T's epsilon, as a power of two, so that it is the same with any math library.
template <Real T>
constexpr T root_of_epsilon(int n) {
  return power_of_two<T>(-(std::numeric_limits<T>::digits - 1 + (n / 2)) / n);
}

}  // namespace descent::detail
