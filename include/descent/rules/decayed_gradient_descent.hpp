#pragma once

#include "descent/rules/gradient_descent.hpp"

namespace descent {
namespace rules {

/// Gradient descent at a rate that falls like 1/t (Robbins and Monro, 1951).
struct DecayedGradientDescent : GradientDescent {
  struct Options {
    LearningRate learning_rate = 0.01;
    double decay = 0.01;
  };
  static constexpr std::string_view name = "DecayedGradientDescent";

  static auto settings(const Options& o) {
    return std::array{Setting{"decay", o.decay, range::non_negative}};
  }

  static double adjust_rate(const Options& o, double rate, std::int64_t steps_taken) {
    return rate / (1 + (o.decay * static_cast<double>(steps_taken)));
  }
};

}  // namespace rules

template <Parameter V>
using DecayedGradientDescent = RuleOptimizer<rules::DecayedGradientDescent, V>;

}  // namespace descent
