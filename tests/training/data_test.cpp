// What a batch holds, where batches come from, and the average of the weights.

#include <functional>
#include <map>
#include <set>
#include <sstream>

#include "fit.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"

namespace data_test {
namespace {

using descent::Batch;
using descent::Stop;
using Eigen::Index;
using fit::Vector;
using Descent = descent::GradientDescent<Vector>;
using Options = descent::TrainOptions<Vector>;
using Loss = std::function<double(const Vector&, const Batch&, Vector&)>;

struct Hooks {
  std::function<descent::Control(const descent::Iterate<Vector>&)> at_update{};
  std::function<void(const descent::Epoch<Vector>&)> at_epoch{};

  descent::Control operator()(const descent::Iterate<Vector>& at) const {
    return at_update ? at_update(at) : descent::Control::proceed;
  }
  void on_epoch(const descent::Epoch<Vector>& epoch) const {
    if (at_epoch) at_epoch(epoch);
  }
};

descent::TrainResult<Vector> run(const Loss& loss, Index count, const Options& options,
                                 const Hooks& hooks = {},
                                 const descent::StepOptions& step_options = {}, Index size = 1) {
  return descent::train(Descent({.learning_rate = 1}, step_options), loss, Vector::Zero(size),
                        count, options, hooks);
}

void watch_batches(Index count, const Options& options,
                   const std::function<void(const Batch&)>& watch) {
  run([&](const Vector&, const Batch& batch, Vector&) { return watch(batch), 0.0; }, count,
      options);
}

/// x is 1, 2, 3, ... after each update.
double upwards(const Vector& /*x*/, const Batch& /*batch*/, Vector& g) { return g[0] = -1; }

/// Gives lists of targets in turn. An empty one ends an epoch.
struct Lists {
  std::vector<std::vector<double>> lists;
  std::size_t next = 0;

  std::optional<std::vector<double>> operator()() {
    if (next == lists.size()) return std::nullopt;
    const std::vector<double>& list = lists[next++];
    return list.empty() ? std::nullopt : std::optional(list);
  }
};

descent::TrainResult<Vector> run_on(Lists source, const Options& options, std::ostream& log) {
  const auto mean = [](const Vector&, const std::vector<double>& batch, Vector& g) {
    for (const double value : batch) g[0] += value / static_cast<double>(batch.size());
    return g[0];
  };
  return descent::train_on(Descent({.learning_rate = 1}), mean, Vector::Zero(1), source, options,
                           descent::Progress(log));
}

}  // namespace

TEST_CASE("a batch knows its place, and its seed depends on that and the run's seed alone") {
  const auto seeds_of = [](const Options& options) {
    std::vector<std::uint64_t> seeds;
    watch_batches(4, options, [&](const Batch& batch) {
      CHECK(batch.epoch == 1 + (std::ssize(seeds) / 2));
      CHECK(batch.iteration == std::ssize(seeds) / options.accumulate);
      seeds.push_back(batch.seed);
    });
    return seeds;
  };
  const auto seeds = seeds_of({.epochs = 3, .batch_size = 2});
  CHECK(seeds == seeds_of({.epochs = 3, .batch_size = 2, .accumulate = 2, .shuffle = false}));
  std::set<std::uint64_t> distinct(seeds.begin(), seeds.end());
  for (const std::uint64_t seed : seeds_of({.epochs = 3, .batch_size = 2, .seed = 1}))
    distinct.insert(seed);
  CHECK(distinct.size() == 12);
}

TEST_CASE("an unshuffled run keeps no order, and an order that cannot be held is refused") {
  constexpr Index huge = 1'000'000'000'000;
  const Hooks stop_at_once{[](const auto&) { return descent::Control::stop; }};
  CHECK(run(upwards, huge, {.shuffle = false}, stop_at_once).iterations == 1);
  CHECK_REJECTED("turn shuffle off", run(upwards, huge, {}));
  CHECK_REJECTED("smaller batch_size",
                 run(upwards, huge, {.batch_size = descent::full_batch, .shuffle = false}));
}

TEST_CASE("samples are drawn in proportion to their weights") {
  const Vector weights = GENERATE(1e-300, 1.0, 1e307) * Vector{{1, 0, 6, 3, 0}};
  std::map<Index, double> counts;
  watch_batches(5, {.epochs = 4000, .batch_size = 2, .sampling_weights = weights},
                [&](const Batch& batch) {
                  for (const Index sample : batch) ++counts[sample];
                });
  CHECK(counts.size() == 3);
  for (const auto& [sample, share] : {std::pair{0, 0.1}, {2, 0.6}, {3, 0.3}}) {
    CHECK_THAT(counts[sample],
               WithinAbs(20'000 * share, 4 * std::sqrt(20'000 * share * (1 - share))));
  }
  CHECK_REJECTED("each of the 3 samples, but has 2", run(upwards, 3, {.sampling_weights = {1, 2}}));
  CHECK_REJECTED("-1 at index 1", run(upwards, 2, {.sampling_weights = {1, -1}}));
  CHECK_REJECTED("all 0", run(upwards, 2, {.sampling_weights = {0, 0}}));
  CHECK_REJECTED("shuffle is off", run(upwards, 2, {.shuffle = false, .sampling_weights = {1, 2}}));
}

TEST_CASE("the average is corrected for its start, and is what validation and the result see") {
  // With decay 1/2, the iterates 1, 2, 3 have weights 1, 2, 4.
  std::vector<double> validated;
  std::vector<double> seen;
  Options options{.epochs = 3, .average = 0.5};
  options.validation = [&](const Vector& x) { return validated.emplace_back(x[0]); };
  const auto result = run(upwards, 1, options, {.at_epoch = [&](const auto& epoch) {
                            CHECK(epoch.validation == epoch.x[0]);
                            seen.push_back(epoch.x[0]);
                          }});
  REQUIRE(validated.size() == 3);
  CHECK(seen == validated);
  CHECK_THAT(validated[0], WithinRel(1, 1e-15));
  CHECK_THAT(validated[1], WithinRel(5.0 / 3, 1e-15));
  CHECK_THAT(result.x[0], WithinRel(17.0 / 7, 1e-15));
  CHECK_REJECTED("average is 1", run(upwards, 1, {.average = 1}));

  const Loss undefined_at_3 = [](const Vector& x, const Batch& batch, Vector& g) {
    return x[0] < 3 ? upwards(x, batch, g) : support::nan();
  };
  CHECK_THAT(run(undefined_at_3, 1, {.epochs = 9, .average = 0.5}).x[0], WithinRel(5.0 / 3, 1e-15));
}

TEST_CASE("one validation an epoch serves every callback, and the history goes to CSV") {
  std::size_t calls = 0;
  Options options{.epochs = 9};
  options.validation = [&](const Vector&) { return std::vector<double>{5, 2, 3, 4}.at(calls++); };
  descent::History history;
  const auto train = [&] {
    return descent::train(Descent({.learning_rate = 1}), upwards, Vector::Zero(1), 1, options,
                          history, descent::EarlyStopping<Vector>({.patience = 2}),
                          descent::ReduceOnPlateau<Vector>({.factor = 0.5, .patience = 0}));
  };
  CHECK(train().x[0] == 2);
  CHECK(calls == 4);
  std::ostringstream csv;
  history.write_csv(csv);
  CHECK(csv.str() ==
        "epoch,iteration,loss,validation,learning_rate\n1,1,-1,5,1\n2,2,-1,2,1\n3,3,-1,3,1\n4,4,-1,"
        "4,0.5\n");
  options.validation = {};
  CHECK_REJECTED("set `validation`", train());
}

TEST_CASE("an Iterate gives the norm that clipping uses, without frozen and blocked entries") {
  const Loss constant = [](const Vector&, const Batch&, Vector& g) {
    return (g = Vector{{3, 1e6, 4, 99}})[0];
  };
  const Hooks hooks{[](const auto& at) {
    CHECK(at.euclidean_norm() == 5);
    return descent::Control::proceed;
  }};
  const auto result =
      run(constant, 1, {.bounds = {Vector{{-9, 0, -9, 0}}, 9}}, hooks,
          {.clip_norm = 1, .groups = {{.block = {"last", 3, 1}, .frozen = true}}}, 4);
  CHECK(result.x.isApprox(Vector{{-0.6, 0, -0.8, 0}}, 1e-15));
}

TEST_CASE("g arrives zeroed in frozen blocks too, and a NaN is named by its block") {
  const Loss loss = [](const Vector&, const Batch& batch, Vector& g) {
    CHECK(g.isZero(0));
    g.setOnes()[4] = batch.iteration == 2 ? support::nan() : 1;
    return 0.0;
  };
  std::ostringstream text;
  text << run(loss, 1, {.epochs = 9}, {},
              {.groups = {{.block = {"fixed", 0, 1}, .frozen = true}, {{"w", 1, 2, 3}}}}, 7);
  CHECK_THAT(text.str(), ContainsSubstring("index 4 (row 1, column 1 of block \"w\")"));
}

TEST_CASE("train_on runs a source to its end in each epoch, and weights batches by their size") {
  std::ostringstream log;
  const Lists source{{{1, 1, 1, 1}, {6}, {}, {10}, {}}};
  const auto result = run_on(source, {.epochs = 2, .accumulate = 2}, log);
  CHECK(result.stop == Stop::completed);
  CHECK(result.x[0] == Approx(-12).epsilon(1e-15));
  CHECK((result.epochs == 2 && result.iterations == 2 && result.evaluations == 3));
  CHECK_THAT(log.str(), ContainsSubstring("epoch 2 2  loss 10"));

  const auto short_of_data = run_on(source, {.epochs = 3}, log);
  CHECK((short_of_data.stop == Stop::out_of_data && short_of_data.x[0] == -17));
  const auto spoilt = run_on({{{1}, {2}, {support::nan()}}}, {}, log);
  CHECK((spoilt.x[0] == -1 && spoilt.failed.value_or(descent::FailedBatch{}).batch == 3));
}

TEST_CASE("a source with no state writes a checkpoint, but resumes only if told to") {
  const support::Scratch folder;
  std::ostringstream log;
  CHECK(run_on({{{1}, {2}}}, {.checkpoint = folder / "run"}, log).x[0] == -3);
  Vector weights;
  descent::load(folder / "run", weights);
  CHECK(weights[0] == -3);
  Options more{.epochs = 2, .checkpoint = folder / "run"};
  CHECK_THROWS_WITH(run_on({{{4}}}, more, log), ContainsSubstring("no member remember"));
  more.resume_on_new_data = true;
  CHECK(run_on({{{4}}}, more, log).x[0] == -7);
}

TEST_CASE("KeepBest holds a point with its loss over all samples, and not a lucky batch") {
  descent::KeepBest<Vector> best;
  const Options options{.epochs = 3, .batch_size = GENERATE(Index{4}, descent::full_batch)};
  const auto result = descent::train(Descent({.learning_rate = 0.05}), fit::loss, fit::start(),
                                     fit::sample_count, options, best);
  double whole = 0;
  for (Index i = 0; i < fit::sample_count; ++i)
    whole += std::pow(fit::features(i).dot(best.x() - fit::solution()), 2) / 2;
  CHECK_THAT(best.value(), WithinRel(whole / fit::sample_count, 1e-13));
  CHECK(best.iteration() == (options.batch_size == 4 ? result.iterations : 2));
}

TEST_CASE("ReduceOnPlateau refuses Rprop, and makes no change below its epsilon") {
  descent::AnyOptimizer<Vector> optimizer = descent::Rprop<Vector>();
  const auto train = [&] {
    descent::train(optimizer, upwards, Vector::Zero(1), 1, {.epochs = 30},
                   descent::ReduceOnPlateau<Vector>({.patience = 0}));
  };
  CHECK_REJECTED("its own step sizes", train());
  optimizer = Descent({.learning_rate = 1});
  train();
  CHECK_THAT(optimizer.learning_rate(), WithinRel(1e-8, 1e-12));  // as PyTorch's
}

TEST_CASE("entries that a callback freezes stay where they are") {
  using Descent = descent::GradientDescent<Vector>;
  const auto slope = [](const Vector& x, const descent::Batch& /*batch*/, Vector& g) {
    g.setConstant(-1);
    return -x.sum();
  };
  descent::Layout layout;
  const auto first = layout.add("first", 1);
  Descent optimizer({.learning_rate = 1});
  const auto freeze = [&](const descent::Epoch<Vector>& /*epoch*/) {
    optimizer = Descent({.learning_rate = 1}, {.groups = {{.block = first, .frozen = true}}});
  };
  CHECK(descent::train(optimizer, slope, Vector::Zero(2), 3, {.epochs = 2, .batch_size = 1}, freeze)
            .x == Vector{{3, 6}});
}

TEST_CASE("finite differences stay within the bounds of train") {
  const auto loss = [](double x, const descent::Batch& /*batch*/) { return x * std::sqrt(x) - x; };
  const auto result = descent::train(descent::GradientDescent<double>({.learning_rate = 0.5}),
                                     descent::finite_difference(loss, {.threads = GENERATE(1, 2)}),
                                     0.0, 1, {.epochs = 100, .bounds = {0, 1}});
  CHECK(result.stop == descent::Stop::completed);
  CHECK(std::abs(result.x - (4.0 / 9)) < 1e-7);
}

}  // namespace data_test
