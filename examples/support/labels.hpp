#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <descent/optimizers.hpp>
#include <string>

namespace support {

// The rule's name, its rate, and each of its options that is not the default.
template <class Rule, class V>
std::string label_of(const descent::RuleOptimizer<Rule, V>& optimizer,
                     const char* separator = ", ") {
  std::string label = fmt::format("{}, rate {:g}", optimizer.name(), optimizer.learning_rate());
  const auto settings = Rule::settings(optimizer.options());
  const auto defaults = Rule::settings(typename Rule::Options{});
  for (std::size_t i = 0; i != settings.size(); ++i) {
    if (settings[i].value == defaults[i].value) continue;
    label += fmt::format("{}{} {:g}", separator, settings[i].name, settings[i].value);
  }
  return label;
}

}  // namespace support
