#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "descent/core/state.hpp"
#include "descent/step/check.hpp"
#include "descent/step/clock.hpp"
#include "descent/step/rule_gain.hpp"

// The cumulative penalty of Tsuruoka, Tsujii and Ananiadou (2009), kept as gradients and not as
// steps, so that it holds under any rule.
//
// - An entry that is stepped after a gap of k steps gets k times the gradient of l1 and l2.
// - At 0 an entry may use any subgradient of l1, so long as their sum over t steps stays within
//   ±t l1. So it leaves 0 when the mean of its gradients exceeds l1, and not when one of them does.
//
// The kernel adds the penalty of one step. The rest is put into the gradient that it is given.

namespace descent::detail {

/// One pack's share of a step with a cumulative penalty.
template <class P>
struct Adjusted {
  P gradient;  ///< for the kernel
  P received;  ///< the sum of the subgradients of l1, which counts only while x is 0
};

/// For step number `step`, which comes `gap` steps after the last one of these entries.
template <class P, Real T>
DESCENT_INLINE Adjusted<P> adjust(const SegmentOptions<T>& options, const P& x, const P& raw,
                                  const P& received, const P& gap, T step) {
  const P g = options.clipped(raw);
  const P l1_slope = options.l1 * sign(x);
  const P needed = select(abs(x) > 0, l1_slope * (step - gap), received) - g;
  const P granted = clamp(needed, -step * options.l1, step * options.l1);
  const P excess = granted - needed;
  return {select(abs(x) > 0, g + ((gap - 1) * ((options.l2 * x) + l1_slope)),
                 excess + (options.l1 * sign(excess))),
          granted};
}

template <Real T>
struct PenaltyStep {
  const Plan<T>& plan;
  const Operands<T>& operands;
  const Clipping<T>& clipping;
  Slots<T> state;
  Kernel<T> kernel;  ///< of this step, for trials
  ClassicForm classic_form;
};

/// What the entries of one rule have received of their penalty. Its arrays are indexed like the
/// rule's state. A step is `prepare`, which changes none of that, and then `commit`.
template <Real T>
class CumulativePenalty {
 public:
  /// For a mini-batch whose gradient has all entries.
  static void prepare_dense(CumulativePenalty& self, const PenaltyStep<T>& step) {
    self.start(step);
    self.next_received_.resize(self.received_.size());
    self.gradient_.resize(static_cast<std::size_t>(step.operands.shape.size()));
    const Traversal<T> how{step.plan.segments(), step.plan.options().threads};
    self.largest_ = sum_over_runs<Extent::any>(step.operands, how, [&](Runs<T> runs) {
                      Magnitude<T> size;
                      for (const Run<T>& run : runs) size += self.adjust_dense(run, step.clipping);
                      return size;
                    }).largest;
    self.operands_ = Operands<T>{step.operands.x, step.operands.shape, self.gradient_.data()};
  }

  static void prepare_lazy(CumulativePenalty& self, const PenaltyStep<T>& step) {
    self.start(step);
    self.last_step_.resize(state_size(step));
    self.listed_.clear();
    self.listed_count_ = 0;
    RuleGain<T> gain(step.kernel, step.classic_form);
    const Traversal<T> how{.segments = step.plan.segments(), .gathers = true};
    visit_runs<T>(step.operands, how, 0, step.operands.shape.size(), [&](Runs<T> runs) {
      if (runs[0].indices == nullptr) self.prefetch_for(runs, step.state);
      for (const Run<T>& run : runs) {
        for (Index at = 0; at < run.count; at += gather_size) {
          self.adjust_lazy(run.part(at, gather_size), step, gain);
        }
      }
    });
    self.lister_.emplace(self);
    self.commit_lazy_ = [](CumulativePenalty& penalty, double rate) { penalty.commit_lazy(rate); };
    self.operands_ = step.operands;
    self.operands_.list = &*self.lister_;
  }

  /// Of the prepared step, with a gradient that is clipped already.
  [[nodiscard]] const Operands<T>& operands() const { return operands_; }
  [[nodiscard]] T largest_gradient() const { return largest_; }

  /// As a GradientLister, for a prepared lazy step.
  void operator()(Index /*begin*/, Index /*end*/, RunList<T>& list) const {
    for (const Listed& listed : listed_) {
      const Run<T> run = run_of(listed);
      listed.is_scattered ? list.add_scattered(run.indices, run.count, run.g)
                          : list.add(run.index, run.count, run.g);
    }
  }

  void commit(double rate) {
    ++steps_;
    if (!operands_.lazy) return received_.swap(next_received_);
    commit_lazy_(*this, rate);
  }

  /// Whether lazy steps may have left some entries behind.
  [[nodiscard]] bool is_owed() const { return lazy_steps_ > settled_at_ && !last_step_.empty(); }

  /// The rate for the `gain` of `settle`.
  [[nodiscard]] double mean_rate() const {
    return rate_sum_ / static_cast<double>(lazy_steps_ - settled_at_);
  }

  /// Moves each entry of x as its penalty alone would have since its last step. `on_settled` gets
  /// each run, whose g is where the gain was taken, and the x that it had before.
  void settle(const Plan<T>& plan, T* x, Index size, const Slots<const T>& state, RuleGain<T>& gain,
              FunctionRef<void(const Run<T>&, const T*)> on_settled) const {
    if (rate_sum_ == 0) return;
    // The mean rate over a gap, in units of `mean_rate`, goes from the last rate at a gap of 1 to 1
    // at the longest. That is exact for an entry never stepped, and for a linear schedule.
    const double newest = last_rate_ / mean_rate();
    const double slope =
        (1 - newest) / (std::max)(static_cast<double>(lazy_steps_ - settled_at_ - 1), 1.0);
    plan.for_each_segment(0, size, [&](Index first, Index last, const Segment<T>& segment) {
      if (segment.frozen || !is_penalized(segment)) return;
      for (; first < last; first += gather_size) {
        Values g;
        Values before;
        const Run<T> run{
            first, (std::min)(last - first, gather_size), x + first, g.data(), &segment, nullptr};
        if (!write_owed_gradient(run, g.data())) continue;
        std::copy_n(run.x, run.count, before.data());
        const T* const gains = gain(run, state).data();
        run.for_each_entry([&](Index k, Index entry) {
          if (run.g[k] == 0) return;
          const auto gap = static_cast<double>(gap_of(entry));
          run.x[k] = shrunk(run.x[k], segment, gains[k] * gap * (newest + product(slope, gap - 1)));
        });
        on_settled(run, before.data());
      }
    });
  }

  /// Settles x for good: its entries owe nothing afterwards.
  void pay(const Plan<T>& plan, T* x, Index size, const Slots<T>& state, RuleGain<T>& gain) {
    settle(plan, x, size, state.read_only(), gain, [&](const Run<T>& run, const T* before) {
      run.for_each_entry([&](Index k, Index entry) {
        if (run.g[k] == 0 || !is_overflow_safe(std::abs(run.g[k]))) return;
        if (const T l1 = run.segment->l1; l1 != 0) {
          received_.data()[entry] =
              (before[k] > 0 ? l1 : -l1) * static_cast<T>(steps_ - gap_of(entry));
        }
        // What the gain leaves out, a moving average in the state applies in later steps.
        for (Index slot = 0; slot < state.count && !gain.includes_momentum(); ++slot) {
          state[slot][entry] = gain.slot(slot)[k];
        }
      });
    });
    settled_at_ = lazy_steps_;
    rate_sum_ = 0;
  }

  [[nodiscard]] bool is_in_use() const { return steps_ > 0; }

  void restart() {
    steps_ = lazy_steps_ = settled_at_ = 0;
    rate_sum_ = last_rate_ = 0;
    received_.clear();
    next_received_.clear();
    last_step_.clear();
  }

  /// `size` is that of the rule's state.
  void remember(const StateVisitor& keep, const Plan<T>& plan, Index size) {
    for (std::int64_t* count : {&steps_, &lazy_steps_, &settled_at_}) keep(*count);
    keep(rate_sum_);
    keep(last_rate_);
    keep(received_);
    if (lazy_steps_ > 0) keep(last_step_);
    bool possible = 0 <= settled_at_ && settled_at_ <= lazy_steps_ && lazy_steps_ <= steps_ &&
                    steps_ < longest_run && !(rate_sum_ < 0) && !(last_rate_ < 0) &&
                    std::ssize(received_) == (plan.largest_l1() > 0 ? size : 0) &&
                    (lazy_steps_ == 0 || std::ssize(last_step_) == size);
    for (const std::int64_t last : last_step_) possible &= 0 <= last && last <= lazy_steps_;
    if (!possible) keep.refuse("is damaged: its cumulative penalty is impossible");
  }

 private:
  void commit_lazy(double rate) {
    const std::int64_t now = ++lazy_steps_;
    rate_sum_ += last_rate_ = rate;
    for (const Listed& listed : listed_) {
      if (!is_penalized(*listed.segment)) continue;
      const Run<T> run = run_of(listed);
      std::int64_t* const last = last_step_.data();
      run.for_each_entry([=](Index /*k*/, Index entry) { last[entry] = now; });
      if (run.segment->l1 != 0) run.scatter(listed_received_.data() + listed.at, received_.data());
    }
  }

  using Values = typename RuleGain<T>::Values;

  /// A run of a prepared lazy step.
  struct Listed {
    Index index;
    Index count;
    const Segment<T>* segment;
    bool is_scattered;
    Index at;  ///< its place in the workspace
  };

  static bool is_penalized(const Segment<T>& segment) { return segment.l1 != 0 || segment.l2 != 0; }

  static std::size_t state_size(const PenaltyStep<T>& step) {
    return static_cast<std::size_t>(step.plan.state_size(step.operands.shape.size()));
  }

  void start(const PenaltyStep<T>& step) {
    if (step.plan.largest_l1() > 0) received_.resize(state_size(step));
    largest_ = 0;
  }

  DESCENT_INLINE void prefetch_for(Runs<T> runs, const Slots<T>& state) const {
    prefetch(runs, state);
    for (const Run<T>& run : runs) {
      prefetch_start(last_step_.data() + (run.index - run.segment->skipped), run.count);
    }
  }

  /// The lazy steps that an entry has missed.
  [[nodiscard]] std::int64_t gap_of(Index entry) const {
    return lazy_steps_ - (std::max)(last_step_.data()[entry], settled_at_);
  }

  [[nodiscard]] Run<T> run_of(const Listed& listed) const {
    return {listed.index,   listed.count,
            nullptr,        gradient_.data() + listed.at,
            listed.segment, listed.is_scattered ? indices_.data() + listed.at : nullptr};
  }

  /// Writes the gradient for the kernel and the next sums of a run. `gaps` is null if all are 1.
  T adjust_run(const Run<T>& run, const Clipping<T>& clipping, const T* received, const T* gaps,
               T* gradient, T* next_received) const {
    const SegmentOptions<T> options(*run.segment, clipping, 0);
    const auto step = static_cast<T>(steps_ + 1);
    return dispatch<T>([=]<class P>() DESCENT_INLINE_LAMBDA {
      P largest;
      for_each_pack<P>(run.x, run.count, [&](const At<P>& at) DESCENT_INLINE_LAMBDA {
        const Adjusted<P> next =
            adjust(options, at(run.x), at(run.g), options.l1 != 0 ? at(received) : P(0),
                   gaps != nullptr ? at(gaps) : P(1), step);
        at.set(gradient, next.gradient);
        at.set(next_received, next.received);
        largest = larger(largest, abs(next.gradient));
      });
      return largest.largest_lane();
    });
  }

  Magnitude<T> adjust_dense(const Run<T>& run, const Clipping<T>& clipping) {
    const Index entry = run.index - run.segment->skipped;
    return {adjust_run(run, clipping, received_.data() + entry, nullptr,
                       gradient_.data() + run.index, next_received_.data() + entry)};
  }

  void adjust_lazy(const Run<T>& run, const PenaltyStep<T>& step, RuleGain<T>& gain) {
    const Index at = list(run);
    Values received;
    Values gaps;
    if (run.segment->l1 != 0) run.gather(received_.data(), received.data());
    std::int64_t missed = 0;
    if (is_penalized(*run.segment)) {
      run.for_each_entry([&](Index k, Index entry) {
        const std::int64_t gap = gap_of(entry);
        missed |= gap;
        gaps.data()[k] = static_cast<T>(gap + 1);
      });
    }
    T* const gradient = gradient_.data() + at;
    largest_ = larger(largest_, adjust_run(run, step.clipping, received.data(),
                                           missed != 0 ? gaps.data() : nullptr, gradient,
                                           listed_received_.data() + at));
    if (missed != 0 && run.segment->l2 != 0) {
      make_l2_implicit(run, gaps.data(), gradient, step.state.read_only(), gain);
    }
  }

  /// Adds a run to the workspace, and returns its place.
  Index list(const Run<T>& run) {
    const Index at = std::exchange(listed_count_, listed_count_ + run.count);
    if (listed_count_ > std::ssize(indices_)) {
      indices_.resize(static_cast<std::size_t>(2 * listed_count_));
      listed_received_.resize(indices_.size());
    }
    if (gradient_.size() < indices_.size()) gradient_.resize(indices_.size());
    listed_.push_back({run.index, run.count, run.segment, run.indices != nullptr, at});
    if (run.indices != nullptr) std::copy_n(run.indices, run.count, indices_.data() + at);
    return at;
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

  /// The gradient at which to take the gain; false if it is all 0. A rule such as Adam caps its
  /// step however much is owed. So a gap that is longer than the entry's whole past counts as
  /// several gaps of that length, and an entry that was never stepped gets each step by itself.
  bool write_owed_gradient(const Run<T>& run, T* g) const {
    bool any = false;
    run.for_each_entry([&](Index k, Index entry) {
      const T x = run.x[k];
      const T slope = product(run.segment->l2, x) + std::copysign(run.segment->l1, x);
      g[k] = x == 0
                 ? 0
                 : slope * static_cast<T>((std::min)(gap_of(entry), last_step_.data()[entry] + 1));
      any |= g[k] != 0;
    });
    return any;
  }

  /// Follows dx/dt = -(l2 x + l1 sign x) for a time, or until x is 0.
  static T shrunk(T x, const Segment<T>& segment, Wide<T> time) {
    using W = Wide<T>;
    const W span = segment.l2 != 0 ? -std::expm1(-time * segment.l2) / segment.l2 : time;
    const W left = std::abs(x) - product<W>(span, product<W>(segment.l2, std::abs(x)) + segment.l1);
    return left > 0 ? std::copysign(static_cast<T>(left), x) : 0;
  }

  std::int64_t steps_ = 0;  // lazy or dense
  std::int64_t lazy_steps_ = 0;
  std::int64_t settled_at_ = 0;  // no entry owes anything for the lazy steps up to this one
  double rate_sum_ = 0;          // over those after it
  double last_rate_ = 0;
  std::vector<T> received_;              // empty without l1
  std::vector<std::int64_t> last_step_;  // the last lazy one of each entry, counted from 1

  // The prepared step.
  Operands<T> operands_{.x = {}, .shape = {}, .visit = nullptr};
  void (*commit_lazy_)(CumulativePenalty&, double rate) = nullptr;  // as for PreparePenalty
  T largest_ = 0;
  std::vector<T> gradient_;
  std::vector<T> next_received_;  // of a dense step
  std::optional<GradientLister<T>> lister_;
  std::vector<Listed> listed_;
  Index listed_count_ = 0;
  std::vector<Index> indices_;
  std::vector<T> listed_received_;
};

template <Real T>
Operands<T> lazy_operands(const View<T>& x, Shape shape, const GradientLister<T>& list) {
  return {x,
          shape,
          nullptr,
          &list,
          true,
          CumulativePenalty<T>::prepare_lazy,
          visit_runs<T>,
          step_lazily<T>};
}

}  // namespace descent::detail
