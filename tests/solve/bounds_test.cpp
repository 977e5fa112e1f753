#include <algorithm>
#include <cmath>

#include "solve/problems.hpp"
#include "support/errors.hpp"

namespace solve {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Runs within the box, and checks that no evaluation leaves it.
template <class T = double>
auto run_within(const std::type_identity_t<Function<T>>& f, const Vector<T>& start,
                const Vector<T>& lower, const Vector<T>& upper) {
  bool inside = true;
  auto result = run<T>(
      [&](const Vector<T>& x, Vector<T>& g) {
        inside = inside && (x.array() >= lower.array() && x.array() <= upper.array()).all();
        return f(x, g);
      },
      start, {.bounds = {lower, upper}});
  CHECK(inside);
  CHECK(result.converged());
  return result;
}

TEMPLATE_TEST_CASE("LBFGS ends exactly on the bounds that hold", "", float, double) {
  using T = TestType;
  const auto linear = [](const Vector<T>& x, Vector<T>& g) { return g[0] = -3, -3 * x[0]; };
  CHECK(run_within<T>(linear, point<T>({1, 1}), point<T>({0, 0}), point<T>({2, 2})).x ==
        point<T>({2, 1}));

  const Vector<T> start =
      GENERATE(point<T>({6, 7, 8}), point<T>({-4, 20, 9}), point<T>({5 + 1e-12, 5, 5 + 1e-6}));
  const auto corner =
      run_within<T>(sum_of<T>(square), start, point<T>({5, 5, 5}), point<T>({9, 9, 9}));
  CHECK(corner.x == point<T>({5, 5, 5}));
  CHECK(corner.gradient_norm == 0);
}

TEST_CASE("LBFGS takes equal and infinite bounds, and refuses crossed ones") {
  const double endless = support::infinity();
  const VectorXd start = point({-1.2, 1});
  const auto fixed = run_within(rosenbrock, start, point({0.5, -endless}), point({0.5, endless}));
  CHECK(fixed.x[0] == 0.5);
  CHECK_THAT(fixed.x[1], WithinAbs(0.25, 1e-9));
  CHECK(run_within(rosenbrock, start, point({2, 3}), point({2, 3})).x == point({2, 3}));
  CHECK(run_within(rosenbrock, start, point({-endless, -endless}), point({endless, endless})).x ==
        run(rosenbrock, start).x);
  CHECK_REJECTED("index 1", run(rosenbrock, start, {.bounds = {point({0, 2}), point({1, 1})}}));
}

TEMPLATE_TEST_CASE("LBFGS converges in valleys that bounds cut off, at any scale", "", float,
                   double) {
  using T = TestType;
  using V = Vector<T>;
  support::Random random(GENERATE(range(1U, 31U)));
  const auto scale = static_cast<T>(GENERATE(1.0, 1e-6, 1e6));
  const auto offset = static_cast<T>(GENERATE(0.0, 1e3));
  const Eigen::Index size = 2 * Eigen::Index{1 + random.below(10)};

  // Each valley is followed to the cap a on its first variable, so it ends at (a, a * a).
  V upper = V::Constant(size, 4);
  V solution(size);
  for (Eigen::Index i = 0; i < size; i += 2) {
    upper[i] = static_cast<T>(random.between(-1, 1.5));
    solution[i] = std::min(upper[i], T{1});
    solution[i + 1] = solution[i] * solution[i];
  }
  const auto f = [&](const V& x, V& g) {
    const T value = rosenbrock(x, g);
    g *= scale;
    return scale * (value + offset);
  };
  const auto result = run_within<T>(f, 3 * random.filled<V>(size), V::Constant(size, -2), upper);
  CHECK(distance<T>(result.x - solution, 0) < (std::same_as<T, float> ? 2e-3 : 1e-6));
}

TEST_CASE("LBFGS leaves a bound at which the gradient is not finite") {
  const auto entropy = [](double x, double& slope) {
    slope = x > 0 ? std::log(x) + 5 : -support::infinity();
    return x > 0 ? x * (slope - 1) : 0;
  };
  const auto result = run_within(sum_of(entropy), point({0.9, 0.2}), point({0, 0}), point({1, 1}));
  CHECK(distance(result.x, std::exp(-5)) < 1e-9);
}

TEMPLATE_TEST_CASE("LBFGS solves quadratics built from their optimality conditions", "", float,
                   double) {
  using T = TestType;
  using V = Vector<T>;
  support::Random random(GENERATE(range(1U, 41U)));
  const Eigen::Index size = 1 + random.below(50);
  const auto factor = random.filled<MatrixXd>(size + 3, size);
  const MatrixXd hessian = factor.transpose().lazyProduct(factor);

  // Each variable is free, or rests on a bound with some force, which may be 0.
  const V solution = random.filled<V>(size);
  V lower = solution.array() - 1;
  V upper = solution.array() + static_cast<T>(random.below(2) == 0 ? 0.01 : support::infinity());
  VectorXd force = VectorXd::Zero(size);
  for (Eigen::Index i = 0; i < size; ++i) {
    const int side = random.below(3) - 1;
    if (side != 0) (side < 0 ? lower : upper)[i] = solution[i];
    force[i] = -side * random.below(4);
  }
  const auto f = [&](const V& x, V& g) {
    const VectorXd error = (x - solution).template cast<double>();
    const VectorXd pull = hessian.lazyProduct(error);
    g = (pull + force).template cast<T>();
    return static_cast<T>(error.dot((pull / 2) + force));
  };
  const auto result = run_within<T>(f, 3 * random.filled<V>(size), lower, upper);
  CHECK(distance<T>(result.x - solution, 0) < (std::same_as<T, float> ? 1e-3 : 1e-7));
  CHECK(result.evaluations < 200 + (2 * size));  // the stopping test may measure the Hessian
}

}  // namespace
}  // namespace solve
