#pragma once

#include "descent/rules/adam.hpp"

namespace descent {
namespace rules {

/// Rectified Adam: plain momentum until the mean square can be trusted (Liu et al., 2020).
struct RAdam : Adam {
  static constexpr std::string_view name = "RAdam";

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& memory) {
    memory.advance(o);
    const double unbias = 1 - memory.beta2_power;
    const double limit = (2 / (1 - o.beta2)) - 1;
    const double rho = limit - (2 * static_cast<double>(tick.step) * memory.beta2_power / unbias);
    const bool trusted = rho > 5;
    const double rectifier =
        trusted
            ? std::sqrt(unbias * (rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho))
            : 1;
    const T rate = T(tick.rate * rectifier / (1 - memory.beta1_power));
    const T epsilon = safe_epsilon<T>(o.epsilon, o.beta2);
    const Tracker<T> track(o);
    return [=](const auto& /*x*/, const auto& g, auto& m, auto& v) DESCENT_INLINE_LAMBDA {
      track(g, m, v);
      return trusted ? rate * m / (sqrt(v) + epsilon) : rate * m;
    };
  }
};

}  // namespace rules

template <Parameter V>
using RAdam = RuleOptimizer<rules::RAdam, V>;

}  // namespace descent
