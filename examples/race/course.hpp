#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/figure.hpp"

namespace race {

using Vector = Eigen::VectorXd;

// A function of one or two variables, a start, and the part of it that is drawn.
struct Course {
  std::string title{};
  std::function<double(const Vector&, Vector&)> f{};
  Vector start{};
  std::vector<Vector> minima{};  // those that are known, all of one depth
  support::Range x{};
  support::Range y{};  // of f, if there is one variable
  bool is_formula = false;

  [[nodiscard]] double value(const Vector& point) const;
  // Where a point is drawn: at (x, y), or with one variable at (x, f).
  [[nodiscard]] support::Point place(const Vector& point) const;
  [[nodiscard]] bool shows(const Vector& point) const;
};

// Heights above a course's minima, for a logarithmic scale.
struct Heights {
  explicit Heights(const Course& course);
  double operator()(double value) const { return std::max(value - base, least); }

  double base;   // f at the minima
  double least;  // a run that gets this low has arrived
};

struct CourseOptions {
  std::string function = "beale";  // a name or a formula
  std::vector<double> start{};
  std::optional<support::Range> x{};
  std::optional<support::Range> y{};
};

std::vector<std::string> course_names();

Course make_course(const CourseOptions& options);

}  // namespace race
