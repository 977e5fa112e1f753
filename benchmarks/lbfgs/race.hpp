#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

// What the timed solvers share. It is free of Eigen, since each is built with flags of its own.

namespace race {

using Objective = std::function<double(const double* x, double* gradient)>;

struct Problem {
  std::string name;
  Objective objective;
  std::vector<double> start;
  std::vector<double> lower{};  ///< empty without bounds
  std::vector<double> upper{};
};

/// Four problems of `size` variables, which must be even.
std::vector<Problem> problems(std::size_t size, bool bounded);

/// Minimizes `objective` over the problem's box until the gradient is 0 or it can go no further.
using Solver = std::function<void(const Problem& problem, const Objective& objective)>;

Solver descent(int memory);

// Each peer comes in several settings, of which the quickest counts.
[[gnu::visibility("default")]] std::vector<Solver> lbfgspp();
[[gnu::visibility("default")]] std::vector<Solver> ceres();
[[gnu::visibility("default")]] std::vector<Solver> fortran();

}  // namespace race
