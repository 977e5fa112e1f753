// Logistic regression where a few features are common and most are rare, as words are. One rate
// cannot suit both; AdaGrad and Adam give a weight larger steps while it has seen few gradients.
#include <Eigen/SparseCore>
#include <descent/descent.hpp>
#include <random>
#include <vector>

#include "support/figure.hpp"
#include "support/table.hpp"

using Eigen::VectorXd;

namespace {

constexpr int feature_count = 1000;

struct Sample {
  Eigen::SparseVector<double> features{feature_count};
  double label = 0;
};
using Samples = std::vector<Sample>;

double probability(const Sample& sample, const VectorXd& weights) {
  return descent::sigmoid(sample.features.dot(weights));
}

// Feature j is present in 2 / (j + 2) of the samples.
Samples make_samples(std::size_t count, const VectorXd& truth, std::mt19937& random) {
  const auto chance = [&](double p) { return std::bernoulli_distribution(p)(random); };
  Samples samples(count);
  for (Sample& sample : samples) {
    for (int j = 0; j < feature_count; ++j) {
      if (chance(2.0 / (j + 2))) sample.features.insertBack(j) = 1;
    }
    sample.label = chance(probability(sample, truth)) ? 1 : 0;
  }
  return samples;
}

double log_loss(const Samples& samples, const VectorXd& weights) {
  double sum = 0;
  for (const Sample& sample : samples) {
    const double score = sample.features.dot(weights);
    sum += descent::softplus(score) - (sample.label * score);
  }
  return sum / static_cast<double>(samples.size());
}

struct Run {
  double rate = 0;
  VectorXd weights = VectorXd::Zero(feature_count);
  support::Points losses{};  // on the held-out samples
};

Run one_pass(auto optimizer, double rate, const Samples& training, const Samples& held_out) {
  optimizer.set_learning_rate(rate);
  Run run{.rate = rate};
  Eigen::SparseVector<double> gradient;

  for (const Sample& sample : training) {
    gradient = (probability(sample, run.weights) - sample.label) * sample.features;
    optimizer.lazy_step(run.weights, gradient);  // costs a dozen entries, not a thousand
    if (optimizer.steps() % 2000 == 0) {
      run.losses.push_back(
          {static_cast<double>(optimizer.steps()), log_loss(held_out, run.weights)});
    }
  }
  return run;
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Logistic regression with a few common features and many rare ones. AdaGrad "
                    "and Adam take larger steps on weights that have seen few gradients.");
  std::mt19937 random(1);
  std::normal_distribution<> normal;
  VectorXd truth(feature_count);
  for (double& weight : truth) weight = normal(random);
  const Samples training = make_samples(100000, truth, random);
  const Samples held_out = make_samples(10000, truth, random);

  support::Table table("One pass over sparse features, and the mean error of the weights",
                       {"optimizer", "best rate", "held-out loss", "10 commonest", "500 rarest"});
  support::Panel panel{
      .title = "Logistic regression on sparse features, by lazy steps, each rule at its best rate",
      .x = {.label = "samples seen"},
      .y = {.label = "held-out log loss"}};

  const auto compare = [&](const auto& optimizer) {
    Run best;
    for (const double rate : {0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0}) {
      const Run run = one_pass(optimizer, rate, training, held_out);
      if (best.losses.empty() || run.losses.back().y < best.losses.back().y) best = run;
    }
    const VectorXd errors = (best.weights - truth).cwiseAbs();
    table.add_row(optimizer.name(), best.rate, best.losses.back().y, errors.head(10).mean(),
                  errors.tail(500).mean());
    panel.add(fmt::format("{}, rate {}", optimizer.name(), best.rate), best.losses);
  };
  compare(descent::GradientDescent<VectorXd>());
  compare(descent::AdaGrad<VectorXd>());
  compare(descent::RMSProp<VectorXd>());
  compare(descent::Adam<VectorXd>());

  const double floor = log_loss(held_out, truth);
  table.add_row("the true weights", "", floor);
  table.print();
  panel.add("the true weights", {{0, floor}, {100000, floor}}, support::Style::guide);
  support::draw("sparse_features", panel);
}
