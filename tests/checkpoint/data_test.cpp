// A checkpoint notices a change in any sample that it was trained on.

#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"
#include "training/fit.hpp"

namespace data_test {
namespace {

using descent::Batch;
using Eigen::Index;
using fit::Vector;
using Options = descent::TrainOptions<Vector>;
using Loss = std::function<double(const Vector&, Batch, Vector&)>;

/// A linear classifier. The last feature is 0 in all samples.
template <class V>
struct Model {
  using T = typename V::Scalar;
  Eigen::MatrixX<T> inputs;
  V labels;
  bool backwards = false;  // sums in another order, as another machine might
  bool hinge = false;      // in place of the logistic loss
  mutable Index samples_seen = 0;

  explicit Model(Index count)
      : inputs(support::Random(1).filled<V>(4 * count).reshaped(4, count)),
        labels((inputs.row(0) + inputs.row(1)).array().sign()) {
    inputs.row(3).setZero();
  }

  T operator()(const V& x, Batch::Samples batch, V& g) const {
    const auto size = static_cast<T>(batch.size());
    T sum = 0;
    for (std::size_t k = 0; k < batch.size(); ++k) {
      const Index i = batch[backwards ? batch.size() - 1 - k : k];
      const T* const input = &inputs(0, i);
      const T margin = labels[i] * std::inner_product(input, input + 4, x.data(), T{0});
      const T odds = std::exp(-margin);
      sum += hinge ? std::max(1 - margin, T{0}) : std::log1p(odds);
      const T slope = hinge ? T(margin < 1) : odds / (1 + odds);
      for (Index j = 0; j < 4; ++j) g[j] -= labels[i] * slope / size * input[j];
    }
    samples_seen += std::ssize(batch);
    return sum / size;
  }
};

/// Batches of 10 samples. Each epoch reads the first 100, or with `moves_on` the next 100.
struct Shards {
  bool moves_on;
  Index length = 100;
  Index first = 0;
  Index taken = 0;

  std::optional<std::vector<Index>> operator()() {
    if (taken >= length) return taken = 0, first += moves_on ? length : 0, std::nullopt;
    std::vector<Index> samples(10);
    for (Index& sample : samples) sample = first + taken++;
    return samples;
  }
  void remember(const descent::StateVisitor& keep) {
    keep(first);
    keep(taken);
  }
};

struct Run {
  Options options{.epochs = 3, .batch_size = 10};
  Model<Vector> model{400};
  Index count = 300;
  std::optional<Shards> source{};
  std::int64_t stop_at = -1;
  support::Scratch folder{};

  descent::TrainResult<Vector> operator()(bool saves = true) {
    Options all = options;
    all.checkpoint = saves ? folder / "run" : "";
    all.checkpoint_every = saves ? options.checkpoint_every : 0;
    const auto stop = [this](const descent::Iterate<Vector>& at) {
      return at.iteration == stop_at ? descent::Control::stop : descent::Control::proceed;
    };
    descent::GradientDescent<Vector> rule({.learning_rate = 0.1});
    const Vector start = Vector::Zero(4);
    return source ? train_on(rule, model, start, Shards(*source), all, stop)
                  : train(rule, model, start, count, all, stop);
  }

  bool is_refused() {
    return support::error_from<descent::CheckpointError>([&] { (*this)(); }).find("other data") !=
           std::string::npos;
  }

  /// How many of every seventh label make a rerun fail, if each alone is flipped.
  Index noticed_flips() {
    Index noticed = 0;
    for (Index i = 0; i < 300; i += 7) {
      model.labels[i] *= -1;
      noticed += is_refused() ? 1 : 0;
      model.labels[i] *= -1;
    }
    return noticed;
  }
};

}  // namespace

TEST_CASE("a checkpoint, finished or not, is refused after any one label has changed") {
  Run run;
  SECTION("shuffled") { run.options.checkpoint_every = 4; }
  SECTION("in one batch") { run.options.batch_size = descent::full_batch; }
  SECTION("drawn by weight") { run.options.sampling_weights = Vector::Ones(300).eval(); }
  SECTION("with more epochs to go") { run.stop_at = 40; }
  SECTION("from a source whose epochs differ") {
    run.source = Shards{true};
    run.options.checkpoint_every = 4;
  }
  CHECK(run().x == run(false).x);
  CHECK(run.noticed_flips() == 43);
  run.stop_at = -1;
  CHECK(run().x == run(false).x);
}

TEST_CASE("so it is after a change that the loss alone does not show") {
  Run run;
  run();
  run.model.inputs(3, 123) = 1e-3;  // its weight is 0
  CHECK(run.is_refused());
}

// A hinge loss is flat beyond its margin, and the margins move as the run goes on.
TEST_CASE("a finished file is accepted only if every sample has the same loss at its result") {
  Run run{.options = {.epochs = 30, .batch_size = 10, .average = GENERATE(0.0, 0.999)}};
  if (GENERATE(false, true)) run.source = Shards{false};
  run.model.hinge = true;
  run.model.inputs *= 4;
  const Vector x = run().x;
  const auto loss_of = [&](Index i) {
    Vector g = Vector::Zero(4);
    return run.model(x, std::array{i}, g);
  };
  Index accepted = 0;
  for (Index i = 0; i < 100; ++i) {
    const double before = loss_of(i);
    const double input = std::exchange(run.model.inputs(2, i), 30);
    const bool is_same = loss_of(i) == before;
    CAPTURE(i);
    CHECK(run.is_refused() == !is_same);
    accepted += is_same ? 1 : 0;
    run.model.inputs(2, i) = input;
  }
  CHECK(accepted > 0);
  CHECK(accepted < 100);
}

TEST_CASE("a source is refused once it has grown or shrunk") {
  Run run{.source = Shards{false}};
  run();
  run.source = Shards{false, GENERATE(90, 110)};
  CHECK(run.is_refused());
}

TEST_CASE("a sample that the run has not reached may change") {
  Run run{.options = {.batch_size = 10, .shuffle = false}, .stop_at = 4};
  if (GENERATE(false, true)) run.source = Shards{true};
  run();
  run.model.labels[49] *= -1;
  CHECK(run.is_refused());
  run.model.labels[49] *= -1;
  run.model.labels[75] *= -1;
  run.stop_at = -1;
  CHECK(run().x == run(false).x);
  run.model.labels[75] *= -1;
  CHECK(run.is_refused());
}

TEST_CASE("after resume_on_new_data, the file is for the new data") {
  Run run;
  if (GENERATE(false, true)) run.source = Shards{false};
  run();
  run.model.labels[55] *= -1;
  run.options = {.epochs = 4, .batch_size = 10, .resume_on_new_data = true};
  const Vector x = run().x;
  run.options.resume_on_new_data = false;
  CHECK(run().x == x);
  run.model.labels[55] *= -1;
  CHECK(run.is_refused());
}

TEST_CASE("the check of all samples costs a pass after the first epoch and one after the last") {
  Run run{.options = {.epochs = GENERATE(1, 3), .batch_size = 10, .average = GENERATE(0.0, 0.9)},
          .count = 100};
  if (GENERATE(false, true)) run.source = Shards{false};
  run.options.check_all_samples = GENERATE(true, false);
  const Index pass = run.options.check_all_samples ? 100 : 0;
  const Index next_batch = 10;
  run();
  CHECK(std::exchange(run.model.samples_seen, 0) ==
        (run.options.epochs == 1 ? 100 + pass : 300 + (2 * pass)) + next_batch);
  run();
  CHECK(run.model.samples_seen == pass + next_batch);
}

TEST_CASE("an exception in the last pass over the data leaves the file of the epoch before") {
  Run run;
  run.options.checkpoint = run.folder / "run";
  const auto loss = [&](const Vector& x, Batch batch, Vector& g) {
    if (run.model.samples_seen > 4 * run.count) throw std::runtime_error("interrupted");
    return run.model(x, batch, g);
  };
  CHECK_THROWS_WITH(train(descent::GradientDescent<Vector>({.learning_rate = 0.1}), Loss(loss),
                          Vector::Zero(4), run.count, run.options),
                    "interrupted");
  const auto resumed = run();
  CHECK(resumed.resumed_iterations == 60);
  CHECK(resumed.x == run(false).x);
}

TEST_CASE("a sparse gradient is compared too") {
  Model<Vector> model(100);
  const auto loss = [&](const Vector& x, Batch batch, descent::SparseGradient<Vector>& g) {
    Vector dense = Vector::Zero(4);
    const double value = model(x, batch, dense);
    for (Index j = 0; j < 4; ++j) g.add(j, dense[j]);
    return value;
  };
  const support::Scratch folder;
  const auto run = [&] {
    return train(descent::GradientDescent<Vector>(), loss, Vector::Zero(4), 100,
                 {.batch_size = 5, .checkpoint = folder / "run"});
  };
  CHECK(run().x == run().x);
  model.inputs(3, 50) = 1e-3;
  CHECK_THROWS_WITH(run(), ContainsSubstring("other data"));
}

TEST_CASE("in float, one label in a large batch counts, and the order of a sum does not") {
  using Floats = Eigen::VectorXf;
  Model<Floats> model(100'000);
  const support::Scratch folder;
  const auto run = [&] {
    return train(descent::GradientDescent<Floats>(), model, Floats::Zero(4), 100'000,
                 {.batch_size = 5000, .checkpoint = folder / "run"});
  };
  const Floats x = run().x;
  model.backwards = true;
  CHECK(run().x == x);
  model.labels[77'777] *= -1;
  CHECK_THROWS_WITH(run(), ContainsSubstring("other data"));
}

TEST_CASE("other rounding may move a sample across a kink") {
  Run run;
  run();
  const auto loss = [&](const Vector& x, Batch batch, Vector& g) {
    const double value = run.model(x, batch, g);
    g *= 1 + 1e-15;
    if (std::find(batch.begin(), batch.end(), 123) != batch.end()) g[0] += 0.1;
    return value;
  };
  run.options.checkpoint = run.folder / "run";
  CHECK(train(descent::GradientDescent<Vector>({.learning_rate = 0.1}), Loss(loss), Vector::Zero(4),
              300, run.options)
            .resumed_iterations == 90);
}

}  // namespace data_test
