#pragma once

#include "descent/step/optimizer.hpp"

namespace descent {
namespace rules {

/// The heavy ball (Polyak, 1964).
struct Momentum {
  struct Options {
    LearningRate learning_rate = 0.01;
    double momentum = 0.9;
  };
  using Memory = NoMemory;
  static constexpr std::string_view name = "Momentum";
  static constexpr auto slot_names = slots_named("velocity");

  static auto settings(const Options& o) {
    return std::array{Setting{"momentum", o.momentum, range::below_one}};
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& /*memory*/) {
    return [rate = T(tick.rate), mu = T(o.momentum)](const auto& /*x*/, const auto& g, auto& b)
               DESCENT_INLINE_LAMBDA {
                 b = mu * b + g;
                 return rate * b;
               };
  }
};

}  // namespace rules

template <Parameter V>
using Momentum = RuleOptimizer<rules::Momentum, V>;

}  // namespace descent
