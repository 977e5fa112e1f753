// The cumulative penalty under every rule, against coordinate descent.

#include <descent/schedules.hpp>
#include <map>
#include <numeric>

#include "rules/catalog.hpp"

namespace penalty_test {
namespace {

using Eigen::Index;
using Eigen::VectorXd;
using Any = catalog::Any<double>;

constexpr Index size = 200;
constexpr std::size_t sample_count = 400;
constexpr std::size_t batch_size = 8;
constexpr std::int64_t steps = 60 * sample_count / batch_size;

/// Least squares on sums of a few weights, some of them far more common than others.
struct Problem {
  struct Sample {
    std::vector<Index> words;
    double target;
  };
  std::vector<Sample> samples{sample_count};
  double l1;
  double l2;

  Problem(double l1_factor, double l2_factor) : l1(l1_factor), l2(l2_factor) {
    support::Random random;
    const auto truth = random.filled<VectorXd>(size);
    for (auto& [words, target] : samples) {
      target = random.between(-0.8, 0.8);
      while (words.size() < 5) {
        const auto word = static_cast<Index>(std::pow(random.between(0, 1), 3) * size);
        if (std::find(words.begin(), words.end(), word) != words.end()) continue;
        words.push_back(word);
        if (word % 4 == 0) target += 2 * truth[word];
      }
    }
  }

  static double error(const Sample& sample, const VectorXd& x) {
    double sum = -sample.target;
    for (const Index word : sample.words) sum += x[word];
    return sum;
  }

  [[nodiscard]] double objective(const VectorXd& x) const {
    double sum = 0;
    for (const Sample& sample : samples) sum += std::pow(error(sample, x), 2) / 2;
    return (sum / sample_count) + (l1 * x.cwiseAbs().sum()) + (l2 * x.squaredNorm() / 2);
  }

  [[nodiscard]] VectorXd optimum() const {
    std::map<Index, std::vector<const Sample*>> holders;
    for (const Sample& sample : samples) {
      for (const Index word : sample.words) holders[word].push_back(&sample);
    }
    VectorXd x = VectorXd::Zero(size);
    for (int sweep = 0; sweep < 100; ++sweep) {
      for (const auto& [word, its_samples] : holders) {
        x[word] = 0;
        double pull = 0;
        for (const Sample* sample : its_samples) pull -= error(*sample, x) / sample_count;
        x[word] = std::copysign(std::max(std::abs(pull) - l1, 0.0), pull) /
                  ((static_cast<double>(its_samples.size()) / sample_count) + l2);
      }
    }
    return x;
  }

  [[nodiscard]] VectorXd solve(Any optimizer, bool sparse) const {
    VectorXd x = VectorXd::Zero(size);
    VectorXd dense = x;
    descent::SparseGradient<VectorXd> g(x);
    std::vector<Sample> order = samples;
    support::Random random;
    for (std::size_t next = 0; optimizer.steps() < steps; g.clear(), dense.setZero()) {
      for (std::size_t k = 0; k < batch_size; ++k, next = (next + 1) % sample_count) {
        const auto ahead = random.below(static_cast<int>(sample_count - next));
        std::swap(order[next], order[next + static_cast<std::size_t>(ahead)]);
        const double slope = error(order[next], x) / batch_size;
        for (const Index word : order[next].words) g.add(word, slope), dense[word] += slope;
      }
      sparse ? optimizer.lazy_step(x, g) : optimizer.lazy_step(x, dense);
    }
    return optimizer.averages() ? optimizer.estimate(optimizer.settled(x)) : optimizer.settled(x);
  }

  [[nodiscard]] Any make(const catalog::Rule<double>& rule) const {
    const std::map<std::string, double> peaks{
        {"GradientDescent", 0.3}, {"DecayedGradientDescent", 1}, {"AdaGrad", 0.4}, {"Adadelta", 3},
        {"Prodigy", 1},           {"QuasiHyperbolic", 0.3},      {"Adamax", 0.05}, {"Lion", 0.01}};
    const double peak = peaks.contains(rule.name) ? peaks.at(rule.name) : 0.03;
    const auto rate = descent::schedule::cosine(peak, steps);
    const descent::StepOptions options{.decoupled_decay = 0, .l2 = l2, .l1 = l1};
    // A mean square over ten steps shrinks every rare large gradient, which moves the fixed point.
    if (rule.name == "Adadelta") {
      return descent::Adadelta<VectorXd>({.learning_rate = rate, .rho = 0.999}, options);
    }
    return rule.make({.rate = rate}, options);
  }
};

double weights_in(const VectorXd& x) { return static_cast<double>((x.array() != 0).count()); }

}  // namespace

TEST_CASE("mini-batches reach the optimum of l1 and l2, and about its number of zeros") {
  const Problem problem = GENERATE(Problem(0.01, 0), Problem(0, 0.05), Problem(0.005, 0.02));
  const VectorXd optimum = problem.optimum();
  for (const auto& rule : catalog::rules<double>()) {
    if (rule.name == "Rprop") continue;  // it needs exact gradients, with or without a penalty
    for (const bool sparse : {false, true}) {
      if (sparse ? !rule.takes_lazy_steps() : problem.l1 == 0) continue;
      CAPTURE(rule.name, sparse, problem.l1, problem.l2);
      const VectorXd x = problem.solve(problem.make(rule), sparse);
      CHECK_THAT(problem.objective(x), WithinRel(problem.objective(optimum), 0.01));
      CHECK_THAT(weights_in(x), WithinRel(weights_in(optimum), 0.2));
    }
  }
}

// One step in 50 has the gradient x - 1, so the optimum is max(0, 0.02 - l1) / (0.02 + l2).
TEST_CASE("an entry that is seldom stepped reaches its optimum, and one that never is reaches 0") {
  const Problem penalty = GENERATE(Problem(0.04, 0), Problem(0, 0.02));
  for (const auto& rule : catalog::rules<double>()) {
    if (!rule.takes_lazy_steps()) continue;
    CAPTURE(rule.name, penalty.l1);
    Any optimizer = penalty.make(rule);
    constexpr std::int64_t longer = 10 * steps;
    optimizer.set_learning_rate(descent::schedule::cosine(optimizer.learning_rate(), longer));
    VectorXd x = VectorXd::Ones(2);
    for (descent::SparseGradient<VectorXd> g(x); optimizer.steps() < longer; g.clear()) {
      if (optimizer.steps() % 50 == 0) g.add(0, x[0] - 1);
      optimizer.lazy_step(x, g);
    }
    const VectorXd optimum{{penalty.l1 > 0 ? 0 : 0.5, 0}};
    CHECK((optimizer.settled(x) - optimum).cwiseAbs().maxCoeff() <= (penalty.l1 > 0 ? 0 : 0.005));
  }
}

// One step in 20 has the gradient x - t, where t is 5 in one of five and else 0. Such skewed noise
// holds Adadelta and Lion about 0.1 from the optimum, with or without a penalty.
TEST_CASE("a rule comes to rest where it does with the penalty written into the loss") {
  const Problem penalty = GENERATE(Problem(0.02, 0), Problem(0, 0.01));
  const auto end_of = [&](const auto& rule, const Problem& in_options, const Problem& in_loss) {
    constexpr std::int64_t longer = 10 * steps;
    const auto rate = descent::schedule::cosine(penalty.make(rule).learning_rate(), longer);
    Any optimizer =
        rule.make({.rate = rate}, {.decoupled_decay = 0, .l2 = in_options.l2, .l1 = in_options.l1});
    VectorXd x = VectorXd::Ones(1);
    for (descent::SparseGradient<VectorXd> g(x); optimizer.steps() < longer; g.clear()) {
      if (optimizer.steps() % 20 == 0) {
        g.add(0, x[0] - (optimizer.steps() % 100 == 0 ? 5 : 0));
        g.add(0, 20 * ((in_loss.l2 * x[0]) + std::copysign(in_loss.l1, x[0])));
      }
      optimizer.lazy_step(x, g);
    }
    return optimizer.settled(x)[0];
  };
  const Problem none(0, 0);
  for (const auto& rule : catalog::rules<double>()) {
    if (!rule.takes_lazy_steps() || rule.name == "Rprop") continue;
    CAPTURE(rule.name, penalty.l1);
    const double end = end_of(rule, penalty, none);
    CHECK_THAT(end, WithinAbs(end_of(rule, none, penalty), 0.01));
    if (rule.name == "GradientDescent" || rule.name == "Momentum" || rule.name == "AdaGrad") {
      CHECK_THAT(end, WithinAbs((0.05 - penalty.l1) / (0.05 + penalty.l2), 0.01));
    }
  }
}

// Nothing is owed yet, and no entry is at 0.
TEST_CASE("the first cumulative step is the plain one, with clipping, groups and threads") {
  const descent::StepOptions options{
      .l2 = 0.2,
      .clip_norm = 2,
      .groups = {{.block = {"slow", 3, 9}, .rate_scale = 0.5, .l1 = 0},
                 {.block = {"fixed", 20, 4}, .frozen = true}},
      .threads = descent::detail::has_openmp ? 2 : 1,
      .l1 = 0.1};
  for (const auto& rule : catalog::rules<float>()) {
    CAPTURE(rule.name);
    catalog::Run<float> plain(rule.make({}, options), 40'000);
    catalog::Run<float> cumulative = plain;
    cumulative.optimizer.lazy_step(cumulative.x, cumulative.next_gradient());
    CHECK(cumulative.matches(plain.advance(1)));
  }
}

TEST_CASE("each part of a Partition keeps its own cumulative penalty") {
  const Problem problem(0.005, 0.02);
  const Any adam = problem.make(catalog::rules<double>().at(7));
  const Any parts = descent::Partition<VectorXd>(adam, {{adam, {{"middle", 30, 100}}}});
  const bool sparse = GENERATE(false, true);
  CHECK(support::same(problem.solve(parts, sparse), problem.solve(adam, sparse)));
}

}  // namespace penalty_test
