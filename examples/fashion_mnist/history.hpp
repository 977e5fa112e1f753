#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <ctime>
#include <descent/descent.hpp>
#include <functional>
#include <utility>
#include <vector>

namespace fashion_mnist {

// A callback that scores each epoch. `train` keeps what it remembers in the checkpoint, so that a
// resumed run still draws whole curves.
class History {
 public:
  struct Score {
    double loss = 0;
    double accuracy = 0;
    double seconds = 0;  // of CPU time, with the checkpoint but without the test of accuracy
  };

  explicit History(std::function<double(const Eigen::VectorXf&)> accuracy)
      : accuracy_(std::move(accuracy)) {}

  void operator()(const descent::Epoch<Eigen::VectorXf>& epoch) {
    seconds_.push_back(static_cast<double>(std::clock() - epoch_start_) / CLOCKS_PER_SEC);
    losses_.push_back(epoch.value);
    accuracies_.push_back(accuracy_(epoch.x));
    epoch_start_ = std::clock();
  }

  void remember(const auto& keep) {
    keep(losses_);
    keep(accuracies_);
    keep(seconds_);
  }

  [[nodiscard]] std::vector<Score> scores() const {
    std::vector<Score> scores(losses_.size());
    for (std::size_t i = 0; i < scores.size(); ++i)
      scores[i] = {losses_[i], accuracies_.at(i), seconds_.at(i)};
    return scores;
  }

 private:
  std::function<double(const Eigen::VectorXf&)> accuracy_;
  std::vector<double> losses_;
  std::vector<double> accuracies_;
  std::vector<double> seconds_;
  std::clock_t epoch_start_ = std::clock();
};

}  // namespace fashion_mnist
