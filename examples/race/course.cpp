#include "race/course.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <descent/descent.hpp>
#include <map>
#include <stdexcept>

#include "functions.hpp"
#include "race/formula.hpp"
#include "support/entrants.hpp"

namespace race {
namespace {

using Eigen::Vector2d;

auto of_any_size(double (*f)(const Vector2d&, Vector2d&)) {
  return [f](const Vector& point, Vector& g) {
    Vector2d gradient;
    const double value = f(point, gradient);
    g = gradient;
    return value;
  };
}

const std::map<std::string, Course> named_courses{
    {"beale",
     {"Beale's function",
      of_any_size(functions::beale),
      Vector2d(0.913, 1.437),
      {Vector2d(3, 0.5)},
      {-1, 4.5},
      {-2, 2}}},
    {"himmelblau",
     {"Himmelblau's function",
      of_any_size(functions::himmelblau),
      Vector2d(-0.3, -4.5),
      {Vector2d(3, 2), Vector2d(-2.805, 3.131), Vector2d(-3.779, -3.283), Vector2d(3.584, -1.848)},
      {-5, 5},
      {-5, 5}}},
    {"ravine",
     {"The ravine x² + 50 y²",
      of_any_size(functions::ravine),
      Vector2d(150, 75),
      {Vector2d(0, 0)},
      {-60, 160},
      {-90, 90}}},
    {"rosenbrock",
     {"Rosenbrock's function",
      of_any_size(functions::rosenbrock),
      Vector2d(-1.2, 1),
      {Vector2d(1, 1)},
      {-2, 2},
      {-1, 2.5}}}};

Formula read_formula(const std::string& text) try {
  return Formula(text);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(fmt::format(
      "{}\nWrite a formula in x, or in x and y, such as \"x^2 + 10*sin(y)\", or one of: {}.",
      error.what(), fmt::join(course_names(), ", ")));
}

Course from_formula(const std::string& text) {
  const Formula formula = read_formula(text);
  const auto differences = descent::finite_difference(formula);
  return {.title = "f = " + text,
          .f = [differences](const Vector& point, Vector& g) { return differences(point, g); },
          .start = Vector2d(-4, 2).head(formula.variable_count()),
          .is_formula = true};
}

void set_start(Course& course, const std::vector<double>& start) {
  if (!start.empty()) {
    if (std::ssize(start) != course.start.size()) {
      throw std::invalid_argument(course.start.size() == 1
                                      ? "--start takes one number, since the function has only x"
                                      : "--start takes two numbers, such as -1.2,1");
    }
    course.start = Eigen::Map<const Vector>(start.data(), course.start.size());
  }
  Vector g = course.start;
  if (!std::isfinite(course.f(course.start, g)) || !g.allFinite()) {
    throw std::invalid_argument(
        fmt::format("f or its slope is not finite at the start, ({}); give another with --start",
                    fmt::join(course.start, ", ")));
  }
}

// Centres the frame on the minimum that LBFGS finds, so that an overshoot is in view. A minimum
// very far away is more likely an asymptote.
void frame_around_minimum(Course& course) {
  const double scale = 1 + course.start.norm();
  const auto found = descent::minimize(descent::LBFGS<Vector>(), course.f, course.start);
  const bool usable = found.converged() && (found.x - course.start).norm() < 1e3 * scale;
  if (usable) course.minima = {found.x};
  const Vector centre = usable ? found.x : Vector::Zero(course.start.size());
  const Vector distance = (course.start - centre).cwiseAbs();
  const double longest = distance.maxCoeff() > 1e-6 * scale ? distance.maxCoeff() : scale;
  const auto range = [&](Eigen::Index i) -> support::Range {
    const double reach = 1.5 * std::max(distance[i], longest / 4);
    return {centre[i] - reach, centre[i] + reach};
  };
  course.x = range(0);
  if (centre.size() == 2) course.y = range(1);
}

// The range of f along the x axis, without the extremes of a pole or a steep side.
support::Range range_of_values(const Course& course) {
  const double first = course.value(course.start);
  std::vector<double> values{first};
  const auto f = [&](double x) { return course.value(Vector::Constant(1, x)); };
  for (const support::Point& point : support::sample(f, course.x)) {
    if (std::isfinite(point.y)) values.push_back(point.y);
  }
  std::sort(values.begin(), values.end());
  const double low = values[values.size() / 50];
  double high = values[values.size() - 1 - (values.size() / 50)];
  if (first - low > 1e-6 * (high - low)) high = std::min(high, first + (2 * (first - low)));
  const double margin = high > low ? (high - low) / 10 : 1 + std::abs(low);
  return {low - margin, high + margin};
}

}  // namespace

double Course::value(const Vector& point) const {
  Vector unused = point;
  return f(point, unused);
}

support::Point Course::place(const Vector& point) const {
  return {point[0], point.size() == 2 ? point[1] : value(point)};
}

bool Course::shows(const Vector& point) const {
  const support::Point at = place(point);
  return x.holds(at.x) && y.holds(at.y);
}

Heights::Heights(const Course& course) : base(course.value(course.minima.at(0))) {
  const double drop = course.value(course.start) - base;
  least = std::max(1e-12 * (drop > 0 ? std::min(drop, 1.0) : 1), 1e-14 * std::abs(base));
}

std::vector<std::string> course_names() {
  std::vector<std::string> names;
  names.reserve(named_courses.size());
  for (const auto& [name, course] : named_courses) names.push_back(name);
  return names;
}

Course make_course(const CourseOptions& options) {
  const auto named = named_courses.find(support::simplified(options.function));
  const bool is_named = named != named_courses.end() && options.function.front() != '-';
  Course course = is_named ? named->second : from_formula(options.function);
  set_start(course, options.start);
  if (!is_named) frame_around_minimum(course);

  const support::Point start = course.place(course.start);
  course.x = options.x.value_or(course.x);
  course.x.widen_to(start.x);
  if (course.start.size() == 1) course.y = range_of_values(course);
  course.y = options.y.value_or(course.y);
  course.y.widen_to(start.y);
  return course;
}

}  // namespace race
