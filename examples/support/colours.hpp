#pragma once

#include <string_view>
#include <vector>

#include "support/figure.hpp"

namespace support {

// One "#rrggbb" for each series. An optimizer has the same colour in every picture.
std::vector<std::string_view> colours_of(const std::vector<Series>& all_series);

}  // namespace support
