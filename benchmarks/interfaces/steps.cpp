#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <descent/optimizers.hpp>
#include <descent/schedules.hpp>
#include <random>
#include <vector>

#include "interfaces/sections.hpp"
#include "support/subjects.hpp"

namespace bench {
namespace {

template <descent::Real T>
using Adam = descent::Adam<Vector<T>>;

template <descent::Real T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

template <descent::Real T>
Work adam_in_eigen(Vector<T>& x, const Vector<T>& g) {
  const Eigen::ArrayX<T> zeros = Eigen::ArrayX<T>::Zero(g.size());
  return [&x, &g, m = zeros, v = zeros, t = 0]() mutable {
    ++t;
    m = (T(0.9) * m) + (T(0.1) * g.array());
    v = (T(0.999) * v) + (T(0.001) * g.array().square());
    x.array() -= T(1e-3) * (m / T(1 - std::pow(0.9, t))) /
                 ((v / T(1 - std::pow(0.999, t))).sqrt() + T(1e-8));
  };
}

template <descent::Real T>
double eigen_row() {
  const Vector<T> g = some_gradient<T>(16'384);
  Vector<T> ours = Vector<T>::Zero(g.size());
  Vector<T> theirs = ours;
  const std::vector contenders{stepping(Adam<T>(), ours, g), adam_in_eigen(theirs, g)};
  for (const Work& step : contenders) step();
  require(ours.isApprox(theirs, T(1e-5)), "Adam in Eigen");
  const auto seconds = race(contenders);
  row({name_of<T>(), duration(seconds[0]), duration(seconds[1]), times(seconds[1] / seconds[0])});
  return seconds[1] / seconds[0];
}

struct Variant {
  std::string name;
  Work step;
  double target = 0;  ///< 0 for none
};

std::vector<descent::Group> unequal_groups(Index size, Index count) {
  std::vector<descent::Group> groups;
  descent::Layout layout;
  for (Index k = 1; k <= count; ++k) {
    const Index end = k == count ? size : (size * k / count) - (k % 7);
    groups.push_back({.block = layout.add(std::to_string(k), end - layout.size()),
                      .rate_scale = 1 - (0.001 * static_cast<double>(k))});
  }
  return groups;
}

/// The variants' names and targets, and their times relative to the plain step.
template <descent::Real T>
std::pair<std::vector<Variant>, std::vector<double>> variant_costs() {
  constexpr Index rows = 139;
  constexpr Index cols = 144;
  constexpr Index size = rows * cols;
  const Vector<T> g = some_gradient<T>(size);
  const Vector<T> zeros = Vector<T>::Zero(size);
  const Matrix<T> g_matrix = g.reshaped(rows, cols);
  const Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> g_by_rows = g_matrix;
  Vector<T> x = Vector<T>::Ones(size);
  Matrix<T> large = Matrix<T>::Ones(rows + 10, cols + 10);
  auto block = large.block(3, 3, rows, cols);
  Eigen::Map<Vector<T>> misaligned(large.data() + 1, size);
  Eigen::Map<Matrix<T>> x_matrix(x.data(), rows, cols);
  Matrix<T> wide = Matrix<T>::Ones(2, size);
  auto strided = wide.row(1);
  const auto doubled = T{2} * g;
  const Vector<T> huge = g * T(sizeof(T) == 4 ? 1e10 : 1e100);

  Adam<T> decayed({.beta2 = 0.9});
  decayed.step(x, g);
  for (int i = 0; i < 10'000; ++i) decayed.step(x, zeros);

  const auto with = [&](const descent::StepOptions& options) {
    return stepping(Adam<T>({}, options), x, g);
  };
  const descent::Adam<Matrix<T>> on_matrix;
  const std::vector<Variant> variants{
      {"Plain", with({})},
      {"After the moments have decayed", stepping(decayed, x, zeros), 1.15},
      {"decoupled_decay", with({.decoupled_decay = 0.01}), 1.2},
      {"l2", with({.l2 = 0.01}), 1.2},
      {"l1", with({.l1 = 0.1}), 1.5},
      {"clip_norm", with({.clip_norm = 1}), 1.2},
      {"clip_value", with({.clip_value = 1}), 1.2},
      {"100 groups", with({.groups = unequal_groups(size, 100)}), 1.25},
      {"A schedule",
       stepping(Adam<T>({.learning_rate = descent::schedule::cosine(1e-3, 1'000'000)}), x, g), 1.2},
      {"AnyOptimizer", stepping(descent::AnyOptimizer<Vector<T>>(Adam<T>()), x, g), 1.2},
      {"A misaligned Map", stepping(Adam<T>(), misaligned, g), 1.2},
      {"A 139 x 144 matrix block", stepping(on_matrix, block, g_matrix), 1.3},
      {"check_finite off", with({.check_finite = false})},
      {"g as an expression", stepping(Adam<T>(), x, doubled)},
      {"x with a stride", stepping(Adam<T>(), strided, g)},
      {"g in the other storage order", stepping(on_matrix, x_matrix, g_by_rows)},
      {"g so large that steps are first taken on copies", stepping(Adam<T>(), x, huge)},
  };
  std::vector<Work> steps;
  steps.reserve(variants.size());
  for (const Variant& variant : variants) steps.push_back(variant.step);
  std::vector<double> costs = race(steps);
  const double plain = costs[0];
  for (double& cost : costs) cost /= plain;
  return {variants, costs};
}

template <descent::Real T>
double threads_row(Index size) {
  const Vector<T> g = some_gradient<T>(size);
  const auto seconds =
      race({stepping(Adam<T>(), g), stepping(Adam<T>({}, {.threads = 2}), g)}, true);
  row({name_of<T>(), std::to_string(size), duration(seconds[0]), times(seconds[0] / seconds[1])});
  return seconds[0] / seconds[1];
}

/// `count` gradients with 100 entries each, anywhere among `size`.
std::vector<Eigen::SparseVector<float>> sparse_gradients(Index size, std::size_t count) {
  std::mt19937 random(
      1);  // NOLINT(cert-msc*,bugprone-random-generator-seed): repeatable on purpose
  std::uniform_int_distribution<Index> within(0, (size / 100) - 1);
  std::vector gradients(count, Eigen::SparseVector<float>(size));
  for (auto& g : gradients) {
    for (Index k = 0; k < 100; ++k) g.insertBack((k * (size / 100)) + within(random)) = 1;
  }
  return gradients;
}

Work lazy_stepping(Index size, std::size_t gradient_count) {
  return [adam = Adam<float>(), x = Vector<float>(Vector<float>::Ones(size)), next = std::size_t{0},
          gradients = sparse_gradients(size, gradient_count)]() mutable {
    adam.lazy_step(x, gradients[next++ % gradients.size()]);
  };
}

}  // namespace

void against_eigen() {
  table("Adam against whole-array Eigen expressions at 16k",
        {"Type", "descent", "Eigen", "Speed-up"});
  const std::array ratios{eigen_row<float>(), eigen_row<double>()};
  at_least("Worst", std::ranges::min(ratios), 3);
}

void step_variants() {
  table("Adam at 20k: time against the plain step", {"Variant", "float", "double", "Target"});
  const auto [variants, in_float] = variant_costs<float>();
  const auto in_double = variant_costs<double>().second;
  for (std::size_t i = 1; i < variants.size(); ++i) {
    const double target = variants[i].target;
    const bool met = std::max(in_float[i], in_double[i]) <= target;
    row({variants[i].name, times(in_float[i]), times(in_double[i]),
         target == 0 ? "" : times(target) + (met ? "" : " MISSED")});
  }
}

void threads() {
  table("Adam on two threads", {"Type", "Size", "One thread", "Speed-up"});
  std::vector<double> in_cache;
  for (const auto measure : {threads_row<float>, threads_row<double>}) {
    for (const Index size : {10'007, 20'011, 35'003}) measure(size);
    in_cache.push_back(measure(100'003));
    for (const Index size : {1'000'003, 30'000'001}) measure(size);
  }
  at_least("Worst at 100k", std::ranges::min(in_cache), 1.6);
}

void sparse_steps() {
  constexpr Index small = 100'000;
  constexpr Index large = 10'000'000;
  Vector<float> x = Vector<float>::Ones(small);
  const auto sparse = sparse_gradients(small, 1)[0];
  const Vector<float> dense = sparse;
  Matrix<float> embeddings = Matrix<float>::Ones(64, 100'000);
  const Matrix<float> column_gradients = Matrix<float>::Ones(64, 100);
  const Eigen::VectorXi columns = Eigen::VectorXi::LinSpaced(100, 0, 99'999);
  descent::Adam<Matrix<float>> on_table;
  const std::vector<Variant> variants{
      {"lazy_step in 100k, the same entries each time", lazy_stepping(small, 1)},
      {"lazy_step in 10M, the same entries each time", lazy_stepping(large, 1)},
      {"lazy_step in 100k, new entries each time", lazy_stepping(small, 2000)},
      {"lazy_step in 10M, new entries each time", lazy_stepping(large, 2000)},
      {"lazy_step on 100 columns of a 64 x 100k table",
       [&] { on_table.lazy_step(embeddings, columns, column_gradients); }},
      {"step in 100k", stepping(Adam<float>(), x, sparse)},
      {"step in 100k with the dense form", stepping(Adam<float>(), x, dense)},
  };
  std::vector<Work> steps;
  for (const Variant& variant : variants) {
    steps.push_back(variant.step);
    steps.back()();  // the first step allocates the state
  }
  const auto seconds = race(steps);
  table("Adam in float with 100 stored entries", {"Call", "Time"});
  for (std::size_t i = 0; i < variants.size(); ++i) row({variants[i].name, duration(seconds[i])});
  at_most("10M against 100k, in cache", seconds[1] / seconds[0], 1.5);
}

}  // namespace bench
