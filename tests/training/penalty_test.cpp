// l1 and l2 under mini-batches. tests/rules has the optimum under every rule.

#include <functional>
#include <numeric>
#include <sstream>

#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"
#include "words.hpp"

namespace penalty_test {
namespace {

using descent::Batch;
using Eigen::Index;
using support::same;
using words::Vector;
using Gradient = descent::SparseGradient<Vector>;
using Options = descent::TrainOptions<Vector>;
using Descent = descent::GradientDescent<Vector>;
using AdaGrad = descent::AdaGrad<Vector>;
using Loss = std::function<double(const Vector&, const Batch&, Gradient&)>;
using Watcher = std::function<void(const descent::Iterate<Vector>&)>;

constexpr Index untouched = words::size - 1;

double sparse_loss(const Vector& x, const Batch& batch, Gradient& g) {
  return words::loss(x, batch, [&](Index i, double value) { g.add(i, value); });
}

double dense_loss(const Vector& x, Batch batch, Vector& g) {
  return words::loss(x, batch, [&](Index i, double value) { g[i] += value; });
}

/// Of 100 samples, the first has the loss (w - 1)² / 2, and the others do not touch w.
double rare_loss(const Vector& x, const Batch& batch, Gradient& g) {
  if (std::find(batch.begin(), batch.end(), 0) == batch.end()) return 0;
  const double share = 1 / static_cast<double>(batch.size());
  g.add(0, share * (x[0] - 1));
  return share * (x[0] - 1) * (x[0] - 1) / 2;
}

Vector run(
    Descent& optimizer, const Loss& loss, const Vector& start, Index samples,
    const Options& options, const Watcher& watcher = [](const auto&) {}) {
  return descent::train(optimizer, loss, start, samples, options, watcher).x;
}

Descent elastic() { return Descent({.learning_rate = 0.1}, {.l2 = 0.05, .l1 = 0.02}); }

/// The sparse loss, with a state.
struct Counting {
  std::int64_t calls = 0;

  double operator()(const Vector& x, const Batch& batch, Gradient& g) {
    return ++calls, sparse_loss(x, batch, g);
  }
  void remember(const descent::StateVisitor& keep) { keep(calls); }
};

descent::TrainResult<Vector> run_counting(Counting& loss, const Options& options,
                                          double rate = 0.2) {
  return descent::train(AdaGrad({.learning_rate = rate}, {.l2 = 0.05, .l1 = 0.02}), loss,
                        words::start(), words::sample_count, options,
                        descent::EarlyStopping<Vector>({.patience = 1000}));
}

std::string bytes_of(const Descent& optimizer, const Vector& x) {
  std::ostringstream out;
  descent::save(out, optimizer, x);
  return out.str();
}

}  // namespace

// The mean loss is (w - 1)² / 200, so the optimum is max(0, 0.01 - l1) / (0.01 + l2).
TEST_CASE("a rare feature gets the penalty of every update, at any batch size") {
  const auto [l1, l2] = GENERATE(table<double, double>({{0.02, 0}, {0, 0.01}, {0.004, 0.005}}));
  const Index batch_size = GENERATE(1, 10, 100);
  constexpr std::int64_t epochs = 100;
  const auto rate =
      descent::schedule::cosine(0.2 * static_cast<double>(batch_size), epochs * 100 / batch_size);
  Descent optimizer({.learning_rate = rate}, {.l2 = l2, .l1 = l1});
  const double w = run(optimizer, rare_loss, Vector::Ones(1), 100,
                       {.epochs = epochs, .batch_size = batch_size})[0];
  CHECK_THAT(w, WithinRel(std::max(0.0, 0.01 - l1) / (0.01 + l2), 0.02));
}

TEST_CASE("a bound on each entry gives the same run as one bound on all") {
  const auto end_within = [](const descent::Bounds<Vector>& bounds) {
    Descent optimizer = elastic();
    return run(optimizer, sparse_loss, words::start(), words::sample_count,
               {.epochs = 5, .batch_size = 3, .bounds = bounds});
  };
  const Vector x = end_within({-0.25, 0.75});
  CHECK(x.minCoeff() == -0.25);
  CHECK(same(
      x, end_within({Vector::Constant(words::size, -0.25), Vector::Constant(words::size, 0.75)})));
}

TEST_CASE("l2 that has built up over a long gap does not overshoot") {
  Descent optimizer({.learning_rate = 0.5}, {.l2 = 0.2});  // rate · gap · l2 is 10
  double seen = 0;
  run(optimizer, rare_loss, Vector::Ones(1), 100, {.epochs = 20, .batch_size = 1, .shuffle = false},
      [&](const auto& at) { seen = at.x[0]; });
  CHECK_THAT(seen, WithinRel(0.01 / 0.21, 1e-9));
}

TEST_CASE("an entry that no sample touches follows its penalty alone") {
  const descent::Block last{"last", untouched, 1};
  const auto end_with = [&](const descent::Group& group,
                            const descent::Bounds<Vector>& bounds = {}) {
    // The rates of the 80 updates add up to 4.05.
    Descent optimizer({.learning_rate = descent::schedule::linear(0.1, 0, 80)},
                      {.groups = {group}, .l1 = 0.02});
    return run(optimizer, sparse_loss, words::start(), words::sample_count,
               {.epochs = 2, .batch_size = 1, .bounds = bounds})[untouched];
  };
  CHECK_THAT(end_with({.block = last}), WithinRel(0.5 - (0.02 * 4.05), 1e-12));
  CHECK_THAT(end_with({.block = last, .rate_scale = 2, .l2 = 0.1, .l1 = 0}),
             WithinRel(0.5 * std::exp(-2 * 0.1 * 4.05), 1e-12));
  CHECK(end_with({.block = last, .l1 = 0.2}) == 0);
  CHECK(end_with({.block = last, .l1 = 0.2}, {0.25, 1}) == 0.25);
  CHECK(end_with({.block = last, .l1 = 0}) == 0.5);
  CHECK(end_with({.block = last, .frozen = true}) == 0.5);
}

TEST_CASE("callbacks, validation, the checkpoint and the result see settled weights") {
  const support::Scratch folder;
  const double average = GENERATE(0.0, 0.5);
  const Index batch_size = GENERATE(2, 40);
  Options options{.epochs = 3, .batch_size = batch_size, .average = average};
  Descent unwatched = elastic();
  const Vector expected = run(unwatched, sparse_loss, words::start(), words::sample_count, options);
  // dx/dt = -0.05 x - 0.02, for 0.1 an update.
  const auto after = [](Index updates) {
    return (0.9 * std::exp(-0.005 * static_cast<double>(updates))) - 0.4;
  };
  CHECK_THAT(expected[untouched], WithinRel(after(120 / batch_size), 1e-12));

  Vector validated;
  options.checkpoint = folder / "run";
  options.checkpoint_every = 7;
  options.validation = [&](const Vector& x) { return validated = x, 0.0; };
  Descent optimizer = elastic();
  descent::Trace<Vector> trace;
  const Watcher watcher = [&](const descent::Iterate<Vector>& at) {
    CHECK_THAT(at.settled_x()[untouched], WithinRel(after(at.iteration), 1e-12));
    CHECK(same(at.settled_x(), at.covers_all_samples ? at.x : optimizer.settled(at.x)));
    trace(at);
    CHECK(same(trace.points().back().x, at.settled_x()));
  };
  CHECK(same(run(optimizer, sparse_loss, words::start(), words::sample_count, options, watcher),
             expected));
  CHECK(same(validated, expected));
  Vector served;
  descent::load(folder / "run", served);
  CHECK(same(served, expected));
}

TEST_CASE("a second run does not pay the penalty of the first again") {
  Descent optimizer({.learning_rate = 0.1}, {.l2 = 0.05});
  Vector x = words::start();
  for (int k = 0; k < 3; ++k)
    x = run(optimizer, sparse_loss, x, words::sample_count, {.batch_size = 1});
  CHECK_THAT(x[untouched], WithinRel(0.5 * std::exp(-0.005 * 120), 1e-12));
  CHECK(same(optimizer.settled(x), x));
}

TEST_CASE("a loop over lazy_step ends where train does") {
  const Options options{.epochs = 3, .batch_size = 1, .shuffle = false};
  Descent trained = elastic();
  Descent optimizer = elastic();
  Vector x = words::start();
  SECTION("on a sparse gradient") {
    words::step_until(120, optimizer, x);
    const Vector expected = run(trained, sparse_loss, words::start(), words::sample_count, options);
    CHECK(same(optimizer.settled(x), expected));
    std::istringstream file(bytes_of(optimizer, x));
    descent::load(file, x);
    CHECK(same(x, expected));
  }
  SECTION("on a dense one") {
    for (Vector g = x; optimizer.steps() < 120; optimizer.lazy_step(x, g)) {
      const std::array batch{static_cast<Index>(optimizer.steps() % words::sample_count)};
      dense_loss(x, Batch(batch), g.setZero());
    }
    CHECK(same(
        x, descent::train(trained, dense_loss, words::start(), words::sample_count, options).x));
  }
}

TEST_CASE("a refused lazy step leaves the owed penalty as it was") {
  Descent optimizer = elastic();
  Vector x = words::start();
  words::step_until(9, optimizer, x);
  optimizer.set_learning_rate(1e10);
  const std::string before = bytes_of(optimizer, x);
  Gradient g(x);
  g.add(0, 1);
  g.add(3, GENERATE(support::nan(), 1e308) * (x[3] > 0 ? -1 : 1));  // away from 0
  CHECK_THAT(support::error_from<descent::NonFiniteGradient>([&] { optimizer.lazy_step(x, g); }),
             ContainsSubstring("index 3"));
  CHECK(bytes_of(optimizer, x) == before);
}

TEST_CASE("a run with a penalty resumes to the bit") {
  const support::Scratch folder;
  const auto check = [&](const auto& train) {
    Options options{.epochs = 4, .batch_size = 3, .accumulate = 2, .average = GENERATE(0.0, 0.9)};
    const Vector unbroken = train(options);
    options.checkpoint = folder / "run";
    for (options.epochs = 1; options.epochs < 4; ++options.epochs) train(options);
    CHECK(same(train(options), unbroken));
    CHECK(same(train(options), unbroken));  // from the finished file
  };
  Descent optimizer = elastic();
  SECTION("sparse") {
    check([&](const Options& options) {
      return run(optimizer = elastic(), sparse_loss, words::start(), words::sample_count, options);
    });
  }
  SECTION("dense") {
    check([&](const Options& options) {
      return descent::train(optimizer = elastic(), dense_loss, words::start(), words::sample_count,
                            options)
          .x;
    });
  }
}

TEST_CASE("files from before the cumulative penalty resume, and owe nothing for their past") {
  const std::filesystem::path here = DESCENT_SOURCE_DIR "/tests/training";
  SECTION("version 1, which had lazy steps but no sparse losses") {
    AdaGrad optimizer({.learning_rate = 0.2}, {.l2 = 0.05});
    Vector x;
    descent::load(here / "version1_lazy.ckpt", optimizer, x);
    CHECK(x[0] == -0.5301408410691878);  // as that release printed it
    CHECK(same(optimizer.settled(x), x));
    words::step_until(4000, optimizer, x);

    // The normal equations of the ridge regression.
    Eigen::MatrixXd hessian = 0.05 * Eigen::MatrixXd::Identity(words::size, words::size);
    Vector pull = Vector::Zero(words::size);
    for (Index i = 0; i < words::sample_count; ++i) {
      const words::Sample sample = words::sample(i);
      for (const Index a : sample.words) {
        pull[a] += sample.target / words::sample_count;
        for (const Index b : sample.words) hessian(a, b) += 1.0 / words::sample_count;
      }
    }
    CHECK((hessian.lazyProduct(optimizer.settled(x)) - pull).cwiseAbs().maxCoeff() < 5e-3);
  }
  SECTION("version 2") {
    const support::Scratch folder;
    std::filesystem::copy_file(here / "version2_sparse.ckpt", folder / "run");
    Options options{.epochs = 2,
                    .batch_size = 2,
                    .checkpoint = folder / "run",
                    .validation = [](const Vector& x) { return x[untouched] - 1; }};
    Counting loss;
    const Vector saved = run_counting(loss, options).x;
    CHECK(saved[0] == -0.38701805057395905);  // as that release printed it
    CHECK(saved[untouched] == 0.5);
    CHECK(loss.calls == 40);
    options.epochs = 4;
    const auto resumed = run_counting(loss, options);
    CHECK(resumed.resumed_iterations == 40);
    CHECK(resumed.x[untouched] == 0);
  }
}

TEST_CASE("EarlyStopping leaves the loss's state as it was at the best point") {
  const support::Scratch folder;
  const double rate = GENERATE(0.2, 0.0);  // at 0, only the state tells the epochs apart
  Counting loss;
  Options options{.epochs = 5, .batch_size = 2, .validation = [&](const Vector& /*x*/) {
                    return std::abs(static_cast<double>(loss.calls - 40));
                  }};
  const Vector best = run_counting(loss, options, rate).x;
  CHECK(loss.calls == 40);

  options.checkpoint = folder / "run";
  for (const std::int64_t epochs : {3, 5, 5}) {
    options.epochs = epochs;
    loss = {};
    const auto result = run_counting(loss, options, rate);
    CHECK(result.iterations == 20 * epochs);
    CHECK(same(result.x, best));
    CHECK(loss.calls == 40);
  }
}

// With the loss (w - target)² / 2, the optimum is the target moved towards 0 by l1.
TEST_CASE("l1 on new data does not depend on the old data") {
  const support::Scratch folder;
  double target = 0;
  const Loss loss = [&](const Vector& x, const Batch& /*batch*/, Gradient& g) {
    g.add(0, x[0] - target);
    return (x[0] - target) * (x[0] - target) / 2;
  };
  Descent optimizer({.learning_rate = 0.5}, {.l1 = 1});
  Options options{.epochs = 20, .batch_size = 1};
  const bool resumes = GENERATE(false, true);
  if (resumes) options.checkpoint = folder / "run";
  const Vector x = run(optimizer, loss, Vector::Ones(1), 2, options);
  CHECK(x[0] == 0);
  target = -1.25;
  options.epochs = resumes ? 40 : 20;
  options.resume_on_new_data = resumes;
  CHECK_THAT(run(optimizer, loss, x, 2, options)[0], WithinRel(-0.25, 1e-9));
}

TEST_CASE("resume_on_new_data changes nothing in l1 if the data is the same") {
  const support::Scratch folder;
  const auto end_of = [](const Options& options) {
    Descent optimizer = elastic();
    return run(optimizer, sparse_loss, words::start(), words::sample_count, options);
  };
  end_of({.epochs = 2, .batch_size = 1, .checkpoint = folder / "run"});
  CHECK(same(
      end_of(
          {.epochs = 4, .batch_size = 1, .checkpoint = folder / "run", .resume_on_new_data = true}),
      end_of({.epochs = 4, .batch_size = 1})));
}

TEST_CASE("a run that l1 holds at 0 is complete, unless its rate is 0") {
  const auto stop_at = [](double rate) {
    return descent::train(Descent({.learning_rate = rate}, {.l1 = 10}), dense_loss,
                          Vector(Vector::Zero(words::size)), words::sample_count)
        .stop;
  };
  CHECK(stop_at(0.1) == descent::Stop::completed);
  CHECK(stop_at(0) == descent::Stop::stalled);
}

TEST_CASE("the rate finder takes a sparse loss") {
  const auto test_on = [](const auto& loss) {
    return descent::find_learning_rate(Descent(), loss, words::start(), words::sample_count);
  };
  const descent::RangeTest sparse = test_on(Loss(sparse_loss));
  REQUIRE(sparse.suggestion);
  CHECK(sparse.suggestion == test_on(dense_loss).suggestion);
  CHECK(test_on(Loss([](const Vector& /*x*/, const Batch& /*batch*/, Gradient& g) {
          return g.add(1, support::nan()), 1.0;
        })).failed);
}

// From the loss's own minimum at 1, the loss rises all the way to the optimum at (1 - l1) / (1 +
// l2).
TEST_CASE("KeepBest and ReduceOnPlateau count the penalty") {
  const support::Scratch folder;
  const auto f = [](const Vector& x, Vector& g) {
    g = x.array() - 1;
    return g.squaredNorm() / 2;
  };
  const Descent optimizer({.learning_rate = 0.02}, {.l2 = 1, .l1 = 0.5});
  descent::KeepBest<Vector> best;
  SECTION("in train") {
    const auto end_of = [&](const Options& options) {
      return descent::train(
                 Descent(optimizer), [&](const Vector& x, Batch, Vector& g) { return f(x, g); },
                 Vector::Ones(1), 2, options, best = {}, descent::ReduceOnPlateau<Vector>())
          .x[0];
    };
    Options options{.epochs = 30, .batch_size = GENERATE(1, 2), .checkpoint = folder / "run"};
    end_of(options);
    options.epochs = 200;
    const double resumed = end_of(options);
    CHECK_THAT(resumed, WithinAbs(0.25, 0.02));
    options.checkpoint.clear();
    CHECK(end_of(options) == resumed);
  }
  SECTION("in minimize") { descent::minimize(Descent(optimizer), f, Vector::Ones(1), {}, best); }
  SECTION("under LBFGS") {
    descent::minimize(descent::LBFGS<Vector>({.l1 = 0.75}), f, Vector::Ones(1), {}, best);
  }
  CHECK_THAT(best.x()[0], WithinAbs(0.25, 0.02));
  CHECK_THAT(best.value(), WithinRel((best.x()[0] - 1) * (best.x()[0] - 1) / 2));
}

}  // namespace penalty_test
