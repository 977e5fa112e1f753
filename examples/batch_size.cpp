#include <algorithm>
#include <descent/descent.hpp>

#include "least_squares.hpp"
#include "support/figure.hpp"
#include "support/table.hpp"

using Eigen::VectorXd;

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Small batches lower the loss soonest but end in noise, which a falling "
                    "learning rate removes.");
  const LeastSquares problem;
  constexpr Eigen::Index samples = LeastSquares::sample_count;
  constexpr int epochs = 20;

  support::Table table("Least squares after 20 epochs",
                       {"method", "updates", "loss above the least"});
  support::Panel panel{
      .title = "Gradient descent on least squares: 20 epochs, shuffled with seed 1",
      .x = {.label = "samples seen"},
      .y = {.label = "loss above the least", .log = true}};

  const auto run = [&](const char* label, Eigen::Index batch_size,
                       const descent::LearningRate& rate) {
    support::Points curve;
    const auto record = [&](const descent::Iterate<VectorXd>& at) {
      const auto seen = at.iteration * std::min(batch_size, samples);
      if (seen % 50 == 0) curve.push_back({static_cast<double>(seen), problem.excess_loss(at.x)});
    };
    const auto result = descent::train(
        descent::GradientDescent<VectorXd>({.learning_rate = rate}), problem, LeastSquares::start(),
        samples, {.epochs = epochs, .batch_size = batch_size, .seed = 1}, record);
    curve.push_back({epochs * samples, problem.excess_loss(result.x)});
    table.add_row(label, result.iterations, curve.back().y);
    panel.add(label, curve);
  };

  run("full batch, rate 0.2", descent::full_batch, 0.2);
  run("batches of 50, rate 0.1", 50, 0.1);
  run("single samples, rate 0.02", 1, 0.02);
  run("single samples, 0.02 / (1 + t / 100)", 1, descent::schedule::inverse_time(0.02, 0.01));

  table.print();
  support::draw("batch_size", panel);
}
