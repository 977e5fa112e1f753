#pragma once

#include <algorithm>
#include <cmath>

#include "descent/step/check.hpp"
#include "descent/step/penalty_state.hpp"
#include "descent/step/rule_gain.hpp"

// Applies to x the penalty of the lazy steps that its entries have missed.

namespace descent::detail {

/// Follows dx/dt = -(l2 x + l1 sign x) for a time, or until x is 0.
template <Real T>
T shrunk_by_penalty(T x, const Segment<T>& segment, Wide<T> time) {
  using W = Wide<T>;
  const W span = segment.l2 != 0 ? -std::expm1(-time * segment.l2) / segment.l2 : time;
  const W left = std::abs(x) - product<W>(span, product<W>(segment.l2, std::abs(x)) + segment.l1);
  return left > 0 ? std::copysign(static_cast<T>(left), x) : 0;
}

/// The gradient at which to take the gain; false if it is all 0. A rule such as Adam caps its
/// step however much is owed. So a gap that is longer than the entry's whole past counts as
/// several gaps of that length, and an entry that was never stepped gets each step by itself.
template <Real T>
bool write_owed_gradient(const PenaltyState<T>& penalty, const Run<T>& run, T* g) {
  bool any = false;
  run.for_each_entry([&](Index k, Index entry) {
    const T x = run.x[k];
    const T slope = product(run.segment->l2, x) + std::copysign(run.segment->l1, x);
    const auto gap = (std::min)(penalty.gap_of(entry), penalty.last_step.data()[entry] + 1);
    g[k] = x == 0 ? 0 : slope * static_cast<T>(gap);
    any |= g[k] != 0;
  });
  return any;
}

/// Moves each entry of x as its penalty alone would have since its last step. `gain` is that at
/// the mean rate. `on_settled` gets each run, whose g is where the gain was taken, and the x that
/// it had before.
template <Real T>
void settle(const PenaltyState<T>& penalty, const Plan<T>& plan, T* x, Index size,
            const Slots<const T>& state, RuleGain<T>& gain,
            FunctionRef<void(const Run<T>&, const T*)> on_settled) {
  if (penalty.rate_sum == 0) return;
  // The mean rate over a gap, in units of `mean_rate`, goes from the last rate at a gap of 1 to 1
  // at the longest. That is exact for an entry never stepped, and for a linear schedule.
  const double newest = penalty.last_rate / penalty.mean_rate();
  const double slope =
      (1 - newest) / (std::max)(static_cast<double>(penalty.longest_gap() - 1), 1.0);
  plan.for_each_segment(0, size, [&](Index first, Index last, const Segment<T>& segment) {
    if (segment.frozen || !is_penalized(segment)) return;
    for (; first < last; first += gather_size) {
      typename RuleGain<T>::Values g;
      typename RuleGain<T>::Values before;
      const Run<T> run{first,  (std::min)(last - first, gather_size), x + first, g.data(), &segment,
                       nullptr};
      if (!write_owed_gradient(penalty, run, g.data())) continue;
      std::copy_n(run.x, run.count, before.data());
      const T* const gains = gain(run, state).data();
      run.for_each_entry([&](Index k, Index entry) {
        if (run.g[k] == 0) return;
        const auto gap = static_cast<double>(penalty.gap_of(entry));
        const auto time = gains[k] * gap * (newest + product(slope, gap - 1));
        run.x[k] = shrunk_by_penalty(run.x[k], segment, time);
      });
      on_settled(run, before.data());
    }
  });
}

/// The same for an x that the steps go on from: its entries owe nothing afterwards.
template <Real T>
void settle_and_record(PenaltyState<T>& penalty, const Plan<T>& plan, T* x, Index size,
                       const Slots<T>& state, RuleGain<T>& gain) {
  const auto record = [&](const Run<T>& run, const T* before) {
    run.for_each_entry([&](Index k, Index entry) {
      if (run.g[k] == 0 || !is_overflow_safe(std::abs(run.g[k]))) return;
      if (const T l1 = run.segment->l1; l1 != 0) {
        penalty.received.data()[entry] =
            (before[k] > 0 ? l1 : -l1) * static_cast<T>(penalty.steps - penalty.gap_of(entry));
      }
      // What the gain leaves out, a moving average in the state applies in later steps.
      for (Index slot = 0; slot < state.count && !gain.includes_momentum(); ++slot) {
        state[slot][entry] = gain.slot(slot)[k];
      }
    });
  };
  settle<T>(penalty, plan, x, size, state.read_only(), gain, record);
  penalty.settled_at = penalty.lazy_steps;
  penalty.rate_sum = 0;
}

}  // namespace descent::detail
