// The options --optimizers and --rates, for the examples that compare optimizers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/command_line.hpp"

namespace support {

struct Entrant {
  std::string name{};
  std::optional<double> rate{};
  std::vector<std::pair<std::string, double>> options{};
  bool automatic = false;  // in place of a rate

  [[nodiscard]] bool has_rate() const { return rate || automatic; }
};

// Lower case, without spaces, hyphens and underscores.
std::string simplified(std::string_view name);

// Reads lists such as "gd:0.1, adam:rate=0.01:beta1=0.99" or "adam(beta1=0.99, beta2=0.9)".
std::vector<Entrant> parse_entrants(const std::vector<std::string>& lists);

// One rate goes to all entrants, one entrant runs at all rates, or else each gets one. An entrant's
// own rate stays.
std::vector<Entrant> with_rates(std::vector<Entrant> entrants, const std::vector<double>& rates);

void add_rates_option(CLI::App& app, std::vector<double>& rates);

// For an example that takes names and rates, and no other options.
struct EntrantOptions {
  std::vector<std::string> names;
  std::vector<double> rates;

  void add_to(CLI::App& app);
  // The optimizers that were named, or else `usual`, with the rates that were given.
  [[nodiscard]] std::vector<Entrant> chosen(std::vector<Entrant> usual) const;
};

}  // namespace support
