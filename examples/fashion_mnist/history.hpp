#pragma once

#include <Eigen/Core>
#include <array>
#include <cstddef>
#include <ctime>
#include <descent/descent.hpp>
#include <functional>
#include <span>
#include <utility>

namespace fashion_mnist {

// A callback that scores each epoch. `train` keeps what it remembers in the checkpoint, so that a
// resumed run still draws whole curves.
class History {
 public:
  static constexpr std::size_t most_epochs = 100;

  struct Score {
    double loss = 0;
    double accuracy = 0;
    double seconds = 0;  // of CPU time, with the checkpoint but without the test of accuracy
  };

  explicit History(std::function<double(const Eigen::VectorXf&)> accuracy)
      : accuracy_(std::move(accuracy)) {}

  void operator()(const descent::Epoch<Eigen::VectorXf>& epoch) {
    const double seconds = static_cast<double>(std::clock() - epoch_start_) / CLOCKS_PER_SEC;
    scores_.at(epochs_++) = {
        .loss = epoch.value, .accuracy = accuracy_(epoch.x), .seconds = seconds};
    epoch_start_ = std::clock();
  }

  void remember(const auto& keep) {
    keep(epochs_);
    for (Score& score : scores_) {
      for (double* number : {&score.loss, &score.accuracy, &score.seconds}) keep(*number);
    }
  }

  [[nodiscard]] std::span<const Score> scores() const { return {scores_.data(), epochs_}; }

 private:
  std::function<double(const Eigen::VectorXf&)> accuracy_;
  std::array<Score, most_epochs> scores_{};
  std::size_t epochs_ = 0;
  std::clock_t epoch_start_ = std::clock();
};

}  // namespace fashion_mnist
