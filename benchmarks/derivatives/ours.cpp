// descent's side, with C entry points for against_jax.py.
#include <ctime>
#include <descent/derivatives.hpp>
#include <descent/lbfgs.hpp>

#include "problems.hpp"

using Eigen::VectorXd;

namespace {

template <class F>
auto differentiated(const F& f) {
  return descent::autodiff([&f](const auto& x) { return f(x.data()); });
}

}  // namespace

bench::Gradient bench::descent_gradient(const Problem& problem, const std::vector<double>& x) {
  const VectorXd at = VectorXd::Map(x.data(), std::ssize(x));
  return std::visit(
      [&](const auto& f) -> Gradient {
        return [objective = differentiated(f), at, g = VectorXd()]() mutable {
          return objective(at, g), g.data();
        };
      },
      problem);
}

/// Computes a gradient `repeats` times after a first time, and returns the CPU seconds of each.
extern "C" double time_gradient(int kind, std::size_t size, int repeats, const double* x,
                                double* g) {
  const bench::Problem problem = bench::make_problem(kind, size);
  const bench::Gradient gradient = bench::descent_gradient(problem, {x, x + size});
  std::copy_n(gradient(), size, g);
  const std::clock_t start = std::clock();
  for (int k = 0; k < repeats; ++k) gradient();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / repeats;
}

/// Minimizes the trajectory's cost from 0 with every torque within ±limit, and returns that cost.
/// It stops early at a cost of `enough`.
extern "C" double solve_trajectory(std::size_t size, double limit, double enough) {
  const bench::Trajectory trajectory{size};
  return descent::minimize(
             descent::LBFGS<VectorXd>(), differentiated(trajectory),
             VectorXd::Zero(static_cast<Eigen::Index>(size)), {.bounds = {-limit, limit}},
             [&](const descent::Iterate<VectorXd>& at) {
               return at.value <= enough ? descent::Control::stop : descent::Control::proceed;
             })
      .value;
}
