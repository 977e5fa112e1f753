// learning_rate = descent::automatic.

#include <cmath>
#include <descent/multi_start.hpp>
#include <descent/optimizers.hpp>
#include <descent/schedules.hpp>
#include <functional>

#include "support/errors.hpp"

namespace automatic_test {
namespace {

using descent::automatic;
using descent::Diagnosis;
using descent::Stop;
using Eigen::VectorXd;
using Any = descent::AnyOptimizer<VectorXd>;
using Function = std::function<double(const VectorXd&, VectorXd&)>;

/// Each of the three rules in turn.
Any classic(const descent::StepOptions& options = {}) {
  const int which = GENERATE(0, 1, 2);
  if (which == 0) return descent::GradientDescent<VectorXd>({.learning_rate = automatic}, options);
  if (which == 1) return descent::Momentum<VectorXd>({.learning_rate = automatic}, options);
  return descent::Nesterov<VectorXd>({.learning_rate = automatic}, options);
}

descent::Result<VectorXd> run(Any optimizer, Function f, const VectorXd& start,
                              const descent::MinimizeOptions<VectorXd>& options = {}) {
  return descent::minimize(optimizer, f, start, options);
}

VectorXd vector(std::initializer_list<double> entries) {
  return VectorXd::Map(entries.begin(), std::ssize(entries));
}

double rosenbrock(const VectorXd& x, VectorXd& g) {
  const double valley = x[1] - (x[0] * x[0]);
  g << (-400 * x[0] * valley) - (2 * (1 - x[0])), 200 * valley;
  return (100 * valley * valley) + ((1 - x[0]) * (1 - x[0]));
}

const Eigen::ArrayXd curvatures = Eigen::ArrayXd::LinSpaced(21, 1, 41);
const Eigen::ArrayXd centre = Eigen::ArrayXd::LinSpaced(21, -2, 2.1);

double bowl(const VectorXd& x, VectorXd& g) {
  g = curvatures * (x.array() - centre);
  return (g.array() * (x.array() - centre)).sum() / 2;
}

TEST_CASE("an automatic rate takes the same path at any scale of f") {
  const Any optimizer = classic();
  const auto at_scale = [&](int exponent, std::int64_t max_iterations) {
    const auto f = [factor = std::ldexp(1.0, exponent)](const VectorXd& x, VectorXd& g) {
      const double value = rosenbrock(x, g);
      g *= factor;
      return factor * value;
    };
    return run(optimizer, f, vector({-1.2, 1}), {.max_iterations = max_iterations});
  };
#ifdef __FAST_MATH__
  constexpr int extreme = 400;  // the compiler may regroup a formula so that it squares f
#else
  constexpr int extreme = 600;
#endif
  for (const int exponent : {-extreme, -40, 0, 40, extreme}) {
    CAPTURE(optimizer.name(), exponent);
    CHECK(at_scale(exponent, 40).x == at_scale(0, 40).x);
    const auto result = at_scale(exponent, 10'000);
    CHECK(result.converged());
    CHECK((result.x.array() - 1).abs().maxCoeff() < 1e-5);
  }
}

TEST_CASE("an automatic rate backs away from NaN") {
  int undefined = 0;
  const auto f = [&](const VectorXd& x, VectorXd& g) {
    undefined += x[0] < 0 ? 1 : 0;
    g[0] = 1 - (1e-3 / x[0]);
    return x[0] - (1e-3 * std::log(x[0]));
  };
  const auto result = run(classic(), f, vector({50}));
  CHECK(undefined > 0);
  CHECK(result.converged());
  CHECK(std::abs(result.x[0] - 1e-3) < 1e-6);
  CHECK(run(classic(), f, vector({-1})).stop == Stop::non_finite);
}

TEST_CASE("an automatic rate reaches the closed form under bounds, l1, l2 and groups") {
  const double l1 = GENERATE(0, 12);
  const double limit = GENERATE(0.75, 100);
  const descent::StepOptions options{.l2 = 3,
                                     .groups = {{.block = {"frozen", 0, 2}, .frozen = true},
                                                {.block = {"slow", 17, 3}, .rate_scale = 0.25}},
                                     .l1 = l1};
  const auto f = [&](const VectorXd& x, VectorXd& g) {
    REQUIRE(x.cwiseAbs().maxCoeff() <= limit);
    const double value = bowl(x, g);
    g[0] = std::nan("");
    return value;
  };
  const auto result =
      run(classic(options), f, VectorXd::Constant(21, 0.5), {.bounds = {-limit, limit}});
  const Eigen::ArrayXd pull = curvatures * centre;
  Eigen::ArrayXd expected =
      (pull.sign() * (pull.abs() - l1).max(0) / (curvatures + 3)).max(-limit).min(limit);
  expected.head(2) = 0.5;
  CHECK(result.converged());
  CHECK((result.x.array() - expected).abs().maxCoeff() < 1e-6);
  CHECK(((result.x.array() == 0) == (expected == 0)).all());
  VectorXd g = result.x;
  CHECK(result.value == bowl(result.x, g));
}

TEST_CASE("an automatic rate keeps to the limits and to a tolerance") {
  const Any optimizer = classic();
  const VectorXd start = vector({-1.2, 1});
  for (std::int64_t most = 1; most < 40; ++most) {
    const auto result = run(optimizer, rosenbrock, start, {.max_evaluations = most});
    CHECK(result.stop == Stop::max_evaluations);
    CHECK(result.evaluations == most);
    CHECK_THAT(std::string(result.advice), !ContainsSubstring("rate"));
  }
  const auto result = run(optimizer, rosenbrock, start, {.gradient_tolerance = 1e-11});
  CHECK(result.converged());
  CHECK(result.gradient_norm <= 1e-11);
  CHECK(run(optimizer, rosenbrock, vector({1, 1})).converged());
  CHECK(run(optimizer, rosenbrock, vector({1, 1}), {.gradient_tolerance = 0}).converged());
}

TEST_CASE("a run at an automatic rate names what is wrong with the objective") {
  const Any optimizer = classic();
  const auto diagnosis = [&](const Function& f) {
    const auto result = run(optimizer, f, VectorXd::Ones(21));
    CHECK_FALSE(result.converged());
    return result.diagnosis;
  };
  CHECK(diagnosis([](const VectorXd& x, VectorXd& g) { return -bowl(x, g); }) ==
        Diagnosis::wrong_gradient);
  CHECK(diagnosis([](const VectorXd& x, VectorXd& g) { return g.setOnes().dot(x); }) ==
        Diagnosis::unbounded);
  const int first_call = GENERATE(0, 1000, 2000, 3000);
  const auto noisy = [calls = first_call](const VectorXd& x, VectorXd& g) mutable {
    g = x.array() + (0.01 * std::cos(++calls));
    return (x.squaredNorm() / 2) + (0.01 * std::sin(calls * 1e3));
  };
  CHECK(diagnosis(noisy) == Diagnosis::noisy);
}

TEST_CASE("an automatic rate works in multi_start") {
  Any optimizer = descent::Nesterov<VectorXd>();
  optimizer.set_learning_rate(automatic);
  const VectorXd x = vector({0, 0});
  for (const auto& result : descent::multi_start(optimizer, Function(rosenbrock),
                                                 {x, vector({-3, 5})}, {.threads = 2})) {
    CHECK(result.converged());
  }
}

TEST_CASE("where an automatic rate cannot work, the error names what to use") {
  Any optimizer = descent::Momentum<VectorXd>({.learning_rate = automatic});
  VectorXd x = vector({1, 2});
  CHECK_REJECTED(
      "step: learning_rate = automatic works only with GradientDescent, Momentum or "
      "Nesterov passed to minimize. Here give a number or a schedule, or use Prodigy",
      optimizer.step(x, x));
  CHECK(x == vector({1, 2}));
  CHECK_REJECTED("Adam: learning_rate = automatic",
                 descent::Adam<double>({.learning_rate = automatic}));
  CHECK_REJECTED("Decayed", descent::DecayedGradientDescent<double>().set_learning_rate(automatic));
  CHECK_REJECTED("warmup: learning_rate = automatic", descent::schedule::warmup(5, automatic));
  CHECK_REJECTED("scale_learning_rate: learning_rate = automatic",
                 optimizer.scale_learning_rate(2));
  CHECK_REJECTED("use l2", run(classic({.decoupled_decay = 0.1}), rosenbrock, x));
  CHECK_REJECTED("leave out clip_norm", run(classic({.clip_norm = 1}), rosenbrock, x));
}

}  // namespace

}  // namespace automatic_test
