#pragma once

#include "descent/step/optimizer.hpp"

namespace descent {
namespace rules {

/// Evolved sign momentum: every entry moves by the rate (Chen et al., 2023).
struct Lion {
  struct Options {
    LearningRate learning_rate = 1e-4;
    double beta1 = 0.9;
    double beta2 = 0.99;
  };
  using Memory = NoMemory;
  static constexpr std::string_view name = "Lion";
  static constexpr auto slot_names = slots_named("mean");

  static auto settings(const Options& o) {
    return std::array{Setting{"beta1", o.beta1, range::below_one},
                      Setting{"beta2", o.beta2, range::below_one}};
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& /*memory*/) {
    const Average<T> fast(o.beta1);
    const Average<T> slow(o.beta2);
    const T rate = T(tick.rate);
    return [=](const auto& /*x*/, const auto& g, auto& m) DESCENT_INLINE_LAMBDA {
      const auto direction = sign(fast(m, g));
      m = slow(m, g);
      return rate * direction;
    };
  }
};

}  // namespace rules

template <Parameter V>
using Lion = RuleOptimizer<rules::Lion, V>;

}  // namespace descent
