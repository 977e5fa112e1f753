#include <algorithm>
#include <functional>
#include <map>
#include <sstream>
#include <vector>

#include "fit.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"

namespace train_test {
namespace {

using descent::Batch;
using descent::Control;
using descent::Stop;
using Eigen::Index;
using fit::Vector;
using Descent = descent::GradientDescent<Vector>;
using Options = descent::TrainOptions<Vector>;
using Batches = std::vector<std::vector<Index>>;
using Loss = std::function<double(const Vector&, Batch, Vector&)>;
using Watcher = std::function<Control(const descent::Iterate<Vector>&)>;

Control look_on(const descent::Iterate<Vector>& /*at*/) { return Control::proceed; }

// One instantiation of train for most tests keeps the build short.
descent::TrainResult<Vector> run(Descent optimizer, const Loss& loss, Index count,
                                 const Options& options, const Watcher& watcher = look_on) {
  return descent::train(optimizer, loss, Vector::Zero(1), count, options, watcher);
}

Descent at_rate(double rate, const descent::StepOptions& options = {}) {
  return Descent({.learning_rate = rate}, options);
}

Batches batches_of(Index count, const Options& options) {
  Batches seen;
  run(
      {},
      [&](const Vector&, Batch batch, Vector&) {
        seen.emplace_back(batch.begin(), batch.end());
        return 0.0;
      },
      count, options);
  return seen;
}

/// Each sample has a fixed loss, which is its gradient too.
Loss per_sample(const std::vector<double>& values) {
  return [values](const Vector&, Batch batch, Vector& g) {
    for (const Index sample : batch) g[0] += values.at(static_cast<std::size_t>(sample));
    return g[0] /= static_cast<double>(batch.size());
  };
}

descent::Validation<Vector> in_turn(const std::vector<double>& losses) {
  return [losses, next = std::size_t{0}](const Vector&) mutable { return losses.at(next++); };
}

}  // namespace

TEST_CASE("train and the rate finder refuse an automatic rate") {
  const Descent optimizer({.learning_rate = descent::automatic});
  CHECK_REJECTED("train: learning_rate = automatic", run(optimizer, per_sample({1}), 1, {}));
  CHECK_REJECTED("find_learning_rate: learning_rate = automatic",
                 descent::find_learning_rate(optimizer, per_sample({1}), Vector::Zero(1), 1));
}

TEST_CASE("an epoch uses every sample once, and its last batch may be short") {
  const Batches seen = batches_of(10, {.epochs = 3, .batch_size = 4});
  REQUIRE(seen.size() == 9);
  for (std::size_t epoch = 0; epoch < 3; ++epoch) {
    std::vector<Index> samples;
    for (std::size_t k = 0; k < 3; ++k) {
      const auto& batch = seen[(3 * epoch) + k];
      CHECK(batch.size() == (k < 2 ? 4U : 2U));
      samples.insert(samples.end(), batch.begin(), batch.end());
    }
    std::sort(samples.begin(), samples.end());
    CHECK(samples == std::vector<Index>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  }
  CHECK(batches_of(10, {.batch_size = 11}).size() == 1);
  CHECK(batches_of(3, {.batch_size = 1, .shuffle = false}) == Batches{{0}, {1}, {2}});
  CHECK(batches_of(3, {.epochs = 0}).empty());
}

TEST_CASE("the order of samples is the documented shuffle of the seed and the epoch") {
  // From a Python transcription of docs/checkpoint-format.md.
  const Batches expected{{0, 5, 8, 7, 4, 9, 2, 1, 3, 6}, {9, 1, 8, 2, 0, 3, 7, 5, 4, 6}};
  CHECK(batches_of(10, {.epochs = 2, .batch_size = descent::full_batch, .seed = 7}) == expected);
  CHECK(batches_of(10, {.batch_size = 5, .seed = 7})[0] ==
        std::vector<Index>(expected[0].begin(), expected[0].begin() + 5));
  CHECK(batches_of(10, {.batch_size = 10, .seed = 8})[0] != expected[1]);
}

TEST_CASE("every order of three samples is about equally likely") {
  std::map<std::vector<Index>, int> counts;
  for (const auto& order : batches_of(3, {.epochs = 6000})) ++counts[order];
  REQUIRE(counts.size() == 6);
  for (const auto& entry : counts) CHECK(std::abs(entry.second - 1000) < 120);  // 4 sigma
}

TEST_CASE("train refuses bad options before it evaluates anything") {
  const auto refuses = [](Index count, const Options& options, const char* cause) {
    CHECK_THROWS_WITH(run({}, nullptr, count, options), ContainsSubstring(cause));
  };
  refuses(10, {.batch_size = 0}, "batch_size is 0");
  refuses(10, {.epochs = -1}, "epochs is -1");
  refuses(10, {.accumulate = 0}, "accumulate is 0");
  refuses(10, {.checkpoint_every = 5}, "no checkpoint is named");
  refuses(10, {.checkpoint = "no such folder/run.ckpt"}, "cannot be written");
  refuses(10, {.bounds = {1, 0}}, "lower must be at most upper");
  refuses(0, {}, "sample_count is 0");
  refuses(-3, {}, "sample_count is -3");
}

TEST_CASE("losses and accumulated gradients are averaged by batch size") {
  const Loss loss = per_sample({1, 1, 1, 1, 6});
  CHECK(run({}, loss, 5, {.batch_size = 4, .shuffle = false}).value == 2);

  const Options both{.batch_size = 4, .accumulate = 2, .shuffle = false};
  const auto result = run(at_rate(1), loss, 5, both);
  CHECK(result.x[0] == Approx(-2).epsilon(1e-15));
  CHECK(result.value == 2);
  CHECK(result.iterations == 1);
  CHECK(result.evaluations == 2);

  SECTION("clipping and decay apply once an update") {
    CHECK(run(at_rate(1, {.clip_norm = 1.5}), loss, 5, both).x[0] == Approx(-1.5).epsilon(1e-15));
    Options twice = both;
    twice.epochs = 2;
    CHECK(run(at_rate(1, {.decoupled_decay = 0.5}), loss, 5, twice).x[0] ==
          Approx(-3).epsilon(1e-15));
  }
}

TEST_CASE("a non-finite batch stops the run at the last good point, and is named") {
  const Loss loss = per_sample({1, 1, 2, 2, support::nan(), 3, 4, 4});
  const auto result = run(at_rate(1), loss, 8, {.epochs = 2, .batch_size = 2, .shuffle = false});
  CHECK(result.stop == Stop::non_finite);
  CHECK(result.x[0] == -1);  // where the last finite batch was evaluated
  CHECK(result.value == 1.5);
  CHECK(result.evaluations == 3);
  std::ostringstream text;
  text << result;
  CHECK_THAT(text.str(), ContainsSubstring("batch 3 of epoch 1 (samples 4, 5)"));

  SECTION("or is skipped and counted") {
    Options options{.epochs = 2, .batch_size = 2, .shuffle = false, .skip_non_finite = true};
    const auto skipping = run(at_rate(1), loss, 8, options);
    CHECK(skipping.stop == Stop::completed);
    CHECK(skipping.x[0] == -14);
    CHECK(skipping.skipped == 2);
    CHECK(skipping.iterations == 6);
    options.accumulate = 2;
    CHECK(run(at_rate(1), loss, 8, options).x[0] == -2 * (1.5 + 4));
  }
  SECTION("but a run that skips everything has not completed") {
    const Options options{.epochs = 3, .skip_non_finite = true};
    CHECK(run({}, per_sample({support::nan()}), 1, options).stop == Stop::non_finite);
  }
  SECTION("and so does a step that would overflow") {
    const auto overflow = run(at_rate(1e300), per_sample({1e300}), 1, {});
    CHECK(overflow.stop == Stop::non_finite);
    CHECK(overflow.x[0] == 0);
  }
}

TEST_CASE("a step out of the loss's domain is taken back, and never reaches the checkpoint") {
  const Loss loss = [](const Vector& x, Batch, Vector& g) {
    g[0] = 1 - (1 / (x[0] + 50));
    return x[0] - std::log(x[0] + 50);
  };
  const support::Scratch folder;
  const auto result = run(at_rate(30), loss, 1, {.epochs = 9, .checkpoint = folder / "run"});
  CHECK(result.stop == Stop::non_finite);
  CHECK(result.x[0] == Approx(-29.4));
  Descent optimizer = at_rate(30);
  Vector saved;
  descent::load(folder / "run", optimizer, saved);
  CHECK(saved == result.x);
}

TEST_CASE("a run in which x never moves has not completed") {
  CHECK(run(at_rate(0), per_sample({1}), 1, {.epochs = 3}).stop == Stop::stalled);
  CHECK(run(at_rate(1), per_sample({0}), 1, {.epochs = 3}).stop == Stop::stalled);
  CHECK(run(at_rate(1), per_sample({1}), 1, {.epochs = 0}).stop == Stop::completed);
}

TEST_CASE("a NaN validation loss is reported as that") {
  const auto ends = [](auto callback) {
    std::ostringstream text;
    text << descent::train(at_rate(1), per_sample({1}), Vector::Zero(1), 1, {.epochs = 9},
                           callback);
    CHECK_THAT(text.str(),
               ContainsSubstring("NaN or infinity in the validation loss after 2 epochs"));
  };
  ends(descent::EarlyStopping<Vector>(in_turn({1, support::nan()})));
  ends(descent::ReduceOnPlateau<Vector>({}, in_turn({1, support::nan()})));
}

TEST_CASE("a callback sees each update before it is made, and can stop the run") {
  std::vector<double> seen;
  const auto result = run(at_rate(1), per_sample({1, 1, 1, 1}), 4, {.epochs = 5, .batch_size = 1},
                          [&](const descent::Iterate<Vector>& at) {
                            CHECK(at.max_iterations == 20);
                            seen.push_back(at.x[0]);
                            return seen.size() == 3 ? Control::stop : Control::proceed;
                          });
  CHECK(seen == std::vector<double>{0, -1, -2});
  CHECK(result.stop == Stop::callback);
  CHECK(result.x[0] == -3);
}

TEST_CASE("train keeps x within its bounds") {
  CHECK(run(at_rate(1), per_sample({1}), 1, {.epochs = 9, .bounds = {-2.5, -1}}).x[0] == -2.5);
  const Descent frozen = at_rate(1, {.groups = {{.block = {"all", 0, 1}, .frozen = true}}});
  CHECK_THROWS_WITH(run(frozen, per_sample({1}), 1, {.bounds = {{1}, {2}}}),
                    ContainsSubstring("frozen but outside"));
}

TEST_CASE("EarlyStopping ends on the best point however the run ends") {
  const auto [epochs, patience, stop] = GENERATE(table<int, int, Stop>(
      {{4, 9, Stop::completed}, {9, 2, Stop::early_stopping}, {9, 9, Stop::callback}}));
  descent::EarlyStopping<Vector> early(in_turn({5, 2, 3, 4}), {.patience = patience});
  const auto halt = [last = stop == Stop::callback](const descent::Epoch<Vector>& epoch) {
    return last && epoch.epoch == 4 ? Control::stop : Control::proceed;
  };
  const auto result = descent::train(at_rate(1), per_sample({1}), Vector::Zero(1), 1,
                                     {.epochs = epochs}, std::ref(early), halt);
  CHECK(result.stop == stop);
  CHECK(result.epochs == 4);
  CHECK(result.x[0] == -2);
  CHECK(early.value() == 2);
}

TEST_CASE("EarlyStopping checks each iterate of minimize, and a small gain is no gain") {
  descent::EarlyStopping<Vector> early(in_turn({5, 2, 3, 1.95}),
                                       {.patience = 2, .min_improvement = 0.1});
  const auto slope = [](const Vector& x, Vector& g) { return g[0] = 1, x[0]; };
  CHECK(descent::minimize(at_rate(1), slope, Vector::Zero(1), {}, early).stop ==
        Stop::early_stopping);
  CHECK(early.x()[0] == -3);
}

TEST_CASE("ReduceOnPlateau gives the rates of PyTorch's ReduceLROnPlateau") {
  descent::ReduceOnPlateau<Vector> plateau({.factor = 0.5, .patience = 1, .min_rate = 0.2},
                                           in_turn({3, 2, 2, 2, 1, 0.99999, 1, 1, 1, 1, 1}));
  std::vector<double> rates;
  std::ostringstream log;
  descent::train(
      at_rate(1), per_sample({1}), Vector::Zero(1), 1, {.epochs = 11}, plateau,
      [&](const auto& at) { rates.push_back(at.learning_rate); }, descent::Progress(log));
  CHECK(rates == std::vector<double>{1, 1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.2, 0.2});
  CHECK_THAT(log.str(), ContainsSubstring("epoch 11 11/11  loss 1"));
}

TEST_CASE("batch, mini-batch and stochastic descent all find a known solution") {
  const Index batch_size = GENERATE(Index{1}, Index{10}, descent::full_batch);
  const auto allocations_in = [&](std::int64_t epochs) {
    return support::count_allocations([&] {
      const auto flat = [](const Vector&, Batch, Vector& g) { return g[0] = 1; };
      run({}, flat, fit::sample_count,
          {.epochs = epochs, .batch_size = batch_size, .accumulate = 2});
    });
  };
  CHECK(allocations_in(5) == allocations_in(1));
  const auto result = descent::train(at_rate(0.3), fit::loss, fit::start(), fit::sample_count,
                                     {.epochs = 200, .batch_size = batch_size});
  CHECK((result.x - fit::solution()).norm() < 1e-10);
}

TEST_CASE("the range test suggests a rate that is stable and quick, and changes nothing") {
  const double curvature = GENERATE(1.0, 1e2, 1e4);
  const auto bowl = [&](const Vector& x, Vector& g) {
    g = curvature * x;
    return curvature * x.squaredNorm() / 2;
  };
  Descent optimizer = at_rate(0.123);
  const auto test = descent::find_learning_rate(optimizer, bowl, Vector::Ones(2));
  // Descent on this bowl is stable below 2 / curvature, and exact at half of that.
  CHECK(test.suggestion.value_or(0) * curvature > 0.02);
  CHECK(test.suggestion.value_or(0) * curvature <= 1);
  CHECK(test.rates.front() == 1e-7);
  CHECK(optimizer.steps() == 0);
  CHECK(optimizer.learning_rate() == 0.123);
}

TEST_CASE("the range test works on noisy batches, and suggests nothing if the loss never falls") {
  const auto suggest = [](const Loss& loss) {
    return descent::find_learning_rate(Descent(), loss, fit::start(), fit::sample_count,
                                       {.batch_size = 8})
        .suggestion;
  };
  const double rate = suggest(fit::loss).value_or(0);
  CHECK(descent::train(at_rate(rate), fit::loss, fit::start(), fit::sample_count,
                       {.epochs = 20, .batch_size = 8})
            .value < 1e-4);

  CHECK_FALSE(suggest([](const Vector& x, Batch batch, Vector& g) {
    const double value = fit::loss(x, batch, g);
    g = -g;
    return value;
  }));
}

TEST_CASE("the range test names bad data, and suggests nothing from it") {
  const Loss spoilt = [](const Vector& x, Batch batch, Vector& g) {
    return std::ranges::count(batch, 77) > 0 ? support::nan() : fit::loss(x, batch, g);
  };
  const auto test = descent::find_learning_rate(Descent({}), spoilt, fit::start(),
                                                fit::sample_count, {.batch_size = 1});
  CHECK_FALSE(test.suggestion);
  CHECK(test.failed.value_or(descent::FailedBatch{}).samples == std::vector<Index>{77});
}

}  // namespace train_test
