#include <cmath>
#include <descent/derivatives.hpp>

#include "solve/problems.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace solve {
namespace {

TEST_CASE("A fixed-size run never touches the heap, and equals the dynamic one") {
  const bool bounded = GENERATE(false, true);
  const Eigen::Matrix2d start{{-1.2, 3}, {1, -2}};
  descent::Result<Eigen::Matrix2d> fixed;
  CHECK(support::count_allocations([&] {
          descent::MinimizeOptions<Eigen::Matrix2d> options;
          if (bounded) options.bounds = {-3, 0.8};
          fixed = descent::minimize(descent::LBFGS<Eigen::Matrix2d>(), rosenbrock, start, options);
        }) == 0);
  CHECK(fixed.converged());
  CHECK_THAT(fixed.x(0, 1), WithinAbs(bounded ? 0.8 : 1, 1e-7));

  descent::MinimizeOptions<Eigen::VectorXd> options;
  if (bounded) options.bounds = {-3, 0.8};
  CHECK(distance<double>(run(rosenbrock, start.reshaped(), options).x - fixed.x.reshaped(), 0) <
        1e-7);
}

TEST_CASE("A dynamic run allocates nothing between its start and its stopping test") {
  std::size_t at_start = 0;
  std::size_t latest = 0;
  run(rosenbrock, support::Random().filled<Eigen::VectorXd>(30),
      {.gradient_tolerance = 1e-6, .bounds = {-3, 0.8}}, [&](const auto& at) {
        latest = support::allocations_so_far();
        if (at.iteration == 0) at_start = latest;
        return descent::Control::proceed;
      });
  CHECK(latest == at_start);
}

TEMPLATE_TEST_CASE("A plain number is a parameter, with any kind of gradient", "", float,
                   long double) {
  using T = TestType;
  const auto value = []<class S>(const S& x) -> S {
    using std::exp;
    return exp(x) - (T{2} * x);
  };
  descent::LBFGS<T> lbfgs;
  descent::Result<T> exact;
  CHECK(support::count_allocations(
            [&] { exact = descent::minimize(lbfgs, descent::autodiff(value), 5); }) == 0);
  const auto estimated = descent::minimize(lbfgs, descent::finite_difference(value), -5);
  for (const auto& result : {exact, estimated}) {
    CHECK(result.converged());
    CHECK_THAT(static_cast<double>(result.x), WithinAbs(std::log(2), 1e-4));
  }
}

}  // namespace
}  // namespace solve
