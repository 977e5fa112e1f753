// Turns a panel into gnuplot commands.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "support/figure.hpp"

namespace support {

// The panel's data, axes and legend.
std::string set_up(const Panel& panel);

// Draws a panel that is set up: whole, or with its paths as they are at the given step.
std::string plot(const Panel& panel, std::optional<std::size_t> step = {});

}  // namespace support
