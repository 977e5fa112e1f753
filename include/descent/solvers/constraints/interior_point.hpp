#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/constraints/kkt_system.hpp"
#include "descent/solvers/constraints/quadratic_program.hpp"

namespace descent::detail {

/// Mehrotra's predictor-corrector method (Nocedal and Wright, "Numerical Optimization", algorithm
/// 16.4). Its 10 to 30 steps hardly depend on the size, the start or degeneracy. Each finite limit
/// is a side,
///
///   sign (value - limit) + excess = slack,    slack z = excess (price - z) = μ,
///
/// and μ falls to 0. A bound has no excess.
template <Real W>
class InteriorPointMethod {
 public:
  /// Returns false if the system cannot be factored.
  bool solve(const QuadraticProgram<W>& qp, KktSystem<W>& system, QpSolution<W>& solution) {
    constexpr int most_steps = 80;
    constexpr W final_gap = 1e-15;
    // After a step that is shorter and a gap that is small, rounding has the upper hand.
    constexpr W short_step = 0.1;
    constexpr W small_gap = 1e-10;
    start(qp, solution);
    system.diagonal.resize(qp.limits());
    for (int step = 0; step < most_steps; ++step) {
      const W gap = mean_gap(0);
      if (step > 0 && gap < final_gap) break;
      if (!factor(qp, system)) return false;
      find_direction(qp, system, solution, 0, false);
      const W ratio = gap > 0 ? mean_gap(longest_step()) / gap : 0;
      find_direction(qp, system, solution, ratio * ratio * ratio * gap, true);
      constexpr W to_boundary = 0.995;
      const W length = (std::min)(W{1}, to_boundary * longest_step(2));
      if (!is_finite(length + largest_magnitude(change_.data(), qp.limits()))) break;
      move(solution, length);
      if (length < short_step && gap < small_gap) break;
    }
    classify(qp, solution);
    return true;
  }

  /// Takes the memory for a problem of that many limits.
  void reserve(Index limits) {
    sides_.reserve(2 * limits);
    for (Array<W>* each : {&right_, &change_, &values_}) each->reserve(limits);
  }

 private:
  struct Variables {
    W slack = 0;
    W z = 0;
    W excess = 0;
  };
  struct Side {
    Index k;
    W sign;
    W limit;
    Variables at;
    W room;  ///< price - z, or 0 for a bound
    Variables change{};
    W compliance = 0;  ///< how far the value moves for a unit of z
    W drive = 0;       ///< the right side of its equation
    W slack_target = 0;
    W excess_target = 0;
  };

  /// On the central path, but for the gradient.
  void start(const QuadraticProgram<W>& qp, QpSolution<W>& solution) {
    const Index size = qp.size();
    W* const unknowns = solution.unknowns.data();
    for (Index j = 0; j < size; ++j) {
      const W margin = (std::min)((qp.upper[j] - qp.lower[j]) / 4, W{0.25});
      unknowns[j] = (std::min)((std::max)(W{0}, qp.lower[j] + margin), qp.upper[j] - margin);
    }
    W mu = 1;
    values_.resize(qp.limits());
    for (Index k = 0; k < qp.limits(); ++k) {
      values_[k] = qp.value(k, unknowns);
      if (k >= size)
        mu = (std::max)(mu, qp.price(k) * (std::min)(qp.violation(k, values_[k]), W{1}));
    }
    sides_.clear();
    for (Index k = 0; k < qp.limits(); ++k) {
      if (k >= size) unknowns[k] = 0;
      for (const W sign : {W{1}, W{-1}}) {
        const W limit = sign > 0 ? qp.lower[k] : qp.upper[k];
        if (std::abs(limit) == largest_finite<W> || (k < size && qp.is_equality(k))) continue;
        const W distance = sign * (values_[k] - limit);
        if (k < size) {
          sides_.push_back({k, sign, limit, {distance, mu / distance}, 0});
          continue;
        }
        // slack - excess = distance and μ / slack + μ / excess = price, without cancellation.
        const W unit = mu / qp.price(k);
        const W half = std::abs(distance) / 2;
        const W lesser = unit + (unit * unit / (half + std::hypot(half, unit)));
        const W slack = lesser + (std::max)(distance, W{0});
        const W excess = lesser + (std::max)(-distance, W{0});
        sides_.push_back({k, sign, limit, {slack, mu / slack, excess}, mu / excess});
        unknowns[k] += sign * mu / slack;
      }
    }
  }

  /// Of the products that are to equal μ, after a step of that length.
  [[nodiscard]] W mean_gap(W length) const {
    W sum = 0;
    W count = 0;
    for (const Side& s : sides_) {
      sum += (s.at.slack + (length * s.change.slack)) * (s.at.z + (length * s.change.z));
      if (s.room > 0)
        sum += (s.at.excess + (length * s.change.excess)) * (s.room - (length * s.change.z));
      count += s.room > 0 ? 2 : 1;
    }
    return count > 0 ? sum / count : 0;
  }

  bool factor(const QuadraticProgram<W>& qp, KktSystem<W>& system) {
    Array<W>& diagonal = system.diagonal;
    std::fill(diagonal.begin(), diagonal.end(), W{0});
    for (Side& s : sides_) {
      s.compliance = (s.at.slack / s.at.z) + (s.room > 0 ? s.at.excess / s.room : 0);
      diagonal[s.k] += 1 / s.compliance;
    }
    for (Index k = 0; k < qp.limits(); ++k) {
      if (diagonal[k] == 0) {
        diagonal[k] = system.constant;
      } else if (k >= qp.size()) {
        diagonal[k] = 1 / diagonal[k];
      }
    }
    return system.factor(qp.jacobian);
  }

  /// Newton's direction towards μ. If it `corrects`, the last direction gives the second order.
  void find_direction(const QuadraticProgram<W>& qp, KktSystem<W>& system,
                      const QpSolution<W>& solution, W mu, bool corrects) {
    const Index size = qp.size();
    right_.assign(qp.limits(), 0);
    system.multiply(solution.step(), right_.data(), size);
    for (Index j = 0; j < size; ++j) right_[j] = -right_[j] - qp.gradient[j];
    for (Index k = 0; k < qp.limits(); ++k) {
      if (k >= size) qp.jacobian.add_to(k - size, solution.unknowns[k], right_.data());
      if (!corrects) values_[k] = qp.value(k, solution.step());
    }
    for (Side& s : sides_) {
      const Variables last = corrects ? s.change : Variables{};
      s.slack_target = ((mu - (last.slack * last.z)) / s.at.z) - s.at.slack;
      s.excess_target = s.room > 0 ? ((mu + (last.excess * last.z)) / s.room) - s.at.excess : 0;
      const W residual = (s.sign * (values_[s.k] - s.limit)) + s.at.excess - s.at.slack;
      s.drive = s.slack_target - s.excess_target - residual;
      right_[s.k] += s.sign * ((s.drive / s.compliance) + (s.k < size ? s.at.z : 0));
    }
    for (Index k = size; k < qp.limits(); ++k) {
      if (!system.is_constant(k)) right_[k] *= system.diagonal[k];
    }
    change_.assign(qp.limits(), 0);
    system.solve(qp.jacobian, right_.data(), change_.data(), corrects ? 1e-9 : 1e-3);
    for (Index k = size; k < qp.limits(); ++k) {
      if (!system.is_constant(k))
        right_[k] -= system.diagonal[k] * change_[k];  // J times the change
    }
    for (Side& s : sides_) {
      s.change.z = (s.drive - (s.sign * (s.k < size ? change_ : right_)[s.k])) / s.compliance;
      s.change.slack = s.slack_target - (s.at.slack / s.at.z * s.change.z);
      s.change.excess = s.room > 0 ? s.excess_target + (s.at.excess / s.room * s.change.z) : 0;
    }
  }

  /// That keeps every side's variables positive.
  [[nodiscard]] W longest_step(W length = 1) const {
    const auto keep_positive = [&](W value, W change) {
      if (value + (length * change) < 0) length = -value / change;
    };
    for (const Side& s : sides_) {
      keep_positive(s.at.slack, s.change.slack);
      keep_positive(s.at.z, s.change.z);
      if (s.room == 0) continue;
      keep_positive(s.at.excess, s.change.excess);
      keep_positive(s.room, -s.change.z);
    }
    return length;
  }

  void move(QpSolution<W>& solution, W length) {
    for (Index k = 0; k < change_.size(); ++k) solution.unknowns[k] += length * change_[k];
    for (Side& s : sides_) {
      s.at.slack += length * s.change.slack;
      s.at.z += length * s.change.z;
      s.at.excess += length * s.change.excess;
      if (s.room > 0) s.room -= length * s.change.z;
    }
  }

  /// Of each product that tends to 0, the smaller factor is taken to be 0.
  void classify(const QuadraticProgram<W>& qp, QpSolution<W>& solution) const {
    for (Index k = 0; k < qp.limits(); ++k) {
      solution.activity[k] = qp.is_equality(k) ? Activity::at_lower : Activity::inactive;
    }
    for (const Side& s : sides_) {
      Activity& activity = solution.activity[s.k];
      if (s.room > 0 && s.at.excess > s.room) {
        activity = s.sign > 0 ? Activity::below : Activity::above;
      } else if (s.at.slack < s.at.z && activity == Activity::inactive) {
        activity = s.sign > 0 ? Activity::at_lower : Activity::at_upper;
      }
    }
    for (Index k = qp.size(); k < qp.limits(); ++k) {
      if (solution.activity[k] == Activity::inactive) solution.unknowns[k] = 0;
    }
  }

  Array<Side> sides_;
  Array<W> right_;
  Array<W> change_;
  Array<W> values_;  // of each limit's variable or row
};

}  // namespace descent::detail
