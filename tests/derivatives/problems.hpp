// What the tests of differences and of check_gradient share.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "support/numbers.hpp"

namespace derivatives {

using support::Vector;

template <class T = double>
Vector<T> point(const std::vector<std::type_identity_t<T>>& entries) {
  return Vector<T>::Map(entries.data(), std::ssize(entries));
}

/// Rosenbrock's function of each variable and the next. Its minimum is 0, where all are 1.
inline constexpr auto rosenbrock = [](const auto& x) {
  const auto first = x.head(x.size() - 1).array();
  const auto next = x.tail(x.size() - 1).array();
  return (100 * (next - first.square()).square() + (1 - first).square()).sum();
};

}  // namespace derivatives
