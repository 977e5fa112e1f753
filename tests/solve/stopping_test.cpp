// At default settings, `converged` must be reached, and must mean the minimum.

#include <cmath>
#include <vector>

#include "solve/problems.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"

namespace solve {
namespace {

using descent::Stop;
using Eigen::VectorXd;

template <class T>
struct Case {
  const char* name;
  Function<T> f;
  Eigen::Index size;
  double minimum;
};

template <class T>
std::vector<Case<T>> smooth_cases() {
  const auto quartic = [](T x, T& slope) { return slope = 4 * x * x * x, x * x * x * x; };
  const auto hyperbola = [](T x, T& slope) {
    const T root = std::sqrt(1 + ((x - 3) * (x - 3)));
    return slope = (x - 3) / root, root;
  };
  return {{"valley", rosenbrock, 2, 1},
          {"valleys", rosenbrock, 20, 1},
          {"bowl", sum_of<T>(square), 5, 0},
          {"quartic", sum_of<T>(quartic), 3, 0},
          {"hyperbola", sum_of<T>(hyperbola), 9, 3},
          {"chain", chain, 100, 1}};
}

template <class T>
Function<T> transformed(const Function<T>& f, T scale, T offset) {
  return [=](const Vector<T>& x, Vector<T>& g) {
    const auto value = static_cast<T>(f(x, g));
    g *= scale;
    return scale * (value + offset);
  };
}

TEMPLATE_TEST_CASE("LBFGS converges at the minimum at any scale, from near, far or on it", "",
                   float, double) {
  using T = TestType;
  const double accuracy = std::same_as<T, float> ? 2e-3 : 1e-6;
  const auto scale = static_cast<T>(GENERATE(1.0, 1e-6, 1e6));
  const auto offset = static_cast<T>(GENERATE(0.0, 1.0, 1e6));
  const auto spread = static_cast<T>(GENERATE(1, 100));
  support::Random random;
  for (const Case<T>& problem : smooth_cases<T>()) {
    Vector<T> x = spread * random.filled<Vector<T>>(problem.size);
    for (const char* start : {"cold", "warm"}) {
      CAPTURE(problem.name, scale, offset, spread, start);
      const auto result = run<T>(transformed(problem.f, scale, offset), x);
      x = result.x;
      CHECK(result.stop == Stop::converged);
      CHECK(distance(x, problem.minimum) < accuracy);
    }
  }
}

TEST_CASE("LBFGS finds each variable to its own precision, whatever its units") {
  const VectorXd units = point({GENERATE(1e-9, 1.0, 1e9), GENERATE(1e-6, 1e4)});
  const auto result = run(
      [&](const VectorXd& x, VectorXd& g) {
        const double value = rosenbrock(VectorXd(x.cwiseQuotient(units)), g);
        g = g.cwiseQuotient(units);
        return value;
      },
      point({-1.2, 1}).cwiseProduct(units));
  CAPTURE(units);
  CHECK(result.converged());
  CHECK(distance<double>(result.x.cwiseQuotient(units), 1) < 1e-6);
}

TEST_CASE("A huge gradient at the start does not loosen the test") {
  const auto steep = [](double x, double& slope) {
    return slope = std::exp(x) - 2, std::exp(x) - (2 * x);
  };
  const auto result = run(sum_of(steep), point({200, -50}));
  CHECK(result.converged());
  CHECK(distance(result.x, std::log(2)) < 1e-8);
}

TEMPLATE_TEST_CASE("LBFGS converges where the minimum is a whole curve", "", float, double) {
  using V = Vector<TestType>;
  const auto result = run<TestType>(
      [](const V& x, V& g) {
        const TestType error = (x[0] * x[1]) - 7;
        g << 2 * error * x[1], 2 * error * x[0];
        return error * error;
      },
      point<TestType>({0.3, 5}));
  CHECK(result.converged());
  CHECK_THAT(result.x.prod(), WithinAbs(7, 1e-3));
}

TEMPLATE_TEST_CASE("An endless slope is not convergence", "", float, double) {
  using T = TestType;
  const auto line = [](T x, T& slope) { return slope = -1, -x; };
  const auto cap = [](T x, T& slope) { return slope = -2 * x, -x * x; };
  for (const Function<T>& f : {sum_of<T>(line), sum_of<T>(cap)}) {
    const auto result = run<T>(f, point<T>({1, 2}));
    CHECK_FALSE(result.converged());
    CHECK(support::finite(result.value));
    CHECK(support::all_finite(result.x));
  }
}

TEST_CASE("A kink far from the minimum is not convergence") {
  const auto result = run(
      [](const VectorXd& x, VectorXd& g) {
        const double wall = x[1] - (x[0] * x[0]);
        g << (-200 * std::copysign(1, wall) * x[0]) - (2 * (1 - x[0])),
            100 * std::copysign(1, wall);
        return (100 * std::abs(wall)) + ((1 - x[0]) * (1 - x[0]));
      },
      point({GENERATE(-1.2, 3.0, 0.1), GENERATE(1.0, -2.0)}));
  CAPTURE(result);
  CHECK((!result.converged() || distance(result.x, 1) < 1e-4));
}

TEST_CASE("x_tolerance saves evaluations, and is met") {
  const VectorXd start = support::Random().filled<VectorXd>(100);
  const Function<double> springs = [](const VectorXd& x, VectorXd& g) {
    const double links = chain(x, g);
    g += (x.array() - 1).matrix() / 8;
    return links + ((x.array() - 1).square().sum() / 16);
  };
  std::int64_t before = run(springs, start).evaluations;
  for (const double tolerance : {1e-4, 1e-2}) {
    const auto result = run(springs, start, {.x_tolerance = tolerance});
    CAPTURE(tolerance, result);
    CHECK(result.converged());
    CHECK(distance(result.x, 1) < tolerance);
    CHECK(result.evaluations < before);
    before = result.evaluations;
  }
  const auto well = [](double x, double& slope) { return slope = -std::sin(x), std::cos(x); };
  CHECK(run(sum_of(well), point({0}), {.x_tolerance = 0.1}).value < -0.9);
  CHECK_REJECTED("x_tolerance", run(springs, start, {.x_tolerance = 0}));
  CHECK_REJECTED("only one", run(springs, start, {.gradient_tolerance = 1, .x_tolerance = 0.1}));
}

TEST_CASE("A tolerance of the caller's replaces the default test") {
  const auto loose = run(rosenbrock, point({-1.2, 1}), {.gradient_tolerance = 1e-2});
  CHECK(loose.converged());
  CHECK(loose.gradient_norm <= 1e-2);
  CHECK(loose.iterations < run(rosenbrock, point({-1.2, 1})).iterations);

  // No double squares to 2, so this gradient is never 0.
  const auto cubic = [](double x, double& slope) {
    return slope = (x * x) - 2, (x * x * x / 3) - (2 * x);
  };
  const auto beyond = run(sum_of(cubic), point({1}), {.gradient_tolerance = GENERATE(0.0, 1e-30)});
  CHECK(beyond.stop == Stop::stalled);
  CHECK(distance(beyond.x, std::sqrt(2)) < 1e-15);

  descent::LBFGS<VectorXd> lbfgs({});
  CHECK(run(lbfgs, sum_of(square), point({0}), {.gradient_tolerance = 0}).converged());
}

}  // namespace
}  // namespace solve
