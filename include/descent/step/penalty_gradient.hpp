#pragma once

#include <cstdint>

#include "descent/step/automatic_rate.hpp"
#include "descent/step/kernel.hpp"
#include "descent/step/plan.hpp"

// The cumulative penalty of Tsuruoka, Tsujii and Ananiadou (2009), kept as gradients and not as
// steps, so that it holds under any rule.
//
// - An entry that is stepped after a gap of k steps gets k times the gradient of l1 and l2.
// - At 0 an entry may use any subgradient of l1, so long as their sum over t steps stays within
//   ±t l1. So it leaves 0 when the mean of its gradients exceeds l1, and not when one of them does.
//
// The kernel adds the penalty of one step. The rest is put into the gradient that it is given.

namespace descent::detail {

/// The step that is about to be taken.
template <Real T>
struct PenaltyStep {
  const Plan<T>& plan;
  const Operands<T>& operands;
  const Clipping<T>& clipping;
  Slots<T> state;
  Kernel<T> kernel;  ///< of this step, for trials
  ClassicForm classic_form;

  [[nodiscard]] std::size_t state_size() const {
    return static_cast<std::size_t>(plan.state_size(operands.shape.size()));
  }
};

/// Each starts at the first entry of a run.
template <Real T>
struct PenaltyArrays {
  const T* received;  ///< the sums of the subgradients of l1, which count only while x is 0
  const T* gaps;      ///< the steps since the last one of each entry; null if all are 1
  T* gradient;        ///< for the kernel, and clipped already
  T* next_received;
};

/// Writes a run's gradient and next sums for the step after `steps`, and returns the largest entry
/// of that gradient.
template <Real T>
T write_penalty_gradient(const Run<T>& run, const Clipping<T>& clipping, std::int64_t steps,
                         const PenaltyArrays<T> arrays) {
  const SegmentOptions<T> options(*run.segment, clipping, 0);
  const auto step = static_cast<T>(steps + 1);
  return dispatch<T>([=]<class P>() DESCENT_INLINE_LAMBDA {
    P largest;
    for_each_pack<P>(run.x, run.count, [&](const At<P>& at) DESCENT_INLINE_LAMBDA {
      const P x = at(run.x);
      const P g = options.clipped(at(run.g));
      const P received = options.l1 != 0 ? at(arrays.received) : P(0);
      const P gap = arrays.gaps != nullptr ? at(arrays.gaps) : P(1);
      const P l1_slope = options.l1 * sign(x);
      // The sum that would cancel g, and the nearest one that l1 allows.
      const P needed = select(abs(x) > 0, l1_slope * (step - gap), received) - g;
      const P allowed = clamp(needed, -step * options.l1, step * options.l1);
      const P excess = allowed - needed;
      const P gradient = select(abs(x) > 0, g + ((gap - 1) * ((options.l2 * x) + l1_slope)),
                                excess + (options.l1 * sign(excess)));
      at.set(arrays.gradient, gradient);
      at.set(arrays.next_received, allowed);
      largest = larger(largest, abs(gradient));
    });
    return largest.largest_lane();
  });
}

}  // namespace descent::detail
