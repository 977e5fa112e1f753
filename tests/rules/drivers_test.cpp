// l1, schedule-free averages and partitions, through minimize and train.

#include <descent/optimizers.hpp>
#include <descent/schedules.hpp>
#include <descent/train.hpp>

#include "rules/catalog.hpp"
#include "support/errors.hpp"
#include "support/logistic.hpp"
#include "support/scratch.hpp"

namespace drivers_test {
namespace {

using Eigen::VectorXd;
using support::same;
using Any = catalog::Any<double>;
using namespace logistic;

const descent::Block intercept{"intercept", features, 1};
const descent::StepOptions lasso{
    .decoupled_decay = 0, .groups = {{.block = intercept, .l1 = 0}}, .l1 = 0.04};

}  // namespace

TEST_CASE("l1 gives scikit-learn's zeros under every rule") {
  const std::map<std::string, double> peaks{{"GradientDescent", 1}, {"DecayedGradientDescent", 3},
                                            {"AdaGrad", 0.5},       {"Adadelta", 10},
                                            {"Prodigy", 1},         {"Muon", 0.02},
                                            {"QuasiHyperbolic", 1}};
  for (const auto& rule : catalog::rules<double>()) {
    INFO("rule " << rule.name);
    constexpr std::int64_t steps = 2000;
    const double peak = peaks.contains(rule.name) ? peaks.at(rule.name) : 0.05;
    Any optimizer = rule.make({.rate = descent::schedule::cosine(peak, steps)}, lasso);
    VectorXd x = start();
    for (VectorXd g = x; optimizer.steps() < steps; optimizer.step(x, g)) full_loss(x, g.setZero());
    check_against_scikit_learn(optimizer.averages() ? optimizer.estimate(x) : x, 1e-3);
  }
}

TEST_CASE("l1 gives scikit-learn's zeros at an automatic rate") {
  Any optimizer(GENERATE("GradientDescent", "Momentum", "Nesterov"), descent::automatic, lasso);
  const auto result = descent::minimize(optimizer, full_loss, start());
  CHECK(result.converged());
  check_against_scikit_learn(result.x, 1e-6);
  CHECK_REJECTED("Partition: learning_rate = automatic", descent::Partition(optimizer, {}));
}

TEST_CASE("the verdict and the gradient norm count l1") {
  Any nesterov = descent::Nesterov<VectorXd>({.learning_rate = 0.3}, lasso);
  const auto result = descent::minimize(nesterov, full_loss, start());
  CHECK(result.converged());
  CHECK(result.gradient_norm < 1e-7);
  check_against_scikit_learn(result.x, 1e-6);
  CHECK_REJECTED("l1 is -1", descent::Nesterov<VectorXd>({}, {.l1 = -1}));

  descent::Partition<VectorXd> parts(
      descent::Nesterov<VectorXd>({.learning_rate = 0.3}),
      {{descent::Momentum<VectorXd>({.learning_rate = 0.2}, {.l1 = 0.04}), {{"w", 0, features}}}});
  const auto by_parts = descent::minimize(parts, full_loss, start());
  CHECK(by_parts.converged());
  check_against_scikit_learn(by_parts.x, 1e-6);
}

TEST_CASE("a schedule-free run validates, returns and serves its average") {
  const support::Scratch folder;
  const descent::Partition<VectorXd> fresh(
      descent::ScheduleFreeAdamW<VectorXd>({.learning_rate = 0.1}),
      {{descent::Nesterov<VectorXd>(), {intercept}}});
  VectorXd validated;
  descent::TrainOptions<VectorXd> options{.epochs = 4, .batch_size = 20};
  options.validation = [&](const VectorXd& x) { return (validated = x).norm(); };
  const auto run = [&] {
    auto optimizer = fresh;
    return descent::train(optimizer, batch_loss, start(), sample_count, options).x;
  };
  const VectorXd unbroken = run();
  CHECK(same(unbroken, validated));

  options.checkpoint = folder / "run";
  options.epochs = 2;
  run();
  options.epochs = 4;
  CHECK(same(run(), unbroken));

  auto optimizer = fresh;
  VectorXd x;
  descent::load(options.checkpoint, optimizer, x);
  CHECK((x - unbroken).norm() > 1e-3);
  CHECK(same(optimizer.estimate(x).head(features), unbroken.head(features)));
  CHECK(x[features] == unbroken[features]);  // Nesterov's estimate is no average
  descent::save(folder / "saved", optimizer, x);
  for (const char* name : {"run", "saved"}) {
    descent::load(folder / name, x);
    CHECK(same(x, unbroken));
  }
}

TEST_CASE("a schedule-free average ends on the bound that holds x, and minimize returns x") {
  Any free = descent::ScheduleFreeAdamW<VectorXd>({.learning_rate = 0.1});
  const descent::MinimizeOptions<VectorXd> options{.max_iterations = 3000, .bounds = {-0.2, 0.3}};
  const auto result = descent::minimize(free, full_loss, start(), options);
  VectorXd g = 0 * start();
  CHECK(result.value == full_loss(result.x, g));

  Any nesterov = descent::Nesterov<VectorXd>({.learning_rate = 0.3});
  const VectorXd expected = descent::minimize(nesterov, full_loss, start(), options).x;
  const VectorXd average = free.estimate(result.x);
  REQUIRE((expected.array() == 0.3).any());
  CHECK(((average.array() == 0.3) == (expected.array() == 0.3)).all());
  CHECK((average - expected).cwiseAbs().maxCoeff() < 1e-3);
}

TEST_CASE("the range test refuses a rule that estimates its own rate") {
  CHECK_REJECTED("its own rate", descent::find_learning_rate(Any(descent::Prodigy<VectorXd>()),
                                                             batch_loss, start(), sample_count));
}

}  // namespace drivers_test
