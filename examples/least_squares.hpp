// A regression problem whose solution is known exactly.
#pragma once

#include <Eigen/Core>
#include <random>
#include <span>

class LeastSquares {
 public:
  static constexpr Eigen::Index sample_count = 1000;
  static constexpr Eigen::Index feature_count = 10;

  // Each input occurs twice, with opposite noise. So the noise disturbs every small batch, but
  // cancels over the whole set.
  LeastSquares() {
    std::mt19937 random(1);
    std::normal_distribution<> normal;
    for (Eigen::Index i = 0; i < sample_count; i += 2) {
      for (double& entry : inputs_.col(i)) entry = normal(random);
      inputs_.col(i + 1) = inputs_.col(i);
      const double noise = 0.5 * normal(random);
      targets_[i] = inputs_.col(i).dot(solution_) + noise;
      targets_[i + 1] = inputs_.col(i).dot(solution_) - noise;
    }
  }

  // The mean of half the squared error over a batch. g arrives zeroed.
  double operator()(const Eigen::VectorXd& x, std::span<const Eigen::Index> batch,
                    Eigen::VectorXd& g) const {
    const auto size = static_cast<double>(batch.size());
    double loss = 0;
    for (const Eigen::Index i : batch) {
      const double error = inputs_.col(i).dot(x) - targets_[i];
      loss += error * error / (2 * size);
      g += error / size * inputs_.col(i);
    }
    return loss;
  }

  // The loss over all samples, less the solution's.
  [[nodiscard]] double excess_loss(const Eigen::VectorXd& x) const {
    return (x - solution_).transpose().lazyProduct(inputs_).squaredNorm() / (2 * sample_count);
  }

  [[nodiscard]] static Eigen::VectorXd start() { return Eigen::VectorXd::Zero(feature_count); }

 private:
  Eigen::VectorXd solution_ = Eigen::VectorXd::LinSpaced(feature_count, -2, 2);
  Eigen::MatrixXd inputs_{feature_count, sample_count};
  Eigen::VectorXd targets_ = Eigen::VectorXd::Zero(sample_count);
};
