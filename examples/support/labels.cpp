#include "support/labels.hpp"

#include <algorithm>
#include <array>

namespace support {
namespace {

struct Switch {
  std::string_view name;
  std::string_view on;
  std::string_view off;
};

constexpr std::array<Switch, 5> switches{{
    {"average_squares", "averaged squares", "summed squares"},
    {"match_adamw", "scaled as AdamW", "scaled by shape"},
    {"nesterov", "Nesterov momentum", "plain momentum"},
    {"safeguard_warmup", "warm-up safeguard", "no warm-up safeguard"},
    {"start_from_first_gradient", "started from the first gradient", "started from 0"},
}};

}  // namespace

std::string setting_text(std::string_view name, double value) {
  for (const Switch& each : switches) {
    if (each.name == name) return std::string(value != 0 ? each.on : each.off);
  }
  std::string words(name);
  std::replace(words.begin(), words.end(), '_', ' ');
  return words + ' ' + number_text(value);
}

}  // namespace support
