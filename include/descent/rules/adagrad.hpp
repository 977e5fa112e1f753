#pragma once

#include "descent/step/optimizer.hpp"

namespace descent {
namespace rules {

/// Divides by the root of all squared gradients so far (Duchi, Hazan and Singer, 2011).
struct AdaGrad {
  struct Options {
    LearningRate learning_rate = 0.01;
    double epsilon = 1e-10;
    double initial_accumulator = 0;
    bool average_squares = false;  ///< divide the sum of squares by the step count
  };
  using Memory = NoMemory;
  static constexpr std::string_view name = "AdaGrad";
  static constexpr auto slot_names = slots_named("sum_of_squares");

  static auto settings(const Options& o) {
    return std::array{Setting{"epsilon", o.epsilon, range::moderate},
                      Setting{"initial_accumulator", o.initial_accumulator, range::moderate},
                      Setting{"average_squares", o.average_squares}};
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& /*memory*/) {
    const double root_count = o.average_squares ? std::sqrt(static_cast<double>(tick.step)) : 1;
    const T rate = T(tick.rate * root_count);
    const T epsilon = safe_epsilon<T>(o.epsilon * root_count);
    const T initial = T(o.initial_accumulator);
    return [=](const auto& /*x*/, const auto& g, auto& sum) DESCENT_INLINE_LAMBDA {
      sum += g * g;
      return rate * g / (sqrt(initial + sum) + epsilon);
    };
  }
};

}  // namespace rules

template <Parameter V>
using AdaGrad = RuleOptimizer<rules::AdaGrad, V>;

}  // namespace descent
