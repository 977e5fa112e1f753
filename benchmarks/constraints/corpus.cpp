// The corpus and its judge behind C functions, for compare.py.

#include <algorithm>
#include <cmath>

#include "constrained/problem.hpp"

using constrained::Evaluations;
using constrained::Numbers;
using constrained::Problem;

namespace {

std::vector<Problem> problems;
std::optional<Evaluations> current;

}  // namespace

extern "C" {

struct Description {
  const char* name;
  std::size_t size;
  std::size_t rows;  ///< f and the constraints
  const double* start;
  const double* lower;
  const double* upper;
  const double* row_lower;
  const double* row_upper;
  double f_unit;
  double least;  ///< NaN if it is unknown
  bool is_infeasible;
};

struct End {
  double f;
  double violation;
  std::size_t evaluations;
  std::size_t to_reach;
};

std::size_t load(bool tuning, std::size_t most) {
  using constrained::Half;
  problems = constrained::problems(tuning ? Half::tuning : Half::reported, most);
  return problems.size();
}

void describe(std::size_t index, Description* to) {
  const Problem& p = problems.at(index);
  *to = {.name = p.name.c_str(),
         .size = p.start.size(),
         .rows = p.rows.size(),
         .start = p.start.data(),
         .lower = p.variables.lower.data(),
         .upper = p.variables.upper.data(),
         .row_lower = p.rows.lower.data(),
         .row_upper = p.rows.upper.data(),
         .f_unit = p.rows.unit[0],
         .least = p.least.value_or(std::nan("")),
         .is_infeasible = p.kind == constrained::Kind::infeasible};
}

/// Starts a run. It ends the one before.
Evaluations* begin(std::size_t index) { return &current.emplace(problems.at(index)); }

/// `jacobian` is dense, row by row, and 0 on entry.
void evaluate(Evaluations* at, const double* x, double* values, double* jacobian) {
  at->move_to(x);
  std::ranges::copy(at->values, values);
  const double* slope = at->slopes.data();
  for (const auto [row, column] : at->problem.model.pattern()) {
    jacobian[(row * at->problem.start.size()) + column] = *slope++;
  }
}

void measure(Evaluations* at, const double* x, End* to) {
  const std::size_t count = at->count();
  at->move_to(x);
  *to = {at->values[0], at->violation(), count, std::min(count, at->count_to_reach_last())};
}

bool is_solution(const Evaluations* at, const double* x) {
  return constrained::is_solution(at->problem, Numbers(x, x + at->problem.start.size()));
}

bool is_locally_infeasible(const Evaluations* at, const double* x) {
  return constrained::is_locally_infeasible(at->problem, Numbers(x, x + at->problem.start.size()));
}
}
