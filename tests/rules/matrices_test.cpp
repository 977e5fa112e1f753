// Muon on matrices, and a Partition of a flat vector into blocks.

#include <descent/checkpoint.hpp>
#include <descent/optimizers.hpp>
#include <descent/schedules.hpp>
#include <sstream>

#include "rules/catalog.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"
#include "support/reference.hpp"

namespace matrices_test {
namespace {

using descent::Block;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using support::same;
using Muon = descent::Muon<VectorXd>;
using Partition = descent::Partition<VectorXd>;

/// As `muon_rows` in make_values.py.
MatrixXd pattern(int rows, int cols, int step) {
  MatrixXd g(rows, cols);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < cols; ++j) {
      g(i, j) = (((7 * i * i) + (3 * j * j) + ((5 + step) * i * j) + step) % 251) - 99;
    }
  }
  return g;
}

/// Four steps on a flat x whose block is the matrix. The gradient is multiplied by `scale`.
template <class T>
MatrixXd flat_muon(int rows, int cols, int threads = 1, double scale = 1) {
  using V = support::Vector<T>;
  const Block block{"matrix", 3, rows, cols};
  descent::Muon<V> muon({.learning_rate = 0.5, .epsilon = 0, .blocks = {block}},
                        {.threads = threads});
  V x = V::Ones(block.end() + 2);
  V g = x;
  for (int step = 0; step < 4; ++step) {
    block(g) = (scale * pattern(rows, cols, step)).cast<T>();
    muon.step(x, g);
  }
  return block(x).template cast<double>();
}

double error_of(const MatrixXd& x) {
  const auto& expected =
      support::reference("Muon/" + std::to_string(x.rows()) + "x" + std::to_string(x.cols()));
  VectorXd found(x.cols() + x.rows());
  found << x.row(0).transpose(), x.col(x.cols() - 1);
  REQUIRE(support::all_finite(x));
  return (found - VectorXd::Map(expected.data(), found.size())).cwiseAbs().maxCoeff();
}

struct Model {
  descent::Layout layout;
  Block first = layout.add("first", 6, 4);
  Block bias = layout.add("bias", 6);
  Block second = layout.add("second", 3, 6);
  Block table = layout.add("table", 2, 5);
  Block last = layout.add("last", 7);
  VectorXd x = support::Random(7).filled<VectorXd>(layout.size());

  [[nodiscard]] VectorXd gradient(std::uint64_t step) const {
    return x + support::Random(step).filled<VectorXd>(layout.size());
  }
};

std::string saved(const Partition& optimizer, const VectorXd& x) {
  std::stringstream file;
  descent::save(file, optimizer, x);
  return file.str();
}

}  // namespace

TEST_CASE("Muon follows PyTorch on wide, tall and square matrices") {
  using Shape = std::pair<int, int>;
  const auto [rows, cols] = GENERATE(Shape{5, 9}, Shape{9, 5}, Shape{1, 6}, Shape{20, 20},
                                     Shape{35, 131}, Shape{131, 67});
  INFO(rows << " x " << cols);
  const MatrixXd expected = flat_muon<double>(rows, cols);
  CHECK(error_of(expected) < 1e-12);
  CHECK(error_of(flat_muon<float>(rows, cols)) < 1e-4);
  CHECK(error_of(flat_muon<double>(rows, cols, 1, 1e300)) < 1e-12);
  CHECK(error_of(flat_muon<double>(rows, cols, 1, 1e-290)) < 1e-12);

  using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  descent::Muon<RowMajor> muon({.learning_rate = 0.5});
  RowMajor x = RowMajor::Ones(rows, cols);
  for (int step = 0; step < 4; ++step) muon.step(x, RowMajor(pattern(rows, cols, step)));
  CHECK(error_of(x) < 1e-12);

#ifdef _OPENMP
  CHECK(same(flat_muon<double>(rows, cols, 2), expected));
#endif
#ifndef __FAST_MATH__
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set)) continue;
    descent::set_instruction_set(set);
    CHECK(same(flat_muon<double>(rows, cols), expected));
  }
#endif
}

TEST_CASE("Muon's step on a vector does not grow with its size, unless it is given as a matrix") {
  double length = 1;  // of the step at a rate of 1: the iteration on a singular value of 1
  for (int k = 0; k < 5; ++k) {
    length *= 3.4445 - (4.775 * std::pow(length, 2)) + (2.0315 * std::pow(length, 4));
  }
  const auto step_of = [](auto muon) {
    using V = typename decltype(muon)::Parameters;
    V x = VectorXd::Zero(400);
    muon.step(x, V(VectorXd::LinSpaced(400, -1, 2)));
    return VectorXd(x);
  };
  const VectorXd expected = -length * VectorXd::LinSpaced(400, -1, 2).normalized();
  CHECK(step_of(Muon({.learning_rate = 1})).isApprox(expected));
  CHECK(step_of(Muon({.learning_rate = 1, .match_adamw = true})).isApprox(0.2 * 20 * expected));
  CHECK_THAT(step_of(Muon({.learning_rate = 1, .blocks = {{"w", 0, 10, 10}}})).tail(300).norm(),
             WithinAbs(length, 1e-12));
  CHECK(step_of(Muon({.learning_rate = 1, .blocks = {{"w", 0, 400}}})).isApprox(20 * expected));
  CHECK(step_of(descent::Muon<MatrixXd>({.learning_rate = 1})).isApprox(20 * expected));
}

TEST_CASE("Muon refuses blocks that overlap, lie outside x, or differ from a checkpoint's") {
  CHECK_REJECTED(R"("a" and "b" overlap)", Muon({.blocks = {{"a", 2, 2, 2}, {"b", 0, 3}}}));
  VectorXd x = VectorXd::Ones(6);
  CHECK_REJECTED("size 6", Muon({.blocks = {{"a", 2, 2, 3}}}).step(x, VectorXd(x)));
  std::stringstream file;
  descent::save(file, Muon({.blocks = {{"a", 0, 2, 3}}}), x);
  Muon other({.blocks = {{"a", 0, 3, 2}}});
  CHECK_THAT(support::error_from<descent::CheckpointError>([&] { descent::load(file, other, x); }),
             ContainsSubstring("2 x 3"));
}

TEST_CASE("a part steps its blocks as its rule would alone, after one clipping of all") {
  for (const auto& rule : catalog::rules<double>()) {
    INFO("rule " << rule.name);
    Model model;
    const descent::StepOptions own{.decoupled_decay = 0.2, .l2 = 0.1, .l1 = 0.3};
    const descent::LearningRate falling = descent::schedule::cosine(0.1, 9);
    const catalog::Any<double> adam = descent::Adam<VectorXd>(
        {}, {.clip_norm = 2, .groups = {{.block = model.last, .frozen = true}}});
    Partition all(adam,
                  {{Muon({.learning_rate = 0.05}), {model.second, model.first}},
                   {rule.make({.rate = falling}, own), {{"table", model.table.offset, 1, 10}}}});
    all.scale_learning_rate(0.5);

    const Block second{"second", 0, 3, 6};
    std::vector<std::pair<Block, catalog::Any<double>>> alone{
        {model.first, Muon({.learning_rate = 0.05, .blocks = {model.first}})},
        {model.second, Muon({.learning_rate = 0.05, .blocks = {second}})},
        {model.table, rule.make({.rate = falling}, own)},
        {model.bias, descent::Adam<VectorXd>()}};
    for (auto& [block, optimizer] : alone) optimizer.scale_learning_rate(0.5);
    VectorXd x = model.x;
    for (std::uint64_t step = 0; step < 6; ++step) {
      VectorXd g = model.gradient(step);
      all.step(model.x, g);
      g *= 2 / g.head(model.last.offset).norm();
      for (auto& [block, optimizer] : alone) optimizer.step(block.vector(x), block.vector(g));
    }
    CHECK((model.x - x).cwiseAbs().maxCoeff() < 1e-12);
    for (const auto& [block, optimizer] : alone)
      block.vector(x) = optimizer.estimate(block.vector(x));
    CHECK((all.estimate(model.x) - x).cwiseAbs().maxCoeff() < 1e-12);
  }
}

TEST_CASE("a partition takes all of a step or none, and resumes from one checkpoint") {
  Model model;
  const auto make = [&](const Block& for_adam) {
    return descent::Partition(descent::GradientDescent<VectorXd>(),
                              {{Muon(), {model.first}}, {descent::Adam<VectorXd>(), {for_adam}}});
  };
  Partition all = make(model.table);
  all.step(model.x, model.gradient(0));
  const std::string before = saved(all, model.x);
  for (const double bad : {support::nan(), 1e200}) {  // only the last part squares it
    VectorXd g = model.gradient(1);
    model.table(g)(1, 2) = bad;
    CHECK_THAT(support::error_from<descent::NonFiniteGradient>([&] { all.step(model.x, g); }),
               ContainsSubstring("row 1, column 2 of block \"table\""));
    CHECK(saved(all, model.x) == before);
  }

  Partition resumed = make(model.table);
  VectorXd x;
  std::stringstream file(before);
  descent::load(file, resumed, x);
  const VectorXd g = model.gradient(1);
  const auto allocations = support::count_allocations([&] { all.step(model.x, g); });
  CHECK((allocations == 0 || !support::allocations_are_counted()));
  resumed.step(x, g);
  CHECK(saved(resumed, x) == saved(all, model.x));

  Partition other = make(model.bias);
  file.str(before);
  CHECK_THAT(support::error_from<descent::CheckpointError>([&] { descent::load(file, other, x); }),
             ContainsSubstring("another optimizer"));
}

TEST_CASE("an AnyOptimizer continues a partition, and can be given a rule again") {
  Model model;
  const descent::ScheduleFreeAdamW<VectorXd> rest({}, {.clip_norm = 2});
  Partition all(rest, {{Muon(), {model.first}}});
  all.step(model.x, model.gradient(0));
  catalog::Any<double> chosen = rest;
  chosen = all;
  CHECK(chosen.name() == "Partition");
  CHECK(chosen.averages());

  VectorXd x = model.x;
  const VectorXd g = model.gradient(1);
  all.set_learning_rate(0.5);
  chosen.set_learning_rate(0.5);
  all.step(model.x, g);
  chosen.step(x, g);
  std::stringstream file;
  descent::save(file, chosen, x);
  CHECK(file.str() == saved(all, model.x));
  CHECK(same(chosen.estimate(x), all.estimate(x)));
  chosen.reset();
  descent::load(file, chosen, x);
  CHECK(chosen.steps() == 2);

  chosen = descent::GradientDescent<VectorXd>({.learning_rate = 1});
  chosen.step(x, g);
  CHECK(same(x, VectorXd(model.x - g)));
}

TEST_CASE("a part keeps state for its own entries only") {
  const VectorXd start = VectorXd::Ones(10'000);
  Partition all(descent::GradientDescent<VectorXd>(),
                {{descent::Adam<VectorXd>(), {{"a", 5000, 10}, {"b", 9000, 10}}}});
  VectorXd x = start;
  all.step(x, start);
  CHECK(saved(all, x).size() < 11'000 * sizeof(double));  // full slots would triple it
}

TEST_CASE("a lazy step may leave out entries of any part whose rule allows it") {
  Model model;
  Partition all(descent::Adam<VectorXd>(), {{Muon(), {model.first}}});
  Partition dense = all;
  const VectorXd g = model.gradient(0);
  descent::SparseGradient<VectorXd> sparse(g);
  sparse.add_column(model.table, 2, model.table(g).col(2));
  VectorXd x = model.x;
  CHECK_REJECTED("Muon cannot take a lazy step", all.lazy_step(x, sparse));
  sparse.add(model.first, model.first(g));
  all.lazy_step(x, sparse);

  VectorXd expected = model.x;
  dense.step(model.x, g);
  model.first(expected) = model.first(model.x);
  model.table(expected).col(2) = model.table(model.x).col(2);
  CHECK(same(x, expected));
}

TEST_CASE("mistakes in a partition are named") {
  Model model;
  descent::Adam<VectorXd> adam;
  CHECK_REJECTED("overlap", Partition(adam, {{adam, {model.bias}}, {adam, {{"b", 29, 2}}}}));
  CHECK_REJECTED("Muon has no block", Partition(adam, {{Muon(), {}}}));
  CHECK_REJECTED("to the first optimizer",
                 Partition(adam, {{Muon({}, {.clip_norm = 1}), {model.first}}}));
  CHECK_REJECTED("block \"b\"",
                 Partition(adam, {{adam, {{"b", 60, 9}}}}).step(model.x, model.gradient(0)));
  CHECK_REJECTED("is a Partition itself", Partition(adam, {{Partition(adam, {}), {model.bias}}}));
  adam.step(model.x, model.gradient(0));
  CHECK_REJECTED("has taken steps", Partition(adam, {}));
}

}  // namespace matrices_test
