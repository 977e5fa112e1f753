#pragma once

#include "descent/rules/moments.hpp"

namespace descent {
namespace rules {

/// Adam with Nesterov momentum (Dozat, 2016).
struct Nadam : Moments {
  struct Options {
    LearningRate learning_rate = 2e-3;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
    double momentum_decay = 0.004;
  };
  struct Memory {
    double mu_product = 1;
    double beta2_power = 1;
  };
  static constexpr std::string_view name = "Nadam";

  static auto settings(const Options& o) {
    const auto [beta1, beta2, epsilon] = Moments::settings(o);
    return std::array{beta1, beta2, epsilon,
                      Setting{"momentum_decay", o.momentum_decay, range::non_negative}};
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& memory) {
    const auto mu = [&](std::int64_t t) {
      return o.beta1 * (1 - (0.5 * std::pow(0.96, static_cast<double>(t) * o.momentum_decay)));
    };
    const double now = mu(tick.step);
    const double next = mu(tick.step + 1);
    memory = {decayed(memory.mu_product, now), decayed(memory.beta2_power, o.beta2)};
    const double root = std::sqrt(1 - memory.beta2_power);
    const T g_rate = T(tick.rate * root * (1 - now) / (1 - memory.mu_product));
    const T m_rate = T(tick.rate * root * next / (1 - (memory.mu_product * next)));
    const T epsilon = safe_epsilon<T>(o.epsilon * root, o.beta2);
    const Tracker<T> track(o);
    return [=](const auto& /*x*/, const auto& g, auto& m, auto& v) DESCENT_INLINE_LAMBDA {
      track(g, m, v);
      return (g_rate * g + m_rate * m) / (sqrt(v) + epsilon);
    };
  }
};

}  // namespace rules

template <Parameter V>
using Nadam = RuleOptimizer<rules::Nadam, V>;

}  // namespace descent
