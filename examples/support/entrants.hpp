// The options --optimizers and --rates, for the examples that compare optimizers.
#pragma once

#include <CLI/CLI.hpp>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace support {

struct Entrant {
  std::string name{};
  std::optional<double> rate{};
};

struct EntrantOptions {
  std::vector<std::string> names;
  std::vector<double> rates;

  void add_to(CLI::App& app) {
    app.add_option("-o,--optimizers", names, "Names, such as adam,momentum")->delimiter(',');
    app.add_option("-r,--rates", rates, "One learning rate for all optimizers, or one for each")
        ->delimiter(',');
  }

  // The optimizers that were named, or else `usual`, with the rates that were given.
  [[nodiscard]] std::vector<Entrant> chosen(const std::vector<Entrant>& usual) const {
    std::vector<Entrant> entrants = names.empty() ? usual : std::vector<Entrant>{};
    for (const std::string& name : names) entrants.push_back({.name = name});
    if (rates.size() > 1 && rates.size() != entrants.size()) {
      throw std::invalid_argument("--rates takes one rate, or one for each of the " +
                                  std::to_string(entrants.size()) + " optimizers");
    }
    for (std::size_t i = 0; i < entrants.size() && !rates.empty(); ++i) {
      entrants[i].rate = rates[i % rates.size()];
    }
    return entrants;
  }
};

}  // namespace support
