// A small sparse fit with a penalty. The files *.ckpt here were written by the releases 0.1.0 and
// 0.2.0 from these functions, so they must not change.
#pragma once

#include <Eigen/SparseCore>
#include <array>
#include <descent/descent.hpp>

namespace words {

using Eigen::Index;
using Vector = Eigen::VectorXd;

inline constexpr Index sample_count = 40;
inline constexpr Index size = 12;  ///< no sample touches the last entry

inline Vector start() { return Vector::Constant(size, 0.5); }

/// A sample is a common word, a rarer one, and a target for the sum of their weights.
struct Sample {
  std::array<Index, 2> words;
  double target;
};

inline Sample sample(Index i) {
  return {{i % 3, 3 + (i % 8)}, static_cast<double>((i % 3) - 1) + (i % 8 == 2 ? 2.0 : 0.0)};
}

/// Half the mean squared error. `add(index, value)` gets the terms of its gradient.
double loss(const Vector& x, const auto& batch, const auto& add) {
  const auto count = static_cast<double>(batch.size());
  double sum = 0;
  for (const Index i : batch) {
    const auto [words, target] = sample(i);
    const double error = x[words[0]] + x[words[1]] - target;
    for (const Index word : words) add(word, error / count);
    sum += error * error / 2;
  }
  return sum / count;
}

/// Lazy steps on one sample after the other.
void step_until(std::int64_t steps, auto& optimizer, Vector& x) {
  while (optimizer.steps() < steps) {
    Eigen::SparseVector<double> g(size);
    loss(x, std::array{static_cast<Index>(optimizer.steps() % sample_count)},
         [&](Index i, double value) { g.coeffRef(i) += value; });
    optimizer.lazy_step(x, g);
  }
}

}  // namespace words
