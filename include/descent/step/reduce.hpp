#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "descent/step/check.hpp"

// The optional phase between the checks and the commit. It changes neither x nor a rule's slots.

namespace descent::detail {

/// Whether x is a matrix, and then its storage order.
enum class Form : char { vector, column_major, row_major };

template <Parameter V>
inline constexpr Form form_of = is_vector<V>      ? Form::vector
                                : is_row_major<V> ? Form::row_major
                                                  : Form::column_major;

/// A step whose gradient has passed its checks.
template <Real T>
struct StepInputs {
  const Plan<T>& plan;
  const Operands<T>& operands;
  const Box<T>& box;
  const Clipping<T>& clipping;
  Slots<T> state;
  Tick tick;
  Form form;

  /// Visits the entries from `begin` to `end` that are not frozen.
  void for_each_run(Index begin, Index end, FunctionRef<void(const Run<T>&)> visit) const {
    visit_runs<T>(operands, {plan.segments()}, begin, end, [&](Runs<T> runs) {
      for (const Run<T>& run : runs) {  // a lazy gradient lists all of its entries
        const Index before = (std::max)(begin - run.index, Index{0});
        const Index count = (std::min)(run.count, end - run.index) - before;
        if (count > 0) visit(run.part(before, count));
      }
    });
  }

  void copy_x_to(Index slot) const {
    for_each_run(0, operands.shape.size(),
                 [&](const Run<T>& run) { std::copy_n(run.x, run.count, state.of(run)[slot]); });
  }

  /// For a rule under which an entry's step depends on the others, or goes on without a gradient.
  void require_all_entries(std::string_view rule) const {
    Index listed = 0;
    for_each_run(0, operands.shape.size(), [&](const Run<T>& run) { listed += run.count; });
    if (listed == plan.count_not_frozen(0, operands.shape.size())) return;
    reject({rule, " cannot take a lazy step, because every step involves all of its entries. Use ",
            "step or a dense loss, or give the sparse blocks another rule in a Partition"});
  }
};

/// What the reduce phase tells the rest of the step.
struct Reduction {
  double rate = 0;          ///< that the decay and the overflow check go by
  double gradient_sum = 0;  ///< Σ |g|, if the rule takes sums
  bool overflows = false;   ///< a sum did, or the rule's memory would
};

/// The pack with 0 in all other lanes.
template <class P>
DESCENT_INLINE P first_lanes(const P& pack, Index count) {
  std::array<typename P::Scalar, std::size_t{P::width}> lanes{};
  pack.store(lanes.data());
  return P::load(lanes.data(), count);
}

template <std::size_t Count>
struct Sums {
  std::array<double, Count> totals{};

  Sums& operator+=(const Sums& later) {
    for (std::size_t k = 0; k < Count; ++k) totals[k] += later.totals[k];
    return *this;
  }
};

/// Adds up `summands(x, g, arrays...)`, and after them |g|, over the entries that are not frozen.
/// The order does not depend on the instruction set or the threads.
template <std::size_t Count, Real T, std::size_t... Slot>
std::array<double, Count + 1> sum_over_entries(const auto& summands, const StepInputs<T>& step,
                                               std::index_sequence<Slot...> /*all*/) {
  const auto sum_run = [&](const Run<T>& run) {
    const SegmentOptions<T> options(*run.segment, step.clipping, 0);
    [[maybe_unused]] const Slots<T> state = step.state.of(run);
    std::array<T, Count + 1> totals{};
    Passes<T, -1>(run.count).template accumulate<Count + 1>(
        totals.data(), Count + 1,
        [&]<class P>(const At<P>& at, auto& running) DESCENT_INLINE_LAMBDA {
          const P x = at(run.x);
          const P g =
              options.has(Operation::before_rule) ? options.gradient(x, at(run.g)) : at(run.g);
          const auto terms = P::call(summands, x, g, at(state[Slot])...);
          unrolled<Count>(Count, [&](std::size_t k) DESCENT_INLINE_LAMBDA {
            running[k] += at.count < P::width ? first_lanes(terms[k], at.count) : terms[k];
          });
          running[Count] += abs(g);
        });
    return totals;
  };
  const Traversal<T> how{step.plan.segments(), step.plan.options().threads, true, false, true};
  const auto sum_runs = [&](Runs<T> runs) {
    Sums<Count + 1> sums;
    for (const Run<T>& run : runs) {
      const std::array<T, Count + 1> part = sum_run(run);
      for (std::size_t k = 0; k <= Count; ++k) sums.totals[k] += static_cast<double>(part[k]);
    }
    return sums;
  };
  return sum_over_tiles<Extent::any>(step.operands, how, sum_runs).totals;
}

}  // namespace descent::detail
