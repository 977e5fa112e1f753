#include "support/figure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <utility>

#include "support/frame.hpp"
#include "support/index.hpp"
#include "support/quoting.hpp"
#include "support/script.hpp"

namespace support {
namespace {

void write_file(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush)) {
    throw std::runtime_error(fmt::format("cannot write {} in the current folder", path));
  }
}

std::string as_csv(const Figure& figure) {
  std::string csv = "panel,series,point,x,y\n";
  for (const Panel& panel : figure.panels) {
    for (const Series& series : panel.series) {
      const std::string names = csv_field(panel.title) + ',' + csv_field(series.label);
      std::size_t index = 0;
      for (const auto [x, y] : series.points) {
        csv += fmt::format("{},{},{},{}\n", names, index++, x, y);
      }
    }
  }
  return csv;
}

bool succeeds(const std::string& command) {
  std::fflush(stdout);
  // NOLINTNEXTLINE(bugprone-command-processor): no text from the user reaches a command.
  return std::system(command.c_str()) == 0;
}

bool has_gnuplot() {
  const bool found = succeeds("gnuplot --version > /dev/null 2>&1");
  if (!found) fmt::print("No pictures: gnuplot is not installed (Debian: gnuplot-nox).\n");
  return found;
}

// The script stays beside the picture, for whoever wants to restyle it.
void render(const std::string& picture, const std::string& title, const std::string& commands) {
  const std::string script = picture + ".gp";
  write_file(script, fmt::format("set encoding utf8\nset output {}\n{}", gnuplot_string(picture),
                                 commands));
  static const bool can_draw = has_gnuplot();
  if (!can_draw) return;
  if (!succeeds(fmt::format("gnuplot \"{}\" 2> /dev/null", script))) {
    throw std::runtime_error("could not draw; to see why, run: gnuplot " + script);
  }
  fmt::print("Drew {}\n", picture);
  add_to_index(picture, title);
}

// In pixels. A legend beside the plot must not squeeze it, or cut its title.
int width_of(const Panel& panel) {
  std::size_t longest = 0;
  for (const Series& series : panel.series) longest = std::max(longest, series.label.size());
  const int legend = panel.legend == Legend::beside ? 12 * static_cast<int>(longest) : 0;
  const int title = 13 * static_cast<int>(panel.title.size());
  return std::max(960, std::max(660, title) + legend);
}

// Frames crowd at the start, where optimizers move fastest.
std::vector<std::size_t> frame_steps(const Panel& panel) {
  constexpr std::size_t frames = 60;
  std::size_t last = 0;
  for (const Series& series : panel.series) {
    if (is_path(series.style)) last = std::max(last + 1, series.points.size()) - 1;
  }
  std::vector<std::size_t> steps{0};
  for (std::size_t frame = 1; steps.back() < last; ++frame) {
    const double time = static_cast<double>(frame) / frames;
    const auto step = static_cast<std::size_t>(static_cast<double>(last) * std::pow(time, 2.5));
    steps.push_back(std::clamp(step, steps.back() + 1, last));
  }
  return steps;
}

}  // namespace

void Range::widen_to(double value) {
  if (value < from) from = value - (0.1 * (to - value));
  if (value > to) to = value + (0.1 * (value - from));
}

Panel& Panel::add(std::string_view label, Points points, Style style) {
  series.push_back({.label = std::string(label), .points = std::move(points), .style = style});
  return *this;
}

void draw(const std::string& name, const Figure& figure) {
  write_file(name + ".csv", as_csv(figure));
  const int rows = (static_cast<int>(figure.panels.size()) + figure.columns - 1) / figure.columns;
  const int width = figure.columns == 1 ? width_of(figure.panels.front()) : 1280;
  const int height = figure.columns == 1 ? 600 : 220 + (240 * rows);
  std::string commands = fmt::format(
      "set terminal pngcairo size {},{} font 'sans,{}'\n"
      "set multiplot layout {},{} title {} noenhanced font 'sans bold,14'\n",
      width, height, rows > 2 ? 10 : 12, rows, figure.columns, gnuplot_string(figure.title));
  for (const Panel& whole : figure.panels) {
    const Panel panel = cut_at_frame(whole);
    commands += set_up(panel) + plot(panel);
  }
  render(name + ".png", figure.title, commands + "unset multiplot\n");
}

void draw(const std::string& name, const Panel& panel) {
  Figure figure{.title = panel.title, .panels = {panel}};
  figure.panels.front().title.clear();
  draw(name, figure);
}

void animate(const std::string& name, const Panel& whole) {
  const Panel panel = cut_at_frame(whole);
  constexpr std::size_t pause_frames = 12;
  std::vector<std::size_t> steps = frame_steps(panel);
  steps.insert(steps.end(), pause_frames, steps.back());
  std::string commands = fmt::format(
      "set terminal gif animate delay 12 size {},540 font 'sans,11'\n", width_of(panel) * 11 / 12);
  commands += set_up(panel);
  for (const std::size_t step : steps) {
    const std::string title = gnuplot_string(fmt::format("{}, step {}", panel.title, step));
    commands += fmt::format("set title {} noenhanced font ',13'\n{}", title, plot(panel, step));
  }
  render(name + ".gif", panel.title + ", animated", commands);
}

Points sample(const std::function<double(double)>& f, Range range, int count) {
  Points points;
  for (int i = 0; i < count; ++i) {
    const double x = range.from + ((range.to - range.from) * i / (count - 1));
    points.push_back({.x = x, .y = f(x)});
  }
  return points;
}

}  // namespace support
