#pragma once

#include <algorithm>
#include <cmath>

#include "descent/linear/vectors.hpp"
#include "descent/solvers/constraints/kkt_system.hpp"
#include "descent/solvers/constraints/quadratic_program.hpp"

namespace descent::detail {

/// The primal-dual active-set method (Hintermüller, Ito and Kunisch, 2002): solve with the active
/// limits as equations, then add each limit that is violated and drop each whose multiplier has the
/// wrong sign. From a good guess it takes a step or two. From a bad one it may cycle, and gives up.
template <Real W>
class ActiveSetMethod {
 public:
  /// Starts from the activity and the multipliers of `solution`. Returns whether that is solved.
  bool solve(const QuadraticProgram<W>& qp, KktSystem<W>& system, QpSolution<W>& solution) {
    constexpr int most_setbacks = 3;
    constexpr int most_steps = 24;
    constexpr W most_residual = 1e-7;  // beyond that, the active limits contradict each other
    Index fewest = qp.limits() + 1;
    for (int step = 0, setbacks = 0; step < most_steps && setbacks < most_setbacks; ++step) {
      const W residual = solve_equations(qp, system, solution);
      if (residual == largest_finite<W>) return false;
      const Index changes = update(qp, solution);
      if (changes == 0) return residual <= most_residual || are_limits_met(qp, solution);
      setbacks += changes >= fewest ? 1 : 0;
      fewest = (std::min)(fewest, changes);
    }
    return false;
  }

  /// Solves for the activity as it is. Returns the relative residual.
  W solve_equations(const QuadraticProgram<W>& qp, KktSystem<W>& system, QpSolution<W>& solution) {
    const Index size = qp.size();
    W* const unknowns = solution.unknowns.data();
    system.diagonal.resize(qp.limits());
    right_.resize(qp.limits());
    for (Index k = 0; k < qp.limits(); ++k) {
      Activity& activity = solution.activity[k];
      if (qp.is_equality(k) && activity == Activity::inactive) activity = Activity::at_lower;
      const W limit = sign_of(activity) > 0 ? qp.lower[k] : qp.upper[k];
      if (std::abs(limit) == largest_finite<W>) activity = Activity::inactive;
      const bool is_active = is_at_limit(activity);
      system.diagonal[k] = is_active == (k < size) ? system.constant : 0;
      right_[k] = k < size ? -qp.gradient[k] : is_active ? limit : 0;
      if (k < size) {
        unknowns[k] = is_active ? limit : 0;
      } else if (!is_active) {
        unknowns[k] = sign_of(activity) * qp.price(k);
      }
    }
    if (!system.factor(qp.jacobian)) return largest_finite<W>;
    const W residual = system.solve(qp.jacobian, right_.data(), unknowns, rounding);

    system.multiply(unknowns, right_.data(), size);
    for (Index j = 0; j < size; ++j) right_[j] += qp.gradient[j];
    for (Index k = size; k < qp.limits(); ++k) {
      qp.jacobian.add_to(k - size, -unknowns[k], right_.data());
      right_[k] = unknowns[k];
    }
    return is_finite(dot(unknowns, unknowns, qp.limits())) ? residual : largest_finite<W>;
  }

  /// Of limit k, in the latest solution of the equations.
  [[nodiscard]] W multiplier(Index k) const { return right_[k]; }

 private:
  static constexpr W rounding = 64 * epsilon_of<W>;

  /// A limit that is missed by no more counts as met. Rounding in x or in a constraint does that.
  static W slack_for(const QuadraticProgram<W>& qp, const QpSolution<W>& solution) {
    return rounding * (1 + (16 * largest_magnitude(solution.step(), qp.size())));
  }

  static bool are_limits_met(const QuadraticProgram<W>& qp, const QpSolution<W>& solution) {
    const W slack = slack_for(qp, solution);
    for (Index k = qp.size(); k < qp.limits(); ++k) {
      if (is_at_limit(solution.activity[k]) &&
          qp.violation(k, qp.value(k, solution.step())) > slack) {
        return false;
      }
    }
    return true;
  }

  /// A limit that was not active becomes so if the value has crossed it.
  static Activity after_move(const QuadraticProgram<W>& qp, Index k, Activity before, W value,
                             W slack) {
    if (before == Activity::below) return value > qp.lower[k] + slack ? Activity::at_lower : before;
    if (before == Activity::above) return value < qp.upper[k] - slack ? Activity::at_upper : before;
    if (value > qp.upper[k] + slack) return Activity::at_upper;
    return value < qp.lower[k] - slack ? Activity::at_lower : before;
  }

  /// Returns the number of changes.
  Index update(const QuadraticProgram<W>& qp, QpSolution<W>& solution) const {
    const W slack = slack_for(qp, solution);
    const W least_multiplier = 16 * rounding * largest_magnitude(qp.gradient.data(), qp.size());
    Index changes = 0;
    for (Index k = 0; k < qp.limits(); ++k) {
      const Activity before = solution.activity[k];
      Activity& activity = solution.activity[k];
      if (is_at_limit(before)) {
        const W y = multiplier(k);
        if (!qp.is_equality(k) && sign_of(before) * y < -least_multiplier) {
          activity = Activity::inactive;
        } else if (k >= qp.size() && std::abs(y) > qp.price(k) * (1 + rounding)) {
          activity = y > 0 ? Activity::below : Activity::above;
        }
      } else {
        activity = after_move(qp, k, before, qp.value(k, solution.step()), slack);
      }
      changes += activity != before ? 1 : 0;
    }
    return changes;
  }

  Array<W> right_;  // and then the multiplier of each limit
};

}  // namespace descent::detail
