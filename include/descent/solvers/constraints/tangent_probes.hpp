#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "descent/solvers/constraints/subproblem.hpp"

namespace descent::detail {

/// What the values show on one side of the iterate, along a line that keeps to the held limits.
enum class Side : std::uint8_t { lower, level, rises, blocked, undefined, out_of_evaluations };

/// Evaluates the Lagrangian near the iterate, along the limits that the subproblem holds. All
/// numbers are in the subproblem's units.
template <Real T>
class TangentProbes {
  using W = Wide<T>;

 public:
  /// The length of a product: 3e-5 in double. It spans the tolerance many times, so that its values
  /// show an inflection that the run has crept up to.
  static constexpr W short_length = 16 * distance_tolerance<T>;

  struct Product {
    bool is_finite = false;
    W misfit = 0;  ///< by how much the values contradict a parabola with the slopes at both ends
  };

  W least_fall = 0;  ///< of the Lagrangian, to count

  void start(Subproblem<T>& subproblem) {
    at_ = &subproblem;
    for (Array<W>* each : {&line_, &point_, &s_, &y_}) each->resize(at_->size());
    correction_.reserve(at_->qp.limits());
    for (Array<Index>& each : blockers_) each.reserve(at_->qp.limits());
  }

  /// Writes a short step s along the line of p, and y = H s.
  Product multiply(const W* p, W* s, W* y) {
    const Index size = at_->size();
    const W t = short_length / at_->length(p);
    const W first = room_along(p, t) >= room_along(p, -t) ? t : -t;
    for (const W length : {first, -first}) {
      // In a corner of the bounds, s is the difference of two steps that stay inside.
      Product product{true};
      std::fill_n(s, size, W{0});
      std::fill_n(y, size, W{0});
      for (const W sign : {W{1}, W{-1}}) {
        for (Index j = 0; j < size; ++j) {
          const bool fits = at_->qp.violation(j, length * p[j]) <= negligible_miss;
          line_[j] = fits == (sign > 0) ? sign * length * p[j] : 0;
        }
        if (product.is_finite && at_->length(line_.data()) > 0) add_product(sign, product, s, y);
      }
      if (product.is_finite) return product;
    }
    return {};
  }

  /// Follows the held limits for the length t along p, which may be negative. On `lower`, the
  /// latest evaluation is that point.
  Side follow(const W* p, W t) {
    Array<Index>& blockers = blockers_[t > 0 ? 0 : 1];
    blockers.clear();
    t /= at_->length(p);
    const W share = room_along(p, t);
    if (share < 1 && share * std::abs(t) * at_->length(p) < short_length / 2) {
      const W probe = std::copysign(short_length / at_->length(p), t);
      for (Index k = 0; k < at_->qp.limits(); ++k) {
        if (room_before(k, probe * at_->qp.value(k, p)) < 1) blockers.push_back(k);
      }
      return Side::blocked;
    }
    for (Index j = 0; j < at_->size(); ++j) point_[j] = line_[j] = share * t * p[j];
    Side side = rise_after_corrections();
    if (side == Side::undefined) {
      point_ = line_;
      at_->with_short_corrections([&] { side = rise_after_corrections(); });
      at_->factor();
    }
    // A line from which no corrections lead back to the limits is no way down.
    if (side == Side::undefined) return Side::rises;
    if (side != Side::lower) return side;
    for (Index k = at_->size(); k < at_->qp.limits(); ++k) {
      const Index i = k - at_->size();
      const W allowed = at_->state->limits.tolerance(at_->state->current, i, true) / at_->scales[k];
      if (room_before(k, at_->change(k), allowed) < 1) blockers.push_back(k);
    }
    return blockers.size() > 0 ? Side::blocked : side;
  }

  /// The limits that have blocked the side that has fewer, of those that were blocked.
  [[nodiscard]] const Array<Index>& blockers() const {
    const auto& [ahead, behind] = blockers_;
    return behind.size() == 0 || (ahead.size() > 0 && ahead.size() <= behind.size()) ? ahead
                                                                                     : behind;
  }

 private:
  /// What the errors of a projection add to a step.
  static constexpr W negligible_miss = 1024 * epsilon_of<W>;

  /// The share of a change that limit k has room for, unless it is held. A row that is violated
  /// has room up to its limit.
  [[nodiscard]] W room_before(Index k, W change, W allowed = negligible_miss) const {
    if (at_->is_held(k)) return 1;
    const QuadraticProgram<W>& qp = at_->qp;
    const Activity activity = at_->solution.activity[k];
    if (is_violated(activity) && sign_of(activity) * change < 0) return 1;
    const W room = is_violated(activity)
                       ? qp.violation(k, 0)
                       : (std::max)(change > 0 ? qp.upper[k] : -qp.lower[k], W{0});
    return std::abs(change) - allowed > room ? room / std::abs(change) : 1;
  }

  [[nodiscard]] W room_along(const W* p, W t) const {
    W share = 1;
    for (Index k = 0; k < at_->qp.limits(); ++k) {
      if (!at_->is_held(k)) share = (std::min)(share, room_before(k, t * at_->qp.value(k, p)));
    }
    return share;
  }

  /// Returns the length of the correction.
  W correct_point() {
    at_->find_correction(line_.data(), correction_);
    add_multiple(point_.data(), 1, correction_.data(), at_->size());
    return at_->length(correction_.data());
  }

  void add_product(W sign, Product& product, W* s, W* y) {
    const Index size = at_->size();
    point_ = line_;
    std::optional<PointView<T>> trial = at_->evaluate(point_.data());
    if (trial && !is_finite(trial->value)) {
      const W length = correct_point();
      if (length > 0 && length < short_length) trial = at_->evaluate(point_.data());
    }
    product.is_finite = trial && is_finite(trial->value);
    if (!product.is_finite) return;
    at_->measure_change(*trial, s_.data(), y_.data());
    product.misfit += std::abs(at_->misfit(*trial));
    add_multiple(s, sign, s_.data(), size);
    add_multiple(y, sign, y_.data(), size);
  }

  [[nodiscard]] Side side_of(W rise) const {
    return rise < -least_fall ? Side::lower : rise > least_fall ? Side::rises : Side::level;
  }

  /// Corrects the point until that has ceased to matter to the rise. It is `undefined` if
  /// the corrections do not lead back to the limits.
  Side rise_after_corrections() {
    constexpr int most_corrections = 6;
    W last_rise = 0;
    W last_length = at_->length(line_.data());
    for (int k = 0; k < most_corrections; ++k) {
      const std::optional<PointView<T>> trial = at_->evaluate(point_.data());
      if (!trial) return Side::out_of_evaluations;
      W rise = (trial->value - at_->f->here().value) / at_->unit;
      bool is_on_limits = true;
      for (Index i = 0; i < at_->state->limits.count(); ++i) {
        const Index row = at_->size() + i;
        if (at_->is_held(row)) {
          is_on_limits = is_on_limits && at_->state->limits.is_met(at_->state->latest, i);
        } else if (is_at_limit(at_->solution.activity[row])) {
          rise += at_->solution.unknowns[row] * at_->change(row);  // it is free to leave its limit
        }
      }
      const W length = correct_point();
      const bool can_correct = length > 0 && 2 * length < last_length;
      const bool is_settled =
          k > 0 && std::abs(rise - last_rise) <= (std::abs(rise) / 4) + least_fall;
      if (is_finite(rise) && (is_on_limits || (is_settled && can_correct))) return side_of(rise);
      if (!can_correct) break;
      last_rise = rise;
      last_length = length;
    }
    return Side::undefined;
  }

  Subproblem<T>* at_ = nullptr;
  Array<W> line_;   // the step along the tangent
  Array<W> point_;  // with its corrections
  Array<W> correction_;
  Array<W> s_;
  Array<W> y_;
  std::array<Array<Index>, 2> blockers_;
};

}  // namespace descent::detail
