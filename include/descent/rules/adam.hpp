#pragma once

#include "descent/rules/moments.hpp"

namespace descent {
namespace rules {

/// Adaptive moment estimation (Kingma and Ba, 2015).
struct Adam : Moments {
  struct Options {
    LearningRate learning_rate = 1e-3;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
  };
  static constexpr std::string_view name = "Adam";

  /// The step for given moments. Both bias corrections are folded into the rate and epsilon, which
  /// leaves one root and one division an entry.
  template <Real T>
  static auto corrected_step(const Options& o, Tick tick, Memory& memory) {
    memory.advance(o);
    const double root = std::sqrt(1 - memory.beta2_power);
    const T rate = T(tick.rate * root / (1 - memory.beta1_power));
    const T epsilon = safe_epsilon<T>(o.epsilon * root, o.beta2);
    return [=](const auto& m, const auto& v)
               DESCENT_INLINE_LAMBDA { return rate * m / (sqrt(v) + epsilon); };
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& memory) {
    const Tracker<T> track(o);
    const auto step = corrected_step<T>(o, tick, memory);
    return [=](const auto& /*x*/, const auto& g, auto& m, auto& v) DESCENT_INLINE_LAMBDA {
      track(g, m, v);
      return step(m, v);
    };
  }
};

}  // namespace rules

template <Parameter V>
using Adam = RuleOptimizer<rules::Adam, V>;

}  // namespace descent
