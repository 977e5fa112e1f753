#pragma once

#include <optional>
#include <vector>

#include "descent/step/lazy_penalty.hpp"
#include "descent/step/settle.hpp"

namespace descent::detail {

/// The cumulative penalty of one rule. A step is `prepare_dense` or `prepare_lazy`, which change
/// none of its state, and then `commit`.
template <Real T>
class CumulativePenalty {
 public:
  /// For a mini-batch whose gradient has all entries.
  static void prepare_dense(CumulativePenalty& self, const PenaltyStep<T>& step) {
    self.state_.received.resize(step.state_size());
    self.next_received_.resize(step.state_size());
    self.gradient_.resize(static_cast<std::size_t>(step.operands.shape.size()));
    const Traversal<T> how{step.plan.segments(), step.plan.options().threads};
    self.largest_ = sum_over_runs<Extent::any>(step.operands, how, [&](Runs<T> runs) {
                      Magnitude<T> size;
                      for (const Run<T>& run : runs) size += self.write_dense(run, step.clipping);
                      return size;
                    }).largest;
    self.operands_ = Operands<T>{step.operands.x, step.operands.shape, self.gradient_.data()};
  }

  static void prepare_lazy(CumulativePenalty& self, const PenaltyStep<T>& step) {
    if (step.plan.largest_l1() > 0) self.state_.received.resize(step.state_size());
    self.state_.last_step.resize(step.state_size());
    self.largest_ = self.lazy_.prepare(self.state_, step);
    self.operands_ = step.operands;
    self.operands_.list = &self.lister_.emplace(self.lazy_);
    self.commit_lazy_ = [](CumulativePenalty& penalty, double rate) {
      penalty.lazy_.commit(penalty.state_, rate);
    };
  }

  /// Of the prepared step, with a gradient that is clipped already.
  [[nodiscard]] const Operands<T>& operands() const { return operands_; }
  [[nodiscard]] T largest_gradient() const { return largest_; }

  void commit(double rate) {
    ++state_.steps;
    operands_.lazy ? commit_lazy_(*this, rate) : state_.received.swap(next_received_);
  }

  [[nodiscard]] bool is_in_use() const { return state_.steps > 0; }

  /// Whether lazy steps may have left some entries behind.
  [[nodiscard]] bool is_owed() const {
    return state_.longest_gap() > 0 && !state_.last_step.empty();
  }

  /// The rate for the `gain` of `settle` and `pay`.
  [[nodiscard]] double mean_rate() const { return state_.mean_rate(); }

  void settle(const Plan<T>& plan, T* x, Index size, const Slots<const T>& arrays,
              RuleGain<T>& gain, FunctionRef<void(const Run<T>&, const T*)> on_settled) const {
    detail::settle(state_, plan, x, size, arrays, gain, on_settled);
  }
  void pay(const Plan<T>& plan, T* x, Index size, const Slots<T>& arrays, RuleGain<T>& gain) {
    settle_and_record(state_, plan, x, size, arrays, gain);
  }

  void restart() { state_.restart(); }

  void remember(const StateVisitor& keep, const Plan<T>& plan, Index size) {
    state_.remember(keep, plan, size);
  }

 private:
  Magnitude<T> write_dense(const Run<T>& run, const Clipping<T>& clipping) {
    const Index entry = run.index - run.segment->skipped;
    return {
        write_penalty_gradient<T>(run, clipping, state_.steps,
                                  {state_.received.data() + entry, nullptr,
                                   gradient_.data() + run.index, next_received_.data() + entry})};
  }

  PenaltyState<T> state_;

  // The prepared step.
  Operands<T> operands_{.x = {}, .shape = {}, .visit = nullptr};
  T largest_ = 0;
  std::vector<T> gradient_;  // of a dense one
  std::vector<T> next_received_;
  LazyPenalty<T> lazy_;
  std::optional<GradientLister<T>> lister_;
  void (*commit_lazy_)(CumulativePenalty&, double rate) = nullptr;  // as for PreparePenalty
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
