#include "interfaces/bare_loops.hpp"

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

}  // namespace bare
