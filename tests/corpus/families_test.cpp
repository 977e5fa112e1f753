// The verdicts of LBFGS on the random families, in few variables and in many.

#include "corpus/families.hpp"

#include <descent/derivatives/finite_difference.hpp>
#include <descent/lbfgs.hpp>
#include <functional>

#include "support/catch.hpp"

namespace corpus::families_test {
namespace {

using Eigen::VectorXd;

void check(Family family, int size, unsigned seed, bool by_differences,
           std::int64_t max_evaluations = 0) {
  const Draw drawn = draw(family, size, seed);
  const Problem& problem = drawn.problem;
  const auto view = [](const Numbers& v) { return VectorXd::Map(v.data(), std::ssize(v)); };
  descent::MinimizeOptions<VectorXd> options;
  if (family == Family::limit) options.max_evaluations = 1000;
  if (max_evaluations > 0) options.max_evaluations = max_evaluations;
  if (!problem.lower.empty()) options.bounds = {view(problem.lower), view(problem.upper)};
  const auto f = [&](const VectorXd& x, VectorXd& g) {
    return problem.formula.evaluate(x.data(), g.data());
  };
  VectorXd unused = view(problem.start);
  const auto run = [&](const auto& objective) {
    return descent::minimize(descent::LBFGS<VectorXd>(), objective, view(problem.start), options);
  };
  const auto result =
      by_differences
          ? run(descent::finite_difference([&](const VectorXd& x) { return f(x, unused); }))
          : run(f);
  CAPTURE(problem.name, size, seed, result);
  if (drawn.ceiling) {
    CHECK(result.converged());
    CHECK(result.value < *drawn.ceiling);
  } else {
    CHECK_FALSE(result.converged());
    // Along a valley that bends, the run may reach a limit first.
    if (family != Family::limit) CHECK(result.stop == descent::Stop::plateau);
    if (!drawn.runaway.empty()) CHECK(std::ranges::equal(result.runaway, drawn.runaway));
  }
}

TEST_CASE("Every family gets its true verdict") {
  for (const Family family : families) {
    for (unsigned seed = 0; seed < 4; ++seed) {
      for (const int size : {4, 30, 250}) check(family, size, seed, false);
      check(family, 5, seed, true);
    }
  }
}

TEST_CASE("Separable classes have no minimum, though f rounds to 0 and its differences too") {
  for (unsigned seed = 0; seed < 40; seed += 2) check(Family::softmax, 4, seed, true);
}

TEST_CASE("Every family gets its true verdict in thousands of variables") {
  for (const Family family : families) {
    // These take as many steps as they have variables, several times over.
    const bool is_slow = family == Family::buckling || family == Family::valley;
    check(family, is_slow ? 500 : 4000, 1, false);
  }
}

TEST_CASE("A few variables that run away together are found among hundreds") {
  for (const unsigned seed : {14U, 18U}) check(Family::valley, 300, seed, false);
  for (const unsigned seed : {2U, 18U}) check(Family::limit, 300, seed, false, 6000);
}

TEST_CASE("A few minima like that of x⁴ among thousands take fewer evaluations than variables") {
  check(Family::quartic, 6000, 0, false, 6000);
}

TEST_CASE("An inflection just beyond the Newton step is seen among hundreds of floats") {
  const Draw drawn = draw(Family::inflection, 300, GENERATE(4U, 50U));
  const auto f = [&](const Eigen::VectorXf& x, Eigen::VectorXf& g) {
    return drawn.problem.formula.evaluate(x.data(), g.data());
  };
  const Eigen::VectorXf start = VectorXd::Map(drawn.problem.start.data(), 300).cast<float>();
  CHECK(descent::minimize(descent::LBFGS<Eigen::VectorXf>(), f, start).value < drawn.ceiling);
}

TEST_CASE("Differences confirm no point on a kink that leads further down") {
  for (int k = 0; k < 12; ++k) {
    const std::function f = [&](const VectorXd& x) {
      return ((k + 1) * std::abs(x[1] - (x[0] * x[0]))) + ((1 - x[0]) * (1 - x[0]));
    };
    const VectorXd start = Eigen::Vector2d(-2 * std::sin(k + 1), 2 * std::cos(3 * k));
    const auto result = descent::minimize(descent::LBFGS<VectorXd>(), descent::finite_difference(f),
                                          start, {.max_evaluations = 2000});
    CAPTURE(k, result);
    CHECK((!result.converged() || result.value < 1e-7));
  }
}

}  // namespace
}  // namespace corpus::families_test
