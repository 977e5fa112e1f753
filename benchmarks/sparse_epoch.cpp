// Our side of sparse_embeddings.py. It prints the CPU seconds of an epoch after the first.

#include <ctime>
#include <descent/optimizers.hpp>
#include <descent/train.hpp>
#include <iostream>

#include "support/ratings.hpp"

int main() {
  using bench::Ratings;
  using Floats = Eigen::VectorXf;
  constexpr int timed_epochs = 4;
  const Ratings model(Ratings::usual_table_size, Ratings::usual_table_size);
  std::clock_t start = 0;
  const auto time = [&](const descent::Epoch<Floats>& epoch) {
    if (epoch.epoch == 1) start = std::clock();
    if (epoch.epoch <= timed_epochs) return;
    std::cout << static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / timed_epochs << '\n';
  };
  descent::train(descent::Adam<Floats>(), model, 0.1F * Floats::Random(model.layout.size()),
                 Ratings::count, {.epochs = 1 + timed_epochs, .batch_size = Ratings::batch_size},
                 time);
}
