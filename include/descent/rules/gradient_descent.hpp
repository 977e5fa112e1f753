#pragma once

#include "descent/step/optimizer.hpp"

namespace descent {
namespace rules {

/// Steepest descent (Cauchy, 1847).
struct GradientDescent {
  struct Options {
    LearningRate learning_rate = 0.01;
  };
  using Memory = NoMemory;
  static constexpr std::string_view name = "GradientDescent";
  static constexpr auto slot_names = slots_named();

  static std::array<Setting, 0> settings(const Options& /*options*/) { return {}; }

  template <Real T>
  static auto prepare(const auto& /*options*/, Tick tick, Memory& /*memory*/) {
    return [rate = T(tick.rate)](const auto& /*x*/, const auto& g)
               DESCENT_INLINE_LAMBDA { return rate * g; };
  }
};

}  // namespace rules

template <Parameter V>
using GradientDescent = RuleOptimizer<rules::GradientDescent, V>;

}  // namespace descent
