#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <descent/optimizers.hpp>
#include <string>
#include <string_view>

#include "support/number_text.hpp"

namespace support {

// An option in words, such as "clip norm 1" or "averaged squares".
std::string setting_text(std::string_view name, double value);

// The rule's name, its rate, and each of its options that is not the default.
template <class Rule, class V>
std::string label_of(const descent::RuleOptimizer<Rule, V>& optimizer,
                     const char* separator = ", ") {
  std::string label =
      fmt::format("{}, rate {}", optimizer.name(), number_text(optimizer.learning_rate()));
  const auto settings = Rule::settings(optimizer.options());
  const auto defaults = Rule::settings(typename Rule::Options{});
  for (std::size_t i = 0; i != settings.size(); ++i) {
    if (settings[i].value == defaults[i].value) continue;
    label += separator + setting_text(settings[i].name, settings[i].value);
  }
  return label;
}

}  // namespace support
