// Problems with known minima. Every test shares one objective type, to keep the build short.
#pragma once

#include <Eigen/Core>
#include <descent/lbfgs.hpp>
#include <functional>
#include <type_traits>

#include "support/numbers.hpp"

namespace solve {

using support::Vector;

template <class T>
using Function = std::function<double(const Vector<T>&, Vector<T>&)>;

template <class T>
using Watcher = std::function<descent::Control(const descent::Iterate<Vector<T>>&)>;

/// `minimize` with LBFGS, compiled once for each scalar type.
template <class T>
descent::Result<Vector<T>> run(descent::LBFGS<Vector<T>>& lbfgs,
                               const std::type_identity_t<Function<T>>& f,
                               const std::type_identity_t<Vector<T>>& start,
                               const descent::MinimizeOptions<Vector<T>>& options = {},
                               const std::type_identity_t<Watcher<T>>& watcher = {});

template <class T = double>
descent::Result<Vector<T>> run(
    const std::type_identity_t<Function<T>>& f, const std::type_identity_t<Vector<T>>& start,
    const descent::MinimizeOptions<Vector<std::type_identity_t<T>>>& options = {},
    const std::type_identity_t<Watcher<T>>& watcher = {}) {
  descent::LBFGS<Vector<T>> lbfgs;
  return run(lbfgs, f, start, options, watcher);
}

template <class T = double>
Vector<T> point(std::initializer_list<double> entries) {
  return Eigen::VectorXd::Map(entries.begin(), std::ssize(entries)).cast<T>();
}

/// The largest difference between an entry of x and `target`.
template <class T>
double distance(const Vector<T>& x, double target) {
  return (x.template cast<double>().array() - target).abs().maxCoeff();
}

/// Rosenbrock's valley in each pair of variables. Its minimum is 0, where all are 1.
inline constexpr auto rosenbrock = [](const auto& x, auto& g) {
  typename std::remove_cvref_t<decltype(x)>::Scalar value = 0;
  for (Eigen::Index i = 0; i < x.size(); i += 2) {
    const auto wall = x(i + 1) - (x(i) * x(i));
    g(i) = (-400 * wall * x(i)) - (2 * (1 - x(i)));
    g(i + 1) = 200 * wall;
    value += (100 * wall * wall) + ((1 - x(i)) * (1 - x(i)));
  }
  return value;
};

/// The sum of `term(x, slope)` over the variables.
template <class T = double, class Term>
Function<T> sum_of(Term term) {
  return [term](const Vector<T>& x, Vector<T>& g) {
    T value = 0;
    for (Eigen::Index i = 0; i < x.size(); ++i) value += term(x[i], g[i]);
    return value;
  };
}

/// f in the variables (x - origin) / unit.
template <class T>
Function<T> moved(const Function<T>& f, T origin, T unit = 1) {
  return [=](const Vector<T>& x, Vector<T>& g) {
    const double value = f((x.array() - origin) / unit, g);
    g /= unit;
    return value;
  };
}

inline constexpr auto square = [](auto x, auto& slope) {
  slope = 2 * x;
  return x * x;
};

/// A chain of springs whose ends are held at 1, so that all of it rests there. Its condition number
/// grows with the square of its length.
inline constexpr auto chain = [](const auto& x, auto& g) {
  typename std::remove_cvref_t<decltype(x)>::Scalar value = 0;
  for (Eigen::Index i = 0; i <= x.size(); ++i) {
    const auto stretch = (i < x.size() ? x[i] : 1) - (i > 0 ? x[i - 1] : 1);
    value += stretch * stretch;
    if (i < x.size()) g[i] += 2 * stretch;
    if (i > 0) g[i - 1] -= 2 * stretch;
  }
  return value;
};

}  // namespace solve
