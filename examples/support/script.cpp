#include "support/script.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "support/colours.hpp"
#include "support/landscape.hpp"
#include "support/quoting.hpp"

namespace support {
namespace {

const std::map<Style, std::string_view> style_commands{
    {Style::line, "lines linewidth 2"},
    {Style::steps, "linespoints linewidth 2 pointtype 7 pointsize 0.9"},
    {Style::dots, "points pointtype 7 pointsize 0.8"},
    {Style::backdrop, "lines linewidth 2"},
    {Style::guide, "lines linewidth 1.3 dashtype 2"},
    {Style::start, "points linewidth 2 pointtype 6 pointsize 2"},
    {Style::band, "filledcurves closed fillstyle transparent solid 0.35 noborder"},
    {Style::landmark, "points pointtype 13 pointsize 1.8"}};

const std::map<Legend, std::string_view> legend_commands{
    {Legend::none, "off"},
    {Legend::top_right, "top right opaque"},
    {Legend::top_left, "top left opaque"},
    {Legend::top_centre, "top center opaque"},
    {Legend::bottom_left, "bottom left opaque"},
    {Legend::bottom_right, "bottom right opaque"},
    {Legend::beside, "outside top right"}};

std::string axis_commands(char name, const Axis& axis) {
  std::string commands =
      fmt::format("set {}label {} noenhanced\n", name, gnuplot_string(axis.label));
  if (axis.range) {
    commands += fmt::format("set {}range [{}:{}]\n", name, axis.range->from, axis.range->to);
  }
  if (axis.log) commands += fmt::format("set logscale {0}; set format {0} '10^{{%T}}'\n", name);
  return commands;
}

std::string series_data(const Panel& panel, std::size_t index) {
  std::string data = fmt::format("$series{} << END\n", index);
  for (const auto [x, y] : panel.series[index].points) {
    data += fmt::format("{} {} {}\n", x, y, panel.in_3d ? panel.landscape(x, y) : 0.0);
  }
  return data + "END\n";
}

std::string_view landscape_clause(const Panel& panel) {
  return panel.in_3d ? "$landscape with lines linecolor '#b4bcc8' notitle"
                     : "$landscape with lines linecolor '#c4cad4' title 'contours of f'";
}

// Whether a later path starts along the same points, as RMSProp does along AdaGrad's.
bool is_covered(const Panel& panel, std::size_t index) {
  constexpr std::size_t compared = 10;
  const Points& path = panel.series[index].points;
  if (!panel.landscape || !panel.x.range || path.size() < compared) return false;
  const double tolerance = (panel.x.range->to - panel.x.range->from) / 100;
  const auto is_close = [&](Point a, Point b) {
    return std::hypot(a.x - b.x, a.y - b.y) < tolerance;
  };
  for (std::size_t later = index + 1; later < panel.series.size(); ++later) {
    const Points& other = panel.series[later].points;
    if (other.size() >= compared &&
        std::equal(path.begin(), path.begin() + compared, other.begin(), is_close))
      return true;
  }
  return false;
}

std::string look_of(const Panel& panel, std::size_t index, bool animated) {
  const Style style = panel.series[index].style;
  // On a surface several paths take the same way down. Dashes let those beneath show through.
  if (style == Style::line && panel.in_3d && !animated) {
    return fmt::format("lines linewidth 3 dashtype {}", 1 + (index % 3));
  }
  if (style == Style::line && !panel.in_3d && is_covered(panel, index)) return "lines linewidth 6";
  return std::string(style_commands.at(style));
}

std::string arrow_clause(std::size_t series, Point from, Point to, std::string_view colour) {
  return fmt::format(
      "$series{} every ::0::0 using ({:e}):({:e}):({:e}):({:e}) with vectors filled head "
      "size character 1.8,20 fixed linewidth 2 linecolor '{}' notitle",
      series, from.x, from.y, to.x - from.x, to.y - from.y, colour);
}

}  // namespace

std::string set_up(const Panel& panel) {
  std::string commands = "reset\n";
  if (panel.landscape) commands += landscape_data(panel);
  for (std::size_t i = 0; i < panel.series.size(); ++i) commands += series_data(panel, i);
  commands += fmt::format(
      "set title {} noenhanced\n"
      "set key Left reverse samplen 2 spacing 1.15 noenhanced  {}\n"
      "set clip two; set tics out nomirror scale 0.6, 0.3\n",
      gnuplot_string(panel.title), legend_commands.at(panel.legend));
  if (panel.in_3d) {
    commands += "set view 45, 150, 1.05; set xyplane 0.05; set zlabel 'f'; set tics 0.5\n";
  } else if (!panel.landscape) {
    commands += "set border 3; set grid linetype 1 linecolor '#e8e8e8'\n";
  }
  if (panel.legend != Legend::beside) commands += "set rmargin 4\n";  // room for the last number
  return commands + axis_commands('x', panel.x) + axis_commands('y', panel.y);
}

std::string plot(const Panel& panel, std::optional<std::size_t> step) {
  std::vector<std::string> clauses;
  if (panel.landscape) clauses.emplace_back(landscape_clause(panel));
  const auto colours = colours_of(panel.series);
  for (std::size_t i = 0; i < panel.series.size(); ++i) {
    const auto& [label, points, style, ends_in_arrow] = panel.series[i];
    if (points.empty()) continue;
    const auto add = [&](std::size_t first, std::size_t last, std::string_view look,
                         std::string_view title) {
      clauses.push_back(fmt::format("$series{} every ::{}::{} with {} linecolor '{}' title {}", i,
                                    first, last, look, colours[i], gnuplot_string(title)));
    };
    const bool grows = step && is_path(style);
    const std::size_t last = grows ? std::min(*step, points.size() - 1) : points.size() - 1;
    const bool has_arrow = ends_in_arrow && last == points.size() - 1;
    add(0, has_arrow ? last - 1 : last, look_of(panel, i, step.has_value()), label);
    if (has_arrow) {
      clauses.push_back(arrow_clause(i, points[last - 1], points[last], colours[i]));
    } else if (grows) {
      add(last, last, "points pointtype 7 pointsize 1.6", "");
    }
  }
  return fmt::format("{} {}\n", panel.in_3d ? "splot" : "plot", fmt::join(clauses, ", \\\n  "));
}

}  // namespace support
