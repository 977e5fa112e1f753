#include "support/colours.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <map>
#include <numbers>
#include <string_view>

namespace support {
namespace {

const std::map<std::string_view, std::string_view> optimizer_colours{
    {"GradientDescent", "#0072b2"},
    {"DecayedGradientDescent", "#56b4e9"},
    {"Momentum", "#e69f00"},
    {"Nesterov", "#009e73"},
    {"AdaGrad", "#8c564b"},
    {"RMSProp", "#8e44ad"},
    {"Adadelta", "#f781bf"},
    {"Adam", "#d62728"},
    {"AdamW", "#800020"},
    {"AMSGrad", "#ff8c69"},
    {"Nadam", "#b5bd00"},
    {"Adamax", "#00ced1"},
    {"RAdam", "#c5a3ff"},
    {"Rprop", "#556b2f"},
    {"Lion", "#e6007e"},
    {"Prodigy", "#daa520"},
    {"ScheduleFreeAdamW", "#008080"},
    {"Muon", "#4b0082"},
    {"LBFGS", "#14143c"}};

// For series that differ in something other than the optimizer.
constexpr std::array other_colours{"#f26b21", "#3b1f6e", "#2a9d9f", "#8fbc2b",
                                   "#c2418c", "#6f8fe8", "#7a6a53"};

// After those, hues a golden angle apart, which never repeat.
std::string other_colour(std::size_t index) {
  if (index < other_colours.size()) return other_colours.at(index);
  std::string colour = "#";
  for (const double third : {0, 1, 2}) {
    const double turns = (static_cast<double>(index) / std::numbers::phi) + (third / 3);
    colour +=
        fmt::format("{:02x}", std::lround(120 + (90 * std::cos(2 * std::numbers::pi * turns))));
  }
  return colour;
}

}  // namespace

std::vector<std::string> colours_of(const std::vector<Series>& all_series) {
  std::vector<std::string> colours;
  auto unused = optimizer_colours;
  std::size_t others = 0;
  for (const Series& series : all_series) {
    const auto optimizer = unused.find(series.label.substr(0, series.label.find_first_of(" ,")));
    if (optimizer != unused.end()) {
      colours.emplace_back(unused.extract(optimizer).mapped());
    } else if (is_path(series.style)) {
      colours.push_back(other_colour(others++));
    } else {
      const bool is_grey = series.style == Style::backdrop || series.style == Style::dots ||
                           series.style == Style::band;
      colours.emplace_back(is_grey ? "#999999" : "#000000");
    }
  }
  return colours;
}

}  // namespace support
