#pragma once

#include <algorithm>
#include <utility>

#include "descent/solvers/constraints/active_set.hpp"
#include "descent/solvers/constraints/interior_point.hpp"

namespace descent::detail {

/// Solves a quadratic program from a guess of its active limits. If the guess is too poor, the
/// interior-point method finds a better one.
template <Real W>
class QpSolver {
 public:
  /// The system's shift starts at `least_shift`. Returns false if there is no finite solution.
  bool solve(const QuadraticProgram<W>& qp, KktSystem<W>& system, W least_shift,
             QpSolution<W>& solution) {
    interior_point_.reserve(qp.limits());
    inside_ = solution;
    const auto solves_exactly = [&] {
      system.shift = least_shift;
      return active_set_.solve(qp, system, solution);
    };
    // Multipliers that start from 0 come out least, where dependent rows leave a choice.
    const auto solves_from_zero = [&] {
      std::fill(solution.unknowns.begin(), solution.unknowns.end(), W{0});
      return solves_exactly();
    };
    if (solves_from_zero()) return true;

    system.shift = least_shift;
    if (!interior_point_.solve(qp, system, inside_)) return false;
    const W shift = system.shift;
    solution = inside_;
    if (solves_from_zero()) return true;
    solution = inside_;
    least_shift = shift;
    if (solves_exactly()) return true;
    solution = inside_;
    system.shift = shift;
    return is_finite(dot(solution.step(), solution.step(), qp.limits()));
  }

 private:
  ActiveSetMethod<W> active_set_;
  InteriorPointMethod<W> interior_point_;
  QpSolution<W> inside_;
};

}  // namespace descent::detail
