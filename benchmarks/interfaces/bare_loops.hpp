// The three simplest rules with no checks. They are built for this CPU, and so are free of Eigen.
#pragma once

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

}  // namespace bare
