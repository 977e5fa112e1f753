// A small least-squares fit, shared by the tests of training.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <descent/descent.hpp>

namespace fit {

using Vector = Eigen::VectorXd;
inline constexpr Eigen::Index sample_count = 103;

inline Vector solution() { return Eigen::Vector3d(1, -2, 0.5); }
inline Vector start() { return Vector::Zero(3); }

inline Eigen::Vector3d features(Eigen::Index sample) {
  const auto t = static_cast<double>(sample);
  return {1, std::sin(t), std::cos(2.3 * t)};
}

/// Half the mean squared error of a linear model, on targets that `solution` fits exactly.
inline double loss(const Vector& x, descent::Batch batch, Vector& g) {
  const auto size = static_cast<double>(batch.size());
  double sum = 0;
  for (const Eigen::Index sample : batch) {
    const double error = features(sample).dot(x - solution());
    sum += error * error / 2;
    g += error / size * features(sample);
  }
  return sum / size;
}

/// Lowest part of the way to the solution, so that early stopping has something to find.
inline double validation(const Vector& x) { return (x - (0.6 * solution())).squaredNorm(); }

}  // namespace fit
