// Objectives on arrays, so that one definition serves every size and type of x.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <functional>

namespace models {

using Eigen::Index;

/// Σ (x_i - 1)² + (x_i - 1)⁴ + (x_i - x_(i-1))², which is convex and least at all ones.
template <class T>
T bowl(const T* x, T* g, Index size) {
  T value = 0;
  for (Index i = 0; i < size; ++i) {
    const T d = x[i] - 1;
    const T link = i > 0 ? x[i] - x[i - 1] : 0;
    value += (d * d) + (d * d * d * d) + (link * link);
    g[i] = (2 * d) + (4 * d * d * d) + (2 * link);
    if (i > 0) g[i - 1] -= 2 * link;
  }
  return value;
}

enum class Fit : std::uint8_t { plain, singular, valley, wrong };

/// At least two residuals for each variable, with a Jacobian stored by columns. The first are
/// Rosenbrock's in a valley, and the others pull each variable to about 1.
template <class T>
void residuals(Fit fit, const T* x, Index size, T* r, T* jacobian, Index rows) {
  for (Index i = 0; i < rows * size; ++i) jacobian[i] = 0;
  for (Index i = 0; i < rows; ++i) {
    const Index j = i % size;
    const auto slope = [&](Index column) -> T& { return jacobian[(column * rows) + i]; };
    if (fit == Fit::valley && i + 1 < size) {
      r[i] = 10 * (x[j + 1] - (x[j] * x[j]));
      slope(j + 1) = 10;
      slope(j) = -20 * x[j];
    } else if (fit == Fit::singular && (j == 0 || j == size - 1)) {
      r[i] = x[0] - x[size - 1] - static_cast<T>(i % 3);
      slope(0) += 1;
      slope(size - 1) -= 1;
    } else {
      r[i] = x[j] - 1 + (static_cast<T>((i % 3) - 1) / 16);
      slope(j) = fit == Fit::wrong && j == 0 ? -1 : 1;
    }
  }
}

/// The objectives of dynamic size have these types, so that the solvers compile once for all.
template <class T>
using Objective = std::function<T(const Eigen::VectorX<T>&, Eigen::VectorX<T>&)>;
template <class T>
using Residuals =
    std::function<void(const Eigen::VectorX<T>&, Eigen::VectorX<T>&, Eigen::MatrixX<T>&)>;

template <class T>
Objective<T> dynamic_bowl() {
  return [](const Eigen::VectorX<T>& x, Eigen::VectorX<T>& g) {
    return bowl(x.data(), g.data(), x.size());
  };
}

template <class T>
Residuals<T> dynamic_residuals(Fit fit, Index rows) {
  return [=](const Eigen::VectorX<T>& x, Eigen::VectorX<T>& r, Eigen::MatrixX<T>& jacobian) {
    r.resize(rows);
    jacobian.resize(rows, x.size());
    residuals(fit, x.data(), x.size(), r.data(), jacobian.data(), rows);
  };
}

/// -1.2, 0.5, -1.2, ...
template <class V>
V start(Index size) {
  V x;
  x.resize(size);
  for (Index i = 0; i < size; ++i) x[i] = static_cast<typename V::Scalar>(i % 2 == 0 ? -1.2 : 0.5);
  return x;
}

}  // namespace models
