// The functions to differentiate, written once for every library's scalar. against_jax.py has the
// same ones.
#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <variant>
#include <vector>

namespace bench {

/// Stands in for random numbers, and is easy to repeat in Python.
inline std::vector<double> scattered(std::size_t count, double scale = 1) {
  std::vector<double> numbers(count);
  for (std::size_t i = 0; i < count; ++i) {
    numbers[i] = scale * std::sin(static_cast<double>((i * i) % 10007) + 1);
  }
  return numbers;
}

/// A damped pendulum that n torques must swing up in 10 seconds.
struct Trajectory {
  std::size_t size;

  template <class T>
  T operator()(const T* torque) const {
    using std::sin;
    const double dt = 10.0 / static_cast<double>(size);
    T angle = 0.0;
    T speed = 0.0;
    T effort = 0.0;
    for (std::size_t k = 0; k < size; ++k) {
      speed += dt * (torque[k] - sin(angle) - 0.1 * speed);
      angle += dt * speed;
      effort += dt * torque[k] * torque[k];
    }
    return effort + 100.0 * ((angle - 3.0) * (angle - 3.0) + speed * speed);
  }
};

/// Logistic regression on observations that each have 5 of the n features.
struct Likelihood {
  static constexpr std::size_t features = 5;
  std::size_t size;
  std::size_t observations = 200 + size;
  std::vector<double> data = scattered(features * observations);
  std::vector<std::size_t> columns = [this] {
    std::vector<std::size_t> indices(data.size());
    for (std::size_t k = 0; k < indices.size(); ++k) indices[k] = k * 7919 % size;
    return indices;
  }();

  template <class T>
  T operator()(const T* weight) const {
    using std::exp, std::log;
    T sum = 0.0;
    for (std::size_t i = 0; i < observations; ++i) {
      T score = 0.0;
      for (std::size_t k = i * features; k < (i + 1) * features; ++k) {
        score += data[k] * weight[columns[k]];
      }
      sum += log(1.0 + exp(score)) - static_cast<double>(i % 2) * score;
    }
    return sum;
  }
};

/// Squared error of one hidden layer of tanh units on 32 samples. A unit has 9 weights in and 1
/// out.
struct Network {
  static constexpr std::size_t inputs = 9;
  static constexpr std::size_t samples = 32;
  std::size_t size;
  std::size_t units = size / (inputs + 1);
  std::vector<double> data = scattered(inputs * samples);
  std::vector<double> targets = scattered(samples);

  template <class T>
  T operator()(const T* weight) const {
    using std::tanh;
    T sum = 0.0;
    for (std::size_t s = 0; s < samples; ++s) {
      T error = -targets[s];
      for (std::size_t u = 0; u < units; ++u) {
        T activation = 0.0;
        for (std::size_t i = 0; i < inputs; ++i) {
          activation += weight[(u * inputs) + i] * data[(s * inputs) + i];
        }
        error += weight[(units * inputs) + u] * tanh(activation);
      }
      sum += error * error;
    }
    return sum;
  }
};

using Problem = std::variant<Trajectory, Likelihood, Network>;

/// Problem 0, 1 or 2, in the order above.
inline Problem make_problem(int kind, std::size_t size) {
  if (kind == 0) return Trajectory{size};
  if (kind == 1) return Likelihood{size};
  return Network{size};
}

/// Computes the gradient at the x that it was made for, and points to it. It borrows the problem.
using Gradient = std::function<const double*()>;

Gradient descent_gradient(const Problem& problem, const std::vector<double>& x);
Gradient adept_gradient(const Problem& problem, const std::vector<double>& x);
/// Records and optimizes a tape at x, once.
Gradient cppad_gradient(const Problem& problem, const std::vector<double>& x);

}  // namespace bench
