#include <descent/descent.hpp>

#include "race.hpp"

namespace race {
namespace {

template <class Vector>
void solve(int memory, const Problem& problem, const Objective& objective) {
  const auto view = [](const std::vector<double>& v) {
    return Vector::Map(v.data(), std::ssize(v));
  };
  const auto f = [&](const Vector& x, Vector& g) { return objective(x.data(), g.data()); };
  // As for the peers, a gradient of 0 ends the run, so no stopping test is timed.
  if (problem.lower.empty()) {
    (void)::descent::minimize(::descent::LBFGS<Vector>({.memory = memory}), f, view(problem.start),
                              {.gradient_tolerance = 1e-300});
  } else {
    (void)::descent::minimize(
        ::descent::LBFGS<Vector>({.memory = memory}), f, view(problem.start),
        {.gradient_tolerance = 1e-300, .bounds = {view(problem.lower), view(problem.upper)}});
  }
}

}  // namespace

Solver descent(int memory) {
  return [memory](const Problem& problem, const Objective& objective) {
    problem.start.size() == 2 ? solve<Eigen::Vector2d>(memory, problem, objective)
                              : solve<Eigen::VectorXd>(memory, problem, objective);
  };
}

}  // namespace race
