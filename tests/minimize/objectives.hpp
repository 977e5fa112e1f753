#pragma once

#include <descent/optimizers.hpp>
#include <functional>

namespace objectives {

using Function = std::function<double(const Eigen::VectorXd&, Eigen::VectorXd&)>;

/// The sum of (x - centre)².
struct Squares {
  double centre = 0;
  std::int64_t calls = 0;

  template <class V>
  double operator()(const V& x, V& g) {
    ++calls;
    g = 2 * (x.array() - centre);
    return (x.array() - centre).square().sum();
  }
};

inline descent::GradientDescent<Eigen::VectorXd> descent_at(
    const descent::LearningRate& rate, const descent::StepOptions& options = {}) {
  return descent::GradientDescent<Eigen::VectorXd>({.learning_rate = rate}, options);
}

}  // namespace objectives
