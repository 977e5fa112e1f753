// Rules with no checks. They are built for this CPU, and so are free of Eigen.
#pragma once

#include <array>
#include <concepts>
#include <span>

namespace bare {

template <std::floating_point T>
struct Loops {
  static void gradient_descent(std::span<T> x, const T* g, T* velocity);
  static void momentum(std::span<T> x, const T* g, T* velocity);
  static void nesterov(std::span<T> x, const T* g, T* velocity);
};

extern template struct Loops<float>;
extern template struct Loops<double>;

/// Adam on Rosenbrock's function. It is all in registers, and an entry takes one root and one
/// division.
std::array<double, 2> adam_on_rosenbrock(std::array<double, 2> x, int iterations);

}  // namespace bare
