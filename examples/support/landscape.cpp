#include "support/landscape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <stdexcept>
#include <vector>

namespace support {
namespace {

struct Grid {
  std::string text;
  std::vector<double> heights;
};

Grid grid_of(const Panel& panel, int lines) {
  if (!panel.x.range || !panel.y.range)
    throw std::invalid_argument("a landscape needs both ranges");
  constexpr double wall = 1e300;  // drawn where the function is not defined
  Grid grid;
  const auto unused = [](double /*x*/) { return 0.0; };
  for (const Point& column : sample(unused, *panel.x.range, lines)) {
    const auto height = [&](double y) { return panel.landscape(column.x, y); };
    for (const auto [y, z] : sample(height, *panel.y.range, lines)) {
      grid.text += fmt::format("{:.9g} {:.9g} {:.12g}\n", column.x, y, std::isfinite(z) ? z : wall);
      if (std::isfinite(z)) grid.heights.push_back(z);
    }
    grid.text += '\n';
  }
  return grid;
}

// Level k encloses a share of the picture that grows as k², which spaces the rings evenly however
// steep the function is.
std::vector<double> contour_levels(std::vector<double> heights) {
  constexpr std::size_t count = 14;
  std::sort(heights.begin(), heights.end());
  std::vector<double> levels;
  for (std::size_t k = 1; k < count && !heights.empty(); ++k) {
    levels.push_back(heights[heights.size() * k * k / (count * count)]);
  }
  return levels;
}

}  // namespace

std::string landscape_data(const Panel& panel) {
  if (panel.in_3d) return fmt::format("$landscape << END\n{}END\n", grid_of(panel, 31).text);
  const Grid grid = grid_of(panel, 241);
  return fmt::format(
      "$grid << END\n{}END\n"
      "set contour; unset surface; set cntrparam levels discrete {}\n"
      "set table $landscape; splot $grid; unset table\n",
      grid.text, fmt::join(contour_levels(grid.heights), ","));
}

}  // namespace support
