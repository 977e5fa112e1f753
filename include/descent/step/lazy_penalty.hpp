#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "descent/step/penalty_gradient.hpp"
#include "descent/step/penalty_state.hpp"
#include "descent/step/rule_gain.hpp"

namespace descent::detail {

/// The gradient of one lazy step with its cumulative penalty, from `prepare` until `commit`.
template <Real T>
class LazyPenalty {
 public:
  /// Returns the largest entry of the gradient.
  T prepare(const PenaltyState<T>& penalty, const PenaltyStep<T>& step) {
    listed_.clear();
    entry_count_ = 0;
    T largest = 0;
    RuleGain<T> gain(step.kernel, step.classic_form);
    const Traversal<T> how{.segments = step.plan.segments(), .gathers = true};
    visit_runs<T>(step.operands, how, 0, step.operands.shape.size(), [&](Runs<T> runs) {
      if (runs[0].indices == nullptr) prefetch_for(runs, penalty, step.state);
      for (const Run<T>& run : runs) {
        for (Index at = 0; at < run.count; at += gather_size) {
          largest = larger(largest, add(run.part(at, gather_size), penalty, step, gain));
        }
      }
    });
    return largest;
  }

  /// As a GradientLister.
  void operator()(Index /*begin*/, Index /*end*/, RunList<T>& list) const {
    for (const Listed& listed : listed_) {
      const Run<T> run = run_of(listed);
      listed.is_scattered ? list.add_scattered(run.indices, run.count, run.g)
                          : list.add(run.index, run.count, run.g);
    }
  }

  void commit(PenaltyState<T>& penalty, double rate) const {
    const std::int64_t now = ++penalty.lazy_steps;
    penalty.rate_sum += penalty.last_rate = rate;
    std::int64_t* const last = penalty.last_step.data();
    for (const Listed& listed : listed_) {
      if (!is_penalized(*listed.segment)) continue;
      const Run<T> run = run_of(listed);
      run.for_each_entry([=](Index /*k*/, Index entry) { last[entry] = now; });
      if (run.segment->l1 != 0)
        run.scatter(next_received_.data() + listed.at, penalty.received.data());
    }
  }

 private:
  using Values = typename RuleGain<T>::Values;

  struct Listed {
    Index index;
    Index count;
    const Segment<T>* segment;
    bool is_scattered;
    Index at;  ///< its place in the arrays below
  };

  DESCENT_INLINE static void prefetch_for(Runs<T> runs, const PenaltyState<T>& penalty,
                                          const Slots<T>& state) {
    prefetch(runs, state);
    for (const Run<T>& run : runs) {
      const std::int64_t* const last = &penalty.last_step.data()[run.index - run.segment->skipped];
      constexpr Index line = cache_line / sizeof *last;
      for (Index k = 0; k < (std::min)(run.count, gather_size); k += line)
        DESCENT_PREFETCH(last + k);
    }
  }

  [[nodiscard]] Run<T> run_of(const Listed& listed) const {
    return {listed.index,   listed.count,
            nullptr,        gradient_.data() + listed.at,
            listed.segment, listed.is_scattered ? indices_.data() + listed.at : nullptr};
  }

  /// Makes room for a run, and returns its place.
  Index list(const Run<T>& run) {
    const Index at = std::exchange(entry_count_, entry_count_ + run.count);
    if (entry_count_ > std::ssize(indices_)) {
      const auto size = static_cast<std::size_t>(2 * entry_count_);
      gradient_.resize(size);
      next_received_.resize(size);
      indices_.resize(size);
    }
    listed_.push_back({run.index, run.count, run.segment, run.indices != nullptr, at});
    if (run.indices != nullptr) std::copy_n(run.indices, run.count, indices_.data() + at);
    return at;
  }

  /// Lists a run with its gradient, and returns the largest entry of that.
  T add(const Run<T>& run, const PenaltyState<T>& penalty, const PenaltyStep<T>& step,
        RuleGain<T>& gain) {
    const Index at = list(run);
    Values received;
    Values gaps;
    if (run.segment->l1 != 0) run.gather(penalty.received.data(), received.data());
    const bool has_gap = is_penalized(*run.segment) && write_gaps(run, penalty, gaps.data());
    T* const gradient = gradient_.data() + at;
    const T largest = write_penalty_gradient<T>(
        run, step.clipping, penalty.steps,
        {received.data(), has_gap ? gaps.data() : nullptr, gradient, next_received_.data() + at});
    if (has_gap && run.segment->l2 != 0) {
      make_l2_implicit(run, gaps.data(), gradient, step.state.read_only(), gain);
    }
    return largest;
  }

  /// Writes the steps since each entry's last one, and returns whether any is above 1.
  static bool write_gaps(const Run<T>& run, const PenaltyState<T>& penalty, T* gaps) {
    std::int64_t missed = 0;
    run.for_each_entry([&](Index k, Index entry) {
      const std::int64_t gap = penalty.gap_of(entry);
      missed |= gap;
      gaps[k] = static_cast<T>(gap + 1);
    });
    return missed != 0;
  }

  /// After a long gap, gain · gap · l2 can exceed 2, and x would diverge. So the missed l2 is taken
  /// at the new x, which divides the rule's gradient by 1 + gain (gap - 1) l2.
  static void make_l2_implicit(Run<T> run, const T* gaps, T* gradient, const Slots<const T>& state,
                               RuleGain<T>& gain) {
    const SegmentOptions<T> options(*run.segment, no_clipping<T>, 0);
    const Passes<T, -1> passes(run.count);
    Values whole;
    passes.map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      at.set(whole.data(), options.gradient(at(run.x), at(gradient)));
    });
    run.g = whole.data();
    const T* const gains = gain(run, state).data();
    passes.map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto kept = 1 / (1 + (at(gains) * ((at(gaps) - 1) * options.l2)));
      at.set(gradient, at(gradient) - ((1 - kept) * at(run.g)));
    });
  }

  std::vector<Listed> listed_;
  Index entry_count_ = 0;
  std::vector<Index> indices_;
  std::vector<T> gradient_;
  std::vector<T> next_received_;
};

}  // namespace descent::detail
