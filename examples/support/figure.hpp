// Describes a picture as plain data, so that the examples hold no plotting code.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/command_line.hpp"  // every example that draws calls describe()

namespace support {

struct Point {
  double x = 0;
  double y = 0;
};
using Points = std::vector<Point>;

struct Range {
  double from = 0;
  double to = 0;

  [[nodiscard]] bool holds(double value) const { return from <= value && value <= to; }
  void widen_to(double value);  // with a margin
};

enum class Style {
  line,
  steps,     // a line with a dot at each point
  dots,      // no line
  backdrop,  // a grey line: the function that paths lie on
  guide,     // a dashed black line: a level to compare with
  start,     // a ring
  band,      // the area that the points enclose, in light grey
  landmark,  // a black diamond
};

inline bool is_path(Style style) { return style == Style::line || style == Style::steps; }

struct Series {
  // A label that starts with an optimizer's name gets that optimizer's colour, if that is free.
  std::string label{};
  Points points{};
  Style style = Style::line;
  bool ends_in_arrow = false;
};

struct Axis {
  std::string label{};
  std::optional<Range> range{};
  bool log = false;
};

enum class Legend { none, top_right, top_left, top_centre, bottom_left, bottom_right, beside };

struct Panel {
  std::string title{};
  Axis x{};
  Axis y{};
  std::vector<Series> series{};
  Legend legend = Legend::top_right;
  // Drawn under the series, over the ranges of both axes, which must then be given.
  std::function<double(double, double)> landscape{};
  bool in_3d = false;  // the landscape as a surface, not as contours

  Panel& add(std::string_view label, Points points, Style style = Style::line);
};

struct Figure {
  std::string title{};
  int columns = 1;
  std::vector<Panel> panels{};
};

// Write NAME.csv, NAME.png and its gnuplot script NAME.png.gp into the current folder.
void draw(const std::string& name, const Figure& figure);
void draw(const std::string& name, const Panel& panel);

// Writes NAME.gif, in which the panel's paths grow step by step, and its script NAME.gif.gp.
void animate(const std::string& name, const Panel& whole);

Points sample(const std::function<double(double)>& f, Range range, int count = 301);

}  // namespace support
