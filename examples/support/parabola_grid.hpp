#pragma once

#include <fmt/core.h>

#include <descent/descent.hpp>
#include <functional>
#include <string>
#include <vector>

#include "functions.hpp"
#include "support/paths.hpp"
#include "support/table.hpp"

namespace support {

struct ParabolaGrid {
  std::string optimizer;
  std::string option;  // names the columns, the table and the files
  int steps;
  std::vector<double> rates;   // one row each
  std::vector<double> values;  // of the option, one column each
};

// Prints where run(rate, value) ends on the parabola for every pair, and draws its paths.
inline void show(const ParabolaGrid& grid,
                 const std::function<descent::Trace<double>(double, double)>& run) {
  Table table(grid.optimizer + " on x^2 from -5: the last x", {"rate \\ " + grid.option});
  for (const double value : grid.values) table.extend_row(value);
  Figure figure{.title = fmt::format("{} on f = x²: {} steps from -5", grid.optimizer, grid.steps),
                .columns = static_cast<int>(grid.values.size())};
  for (const double rate : grid.rates) {
    table.add_row(rate);
    for (const double value : grid.values) {
      const Points path = path_of(run(rate, value));
      table.extend_row(path.back().x);
      Panel panel = curve_panel(fmt::format("rate {}, {} {}", rate, grid.option, value),
                                functions::parabola, {-6, 6});
      panel.y.range = {-1, 36};
      if (!figure.panels.empty()) panel.legend = Legend::none;
      figure.panels.push_back(panel.add(grid.optimizer, path, Style::steps));
    }
  }
  table.print();
  draw(grid.option, figure);
}

}  // namespace support
