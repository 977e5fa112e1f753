// What a checkpoint of `train` may hold, and when it may be resumed.

#include <functional>
#include <sstream>

#include "support/errors.hpp"
#include "support/scratch.hpp"
#include "training/fit.hpp"

namespace safety_test {
namespace {

namespace fs = std::filesystem;
using descent::Batch;
using descent::Control;
using descent::Stop;
using fit::Vector;
using Descent = descent::GradientDescent<Vector>;
using Options = descent::TrainOptions<Vector>;

struct Hooks {
  std::int64_t stop_at = -1;
  std::function<void(const descent::Epoch<Vector>&, Descent&)> after_epoch{};

  Control operator()(const descent::Iterate<Vector>& at) const {
    return at.iteration == stop_at ? Control::stop : Control::proceed;
  }
  void on_epoch(const descent::Epoch<Vector>& epoch, Descent& optimizer) const {
    if (after_epoch) after_epoch(epoch, optimizer);
  }
};

struct Run {
  support::Scratch folder{};
  fs::path file = folder / "run";
  Descent optimizer{{.learning_rate = 0.1}};
  std::function<double(const Vector&, Batch, Vector&)> loss = fit::loss;
  Vector start = fit::start();
  Eigen::Index count = fit::sample_count;
  descent::Validation<Vector> plateau_validation{};

  descent::TrainResult<Vector> operator()(Options options, const Hooks& hooks = {},
                                          bool saves = true) const {
    if (saves) options.checkpoint = file;
    return descent::train(Descent(optimizer), loss, start, count, options, hooks,
                          descent::ReduceOnPlateau<Vector>({.patience = 99}, plateau_validation));
  }
  [[nodiscard]] std::string refusal(const Options& options, const Hooks& hooks = {}) const {
    const std::string before = support::contents_of(file);
    const std::string message =
        support::error_from<descent::CheckpointError>([&] { (*this)(options, hooks); });
    CHECK(support::contents_of(file) == before);
    return message;
  }
  [[nodiscard]] Vector weights() const {
    Vector x;
    descent::load(file, x);
    return x;
  }
};

/// x - log x from 5, where update 29 jumps out of the domain.
Run leaving_the_domain() {
  return {.optimizer = Descent({.learning_rate = descent::schedule::piecewise(0.01, {{29, 50}})}),
          .loss = [](const Vector& x, Batch,
                     Vector& g) { return g[0] = 1 - (1 / x[0]), x[0] - std::log(x[0]); },
          .start = Vector::Constant(1, 5),
          .count = 1};
}

}  // namespace

TEST_CASE("a run that stops on a bad point keeps the last good one, in the file and the result") {
  const Run run = leaving_the_domain();
  const auto stopped =
      GENERATE(true, false) ? run({.epochs = 99}, {.stop_at = 29}) : run({.epochs = 30});
  CHECK(stopped.stop == Stop::non_finite);
  CHECK_THAT(stopped.x[0], WithinAbs(4.769, 5e-4));
  CHECK(run.weights() == stopped.x);
  CHECK(run({.epochs = 99}).x == stopped.x);
}

TEST_CASE(
    "an exception in an epoch's first batch loses neither the epoch nor the last good point") {
  Run run = leaving_the_domain();
  const auto loss = run.loss;
  const std::int64_t fatal_epoch = GENERATE(2, 31);
  run.loss = [&](const Vector& x, Batch batch, Vector& g) {
    return batch.epoch == fatal_epoch ? throw std::runtime_error("no data") : loss(x, batch, g);
  };
  CHECK_THROWS_WITH(run({.epochs = 99}), "no data");
  CHECK(run.weights()[0] > 4.76);

  run.loss = [&](const Vector& x, Batch batch, Vector& g) { return 1 + loss(x, batch, g); };
  CHECK_THAT(run.refusal({.epochs = 99}), ContainsSubstring("other data"));

  run.loss = loss;
  const auto resumed = run({.epochs = 99});
  CHECK(resumed.resumed_iterations == fatal_epoch - 1);
  CHECK(resumed.x == run({.epochs = 99}, {}, false).x);
}

TEST_CASE(
    "a checkpoint of other data or another loss is refused, unless the run is told to go on") {
  Run run;
  run({.epochs = 2}, {.stop_at = GENERATE(5, -1)});
  const std::int64_t epochs = GENERATE(2, 3);
  run.loss = [](const Vector& x, Batch batch, Vector& g) {
    return fit::loss(x + Vector::Constant(3, 1e-6), batch, g);
  };
  CHECK_THAT(run.refusal({.epochs = epochs}), ContainsSubstring("other data or another loss") &&
                                                  ContainsSubstring("resume_on_new_data"));
  CHECK(run({.epochs = epochs, .resume_on_new_data = true}).iterations == 4 * epochs);
}

TEST_CASE("a run that has learnt nothing has not completed, resumed or not") {
  Run run;
  SECTION("the rate is 0") { run.optimizer.set_learning_rate(0); }
  SECTION("only the decay moves x") {
    run.optimizer = Descent({}, {.decoupled_decay = 0.1});
    run.start.setOnes();
    run.loss = [](const Vector& x, Batch, Vector&) { return x.sum(); };
  }
  SECTION("the schedule ended two epochs ago") {
    run.optimizer.set_learning_rate(descent::schedule::cosine(0.1, 8));
    CHECK(run({.epochs = 2}).stop == Stop::completed);
  }
  CHECK(run({.epochs = 4}).stop == Stop::stalled);
  CHECK(run({.epochs = 4}).stop == Stop::stalled);
  CHECK(run({.epochs = 4}, {}, false).stop == Stop::stalled);
}

TEST_CASE("a schedule that a callback has set is restored") {
  namespace schedule = descent::schedule;
  const auto own = [](std::int64_t step) { return 1 / (9.0 + static_cast<double>(step)); };
  const std::vector<descent::LearningRate> schedules{
      schedule::linear(0.2, 0.1, 30),
      schedule::cosine(0.2, 30, 0.01),
      schedule::warmup(12, 0.2),
      schedule::inverse_time(0.2, 0.1),
      schedule::exponential(0.2, 0.5, 7),
      schedule::piecewise(0.1, {{13, 0.3}, {17, 0.2}}),
      schedule::cosine_restarts(0.2, 3, 2, 0.01),
      schedule::one_cycle(0.2, 40, 0.4),
      schedule::warmup_stable_decay(0.2, 10, 3, 20, 0.01),
      own};
  for (const descent::LearningRate& rate : schedules) {
    Hooks hooks{.stop_at = 9, .after_epoch = [&](const auto& epoch, Descent& optimizer) {
                  if (epoch.epoch == 1) optimizer.set_learning_rate(rate);
                }};
    Run run;
    run({.epochs = 5}, hooks);
    hooks.stop_at = -1;
    CHECK(run({.epochs = 5}, hooks).x == run({.epochs = 5}, hooks, false).x);

    const Vector longer = run({.epochs = 6}, hooks, false).x;
    if (&rate == &schedules.back()) {  // the file holds its rates to the end of the run alone
      CHECK_THAT(run.refusal({.epochs = 6}, hooks), ContainsSubstring("only up to step 20"));
      run.optimizer.set_learning_rate(own);
    }
    CHECK(run({.epochs = 6}, hooks).x == longer);
  }
}

TEST_CASE("a finished run writes nothing, so its folder may be read-only") {
  const Run run;
  const auto first = run({.epochs = 2});
  fs::create_directory(run.folder /
                       "run.partial");  // in the way even of a user who may write anywhere
  CHECK(run({.epochs = 2}).x == first.x);
  CHECK_THAT(run.refusal({.epochs = 3}), ContainsSubstring("cannot be written"));
}

TEST_CASE("ReduceOnPlateau cannot resume on another loss than it watched") {
  Run run;
  run({.epochs = 2});
  CHECK_THAT(run.refusal({.epochs = 3, .validation = fit::validation}),
             ContainsSubstring("watches"));
  run.plateau_validation = fit::validation;
  CHECK_THAT(run.refusal({.epochs = 3}), ContainsSubstring("watches"));
}

TEST_CASE("the weights in a file are what the run returned") {
  const Run run;
  const auto result = run({.epochs = 2, .average = GENERATE(0.0, 0.9)});
  CHECK(run.weights() == result.x);
  CHECK_THAT(run.refusal({.epochs = 3, .average = 0.5}), ContainsSubstring("average = 0.5"));

  Descent optimizer = run.optimizer;
  Vector last;
  descent::load(run.file, optimizer, last);
  CHECK(last == run({.epochs = 2}, {}, false).x);
}

}  // namespace safety_test
