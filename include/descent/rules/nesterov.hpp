#pragma once

#include "descent/rules/momentum.hpp"

namespace descent {
namespace rules {

/// Accelerated gradient (Nesterov, 1983), in the look-ahead form of Sutskever et al. (2013).
struct Nesterov : Momentum {
  struct Memory {
    double lead = 0;  ///< x is this many velocities ahead of the textbook iterate
  };
  static constexpr std::string_view name = "Nesterov";

  static double lead(const Options& /*options*/, const Memory& memory) { return memory.lead; }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& memory) {
    memory.lead = tick.rate * o.momentum;
    return [rate = T(tick.rate), mu = T(o.momentum)](const auto& /*x*/, const auto& g, auto& b)
               DESCENT_INLINE_LAMBDA {
                 b = mu * b + g;
                 return rate * (g + mu * b);
               };
  }
};

}  // namespace rules

/// x is where the gradient is taken, and `estimate(x)` is the method's answer.
template <Parameter V>
using Nesterov = RuleOptimizer<rules::Nesterov, V>;

}  // namespace descent
