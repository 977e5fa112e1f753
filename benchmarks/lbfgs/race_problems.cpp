#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "race.hpp"

namespace race {
namespace {

Problem rosenbrock(std::size_t n) {
  std::vector<double> start(n, 1.0);
  for (std::size_t i = 0; i < n; i += 2) start[i] = -1.2;
  const auto objective = [n](const double* x, double* g) {
    double value = 0;
    for (std::size_t i = 0; i < n; i += 2) {
      const double wall = x[i + 1] - (x[i] * x[i]);
      const double floor = 1 - x[i];
      g[i] = (-400 * wall * x[i]) - (2 * floor);
      g[i + 1] = 200 * wall;
      value += (100 * wall * wall) + (floor * floor);
    }
    return value;
  };
  return {"rosenbrock", objective, start};
}

/// Numbers from -1 to 1, the same with every standard library.
std::vector<double> noise(std::size_t n, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<double> numbers(n);
  for (double& number : numbers) number = std::ldexp(static_cast<double>(random()), -31) - 1;
  return numbers;
}

/// Logistic regression with a ridge, where each sample has two neighbouring features.
Problem logistic(std::size_t n) {
  const auto objective = [n, a = noise(n, 2), b = noise(n, 3), error = std::vector<double>(n + 1)](
                             const double* x, double* g) mutable {
    constexpr double ridge = 0.01;
    double value = 0;
    for (std::size_t i = 1; i < n; ++i) {
      const double odds = std::exp(-(a[i] * x[i]) - (b[i - 1] * x[i - 1]));
      value += std::log(1 + odds);
      error[i] = -odds / (1 + odds);
    }
    for (std::size_t i = 0; i < n; ++i) {
      g[i] = (ridge * x[i]) + (a[i] * error[i]) + (b[i] * error[i + 1]);
      value += ridge * x[i] * x[i] / 2;
    }
    return value;
  };
  return {"logistic", objective, std::vector<double>(n)};
}

/// Smoothing a noisy wave, with a penalty on the length of the curve.
Problem smoothing(std::size_t n) {
  std::vector<double> data = noise(n, 1);
  for (std::size_t i = 0; i < n; ++i) data[i] += std::sin(static_cast<double>(i) / 15);
  const auto objective = [n, data, pull = std::vector<double>(n + 1)](const double* x,
                                                                      double* g) mutable {
    constexpr double weight = 25;
    double value = 0;
    for (std::size_t i = 1; i < n; ++i) {
      const double rise = x[i] - x[i - 1];
      const double length = std::sqrt(1 + (rise * rise));
      pull[i] = weight * rise / length;
      value += weight * (length - 1);
    }
    for (std::size_t i = 0; i < n; ++i) {
      g[i] = x[i] - data[i] + pull[i] - pull[i + 1];
      value += (x[i] - data[i]) * (x[i] - data[i]) / 2;
    }
    return value;
  };
  return {"smoothing", objective, data};
}

/// The same problem in variables whose units differ by up to a factor of 10.
Problem in_mixed_units(Problem problem) {
  const std::size_t n = problem.start.size();
  std::vector<double> units(n);
  for (std::size_t i = 0; i < n; ++i) {
    units[i] = std::pow(10, -std::fmod(static_cast<double>(i) * std::numbers::phi, 1));
    problem.start[i] /= units[i];
    if (problem.lower.empty()) continue;
    problem.lower[i] /= units[i];
    problem.upper[i] /= units[i];
  }
  problem.name = "mixed units";
  problem.objective = [n, units, inner = problem.objective, converted = units](const double* x,
                                                                               double* g) mutable {
    for (std::size_t i = 0; i < n; ++i) converted[i] = x[i] * units[i];
    const double value = inner(converted.data(), g);
    for (std::size_t i = 0; i < n; ++i) g[i] *= units[i];
    return value;
  };
  return problem;
}

/// Caps every other variable at `cap`, which cuts off the solution without bounds.
Problem capped(Problem problem, double cap) {
  problem.lower.assign(problem.start.size(), -5);
  problem.upper.assign(problem.start.size(), 5);
  for (std::size_t i = 0; i < problem.start.size(); i += 2) {
    problem.upper[i] = cap;
    problem.start[i] = std::min(problem.start[i], cap);
  }
  return problem;
}

}  // namespace

std::vector<Problem> problems(std::size_t size, bool bounded) {
  std::vector<Problem> all{rosenbrock(size), logistic(size), smoothing(size)};
  if (bounded) all = {capped(all[0], 0.5), capped(all[1], 1), capped(all[2], 0.3)};
  all.push_back(in_mixed_units(all.back()));
  return all;
}

}  // namespace race
