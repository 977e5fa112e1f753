// Trains two classifiers of clothes with several optimizers, and draws how they learn. Try --help.
#include <CLI/CLI.hpp>
#include <descent/descent.hpp>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "fashion_mnist/data.hpp"
#include "fashion_mnist/history.hpp"
#include "fashion_mnist/network.hpp"
#include "support/entrants.hpp"
#include "support/figure.hpp"
#include "support/table.hpp"

using Eigen::VectorXf;
using fashion_mnist::History;
using fashion_mnist::Images;
using Optimizer = descent::AnyOptimizer<VectorXf>;

namespace {

struct Recipe {
  std::string name;
  std::string title;
  std::vector<Eigen::Index> hidden_widths;
  int epochs;
  bool cosine_decay;
  std::vector<support::Entrant> entrants;
};

const std::vector<Recipe> recipes{
    {"softmax",
     "Softmax regression",
     {},
     10,
     false,
     {{"Adam", 1e-3},
      {"GradientDescent", 0.1},
      {"Momentum", 0.01},
      {"AdaGrad", 0.03},
      {"RMSProp", 1e-3}}},
    {"relu",
     "A 784-256-10 ReLU network, cosine decay",
     {256},
     15,
     true,
     {{"AdamW", 1e-3}, {"GradientDescent", 0.2}, {"Nesterov", 0.05}, {"Lion", 2e-4}}}};

struct Settings {
  std::string model = "both";
  support::EntrantOptions entrants;
  int epochs = 0;  // 0 leaves it to the recipe
  Eigen::Index batch_size = 128;
  std::uint64_t seed = 1;
  float dropout = 0;
  double average = 0;
  bool resume = false;
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string output = DEFAULT_OUTPUT;

  void add_to(CLI::App& app) {
    app.option_defaults()->always_capture_default();
    app.add_option("-m,--model", model, "What to train")
        ->transform(CLI::IsMember({"softmax", "relu", "both"}, CLI::ignore_case));
    app.add_option("-b,--batch-size", batch_size, "Images an update")->check(CLI::Range(1, 60000));
    app.add_option("--seed", seed, "For the first weights and the order of the images");
    app.add_option("--dropout", dropout, "The share of hidden units that each batch drops")
        ->check(CLI::Range(0.0, 0.9));
    app.add_option("--average", average, "Test a moving average of the weights with this decay")
        ->check(CLI::Range(0.0, 0.99999));
    app.add_option("--data", data, "The folder with the four .gz files");
    app.add_option("--output", output, "The folder for pictures, CSV files and checkpoints");
    app.option_defaults()->always_capture_default(false);
    entrants.add_to(app);
    app.add_option("-e,--epochs", epochs, "By default 10 for softmax and 15 for relu")
        ->check(CLI::PositiveNumber);
    app.add_flag("--resume", resume, "Continue from the checkpoints of a run with these options");
  }
};

struct Data {
  Images training;
  Images test;
};

struct Run {
  std::string label;
  std::vector<History::Score> scores;
};

Run train(const Recipe& recipe, const support::Entrant& entrant, const Settings& settings,
          const Data& data) {
  const int epochs = settings.epochs > 0 ? settings.epochs : recipe.epochs;
  const Eigen::Index updates =
      epochs * descent::updates_per_epoch(data.training.size(), settings.batch_size);
  Optimizer optimizer(entrant.name, entrant.rate);
  const double rate = optimizer.learning_rate();
  if (recipe.cosine_decay) optimizer.set_learning_rate(descent::schedule::cosine(rate, updates));

  const auto checkpoint = fmt::format("{}_{}_{}.ckpt", recipe.name, optimizer.name(), rate);
  if (!settings.resume) std::filesystem::remove(checkpoint);

  fashion_mnist::Network network(recipe.hidden_widths, settings.dropout);
  const auto loss = [&](const VectorXf& x, const descent::Batch& batch, VectorXf& g) {
    return network.loss(x, data.training, batch, g);
  };
  const auto label = fmt::format("{}, {}", optimizer.name(), rate);
  std::cerr << recipe.name << ", " << label
            << (std::filesystem::exists(checkpoint) ? ", resumed\n" : "\n");
  History history([&](const VectorXf& x) { return network.accuracy(x, data.test); });
  const auto result =
      descent::train(optimizer, loss, network.initial_weights(settings.seed), data.training.size(),
                     {.epochs = epochs,
                      .batch_size = settings.batch_size,
                      .seed = settings.seed,
                      .checkpoint = checkpoint,
                      .average = settings.average,
                      .check_all_samples = false},  // the data set is fixed, and epochs are timed
                     history, descent::Progress());
  if (result.stop != descent::Stop::completed) std::cerr << result << '\n';
  return {label, history.scores()};
}

void report(const Recipe& recipe, const Settings& settings, const std::vector<Run>& runs) {
  support::Table table(recipe.title, {"optimizer, rate", "epochs", "training loss",
                                      "test accuracy %", "CPU s an epoch"});
  support::Panel losses{
      .title = "Training loss", .x = {.label = "epoch"}, .y = {.label = "mean cross-entropy"}};
  support::Panel accuracies{.title = "Test accuracy",
                            .x = {.label = "epoch"},
                            .y = {.label = "%"},
                            .legend = support::Legend::none};
  for (const auto& [label, scores] : runs) {
    support::Points loss;
    support::Points accuracy;
    double epochs = 0;
    double seconds = 0;
    for (const History::Score& score : scores) {
      loss.push_back({++epochs, score.loss});
      accuracy.push_back({epochs, 100 * score.accuracy});
      seconds += score.seconds;
    }
    table.add_row(label, epochs);
    if (scores.empty()) continue;
    for (const double figure : {loss.back().y, accuracy.back().y, seconds / epochs})
      table.extend_row(fmt::format("{:#.4g}", figure));
    losses.add(label, loss, support::Style::steps);
    accuracies.add(label, accuracy, support::Style::steps);
  }
  table.print();
  if (losses.series.empty()) return;
  auto title = fmt::format("Fashion-MNIST. {}. Batches of {}, seed {}", recipe.title,
                           settings.batch_size, settings.seed);
  if (settings.dropout > 0 && !recipe.hidden_widths.empty())
    title += fmt::format(", dropout {}", settings.dropout);
  if (settings.average > 0) title += fmt::format(", average {}", settings.average);
  support::draw("fashion_mnist_" + recipe.name,
                {.title = title, .columns = 2, .panels = {losses, accuracies}});
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Trains classifiers on Fashion-MNIST, and saves a checkpoint after every epoch.");
  settings.add_to(app);
  support::parse(argc, argv, app);

  // Told of a 48 KB first-level cache, Eigen 3.4 picks blocks that halve the widest product's
  // speed.
  Eigen::setCpuCacheSizes(32768, Eigen::l2CacheSize(), Eigen::l3CacheSize());

  const Data data{fashion_mnist::load(settings.data, "train"),
                  fashion_mnist::load(settings.data, "t10k")};
  std::cerr << "Fashion-MNIST by Xiao, Rasul and Vollgraf (arXiv:1708.07747), (c) Zalando SE, MIT "
               "licence\n";
  std::filesystem::create_directories(settings.output);
  std::filesystem::current_path(settings.output);

  for (const Recipe& recipe : recipes) {
    if (settings.model != "both" && settings.model != recipe.name) continue;
    std::vector<Run> runs;
    for (const auto& entrant : settings.entrants.chosen(recipe.entrants))
      runs.push_back(train(recipe, entrant, settings, data));
    report(recipe, settings, runs);
  }
  fmt::print("\nThe results are in {}\n", std::filesystem::current_path().string());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
