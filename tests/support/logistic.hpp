// A logistic regression with an l1 of 0.04 and a free intercept, and scikit-learn's answer.
#pragma once

#include <Eigen/Core>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "support/catch.hpp"
#include "support/reference.hpp"

namespace logistic {

using Eigen::VectorXd;

inline constexpr Eigen::Index features = 16;
inline constexpr Eigen::Index sample_count = 60;

/// The mean logistic loss on the samples of `lasso_rows` in make_values.py.
inline double batch_loss(const VectorXd& x, std::span<const Eigen::Index> batch, VectorXd& g) {
  static const double* const samples = support::reference("logistic/samples").data();
  const auto count = static_cast<double>(batch.size());
  double sum = 0;
  for (const Eigen::Index sample : batch) {
    const double* const row = samples + (sample * (features + 1));
    const auto inputs = VectorXd::Map(row, features);
    const double odds = std::exp(-row[features] * (inputs.dot(x.head(features)) + x[features]));
    const double slope = -row[features] * odds / (1 + odds) / count;
    g.head(features) += slope * inputs;
    g[features] += slope;
    sum += std::log1p(odds);
  }
  return sum / count;
}

inline double full_loss(const VectorXd& x, VectorXd& g) {
  std::array<Eigen::Index, sample_count> all{};
  std::iota(all.begin(), all.end(), 0);
  return batch_loss(x, all, g);
}

inline VectorXd start() { return VectorXd::Constant(features + 1, 0.1); }

inline void check_against_scikit_learn(const VectorXd& x, double tolerance) {
  const auto expected = VectorXd::Map(support::reference("logistic/l1").data(), features + 1);
  CHECK(((x.array() == 0) == (expected.array() == 0)).all());
  CHECK((x - expected).cwiseAbs().maxCoeff() < tolerance);
}

}  // namespace logistic
