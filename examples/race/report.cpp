#include "race/report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>

#include "support/table.hpp"

namespace race {
namespace {

std::string title_of(const Course& course) {
  return course.start.size() == 1
             ? fmt::format("{}, from {}", course.title, course.start[0])
             : fmt::format("{}, from ({})", course.title, fmt::join(course.start, ", "));
}

std::string label_of(const Course& course, const Run& run) {
  const std::string mishap = mishap_of(course, run);
  return mishap.empty() ? run.label : fmt::format("{} ({})", run.label, mishap);
}

support::Points places_of(const Course& course, const std::vector<Vector>& points) {
  support::Points places;
  for (const Vector& point : points) places.push_back(course.place(point));
  return places;
}

// A run that leaves the frame for good is followed only for as long as f keeps rising.
std::size_t steps_to_draw(const Course& course, const Run& run) {
  std::size_t count = run.values.size();
  while (count > 1 && !course.shows(run.path[count - 2])) --count;
  while (count < run.values.size() && run.values[count] > run.values[count - 1]) ++count;
  return run.result.converged() ? run.values.size() : count;
}

}  // namespace

void print_table(const Course& course, const std::vector<Run>& runs) {
  support::Table table(title_of(course), {"optimizer", "stop", "steps", "evaluations", "f", "x"});
  if (course.start.size() == 2) table.extend_row("y");
  for (const Run& run : runs) {
    const auto& result = run.result;
    table.add_row(label_of(course, run), to_string(result.stop), result.iterations,
                  result.evaluations, result.value);
    for (const double coordinate : result.x) table.extend_row(coordinate);
  }
  table.print();
}

support::Panel paths_panel(const Course& course, const std::vector<Run>& runs) {
  const bool is_curve = course.start.size() == 1;
  support::Panel panel{.title = title_of(course),
                       .x = {.label = "x", .range = course.x},
                       .y = {.label = is_curve ? "f(x)" : "y", .range = course.y},
                       .legend = support::Legend::beside};
  if (is_curve) {
    const auto f = [&](double x) { return course.value(Vector::Constant(1, x)); };
    panel.add("f", support::sample(f, course.x), support::Style::backdrop);
  } else {
    panel.landscape = [course](double x, double y) { return course.value(Eigen::Vector2d(x, y)); };
  }
  for (const Run& run : runs) {
    panel.add(label_of(course, run), places_of(course, run.path),
              is_curve ? support::Style::steps : support::Style::line);
  }
  panel.add("start", {course.place(course.start)}, support::Style::start);
  panel.add(course.is_formula ? "a local minimum" : "minimum", places_of(course, course.minima),
            support::Style::landmark);
  return panel;
}

support::Panel values_panel(const Course& course, const std::vector<Run>& runs) {
  support::Panel panel{.title = title_of(course),
                       .x = {.label = "step"},
                       .y = {.label = "f"},
                       .legend = support::Legend::beside};
  const double first = course.value(course.start);
  double lowest = first;
  for (const Run& run : runs) {
    support::Points values;
    for (std::size_t step = 0, count = steps_to_draw(course, run); step < count; ++step) {
      if (course.shows(run.path[step])) lowest = std::min(lowest, run.values[step]);
      values.push_back({static_cast<double>(step), run.values[step]});
    }
    panel.add(label_of(course, run), values);
  }

  // A logarithmic axis needs a floor: the known minimum, unless a run found a deeper one.
  if (!course.minima.empty()) {
    const Heights height(course);
    if (lowest >= height.base - (1e-6 * height(first))) {
      if (std::abs(height.base) > height.least)
        panel.y.label = fmt::format("f{:+.7g}", -height.base);
      panel.y.log = true;
      panel.y.range = {height.least, 100 * height(first)};
      for (support::Series& series : panel.series) {
        for (support::Point& point : series.points) point.y = height(point.y);
      }
      return panel;
    }
  }
  const double drop = first > lowest ? first - lowest : 1 + std::abs(first);
  panel.y.range = {lowest - (drop / 10), first + (drop / 2)};
  return panel;
}

}  // namespace race
