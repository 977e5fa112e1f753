#include "constrained/problem.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "constrained/statement.hpp"

namespace constrained {

const double unlimited = std::numeric_limits<double>::infinity();

void Limits::add(double low, double high) {
  lower.push_back(low);
  upper.push_back(high);
  unit.push_back(1);
}

double Limits::violation(const double* numbers) const {
  double most = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    if (!std::isfinite(numbers[i])) return unlimited;
    const double nearest = std::clamp(numbers[i], lower[i], upper[i]);
    most = std::max(most, std::abs(numbers[i] - nearest) / std::max(unit[i], std::abs(nearest)));
  }
  return most;
}

double Problem::gap(double f, double reference) const {
  return (f - reference) / std::max(rows.unit[0], std::abs(reference));
}

Evaluations::Evaluations(const Problem& source)
    : problem(source), values(source.rows.size()), slopes(source.model.pattern().size()) {}

void Evaluations::move_to(const double* x) {
  if (!x_.empty() && std::equal(x_.begin(), x_.end(), x)) return;
  x_.assign(x, x + problem.start.size());
  problem.model.evaluate(x, values.data(), slopes.data());
  history_.push_back(
      {values[0], std::max(problem.variables.violation(x), problem.rows.violation(values.data()))});
}

std::size_t Evaluations::count_to_reach_last() const {
  const auto first = std::find_if(history_.begin(), history_.end() - 1, [&](const Record& at) {
    return at.violation <= accuracy && problem.gap(at.f, history_.back().f) <= accuracy;
  });
  return static_cast<std::size_t>(first - history_.begin()) + 1;
}

Term Statement::variable(double first, double lower, double upper) {
  start.push_back(std::clamp(first, lower, upper));
  bounds.add(lower, upper);
  return x.at(start.size() - 1);
}

Terms Statement::variables(const Numbers& first, double lower, double upper) {
  Terms all;
  for (const double each : first) all.push_back(variable(each, lower, upper));
  return all;
}

void Statement::between(Term c, double lower, double upper) {
  constraints.push_back(c);
  limits.add(lower, upper);
}

namespace {

void add_redundant_constraints(Statement& s, Random& random) {
  const Limits old = s.limits;
  for (std::size_t i = 0; i < old.size(); i += 3) {
    const std::size_t other = random.chance(0.5) ? i : (i + 1) % old.size();
    const double weight = random.between(0.5, 2);
    s.between(s.constraints[i] + weight * s.constraints[other],
              old.lower[i] + (weight * old.lower[other]),
              old.upper[i] + (weight * old.upper[other]));
  }
}

void set_unit(Limits& limits, std::size_t i, double unit) {
  limits.lower[i] *= unit;
  limits.upper[i] *= unit;
  limits.unit[i] = unit;
}

Problem record(const Definition& definition) {
  Random random(definition.seed);
  const auto unit = [&](double most) {
    return definition.variant == Variant::scaled ? random.spread(1 / most, most) : 1;
  };
  Statement s;
  Limits rows;
  Model model(definition.size, [&](const Terms& x) {
    Numbers units;
    s.x = x;
    s.f = 0;
    for (Term& variable : s.x) {
      units.push_back(unit(1e3));
      if (units.back() != 1) variable = variable / units.back();
    }
    definition.write(s, random);
    if (s.start.size() != x.size()) throw std::logic_error(definition.name + ": wrong size");
    if (definition.variant == Variant::redundant) add_redundant_constraints(s, random);
    for (std::size_t j = 0; j < x.size(); ++j) {
      s.start[j] *= units[j];
      set_unit(s.bounds, j, units[j]);
    }
    Terms terms{s.f};
    rows.add(-unlimited, unlimited);
    for (std::size_t i = 0; i < s.limits.size(); ++i) {
      terms.push_back(s.constraints[i]);
      rows.add(s.limits.lower[i], s.limits.upper[i]);
    }
    for (std::size_t i = 0; i < terms.size(); ++i) {
      set_unit(rows, i, unit(1e4));
      terms[i] = terms[i] * rows.unit[i];
    }
    if (s.least) *s.least *= rows.unit[0];
    return terms;
  });
  return {definition.name, s.kind, std::move(model), s.start, s.bounds, rows, s.least};
}

}  // namespace

std::vector<Problem> problems(Half half, std::size_t most) {
  std::vector<Problem> all;
  for (const auto& definitions : {published(half), families(half)}) {
    for (const Definition& definition : definitions) {
      if (definition.size <= most) all.push_back(record(definition));
    }
  }
  return all;
}

}  // namespace constrained
