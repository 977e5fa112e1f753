#include <sstream>

#include "fitting/constrained.hpp"
#include "support/errors.hpp"

namespace constraints_test {

using namespace fitting;
using namespace descent::constraint;
using descent::Stop;
using descent::subject_to;

namespace {

using Problem = descent::Constrained<Scalar, Scalar, Scalar>;

Scalar times(double factor, const Scalar& f) {
  return [=](const VectorXd& x, VectorXd& g) {
    const double value = f(x, g);
    g *= factor;
    return factor * value;
  };
}

const VectorXd origin = vector({0, 0});
const Scalar sum = linear(vector({1, 1}));
const Scalar first = linear(vector({1, 0}));
const Scalar radius_squared = distance_from(origin);

// Problem 71 of Hock and Schittkowski, with their solution and the multipliers of SciPy's SLSQP.
const auto cost = [](const auto& x) { return (x[0] * x[3] * (x[0] + x[1] + x[2])) + x[2]; };
const auto volume = [](const auto& x) { return x[0] * x[1] * x[2] * x[3]; };
const VectorXd start71 = vector({1, 5, 5, 1});

void check_problem71(const descent::ConstrainedResult<VectorXd>& result) {
  CHECK((result.converged() && result.feasible));
  CHECK(error(result.x, {1, 4.7429996, 3.8211500, 1.3794083}) < 1e-6);
  CHECK_THAT(result.value, WithinRel(17.0140173, 1e-7));
  CHECK(error(result.multipliers, {-0.1614686, 0.5522937}) < 1e-5);
  CHECK(error(result.constraints, {40, 25}) < 1e-8);
  CHECK(result.violation < 1e-6);
}

}  // namespace

TEST_CASE("constraints come single or as a vector, with any kind of derivative") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs);
  CAPTURE(method);
  const auto squares = distance_from(VectorXd::Zero(4));
  check_problem71(solve(method,
                        subject_to(Scalar(descent::autodiff(cost)), equal_to(squares, 40),
                                   at_least(Scalar(descent::autodiff(volume)), 25)),
                        start71, {.bounds = {1, 5}}));

  const auto both = descent::finite_difference([](const VectorXd& x) {
    CHECK((x.minCoeff() >= 1 && x.maxCoeff() <= 5));
    return Eigen::Vector2d(x.squaredNorm(), volume(x));
  });
  int calls = 0;
  const auto problem =
      subject_to(descent::finite_difference([&](const VectorXd& x) { return ++calls, cost(x); }),
                 between(both, vector({40, 25}), vector({40, support::infinity()})));
  const auto result = solve(method, problem, start71, {.bounds = {1, 5}});
  check_problem71(result);
  CHECK(result.calls == calls);
}

TEST_CASE("a multiplier is the slope of the least f in the limit, in any units") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs);
  CAPTURE(method);
  const double f_unit = GENERATE(1e-9, 1.0, 1e9);
  const double c_unit = GENERATE(1e-9, 1e9);
  // The least x + y within a radius of √b is -√(2b).
  const auto result =
      solve(method,
            subject_to(times(f_unit, sum), at_most(times(c_unit, radius_squared), 2 * c_unit),
                       at_least(first, -5)),
            vector({3, 1}));
  CHECK(result.converged());
  CHECK(error(result.x, {-1, -1}) < 1e-6);
  CHECK_THAT(result.multipliers[0], WithinRel(-0.5 * f_unit / c_unit, 1e-5));
  CHECK(result.multipliers[1] == 0);
}

TEST_CASE("constraints that cannot be met end as infeasible") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs);
  CAPTURE(method);
  const Scalar f = distance_from(vector({3, 1}));
  const double gap = GENERATE(1.0, 1e-6);
  const std::array problems{
      subject_to(f, at_least(sum, 1 + gap), at_most(sum, 1)),
      subject_to(f, equal_to(radius_squared, -gap), at_most(sum, 9)),
      subject_to(f, at_most(radius_squared, 1), at_least(first, 1 + gap)),
      subject_to(f, at_least(sum, 8 + gap), at_least(first, 0)),  // outside the bounds
      subject_to(f, equal_to(linear(origin), gap), at_least(first, 0))};
  for (const Problem& problem : problems) {
    CAPTURE(gap, &problem - problems.data());
    const auto result = solve(method, problem, vector({2, 2}), {.bounds = {-4, 4}});
    CHECK(result.stop == Stop::infeasible);
    CHECK((!result.feasible && result.violation > gap / 4));
    CHECK_FALSE(support::finite(result.multipliers[0]));
  }
  std::ostringstream out;
  out << solve(method, problems[3], origin, {.bounds = {-4, 3}});
  CHECK_THAT(out.str(), ContainsSubstring("Constraint 0 misses its limit by"));
}

TEST_CASE("hard but feasible constraints are met") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs);
  CAPTURE(method);
  const auto loose = at_most(first, 100);
  // At the start the gradients of both f and the constraint are 0.
  const auto ring =
      solve(method, subject_to(radius_squared, equal_to(radius_squared, 4), loose), origin);
  CHECK(ring.converged());
  CHECK_THAT(ring.value, WithinRel(4.0, 1e-7));

  const auto twice =
      solve(method, subject_to(radius_squared, equal_to(sum, 2), equal_to(sum, 2)), origin);
  CHECK(twice.converged());
  CHECK_THAT(twice.multipliers.sum(), WithinRel(2.0, 1e-6));

  // No quadratic penalty bounds this from below.
  const Scalar cliff = [](const VectorXd& x, VectorXd& g) {
    g << -std::exp(x[0]), 2 * x[1];
    return (x[1] * x[1]) - std::exp(x[0]);
  };
  const auto edge = solve(method, subject_to(cliff, at_most(first, 12), loose), vector({0.1, 1}));
  CHECK(edge.converged());
  CHECK_THAT(edge.x[0], WithinRel(12.0, 1e-7));

  // Only a constraint depends on y.
  const Scalar in_x = [](const VectorXd& x, VectorXd& g) {
    return g[0] = std::sinh(x[0]), std::cosh(x[0]);
  };
  CHECK(solve(method, subject_to(in_x, at_least(linear(vector({0, 1})), 3), loose), vector({1, 1}))
            .converged());
}

TEST_CASE("first-order optimizers meet constraints, and say when they cannot") {
  const char* name = GENERATE("GradientDescent", "Nesterov", "Adam");
  CAPTURE(name);
  const auto run = [&](double least) {
    descent::AnyOptimizer<VectorXd> optimizer(name, 0.05);
    const Problem problem = subject_to(distance_from(vector({3, 1})), at_most(radius_squared, 2),
                                       at_least(linear(vector({0, 1})), least));
    return descent::minimize(optimizer, problem, vector({2, 2}));
  };
  const auto result = run(1);
  CHECK(result.converged());
  CHECK(error(result.x, {1, 1}) < 1e-6);
  CHECK(error(result.multipliers, {-2, 4}) < 1e-4);
  CHECK(run(2).stop == Stop::infeasible);
}

TEST_CASE("an optimizer's penalties and frozen entries hold under constraints") {
  const Problem problem =
      subject_to(distance_from(vector({3, 1})), equal_to(sum, 1), at_most(first, 9));
  const auto run = [&](descent::StepOptions options) {
    descent::AnyOptimizer<VectorXd> optimizer("Nesterov", 0.02, std::move(options));
    return descent::minimize(optimizer, problem, vector({2, 2}));
  };
  // On the line, l2 adds |x|² / 2, which takes a third off the distance of x from (0.5, 0.5).
  const auto ridge = run({.l2 = 1});
  CHECK(ridge.converged());
  CHECK(error(ridge.x, {7.0 / 6, -1.0 / 6}) < 1e-5);
  const auto lasso = run({.l1 = 2});
  CHECK(lasso.converged());
  CHECK((lasso.x - vector({1, 0})).norm() < 1e-6);
  const auto frozen = run({.groups = {{.block = descent::Block{"y", 1, 1}, .frozen = true}}});
  CHECK(error(frozen.x, {-1, 2}) < 1e-6);
}

TEST_CASE("a rule that hovers meets its constraints as a schedule lowers its rate") {
  descent::AnyOptimizer<VectorXd> optimizer(GENERATE("RMSProp", "Lion"),
                                            descent::schedule::cosine(0.01, 8000));
  const Problem problem = subject_to(distance_from(vector({3, 1})), at_most(radius_squared, 2),
                                     at_least(linear(vector({0, 1})), 1));
  CHECK(error(descent::minimize(optimizer, problem, vector({2, 2})).x, {1, 1}) < 1e-3);
}

TEST_CASE("a constrained run has the limits and callbacks of minimize") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs);
  CAPTURE(method);
  int calls = 0;
  const Scalar counted = [&](const VectorXd& x, VectorXd& g) {
    return ++calls, radius_squared(x, g);
  };
  const Problem problem = subject_to(sum, at_most(counted, GENERATE(2, -1)), at_least(first, -5));
  for (const int limit : {1, 2, 5, method == Method::sqp ? 7 : 17}) {
    calls = 0;
    const auto result = solve(method, problem, vector({3, 1}), {.max_evaluations = limit});
    CHECK((result.stop == Stop::max_evaluations && calls == limit && result.evaluations == limit));
    CHECK(result.constraints[0] == result.x.squaredNorm());
  }
  const auto stop = [](const descent::Iterate<VectorXd>& at) {
    CHECK(at.value == at.x.sum());
    return at.iteration == 3 ? descent::Control::stop : descent::Control::proceed;
  };
  CHECK(descent::minimize(descent::SQP<VectorXd>(), problem, vector({3, 1}), {}, stop).stop ==
        Stop::callback);
  CHECK(descent::minimize(descent::LBFGS<VectorXd>(), problem, vector({3, 1}), {}, stop).stop ==
        Stop::callback);
}

TEST_CASE("minimize keeps fixed entries, with constraints and without") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs);
  CAPTURE(method);
  const VectorXd start = vector({0.6, 0});
  const Scalar f = distance_from(vector({2, 3}));
  const auto plain = descent::minimize(descent::LBFGS<VectorXd>(), f, start, {.fixed = {0}});
  CHECK((plain.converged() && plain.x[0] == 0.6));
  CHECK_THAT(plain.x[1], WithinAbs(3, 1e-6));
  std::ostringstream text;
  text << plain;
  CHECK_THAT(text.str(), ContainsSubstring("x[0] is fixed."));

  const Problem in_circle = subject_to(f, at_most(radius_squared, 1), at_most(sum, 9));
  const auto result = solve(method, in_circle, start, {.fixed = {0}});
  CHECK((result.converged() && result.x[0] == 0.6));
  CHECK_THAT(result.x[1], WithinAbs(0.8, 1e-6));
  CHECK_REJECTED("x[0] is fixed at 0.6",
                 solve(method, in_circle, start, {.bounds = {1, 2}, .fixed = {0}}));
}

TEST_CASE("multi_start puts feasible ends first") {
  // x³ - 3x has a local maximum of 2 at -1, and reaches 18 only at 3.
  const Scalar cubic = [](const VectorXd& x, VectorXd& g) {
    g[0] = 3 * ((x[0] * x[0]) - 1);
    return x[0] * ((x[0] * x[0]) - 3);
  };
  const Scalar x = linear(vector({1}));
  const Problem problem = subject_to(x, at_least(cubic, 18), at_most(x, 100));
  const auto ends =
      descent::multi_start(descent::LBFGS<VectorXd>(), problem, {vector({-1.1}), vector({5})});
  CHECK(error(ends[0].x, {3}) < 1e-7);
  CHECK(ends[1].stop == Stop::infeasible);
}

TEST_CASE("mistakes in constraints are named") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs);
  CAPTURE(method);
  const auto loose = at_most(first, 1);
  CHECK_REJECTED("constraint 1 are 2 and 1",
                 solve(method, subject_to(sum, loose, between(sum, 2, 1)), origin));
  CHECK_REJECTED("1 values, but 2 limits",
                 solve(method, subject_to(sum, loose, equal_to(sum, origin)), origin));
  const auto result =
      solve(method, subject_to(sum, loose, at_most(times(support::nan(), sum), 1)), origin);
  CHECK((result.stop == Stop::non_finite && result.most_violated == 1));
}

}  // namespace constraints_test
