// Every optimizer on the contours of one function, as an animation. Try --help.
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include <cmath>
#include <descent/descent.hpp>
#include <iostream>
#include <map>
#include <string>
#include <utility>

#include "functions.hpp"
#include "support/entrants.hpp"
#include "support/paths.hpp"
#include "support/table.hpp"

using Eigen::Vector2d;
using Trace = descent::Trace<Vector2d>;

namespace {

struct Course {
  std::string title;
  double (*f)(const Vector2d&, Vector2d&);
  Vector2d start;
  support::Points minima;
  support::Range x, y;
  int steps = 300;
};

const std::map<std::string, Course> courses{
    {"beale",
     {"Beale's function", functions::beale, {0.913, 1.437}, {{3, 0.5}}, {-1, 4.5}, {-2, 2}}},
    {"himmelblau",
     {"Himmelblau's function",
      functions::himmelblau,
      {-0.3, -4.5},
      {{3, 2}, {-2.805, 3.131}, {-3.779, -3.283}, {3.584, -1.848}},
      {-5, 5},
      {-5, 5}}},
    {"ravine",
     {"The ravine x² + 50 y²", functions::ravine, {150, 75}, {{0, 0}}, {-60, 160}, {-90, 90}}},
    {"rosenbrock",
     {"Rosenbrock's function", functions::rosenbrock, {-1.2, 1}, {{1, 1}}, {-2, 2}, {-1, 2.5}}}};

constexpr double finish_line = 1e-12;  // every minimum is 0

struct Run {
  std::string label;
  Trace trace{};
  descent::Result<Vector2d> result{};
};

Run run(const Course& course, std::string label, auto optimizer) {
  Run run{.label = std::move(label)};
  run.result = descent::minimize(optimizer, course.f, course.start,
                                 {.max_iterations = course.steps}, run.trace);
  return run;
}

Run run_rule(const Course& course, const std::string& name, double rate) {
  const descent::AnyOptimizer<Vector2d> optimizer(name, rate);
  return run(course, fmt::format("{}, {:g}", optimizer.name(), rate), optimizer);
}

// Less is better: first to stay in the picture, then the area under the curve of log f.
std::pair<bool, double> penalty(const Course& course, const Run& run) {
  const auto height = [](double value) { return std::log(std::max(value, finish_line)); };
  bool strayed = run.result.stop == descent::Stop::non_finite;
  double area =
      height(run.result.value) * static_cast<double>(course.steps - run.result.iterations);
  for (const auto& step : run.trace.points()) {
    strayed |= !course.x.holds(step.x.x()) || !course.y.holds(step.x.y());
    area += height(step.value);
  }
  return {strayed, area};
}

Run run_at_best_rate(const Course& course, const std::string& name) {
  Run best = run_rule(course, name, 1e-5);
  for (const double decade : {1e-4, 1e-3, 1e-2, 1e-1, 1e0, 1e1, 1e2}) {
    for (const double rate : {0.2 * decade, 0.5 * decade, decade}) {
      Run trial = run_rule(course, name, rate);
      if (penalty(course, trial) < penalty(course, best)) best = std::move(trial);
    }
  }
  return best;
}

Run enter(const Course& course, const support::Entrant& entrant) {
  std::string letters = CLI::ignore_case(entrant.name);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_' || c == ' '; });
  if (letters == "lbfgs") return run(course, "LBFGS", descent::LBFGS<Vector2d>());
  return entrant.rate ? run_rule(course, entrant.name, *entrant.rate)
                      : run_at_best_rate(course, entrant.name);
}

void race(const Course& course, const std::vector<support::Entrant>& entrants) {
  support::Table table(course.title, {"optimizer, rate", "stop", "steps", "evaluations", "f"});
  auto paths = support::contour_panel(course.title, course.f, course.x, course.y);
  support::Panel values{.title = course.title + ": f at each step",
                        .x = {.label = "step"},
                        .y = {.label = "f", .range = {{finish_line, 10}}, .log = true},
                        .legend = support::Legend::beside};
  values.y.range->to *= 1 + paths.landscape(course.start.x(), course.start.y());
  for (const auto& entrant : entrants) {
    const auto [label, trace, result] = enter(course, entrant);
    table.add_row(label, to_string(result.stop), result.iterations, result.evaluations,
                  result.value);
    paths.add(label, support::path_of(trace));
    values.add(label, support::values_of(trace));
  }
  table.print();
  paths.add("start", {{course.start.x(), course.start.y()}}, support::Style::start);
  paths.add("minimum", course.minima, support::Style::landmark);
  support::draw("race", paths);
  support::draw("race_values", values);
  support::animate("race", paths);
}

}  // namespace

int main(int argc, char** argv) try {
  std::string function = "beale";
  support::EntrantOptions entrants;
  std::vector<double> start;
  int steps = 300;
  CLI::App app(
      "Races optimizers, all by default, and draws into the current folder. Without --rates,\n"
      "each gets the best of the rates 1, 2 and 5 times a power of ten. LBFGS needs none.");
  app.add_option("-f,--function", function, "What to minimize")
      ->transform(CLI::IsMember(courses, CLI::ignore_case))
      ->capture_default_str();
  entrants.add_to(app);
  app.add_option("--start", start, "The first point, such as -1.2,1")
      ->delimiter(',')
      ->expected(2)
      ->check(CLI::Range(-1e6, 1e6));
  app.add_option("-n,--steps", steps, "The most steps to take")
      ->check(CLI::Range(1, 100000))
      ->capture_default_str();
  app.footer(fmt::format("Optimizers: {}, LBFGS", fmt::join(descent::optimizer_names, ", ")));
  support::parse(argc, argv, app);

  Course course = courses.at(function);
  course.steps = steps;
  if (!start.empty()) course.start = {start[0], start[1]};
  course.x.widen_to(course.start.x());
  course.y.widen_to(course.start.y());

  std::vector<support::Entrant> everyone;
  everyone.reserve(descent::optimizer_names.size() + 1);
  for (const auto name : descent::optimizer_names) everyone.push_back({.name = std::string(name)});
  everyone.push_back({.name = "LBFGS"});
  race(course, entrants.chosen(everyone));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
