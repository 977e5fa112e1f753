#include <descent/descent.hpp>
#include <iostream>

#include "least_squares.hpp"
#include "support/figure.hpp"
#include "support/table.hpp"

int main(int argc, char** argv) {
  support::describe(
      argc, argv,
      "The range test: a short run with a growing learning rate shows which rates work.");
  const LeastSquares problem;
  const Eigen::VectorXd start = LeastSquares::start();
  descent::Adam<Eigen::VectorXd> adam;

  const auto test = descent::find_learning_rate(adam, problem, start, LeastSquares::sample_count,
                                                {.from = 1e-5, .to = 100, .batch_size = 25});
  std::cout << '\n' << test << '\n';
  if (!test.suggestion) return 1;
  const double suggestion = *test.suggestion;

  support::Table table("Loss above the least after five epochs of Adam",
                       {"rate", "constant", "cosine decay"});
  const auto loss_at = [&](const descent::LearningRate& rate) {
    adam.reset();
    adam.set_learning_rate(rate);
    const auto result = descent::train(adam, problem, start, LeastSquares::sample_count,
                                       {.epochs = 5, .batch_size = 25});
    return problem.excess_loss(result.x);
  };
  for (const double factor : {0.01, 0.1, 1.0, 10.0, 100.0}) {
    const double rate = factor * suggestion;
    table.add_row(rate, loss_at(rate), loss_at(descent::schedule::cosine(rate, 200)));
  }
  table.print();

  support::Points curve;
  for (const double loss : test.losses) curve.push_back({test.rates[curve.size()], loss});
  support::Panel panel{
      .title = "The range test on least squares: rates from 1e-5 to 100, batches of 25",
      .x = {.label = "learning rate", .log = true},
      .y = {.label = "smoothed batch loss", .range = {{0.1, 100}}, .log = true},
      .legend = support::Legend::top_left};
  panel.add("Adam", curve);
  panel.add(fmt::format("suggestion: {:.2g}", suggestion), {{suggestion, 0.1}, {suggestion, 100}},
            support::Style::guide);
  support::draw("rate_finder", panel);
}
