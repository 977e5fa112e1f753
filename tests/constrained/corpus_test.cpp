// The corpus itself: its derivatives, and its judge.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <string_view>

#include "constrained/problem.hpp"
#include "support/catch.hpp"

namespace constrained::corpus_test {
namespace {

/// Σ weights[i] row[i] at x, and then its gradient.
Numbers weighted_sum(const Problem& problem, const Numbers& weights, const Numbers& x) {
  Evaluations at(problem);
  at.move_to(x.data());
  Numbers sums(x.size() + 1);
  for (std::size_t i = 0; i < weights.size(); ++i) sums[0] += weights[i] * at.values[i];
  for (std::size_t k = 0; k < at.slopes.size(); ++k) {
    const Entry entry = problem.model.pattern()[k];
    sums[entry.column + 1] += weights[entry.row] * at.slopes[k];
  }
  return sums;
}

TEST_CASE("The derivatives of the constrained corpus agree with differences") {
  for (const Problem& problem : problems(Half::tuning, 12)) {
    Numbers weights = problem.rows.unit;
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = std::cos(i) / weights[i];
    const Numbers& x = problem.start;
    Numbers step(x.size());
    Numbers ahead = x;
    Numbers behind = x;
    for (std::size_t j = 0; j < x.size(); ++j) {
      step[j] = 1e-6 * std::cos(j) * std::max(std::abs(x[j]), problem.variables.unit[j]);
      ahead[j] += step[j];
      behind[j] -= step[j];
    }
    const Numbers sums = weighted_sum(problem, weights, x);
    Numbers changes(sums.size());
    for (std::size_t j = 0; j < x.size(); ++j) changes[0] += sums[j + 1] * step[j];
    problem.model.hessian(x.data(), weights.data(), [&](Entry at, double term) {
      changes[at.row + 1] += term * step[at.column];
      if (at.row != at.column) changes[at.column + 1] += term * step[at.row];
    });
    const Numbers high = weighted_sum(problem, weights, ahead);
    const Numbers low = weighted_sum(problem, weights, behind);
    for (std::size_t k = 0; k < sums.size(); ++k) {
      CAPTURE(problem.name, k);
      const double rounding = 1e-13 * (1 + std::abs(sums[k]));
      CHECK(std::abs(((high[k] - low[k]) / 2) - changes[k]) <=
            (1e-5 * std::abs(changes[k])) + rounding);
    }
  }
}

Problem named(std::string_view name) {
  for (const Half half : {Half::tuning, Half::reported}) {
    for (const Problem& problem : problems(half, 5)) {
      if (problem.name == name) return problem;
    }
  }
  throw std::invalid_argument(std::string(name));
}

TEST_CASE("The judge tells a local minimum from other points") {
  const double root = std::numbers::sqrt2;
  CHECK(is_local_minimum(named("hs33"), {0, root, root}));
  CHECK(is_local_minimum(named("hs13"), {1, 0}));                    // it has no multipliers
  CHECK(is_local_minimum(named("hs16"), {-0.5, root / 2}));          // but not the least
  CHECK(is_local_minimum(named("hs26"), {1, 1, 1}));                 // without curvature
  CHECK_FALSE(is_local_minimum(named("hs33"), {0, 1.41, 1.41}));     // infeasible
  CHECK_FALSE(is_local_minimum(named("hs28"), {0.52, -0.51, 0.5}));  // feasible, and 2e-4 too high
  CHECK_FALSE(is_local_minimum(named("g11"), {0, 0}));               // a maximum
  CHECK_FALSE(is_local_minimum(named("hs33"), {0, 0, 2}));           // f curves down off a bound
  CHECK_FALSE(is_local_minimum(named("hs47"), {1, 1, 1, 1, 1}));     // an inflection
}

TEST_CASE("The judge tells a minimum of the violation from other points") {
  CHECK(is_locally_infeasible(named("waechter-biegler"), {-1, 0, 0}));
  CHECK_FALSE(is_locally_infeasible(named("waechter-biegler"), {-2, 1, 1}));
  CHECK_FALSE(is_locally_infeasible(named("waechter-biegler"), {1, 0, 0.5}));  // feasible
  CHECK_FALSE(is_locally_infeasible(named("maratos"), {0, 0}));                // a maximum
}

}  // namespace
}  // namespace constrained::corpus_test
