#pragma once

#include <string>

#include "support/figure.hpp"

namespace support {

// The gnuplot commands that leave the panel's surface or contours in the data block $landscape.
std::string landscape_data(const Panel& panel);

}  // namespace support
