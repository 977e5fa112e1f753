#pragma once

#include "descent/rules/moments.hpp"

namespace descent {
namespace rules {

/// Adam with the infinity norm in place of the mean square (Kingma and Ba, 2015).
struct Adamax : Moments {
  struct Options {
    LearningRate learning_rate = 2e-3;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
  };
  static constexpr std::string_view name = "Adamax";
  static constexpr auto slot_names = slots_named("mean", "peak");

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& memory) {
    memory.advance(o);
    const Average<T> average(o.beta1);
    const T beta2 = T(o.beta2);
    const T rate = T(tick.rate / (1 - memory.beta1_power));
    const T epsilon = safe_epsilon<T>(o.epsilon);
    return [=](const auto& /*x*/, const auto& g, auto& m, auto& u) DESCENT_INLINE_LAMBDA {
      m = average(m, g);
      u = maximum(beta2 * u, abs(g) + epsilon);
      return rate * (m / u);
    };
  }
};

}  // namespace rules

template <Parameter V>
using Adamax = RuleOptimizer<rules::Adamax, V>;

}  // namespace descent
