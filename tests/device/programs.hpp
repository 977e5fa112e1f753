// Small programs for any platform. Each prints the bits of its result, and returns whether that is
// the answer that its problem was built around.
#pragma once

#include <unistd.h>

#include <descent/descent.hpp>

namespace device {

using descent::Index;
using descent::detail::product;

/// Without stdio, which would take the heap.
inline void print(std::string_view text) {
  if (::write(STDOUT_FILENO, text.data(), text.size()) < 0) std::abort();
}

template <class T>
void print_bits(const T* numbers, Index count) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(numbers);
  for (std::size_t k = 0; k < static_cast<std::size_t>(count) * sizeof(T); ++k) {
    for (const int digit : {bytes[k] / 16, bytes[k] % 16}) print({&"0123456789abcdef"[digit], 1});
  }
  print("\n");
}

/// The answer of every problem here is 1 in each entry.
template <class V>
bool report(const V& x) {
  print_bits(x.data(), x.size());
  for (Index i = 0; i < x.size(); ++i) {
    if (!(std::abs(x[i] - 1) < 0.01F)) return false;
  }
  return true;
}

template <class V>
bool report(const descent::Result<V>& result) {
  print_bits(&result.evaluations, 1);
  return report(result.x) && result.converged();
}

/// The compiler cannot see its entries, and so cannot solve the problem itself.
template <class V>
V start(Index size = V::SizeAtCompileTime) {
  const volatile typename V::Scalar half = 0.5;
  return V::Constant(size, +half);
}

/// Rosenbrock's chain, with a wider valley.
template <class V, class T = typename V::Scalar>
T valley(const V& x, V& g) {
  T sum = 0;
  g.setZero();
  for (Index i = 0; i + 1 < x.size(); ++i) {
    const T across = x[i + 1] - product(x[i], x[i]);
    const T along = 1 - x[i];
    sum += product(across, across) + product(along, along);
    g[i] -= product(4 * across, x[i]) + (along + along);
    g[i + 1] += across + across;
  }
  return sum;
}

inline constexpr auto generic_valley = [](const auto& x) {
  std::remove_cvref_t<decltype(x[0] * x[0])> sum = 0;
  for (Index i = 0; i + 1 < x.size(); ++i) {
    const auto across = x[i + 1] - (x[i] * x[i]);
    sum += (across * across) + ((1 - x[i]) * (1 - x[i]));
  }
  return sum;
};

/// A peak of height p[j]² every three points, against data that are off by a little in turn.
template <class V, int Rows, class T = typename V::Scalar>
void curve(const V& p, Eigen::Vector<T, Rows>& r,
           Eigen::Matrix<T, Rows, V::SizeAtCompileTime>& jacobian) {
  for (Index i = 0; i < Rows; ++i) {
    r[i] = i % 2 == 0 ? T(1e-5) : T(-1e-5);
    for (Index j = 0; j < p.size(); ++j) {
      const T height = 1 / static_cast<T>(1 + ((i - (3 * j)) * (i - (3 * j))));
      r[i] += product(product(p[j], p[j]) - 1, height);
      jacobian(i, j) = 2 * p[j] * height;
    }
  }
}

template <class O, class V = typename O::Parameters>
bool take_steps(O& optimizer) {
  V x = start<V>();
  V g;
  for (int step = 0; step < 2000; ++step) {
    valley(x, g);
    optimizer.step(x, g);
  }
  return report(x);
}

template <class V>
bool step() {
  descent::Adam<V> adam({.learning_rate = 0.01});
  return take_steps(adam);
}

template <class V>
bool step_with_options() {
  descent::Adam<V> adam({.learning_rate = 0.01}, {.l2 = 1e-6, .clip_norm = 1});
  return take_steps(adam);
}

template <class V>
bool minimize() {
  return report(
      descent::minimize(descent::Adam<V>({.learning_rate = 0.01}), valley<V>, start<V>()));
}

template <class V>
bool lbfgs(const descent::MinimizeOptions<V>& options = {}) {
  return report(descent::minimize(descent::LBFGS<V>(), valley<V>, start<V>(), options));
}

template <class V>
bool autodiff(Index size = V::SizeAtCompileTime) {
  const auto f = descent::autodiff(generic_valley);
  return report(descent::minimize(descent::LBFGS<V>(), f, start<V>(size)));
}

template <class V, int Rows = 3 * V::SizeAtCompileTime>
bool fit() {
  const auto result = descent::least_squares(curve<V, Rows>, start<V>());
  print_bits(result.standard_errors.data(), result.standard_errors.size());
  return report<V>(result);
}

/// Only the sum of the parameters matters, so the Jacobian cannot settle the verdict. The whole
/// stopping test runs, which takes the most stack.
template <class V, int Rows = 3 * V::SizeAtCompileTime>
bool singular_fit() {
  using T = typename V::Scalar;
  const auto residuals = [](const V& p, Eigen::Vector<T, Rows>& r,
                            Eigen::Matrix<T, Rows, V::SizeAtCompileTime>& jacobian) {
    for (Index i = 0; i < Rows; ++i) {
      r[i] = i % 2 == 0 ? 1 : -1;
      for (Index j = 0; j < p.size(); ++j) r[i] += p[j] - 1;
    }
    jacobian.setOnes();
  };
  auto result = descent::least_squares(residuals, start<V>());
  result.x.setConstant(result.x.mean());
  return report<V>(result);
}

}  // namespace device
