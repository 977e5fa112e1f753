// Turns a panel into gnuplot commands.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "support/figure.hpp"

namespace support {

// Puts the mark around the text and doubles it inside, as both gnuplot and CSV want.
std::string quote(std::string_view text, char mark = '\'');

// The panel's data, axes and legend.
std::string set_up(const Panel& panel);

// Draws a panel that is set up: whole, or with its paths as they are at the given step.
std::string plot(const Panel& panel, std::optional<std::size_t> step = {});

}  // namespace support
