// Runs that go on from an earlier one: on new data, or from its result.

#include "support/catch.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"
#include "training/fit.hpp"

namespace continuing_test {
namespace {

using fit::Vector;
using Stopping = descent::EarlyStopping<Vector>;
using Plateau = descent::ReduceOnPlateau<Vector>;

/// Each epoch takes w a tenth of its way to `target`. The validation loss is |w - held_out|.
struct Run {
  double target = 1;
  double held_out = 1;
  descent::GradientDescent<Vector> rule{{.learning_rate = 0.1}};
  Stopping stopping{{.patience = 3}};
  Plateau plateau{{.patience = 4}};
  descent::KeepBest<Vector> best{};
  support::Scratch folder{};

  descent::TrainResult<Vector> operator()(std::int64_t epochs) {
    const auto loss = [this](const Vector& w, descent::Batch /*batch*/, Vector& g) {
      g[0] = w[0] - target;
      return g[0] * g[0] / 2;
    };
    const auto validation = [this](const Vector& w) { return std::abs(w[0] - held_out); };
    return train(rule, loss, Vector::Zero(1), 1,
                 {.epochs = epochs,
                  .checkpoint = folder / "run",
                  .validation = validation,
                  .resume_on_new_data = true},
                 stopping, plateau, best);
  }
};

double after(int epochs, double from, double target) {
  return target + ((from - target) * std::pow(0.9, epochs));
}

TEST_CASE("on new data, no callback compares a loss with those of the old data") {
  Run run;
  const double first = run(20).x[0];
  run.target = run.held_out = 50;
  const auto result = run(30);
  CHECK(result.stop == descent::Stop::completed);
  CHECK_THAT(result.x[0], WithinRel(after(10, first, 50), 1e-12));
  CHECK(run.rule.learning_rate() == 0.1);
  CHECK_THAT(run.best.x()[0], WithinRel(after(9, first, 50), 1e-12));
}

TEST_CASE("a run that stopped early goes on only if its data or its validation is new") {
  Run run{.held_out = after(2, 0, 1)};
  const auto first = run(20);
  REQUIRE(first.epochs == 5);
  CHECK(run(20).epochs == 5);
  SECTION("the old best point still counts") {
    run.target = 2;
    const auto result = run(20);
    CHECK(result.epochs == 8);
    CHECK(result.x == first.x);
  }
  SECTION("its old loss does not") {
    run.held_out = 1;
    CHECK_THAT(run(20).x[0], WithinRel(after(20, 0, 1), 1e-12));
  }
}

TEST_CASE("resume_on_new_data leaves the patience as it is if nothing has changed") {
  Run run{.held_out = after(2, 0, 1)};
  run(4);
  CHECK(run(20).epochs == 5);
}

TEST_CASE("a schedule-free optimizer goes on from the result of train") {
  const descent::ScheduleFreeAdamW<Vector> free({.learning_rate = 0.02});
  descent::AnyOptimizer<Vector> optimizer = free;
  if (GENERATE(false, true)) {
    descent::Layout layout;
    optimizer = descent::Partition<Vector>(free, {{free, {layout.add("first", 1)}}});
  }
  Vector x = fit::start();
  for (int call = 0; call < 50; ++call) {
    x = train(optimizer, fit::loss, x, fit::sample_count, {.batch_size = 10}).x;
  }
  CHECK((x - fit::solution()).norm() < 0.02);
  CHECK(optimizer.steps() == 550);
  CHECK(optimizer.estimate(x) == x);
}

}  // namespace
}  // namespace continuing_test
