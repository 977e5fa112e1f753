#pragma once

#include "descent/step/optimizer.hpp"

namespace descent {
namespace rules {

/// Scales by the ratio of recent steps to recent gradients (Zeiler, 2012).
struct Adadelta {
  struct Options {
    LearningRate learning_rate = 1;
    double rho = 0.9;
    double epsilon = 1e-6;
  };
  using Memory = NoMemory;
  static constexpr std::string_view name = "Adadelta";
  static constexpr auto slot_names = slots_named("mean_square", "mean_square_step");

  static auto settings(const Options& o) {
    return std::array{Setting{"rho", o.rho, range::below_one},
                      Setting{"epsilon", o.epsilon, range::moderate}};
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& /*memory*/) {
    const Average<T> average(o.rho);
    const T rate = T(tick.rate);
    const T epsilon = (std::max)(T(o.epsilon), detail::smallest_normal<T>);
    return [=](const auto& /*x*/, const auto& g, auto& v, auto& u) DESCENT_INLINE_LAMBDA {
      v = average(v, g * g);
      const auto delta = sqrt(u + epsilon) * (g / sqrt(v + epsilon));
      u = average(u, delta * delta);
      return rate * delta;
    };
  }
};

}  // namespace rules

template <Parameter V>
using Adadelta = RuleOptimizer<rules::Adadelta, V>;

}  // namespace descent
