// A recommender by matrix factorisation. A rating involves one column of each table, so the loss
// gives a sparse gradient, and an update costs the same however many users there are.
#include <cmath>
#include <descent/descent.hpp>
#include <iostream>
#include <random>
#include <vector>

#include "support/figure.hpp"
#include "support/table.hpp"

using Eigen::Index;
using Eigen::VectorXf;

namespace {

constexpr Index rank = 8;
constexpr float noise = 0.3F;

struct Rating {
  Index user;
  Index item;
  float stars;
};

// stars = the mean + the user's taste · the item's traits
struct Model {
  descent::Layout layout;
  descent::Block users = layout.add("users", rank, 3000);
  descent::Block items = layout.add("items", rank, 1000);
  descent::Block mean = layout.add("mean", 1);

  [[nodiscard]] float error(const VectorXf& x, const Rating& rating) const {
    return x[mean.offset] + users(x).col(rating.user).dot(items(x).col(rating.item)) - rating.stars;
  }
};

VectorXf random_weights(const Model& model, float deviation, std::mt19937& random) {
  std::normal_distribution<float> normal(0, deviation);
  return VectorXf::NullaryExpr(model.layout.size(), [&] { return normal(random); });
}

std::vector<Rating> simulate(std::size_t count, const Model& model, const VectorXf& truth,
                             std::mt19937& random) {
  std::vector<Rating> ratings(count);
  for (Rating& rating : ratings) {
    rating = {std::uniform_int_distribution<Index>(0, model.users.cols - 1)(random),
              std::uniform_int_distribution<Index>(0, model.items.cols - 1)(random), 0};
    rating.stars = model.error(truth, rating) + std::normal_distribution<float>(0, noise)(random);
  }
  return ratings;
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Matrix factorisation of simulated ratings, by train with a sparse loss. One "
                    "validation an epoch serves the history, the rate and early stopping.");
  const Model model;
  std::mt19937 random(1);
  VectorXf truth = random_weights(model, 0.6F, random);
  truth[model.mean.offset] = 3;
  const std::vector<Rating> known = simulate(300'000, model, truth, random);
  const std::vector<Rating> held_out = simulate(20'000, model, truth, random);

  const auto loss = [&](const VectorXf& x, const descent::Batch& batch,
                        descent::SparseGradient<VectorXf>& g) {
    const auto size = static_cast<float>(batch.size());
    float sum = 0;
    for (const Index sample : batch) {
      const Rating& rating = known[static_cast<std::size_t>(sample)];
      const float error = model.error(x, rating);
      const float slope = 2 * error / size;
      g.add_column(model.users, rating.user, slope * model.items(x).col(rating.item));
      g.add_column(model.items, rating.item, slope * model.users(x).col(rating.user));
      g.add(model.mean.offset, slope);
      sum += error * error;
    }
    return sum / size;
  };
  const auto validation = [&](const VectorXf& x) {
    double sum = 0;
    for (const Rating& rating : held_out) sum += std::pow(model.error(x, rating), 2);
    return sum / static_cast<double>(held_out.size());
  };

  VectorXf start = random_weights(model, 0.1F, random);
  start[model.mean.offset] = 3;
  descent::History history;
  const auto result = descent::train(
      descent::Adam<VectorXf>({.learning_rate = 0.02}), loss, start, std::ssize(known),
      {.epochs = 30, .batch_size = 256, .validation = validation}, history,
      descent::ReduceOnPlateau<VectorXf>({.factor = 0.3, .patience = 0, .threshold = 0.01}),
      descent::EarlyStopping<VectorXf>({.patience = 3, .min_improvement = 1e-4}));
  history.write_csv("recommender_history.csv");
  std::cout << '\n' << result << '\n';

  support::Table table("Mean squared error of the ratings",
                       {"epoch", "training", "held out", "next rate"});
  support::Points training;
  support::Points validations;
  for (const descent::History::Row& row : history.rows()) {
    table.add_row(row.epoch, row.loss, row.validation.value_or(0), row.learning_rate);
    training.push_back({static_cast<double>(row.epoch), row.loss});
    validations.push_back({static_cast<double>(row.epoch), row.validation.value_or(0)});
  }
  table.print();
  support::Panel panel{.title =
                           "3000 users and 1000 items at rank 8. Adam, rate 0.02, times 0.3 on a "
                           "plateau; batches of 256",
                       .x = {.label = "epoch"},
                       .y = {.label = "mean squared error"}};
  panel.add("training", training, support::Style::steps)
      .add("held out", validations, support::Style::steps);
  panel.add("the noise in the ratings", {{1, noise * noise}, {training.back().x, noise * noise}},
            support::Style::guide);
  support::draw("recommender", panel);
}
