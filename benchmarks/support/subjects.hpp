// Our side of the comparisons.
#pragma once

#include <Eigen/Core>
#include <descent/descent.hpp>
#include <memory>
#include <string>

#include "support/race.hpp"

namespace bench {

using Eigen::Index;

template <descent::Real T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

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
