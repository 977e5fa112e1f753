// Training problems of several kinds. All but Fashion-MNIST draw their data from a seeded model.
#pragma once

#include <Eigen/Core>
#include <descent/train.hpp>
#include <functional>
#include <string>
#include <vector>

namespace bench {

struct Problem {
  std::string name;
  Eigen::VectorXf start;
  Eigen::Index sample_count;
  Eigen::Index batch_size;
  int epochs;
  std::function<float(const Eigen::VectorXf&, const descent::Batch&, Eigen::VectorXf&)> loss;
  /// On samples that training does not see: the loss, or the percentage that is misclassified.
  std::function<double(const Eigen::VectorXf&)> error;
  bool counts_mistakes = false;
};

/// The 784-256-10 ReLU network, for 5 epochs.
Problem fashion_network();

/// Small problems whose results are published.
std::vector<Problem> reported_problems();

/// Those on which the rate finder's constants were chosen.
std::vector<Problem> tuning_problems();

}  // namespace bench
