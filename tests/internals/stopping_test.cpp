#include <algorithm>
#include <cmath>
#include <descent/core/problem.hpp>
#include <descent/termination/termination.hpp>

#include "internals/models.hpp"
#include "support/catch.hpp"

namespace stopping_test {
namespace {

using descent::Index;
using descent::detail::Verdict;
using Eigen::VectorXd;
using Objective = models::Objective<double>;
namespace detail = descent::detail;

struct Finding {
  Verdict verdict;
  bool found_lower;
  VectorXd step;  ///< empty if there is none
};

/// The test at x, in a run that began at `start`.
Finding assess(Objective f, const VectorXd& start, const VectorXd& x, bool stuck = false,
               const descent::MinimizeOptions<VectorXd>& options = {}) {
  detail::Workspace heap;
  detail::Problem<VectorXd, Objective> problem(heap, f, VectorXd(x), options);
  problem.iterate.value = problem.evaluate_iterate();
  problem.bind();
  problem.measure_iterate();
  VectorXd step = x;
  const detail::RunState<double> run{start.data(), f(start, step), 20, stuck, false};
  const auto found = detail::StoppingTest<double>(problem, run, step.data()).apply();
  if (found.step == nullptr) return {found.verdict, found.found_lower, {}};
  VectorXd copy = x;
  std::copy_n(found.step, x.size(), copy.data());
  return {found.verdict, found.found_lower, copy};
}

/// 1 + Σ (x_i - 1)² + (x_i - x_(i-1))², from entry `first` on.
double quadratic_from(Index first, const VectorXd& x, VectorXd& g) {
  double value = 1;
  for (Index i = first; i < x.size(); ++i) {
    const double link = i > first ? x[i] - x[i - 1] : 0;
    value += ((x[i] - 1) * (x[i] - 1)) + (link * link);
    g[i] = (2 * (x[i] - 1)) + (2 * link);
    if (i > first) g[i - 1] -= 2 * link;
  }
  return value;
}

double quadratic(const VectorXd& x, VectorXd& g) { return quadratic_from(0, x, g); }

VectorXd all(Index size, double value) { return VectorXd::Constant(size, value); }

double value_at(const Objective& f, const VectorXd& x) {
  VectorXd g = x;
  return f(x, g);
}

TEST_CASE("The stopping test confirms a minimum") {
  const Index size = GENERATE(2, 30, 300);
  for (const bool stuck : {false, true}) {
    for (const double offset : {0.0, 1e-10}) {
      CAPTURE(size, stuck, offset);
      const Finding found = assess(quadratic, all(size, 3), all(size, 1 + offset), stuck);
      CHECK(found.verdict == Verdict::minimum);
      CHECK_FALSE(found.found_lower);
    }
  }
}

TEST_CASE("Short of a minimum, the stopping test gives the Newton step") {
  const Index size = GENERATE(2, 30, 300);
  for (const double distance : {1e-4, 0.1}) {
    CAPTURE(size, distance);
    const VectorXd newton = distance * models::start<VectorXd>(size);
    const Finding found = assess(quadratic, all(size, 3), all(size, 1) - newton);
    CHECK(found.verdict == Verdict::not_yet);
    REQUIRE(found.step.size() == size);
    // Conjugate gradients leave 1 / 16 of the gradient. The condition is below 5, so that is at
    // most 5 / 256 of the decrease.
    const VectorXd error = found.step - newton;
    CHECK(value_at(quadratic, all(size, 1) + error) - 1 <=
          (value_at(quadratic, all(size, 1) - newton) - 1) * 5 / 256);
    if (size == 2) CHECK(error.norm() <= 1e-6 * newton.norm());
  }
}

TEST_CASE("At a saddle, the stopping test gives a step to a lower point") {
  const Index size = GENERATE(2, 30, 300);
  CAPTURE(size);
  // It curves up along each axis, and down along x₀ = x₁.
  const Objective saddle = [](const VectorXd& x, VectorXd& g) {
    const double a = x[0] - 1;
    const double b = x[1] - 1;
    g[0] = (2 * a) - (4 * b);
    g[1] = (2 * b) - (4 * a);
    return (a * a) + (b * b) - (4 * a * b) + quadratic_from(2, x, g);
  };
  VectorXd start = all(size, 3);
  start[0] = -1;
  const Finding found = assess(saddle, start, all(size, 1), true);
  CHECK(found.verdict == Verdict::saddle);
  CHECK(found.found_lower);
  REQUIRE(found.step.size() == size);
  CHECK(value_at(saddle, all(size, 1) + found.step) < 1);
}

TEST_CASE("The stopping test tells a plateau from an unused variable") {
  const Index size = GENERATE(2, 30, 300);
  CAPTURE(size);
  const Objective fading = [](const VectorXd& x, VectorXd& g) {
    g[0] = -std::exp(-x[0]);
    return std::exp(-x[0]) + quadratic_from(1, x, g);
  };
  const Objective unused = [](const VectorXd& x, VectorXd& g) { return quadratic_from(1, x, g); };
  VectorXd x = all(size, 1);
  x[0] = 100;
  CHECK(assess(fading, all(size, 3), x, true).verdict == Verdict::plateau);
  CHECK(assess(unused, all(size, 3), x, true).verdict == Verdict::minimum);
}

TEST_CASE("The stopping test notices a gradient that the values contradict") {
  const Index size = GENERATE(2, 30, 300);
  CAPTURE(size);
  // The gradient vanishes at all ones, where f has a slope.
  const Objective tilted = [](const VectorXd& x, VectorXd& g) { return x[0] + quadratic(x, g); };
  const Objective reversed = [](const VectorXd& x, VectorXd& g) { return -quadratic(x, g); };
  CHECK(assess(tilted, all(size, 3), all(size, 1), true).verdict == Verdict::wrong_gradient);
  CHECK(assess(reversed, all(size, 3), all(size, 3), true).verdict == Verdict::wrong_gradient);
}

TEST_CASE("The stopping test gives no verdict without the evaluations for it") {
  const Index size = GENERATE(2, 30, 300);
  int calls = 0;
  const Objective counted = [&](const VectorXd& x, VectorXd& g) {
    calls += x[0] == 3 ? 0 : 1;  // the start is not the test's
    return quadratic(x, g);
  };
  const VectorXd x = all(size, 1) + (1e-10 * models::start<VectorXd>(size));
  REQUIRE(assess(counted, all(size, 3), x).verdict == Verdict::minimum);
  const int needed = calls;
  for (const int limit : {1, 2, needed / 2, needed - 1}) {
    CAPTURE(size, limit, needed);
    calls = 0;
    CHECK(assess(counted, all(size, 3), x, false, {.max_evaluations = limit}).verdict ==
          Verdict::out_of_evaluations);
    CHECK(calls <= limit);
  }
}

TEST_CASE("The stopping test leaves out the variables that a bound holds") {
  const Index size = GENERATE(2, 30, 300);
  CAPTURE(size);
  bool stays_inside = true;
  // It falls and curves down in x₀, up to the bound at 4.
  const Objective f = [&](const VectorXd& x, VectorXd& g) {
    for (Index i = 0; i < size; ++i) stays_inside = stays_inside && 0 <= x[i] && x[i] <= 4;
    g[0] = -2 * x[0];
    return quadratic_from(1, x, g) - (x[0] * x[0]);
  };
  VectorXd x = all(size, 1);
  x[0] = 4;
  CHECK(assess(f, all(size, 3), x, false, {.bounds = {0, 4}}).verdict == Verdict::minimum);

  // This bound holds nothing, since f falls away from it.
  x[1] = 0;
  const Finding found = assess(f, all(size, 3), x, false, {.bounds = {0, 4}});
  CHECK(found.verdict == Verdict::not_yet);
  REQUIRE(found.step.size() == size);
  CHECK(found.step[0] == 0);
  CHECK_THAT(found.step[1], WithinAbs(1, 1e-2));
  CHECK(stays_inside);

  CHECK(assess(quadratic, all(size, 3), all(size, 2), false, {.bounds = {2, 4}}).verdict ==
        Verdict::minimum);
}

}  // namespace
}  // namespace stopping_test
