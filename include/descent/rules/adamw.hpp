#pragma once

#include "descent/rules/adam.hpp"

namespace descent {
namespace rules {

/// Adam with decoupled weight decay (Loshchilov and Hutter, 2019). The decay itself is a
/// StepOption, which every rule has: only the default differs.
struct AdamW : Adam {
  static constexpr std::string_view name = "AdamW";
  static constexpr double default_decoupled_decay = 0.01;
};

}  // namespace rules

template <Parameter V>
using AdamW = RuleOptimizer<rules::AdamW, V>;

}  // namespace descent
