#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "descent/core/state.hpp"
#include "descent/step/clock.hpp"
#include "descent/step/plan.hpp"

namespace descent::detail {

template <Real T>
bool is_penalized(const Segment<T>& segment) {
  return segment.l1 != 0 || segment.l2 != 0;
}

/// What the entries of one rule have received of a cumulative penalty. The arrays are indexed like
/// the rule's state.
template <Real T>
struct PenaltyState {
  std::int64_t steps = 0;  ///< lazy or dense
  std::int64_t lazy_steps = 0;
  std::int64_t settled_at = 0;  ///< no entry owes anything for the lazy steps up to this one
  double rate_sum = 0;          ///< over those after it
  double last_rate = 0;
  std::vector<T> received;              ///< the sum of the subgradients of l1; empty without l1
  std::vector<std::int64_t> last_step;  ///< the last lazy one of each entry, counted from 1

  /// The lazy steps that an entry has missed.
  [[nodiscard]] std::int64_t gap_of(Index entry) const {
    return lazy_steps - (std::max)(last_step.data()[entry], settled_at);
  }
  [[nodiscard]] std::int64_t longest_gap() const { return lazy_steps - settled_at; }
  [[nodiscard]] double mean_rate() const { return rate_sum / static_cast<double>(longest_gap()); }

  void restart() {
    steps = lazy_steps = settled_at = 0;
    rate_sum = last_rate = 0;
    received.clear();
    last_step.clear();
  }

  /// `size` is that of the rule's state.
  void remember(const StateVisitor& keep, const Plan<T>& plan, Index size) {
    for (std::int64_t* count : {&steps, &lazy_steps, &settled_at}) keep(*count);
    keep(rate_sum);
    keep(last_rate);
    keep(received);
    if (lazy_steps > 0) keep(last_step);
    bool possible = 0 <= settled_at && settled_at <= lazy_steps && lazy_steps <= steps &&
                    steps < longest_run && !(rate_sum < 0) && !(last_rate < 0) &&
                    std::ssize(received) == (plan.largest_l1() > 0 ? size : 0) &&
                    (lazy_steps == 0 || std::ssize(last_step) == size);
    for (const std::int64_t last : last_step) possible &= 0 <= last && last <= lazy_steps;
    if (!possible) keep.refuse("is damaged: its cumulative penalty is impossible");
  }
};

}  // namespace descent::detail
