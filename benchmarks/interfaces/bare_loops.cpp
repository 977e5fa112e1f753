#include "interfaces/bare_loops.hpp"

#include <cmath>
#include <cstddef>

namespace bare {

template <std::floating_point T>
void Loops<T>::gradient_descent(std::span<T> x, const T* g, T* /*velocity*/) {
#pragma omp simd simdlen(64 / sizeof(T))
  for (std::size_t i = 0; i < x.size(); ++i) x[i] -= T(0.01) * g[i];
}

template <std::floating_point T>
void Loops<T>::momentum(std::span<T> x, const T* g, T* velocity) {
#pragma omp simd simdlen(64 / sizeof(T))
  for (std::size_t i = 0; i < x.size(); ++i) {
    velocity[i] = (T(0.9) * velocity[i]) + g[i];
    x[i] -= T(0.01) * velocity[i];
  }
}

template <std::floating_point T>
void Loops<T>::nesterov(std::span<T> x, const T* g, T* velocity) {
#pragma omp simd simdlen(64 / sizeof(T))
  for (std::size_t i = 0; i < x.size(); ++i) {
    velocity[i] = (T(0.9) * velocity[i]) + g[i];
    x[i] -= T(0.01) * (g[i] + (T(0.9) * velocity[i]));
  }
}

template struct Loops<float>;
template struct Loops<double>;

std::array<double, 2> adam_on_rosenbrock(std::array<double, 2> x, int iterations) {
  std::array<double, 2> m{};
  std::array<double, 2> v{};
  double power1 = 1;
  double power2 = 1;
  for (int i = 0; i < iterations; ++i) {
    const double across = x[1] - (x[0] * x[0]);
    const std::array g{(-400 * x[0] * across) - (2 * (1 - x[0])), 200 * across};
    power1 = power1 < 1e-100 ? 0 : 0.9 * power1;  // before it turns subnormal
    power2 *= 0.999;
    const double root = std::sqrt(1 - power2);
    const double rate = 1e-3 * root / (1 - power1);
    for (std::size_t k = 0; k < 2; ++k) {
      m[k] = (0.9 * m[k]) + (0.1 * g[k]);
      v[k] = (0.999 * v[k]) + (0.001 * (g[k] * g[k]));
      x[k] -= rate * m[k] / (std::sqrt(v[k]) + (1e-8 * root));
    }
  }
  return x;
}

}  // namespace bare
