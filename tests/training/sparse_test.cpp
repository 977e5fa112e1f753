#include <functional>

#include "fit.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace sparse_test {
namespace {

using descent::Batch;
using Eigen::Index;
using fit::Vector;
using Gradient = descent::SparseGradient<Vector>;
using Options = descent::TrainOptions<Vector>;

const descent::Block table{"table", 0, 3, 6};
const descent::Block dense{"dense", 18, 2, 2};
const descent::Block fixed{"fixed", 22, 3};
constexpr Index size = 26;

/// Entries, columns and blocks that overlap.
void add_terms(const Vector& x, const Batch& batch, auto& g) {
  const double share = 1 / static_cast<double>(batch.size());
  for (const Index sample : batch) {
    g.add_column(table, sample % 6, share * (table(x).col((sample + 1) % 6).array() + 1));
    g.add((5 * sample) % size, share * x[sample % size]);
    g.add(dense, share * dense(x) * dense(x));
    g.add(fixed, Vector::Constant(3, support::nan()));
  }
}

/// The same interface on a dense vector.
struct DenseAdder {
  Vector& g;

  void add(Index index, double value) { g[index] += value; }
  void add(const descent::Block& block, const Eigen::MatrixXd& values) { block(g) += values; }
  void add_column(const descent::Block& block, Index column, const Vector& values) {
    block(g).col(column) += values;
  }
};

using Loss = std::function<double(const Vector&, const Batch&, Gradient&)>;
using Watcher = std::function<void(const descent::Iterate<Vector>&)>;
using Descent = descent::GradientDescent<Vector>;

Descent descent_with(descent::StepOptions options) {
  options.groups.push_back({.block = fixed, .frozen = true});
  return Descent({.learning_rate = 0.1}, options);
}

Vector start() { return support::Random().filled<Vector>(size); }

descent::TrainResult<Vector> run(
    const Loss& loss, const Options& options, const descent::StepOptions& step_options = {},
    const Watcher& watcher = [](const auto&) {}) {
  return descent::train(descent_with(step_options), loss, start(), 11, options, watcher);
}

double sparse_loss(const Vector& x, const Batch& batch, Gradient& g) {
  return add_terms(x, batch, g), x[0];
}

}  // namespace

// Plain descent leaves an entry with no gradient alone, so its lazy step is its dense one.
TEST_CASE("a sparse loss trains as its dense form does, with every option") {
  const Options options{
      .epochs = 3,
      .batch_size = 2,
      .accumulate = GENERATE(1, 4),
      .bounds = GENERATE(descent::Bounds<Vector>(), descent::Bounds<Vector>(-1, 1)),
      .average = GENERATE(0.0, 0.7)};
  const descent::StepOptions step_options{.clip_norm = GENERATE(0.9, 99.0),
                                          .groups = {{.block = dense, .rate_scale = 0.5}}};
  std::vector<Vector> gradients;
  std::vector<double> norms;
  const auto dense_loss = [](const Vector& x, const Batch& batch, Vector& g) {
    DenseAdder adder{g};
    return add_terms(x, batch, adder), x[0];
  };
  const auto expected =
      descent::train(descent_with(step_options), dense_loss, start(), 11, options,
                     [&](const descent::Iterate<Vector>& at) {
                       fixed.vector(gradients.emplace_back(at.gradient)).setZero();
                       norms.push_back(at.euclidean_norm());
                     });
  const auto result = run(sparse_loss, options, step_options, [&](const auto& at) {
    const auto k = static_cast<std::size_t>(at.iteration);
    CHECK(at.gradient.isApprox(gradients.at(k), 1e-13));
    CHECK_THAT(at.euclidean_norm(), WithinRel(norms.at(k), 1e-13));
  });
  CHECK(result.stop == descent::Stop::completed);
  CHECK(result.x.isApprox(expected.x, 1e-13));
}

TEST_CASE("a sparse loss gets lazy steps, and goes back from a bad point") {
  const Loss loss = [](const Vector& x, const Batch& batch, Gradient& g) {
    g.add(batch.iteration, batch.iteration < 2 ? 1 : support::nan());
    return x[0];
  };
  const auto result = run(loss, {.batch_size = 1}, {.decoupled_decay = 5});
  Vector expected = start();
  expected[0] = (0.5 * expected[0]) - 0.1;
  CHECK(result.stop == descent::Stop::non_finite);
  CHECK(result.x == expected);
}

TEST_CASE("sparse updates allocate nothing once their buffers have grown") {
  const auto allocations_in = [](std::int64_t epochs) {
    const Loss loss = [](const Vector& x, const Batch& batch, Gradient& g) {
      for (const Index sample : batch) g.add_column(table, 5 - (sample % 6), table(x).col(0));
      return 0.0;
    };
    return support::count_allocations(
        [&] { run(loss, {.epochs = epochs, .batch_size = 4, .shuffle = false, .average = 0.9}); });
  };
  CHECK(allocations_in(9) == allocations_in(2));
}

TEST_CASE("what does not fit x is refused") {
  Gradient g(start());
  CHECK_REJECTED("index 26, but x has size 26", g.add(size, 1));
  CHECK_REJECTED("column 6 is outside", g.add_column(table, 6, Vector::Ones(3)));
  CHECK_REJECTED("size 2, but must have size 3", g.add_column(table, 0, Vector::Ones(2)));
  CHECK_REJECTED("block \"dense\"", g.add(dense, Vector::Ones(4)));
  CHECK_REJECTED("block \"far\"", g.add({"far", 25, 2}, Vector::Ones(2)));
  Vector other = Vector::Zero(3);
  CHECK_REJECTED("size 26", Descent().lazy_step(other, g));
}

TEST_CASE("random pieces add up to their dense sum") {
  support::Random random;
  for (int trial = 0; trial < 200; ++trial) {
    const Index length = 1 + random.below(trial % 2 == 0 ? 30 : 70'000);
    Vector x = Vector::Zero(length);
    Vector expected = x;
    Gradient g(x);
    for (int pieces = random.below(90); pieces > 0; --pieces) {
      const Index offset = random.below(static_cast<int>(length));
      const descent::Block block{
          "piece", offset,
          random.below(static_cast<int>(std::min<Index>(length - offset, 20)) + 1)};
      const Vector values = (8 * random.filled<Vector>(block.rows)).array().round();
      g.add(block, values);
      block.vector(expected) -= values;
    }
    Descent({.learning_rate = 1}).lazy_step(x, g);
    CHECK(x == expected);
  }
}

TEST_CASE("single entries, few or many, add up with blocks and across steps") {
  support::Random random;
  constexpr int length = 3000;
  Gradient g(Vector::Zero(length));
  const descent::Block frozen{"frozen", 700, 300};
  for (int trial = 0; trial < 60; ++trial) {
    // x is a strided view in every other trial.
    Eigen::MatrixXd storage = Eigen::MatrixXd::Zero(1 + (trial % 2), length);
    Descent optimizer({.learning_rate = 1}, {.groups = {{.block = frozen, .frozen = true}}});
    Vector sum = Vector::Zero(length);
    Vector expected = sum;
    for (int round = 0; round < 3; ++round) {
      for (int left = random.below(trial % 3 == 0 ? 10 : 1000); left > 0; --left) {
        const descent::Block block{"piece", random.below(length - 9), left % 50 == 7 ? 9 : 1};
        const Vector values = Vector::Constant(block.rows, random.below(9));
        block.rows == 1 ? g.add(block.offset, values[0]) : g.add(block, values);
        block.vector(sum) += values;
      }
      if (round == 2) break;  // `clear` then meets a gradient that no step has read
      optimizer.lazy_step(storage.row(0), g);
      expected -= sum;
    }
    g.clear();
    frozen.vector(expected).setZero();
    CHECK(storage.row(0).transpose() == expected);
  }
}

TEST_CASE("lazy_step on the columns of a block equals that on a table of its own") {
  const Eigen::MatrixXd gradients{{4, -2, -2}, {1, 8, -5}, {1, 2, 3}};
  Vector x = start();
  Eigen::MatrixXd own = table(x);
  descent::AdaGrad<Vector>().lazy_step(x, table, {3, 0, 3}, gradients);
  descent::AdaGrad<Eigen::MatrixXd>().lazy_step(own, {3, 0, 3}, gradients);
  CHECK(table(x) == own);
  CHECK(x.tail(8) == start().tail(8));
}

}  // namespace sparse_test
