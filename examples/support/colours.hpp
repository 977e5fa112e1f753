#pragma once

#include <string>
#include <vector>

#include "support/figure.hpp"

namespace support {

// One "#rrggbb" for each series. An optimizer's first run has the same colour in every picture, and
// no two paths share one.
std::vector<std::string> colours_of(const std::vector<Series>& all_series);

}  // namespace support
