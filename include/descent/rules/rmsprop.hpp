#pragma once

#include "descent/step/optimizer.hpp"

namespace descent {
namespace rules {

/// Divides by the root of a moving mean square (Tieleman and Hinton, 2012).
struct RMSProp {
  struct Options {
    LearningRate learning_rate = 0.01;
    double rho = 0.99;
    double epsilon = 1e-8;
    bool start_from_first_gradient = false;  ///< start the mean square at g², not at 0
  };
  using Memory = NoMemory;
  static constexpr std::string_view name = "RMSProp";
  static constexpr auto slot_names = slots_named("mean_square");

  static auto settings(const Options& o) {
    return std::array{Setting{"rho", o.rho, range::below_one},
                      Setting{"epsilon", o.epsilon, range::moderate},
                      Setting{"start_from_first_gradient", o.start_from_first_gradient}};
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& /*memory*/) {
    const Average<T> average(o.start_from_first_gradient && tick.step == 1 ? 0 : o.rho);
    const T rate = T(tick.rate);
    const T epsilon = safe_epsilon<T>(o.epsilon, o.rho);
    return [=](const auto& /*x*/, const auto& g, auto& v) DESCENT_INLINE_LAMBDA {
      v = average(v, g * g);
      return rate * g / (sqrt(v) + epsilon);
    };
  }
};

}  // namespace rules

template <Parameter V>
using RMSProp = RuleOptimizer<rules::RMSProp, V>;

}  // namespace descent
