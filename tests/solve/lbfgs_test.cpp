#include <algorithm>
#include <cmath>
#include <sstream>

#include "solve/problems.hpp"
#include "support/errors.hpp"

namespace solve {

template <class T>
descent::Result<Vector<T>> run(descent::LBFGS<Vector<T>>& lbfgs,
                               const std::type_identity_t<Function<T>>& f,
                               const std::type_identity_t<Vector<T>>& start,
                               const descent::MinimizeOptions<Vector<T>>& options,
                               const std::type_identity_t<Watcher<T>>& watcher) {
  return descent::minimize(lbfgs, f, start, options, [&](const descent::Iterate<Vector<T>>& at) {
    return watcher ? watcher(at) : descent::Control::proceed;
  });
}

template descent::Result<Vector<float>> run(descent::LBFGS<Vector<float>>&, const Function<float>&,
                                            const Vector<float>&,
                                            const descent::MinimizeOptions<Vector<float>>&,
                                            const Watcher<float>&);
template descent::Result<Vector<double>> run(descent::LBFGS<Vector<double>>&,
                                             const Function<double>&, const Vector<double>&,
                                             const descent::MinimizeOptions<Vector<double>>&,
                                             const Watcher<double>&);

namespace {

using descent::Control;
using descent::Stop;
using Eigen::VectorXd;

TEMPLATE_TEST_CASE("LBFGS crosses concave, linear and undefined ground", "", float, double) {
  using T = TestType;
  const auto well = run<T>(sum_of<T>([](T x, T& slope) {
                             slope = (4 * x * x * x) - (4 * x);
                             return (x * x * x * x) - (2 * x * x);
                           }),
                           point<T>({0.1}));
  CHECK(well.converged());
  CHECK_THAT(well.value, WithinAbs(-1, 1e-6));

  const auto huber = run<T>(sum_of<T>([](T x, T& slope) {
                              slope = std::clamp<T>(x, -1, 1);
                              return slope * (x - (slope / 2));
                            }),
                            point<T>({50}));
  CHECK(huber.converged());
  CHECK(distance(huber.x, 0) < 1e-6);

  int undefined = 0;
  const auto barrier = run<T>(sum_of<T>([&](T x, T& slope) {
                                slope = 1 - (1 / x);
                                undefined += x <= 0 ? 1 : 0;
                                return x > 0 ? x - std::log(x) : static_cast<T>(support::nan());
                              }),
                              point<T>({GENERATE(50.0, 1e6)}));
  CHECK(undefined > 0);
  CHECK(barrier.converged());
  CHECK(distance(barrier.x, 1) < 1e-4);
}

TEST_CASE("LBFGS backs away from a gradient that is not finite") {
  const auto result = run(sum_of([](double x, double& slope) {
                            slope = x < 0.9 ? support::nan() : std::tanh(x - 1);
                            return std::log(std::cosh(x - 1));
                          }),
                          point({10}));
  CHECK(result.converged());
  CHECK(distance(result.x, 1) < 1e-8);
}

TEST_CASE("LBFGS takes no iteration at a minimum, or where nothing is finite") {
  for (const VectorXd& start : {point({1, 1}), VectorXd()}) {
    const auto result = run(rosenbrock, start);
    CHECK(result.converged());
    CHECK(result.iterations == 0);
    CHECK(result.evaluations == 1 + (2 * start.size()));  // two for each column of the Hessian
  }
  const auto no_slope = [](double, double& slope) { return slope = support::infinity(), 1.0; };
  CHECK(run(sum_of(no_slope), point({1})).stop == Stop::non_finite);
  CHECK(run(sum_of([](double, double&) { return support::nan(); }), point({1})).stop ==
        Stop::non_finite);
}

TEMPLATE_TEST_CASE("A wrong gradient stops LBFGS at the start, with a hint", "", float, double) {
  using T = TestType;
  const T offset = GENERATE(T{0}, T{1000});
  const auto flipped = [=](T x, T& slope) { return slope = -2 * x, (x * x) + offset; };
  const auto constant = [=](T, T& slope) { return slope = 1, offset; };
  for (const Function<T>& f : {sum_of<T>(flipped), sum_of<T>(constant)}) {
    const auto result = run<T>(f, point<T>({3}));
    CHECK(result.stop == Stop::line_search);
    CHECK(result.iterations == 0);
    CHECK(result.x[0] == 3);
    CHECK(result.evaluations < 250);
    std::ostringstream text;
    text << result;
    CHECK_THAT(text.str(), ContainsSubstring("check_gradient"));
  }
}

TEST_CASE("Every step of LBFGS meets the strong Wolfe conditions") {
  VectorXd x;
  VectorXd g;
  double value = 0;
  const auto result =
      run(rosenbrock, point({-1.2, 1, 3, -2}), {.gradient_tolerance = 1e-6}, [&](const auto& at) {
        if (at.iteration > 0) {
          const VectorXd step = at.x - x;
          CHECK(at.value <= value + (1e-4 * g.dot(step)));
          CHECK(std::abs(at.gradient.dot(step)) <= -0.9 * g.dot(step));
        }
        x = at.x;
        g = at.gradient;
        value = at.value;
        return Control::proceed;
      });
  CHECK(result.converged());
  CHECK(result.gradient_norm == g.cwiseAbs().maxCoeff());
  CHECK(result.gradient_norm <= 1e-6);
}

TEST_CASE("LBFGS keeps to its limits, and returns an iterate with its value") {
  std::int64_t calls = 0;
  const Function<double> counted = [&](const VectorXd& x, VectorXd& g) {
    return ++calls, rosenbrock(x, g);
  };
  for (std::int64_t limit = 0; limit < 70; ++limit) {
    for (const bool by_evaluations : {false, true}) {
      CAPTURE(limit, by_evaluations);
      descent::MinimizeOptions<VectorXd> options;
      (by_evaluations ? options.max_evaluations : options.max_iterations) =
          limit + (by_evaluations ? 1 : 0);
      calls = 0;
      VectorXd last;
      const auto result = run(counted, point({-1.2, 1}), options,
                              [&](const auto& at) { return last = at.x, Control::proceed; });
      CHECK(result.evaluations == calls);
      CHECK(result.evaluations <= options.max_evaluations);
      CHECK(result.iterations <= options.max_iterations);
      CHECK(result.x == last);
      CHECK(result.value == counted(result.x, last));
      if (!result.converged())
        CHECK(result.stop == (by_evaluations ? Stop::max_evaluations : Stop::max_iterations));
    }
  }
}

TEST_CASE("LBFGS continues from its history; a copy is independent, and reset forgets") {
  const VectorXd start = support::Random().filled<VectorXd>(20);
  descent::MinimizeOptions<VectorXd> ten{.max_iterations = 10};
  descent::MinimizeOptions<VectorXd> twenty{.max_iterations = 20};
  if (GENERATE(false, true)) {
    ten.bounds = {-0.5, 0.9};
    twenty.bounds = {-0.5, 0.9};
  }
  const VectorXd unbroken = run(rosenbrock, start, twenty).x;

  descent::LBFGS<VectorXd> lbfgs;
  const VectorXd halfway = run(lbfgs, rosenbrock, start, ten).x;
  descent::LBFGS<VectorXd> copy = lbfgs;
  CHECK(run(lbfgs, rosenbrock, halfway, ten).x == unbroken);
  CHECK(run(copy, rosenbrock, halfway, ten).x == unbroken);
  CHECK(run(rosenbrock, halfway, ten).x != unbroken);

  CHECK_REJECTED("reset()", run(lbfgs, rosenbrock, point({0, 0})));
  lbfgs.reset();
  CHECK(run(lbfgs, rosenbrock, point({0, 0})).x == run(rosenbrock, point({0, 0})).x);
  lbfgs.reset();
  CHECK(run(lbfgs, rosenbrock, start, twenty).x == unbroken);
}

TEST_CASE("History from another objective does not mislead LBFGS") {
  const double scale = GENERATE(1e-14, 1e14);
  descent::LBFGS<VectorXd> lbfgs;
  run(lbfgs, sum_of([=](double x, double& slope) {
        return slope = scale * std::sinh(x), scale * std::cosh(x);
      }),
      point({1, 2}));
  const auto result = run(lbfgs, rosenbrock, point({-1.2, 1}));
  CHECK(result.converged());
  CHECK(distance(result.x, 1) < 1e-7);
}

TEST_CASE(
    "LBFGS solves a quadratic with any memory, and from 3 on as soon as conjugate gradients") {
  const descent::Index memory = GENERATE(1, 2, 3, 10, 25, 1'000'000'000);
  descent::LBFGS<VectorXd> lbfgs({.memory = memory});
  const auto result =
      run(lbfgs, chain, support::Random().filled<VectorXd>(40), {.gradient_tolerance = 1e-8});
  CHECK(result.converged());
  if (memory >= 3) CHECK(result.iterations <= result.x.size() + 1);
  CHECK_REJECTED("memory is 0", descent::LBFGS<VectorXd>({.memory = 0}));
}

TEMPLATE_TEST_CASE("LBFGS learns the units of many variables", "", float, double) {
  using T = TestType;
  using V = Vector<T>;
  // A signal is smoothed in variables whose units differ by a factor of up to `spread`.
  const auto evaluations = [](T spread) {
    support::Random random;
    const V data = random.filled<V>(500);
    const V unit = (random.filled<V>(500) * (std::log(spread) / 2)).array().exp();
    const auto f = [&](const V& x, V& g) {
      const V u = x.cwiseProduct(unit);
      const V rise = u.tail(499) - u.head(499);
      g = u - data;
      g.tail(499) += rise;
      g.head(499) -= rise;
      g.array() *= unit.array();
      return ((u - data).squaredNorm() + rise.squaredNorm()) / 2;
    };
    const auto result = run<T>(f, V::Zero(500), {.gradient_tolerance = 1e-3});
    CHECK(result.converged());
    return result.evaluations;
  };
  // Conjugate gradients would take about `spread` times as many.
  CHECK(evaluations(100) <= 10 * evaluations(1));
}

#ifndef __FAST_MATH__  // which lets the compiler regroup the portable code
TEMPLATE_TEST_CASE("LBFGS gives the same bits on every instruction set", "", float, double) {
  using V = Vector<TestType>;
  const V start = support::Random().filled<V>(GENERATE(4, 6, 16, 18, 70));
  descent::MinimizeOptions<V> options;
  if (GENERATE(false, true)) options.bounds = {-0.5, 0.9};
  const auto solve = [&] {
    descent::LBFGS<V> lbfgs({.memory = 13});
    return run(lbfgs, rosenbrock, start, options);
  };
  const descent::InstructionSet usual = descent::instruction_set();
  const auto expected = solve();
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set)) continue;
    descent::set_instruction_set(set);
    const auto result = solve();
    CHECK(result.x == expected.x);
    CHECK(result.evaluations == expected.evaluations);
  }
  descent::set_instruction_set(usual);
}
#endif

}  // namespace
}  // namespace solve
