// Our side of the comparisons.
#pragma once

#include <Eigen/Core>
#include <array>
#include <descent/optimizers.hpp>
#include <string>
#include <vector>

#include "support/race.hpp"

namespace bench {

using Eigen::Index;

template <descent::Real T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

inline constexpr std::array<Index, 5> sizes{103, 1'031, 20'011, 1'000'003, 30'000'001};

inline bool has_target(Index size) { return size == sizes[1] || size == sizes[2]; }

/// The head of a table with a column for each size.
inline std::vector<std::string> by_size(std::vector<std::string> columns) {
  for (const Index size : sizes) columns.push_back(std::to_string(size));
  return columns;
}

template <descent::Real T>
std::string name_of() {
  return sizeof(T) == 4 ? "float" : "double";
}

/// Entries of either sign from 0.5 to 1.5 in size, so that no rule's epsilon matters.
template <descent::Real T>
Vector<T> some_gradient(Index size) {
  const Vector<T> noise = Vector<T>::Random(size);
  return noise.unaryExpr([](T v) { return v < 0 ? v - T{0.5} : v + T{0.5}; });
}

/// Steps `x` with `g`, which must outlive the result.
template <descent::Optimizer O, class X, class G>
Work stepping(O optimizer, X& x, const G& g) {
  return [optimizer, &x, &g]() mutable { optimizer.step(x, g); };
}

/// The same on an x of its own.
template <descent::Optimizer O, descent::Real T>
Work stepping(O optimizer, const Vector<T>& g) {
  return
      [optimizer, x = Vector<T>(Vector<T>::Ones(g.size())), &g]() mutable { optimizer.step(x, g); };
}

}  // namespace bench
