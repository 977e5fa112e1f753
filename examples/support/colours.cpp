#include "support/colours.hpp"

#include <array>
#include <cstddef>
#include <map>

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
    {"LBFGS", "#14143c"}};

// For series that differ in something other than the optimizer.
constexpr std::array other_colours{"#3b1f6e", "#2a9d9f", "#f26b21", "#8fbc2b",
                                   "#c2418c", "#6f8fe8", "#7a6a53"};

}  // namespace

std::vector<std::string_view> colours_of(const std::vector<Series>& all_series) {
  std::vector<std::string_view> colours;
  std::size_t others = 0;
  for (const auto& [label, points, style] : all_series) {
    const auto optimizer = optimizer_colours.find(label.substr(0, label.find_first_of(" ,")));
    if (optimizer != optimizer_colours.end()) {
      colours.push_back(optimizer->second);
    } else if (style == Style::line || style == Style::steps) {
      colours.emplace_back(other_colours.at(others++ % other_colours.size()));
    } else {
      colours.emplace_back(style == Style::backdrop || style == Style::dots ? "#999999"
                                                                            : "#000000");
    }
  }
  return colours;
}

}  // namespace support
