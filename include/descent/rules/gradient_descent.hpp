#pragma once

#include "descent/rules/rule.hpp"

namespace descent::rules {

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
    return [rate = T(tick.rate)](const auto& /*x*/, const auto& g) { return rate * g; };
  }
};

}  // namespace descent::rules
