#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "descent/detail/step/clock.hpp"
#include "descent/detail/step/rule_kernel.hpp"
#include "descent/detail/step/state.hpp"

namespace descent::detail {

/// A RuleKernel, or an AnyRule.
template <class H>
concept RuleHolder = requires(const H& holder) {
  H::fixed_slot_count;
  holder.slot_count();
};

/// A step that has passed its checks, unless it holds a refusal. Nothing has changed yet.
template <Real T>
struct CheckedStep {
  Refusal refusal{};
  Tick tick{};
  Clipping<T> clipping{};
  bool state_is_safe = true;  ///< after the step
};

/// All the state of an optimizer, and its step on views. `Size` is that of x, or Eigen::Dynamic.
template <RuleHolder Holder, Real T, int Size>
class Engine {
  static constexpr Extent extent = extent_for(Size);
  static constexpr int capacity =
      Holder::fixed_slot_count != Eigen::Dynamic && Size != Eigen::Dynamic
          ? Size * Holder::fixed_slot_count
          : Eigen::Dynamic;

 public:
  Holder rule;
  Clock clock;
  Plan<T> plan;
  State<T, capacity> state{};
  bool state_is_safe = true;  ///< whether no entry exceeds `largest_safe_entry`

  [[nodiscard]] double rate() const { return rule.adjust_rate(clock.rate(), clock.steps); }

  /// A driver passes the magnitude of g, which it has measured for its own tests.
  DESCENT_NOINLINE Refusal step(const Operands<T>& operands, const Magnitude<T>* known = nullptr,
                                const DriverWork<T>& work = no_driver_work<T>) {
    const CheckedStep<T> checked_step = check(operands, known, work.box);
    if (!checked_step.refusal) commit(operands, checked_step, work);
    return checked_step.refusal;
  }

  /// The same for adjacent entries, if no option and no doubt about overflow stands in the way.
  /// Up to a few thousand entries, the general route takes as long as the arithmetic.
  template <std::same_as<DriverWork<T>>... Work>
  DESCENT_INLINE bool try_plain_step(T* x, const T* g, Shape shape, bool scans,
                                     const Work&... work) {
    if (!plan.plain() || !state_is_safe || !state.fits(shape)) return false;
    const Tick tick = next_tick();
    const PlainStep<T> plain{x, g, shape.size(), state.arrays(), scans};
    if (tick.rate > largest_safe_rate<T>) return false;
    if (!rule.template try_plain_step<extent>(tick, plain, work...)) return false;
    ++clock.steps;
    return true;
  }

  /// Measures g, works out the clipping, and refuses a step that would leave NaN or infinity.
  DESCENT_INLINE CheckedStep<T> check(const Operands<T>& operands, const Magnitude<T>* known,
                                      const Box<T>& box) {
    CheckedStep<T> step{.tick = next_tick(), .state_is_safe = state_is_safe};
    if (!state.fits(operands.shape)) size_state(operands.shape, operands.x.data);
    const bool guarded = known != nullptr || plan.options().check_finite;
    Magnitude<T> size = known != nullptr ? *known : Magnitude<T>{};
    if (known == nullptr && (guarded || plan.needs_norm())) {
      size = measure<extent>(plan, operands, box, plan.needs_norm());
    }
    if (guarded && !size.finite()) return {find_non_finite<extent>(plan, operands)};
    step.clipping = clipping_for<extent>(plan, operands, box, size);
    if (guarded &&
        !(state_is_safe && is_overflow_safe(plan, size, step.clipping, step.tick.rate))) {
      const DryRun<T> outcome = take_on_copies(operands, step);
      step.refusal = outcome.refusal;
      step.state_is_safe =
          (state_is_safe || !operands.lazy) && is_overflow_safe(outcome.largest_state);
    }
    return step;
  }

  /// Takes the step. It cannot fail.
  DESCENT_INLINE void commit(const Operands<T>& operands, const CheckedStep<T>& step,
                             const DriverWork<T>& work) {
    const KernelArguments<T> with{step.tick.rate, step.clipping, state.arrays(), work};
    const Traversal<T> how{plan.segments(), plan.options().threads, true, true};
    rule.template with_kernel<extent>(step.tick, true, [&](Kernel<T> kernel) {
      sum_over_runs<extent>(operands, how, [&](Runs<T> runs) {
        if (operands.lazy) prefetch(runs, with.state);
        kernel(runs, with);
        return Magnitude<T>{};
      });
    });
    state_is_safe = step.state_is_safe;
    ++clock.steps;
  }

  void restart() {
    clock.steps = 0;
    clock.first_rate.reset();
    rule.reset();
    state.clear();
    state_is_safe = true;
  }

  /// The state, after checking that it is for this shape.
  [[nodiscard]] Slots<const T> state_for(Shape shape) const {
    if (!state.fits(shape)) reject_resize(shape);
    return state.arrays();
  }

  void remember(const StateVisitor& keep) {
    rule.remember(keep);
    plan.remember(keep);
    clock.remember(keep);
    if (clock.steps == 0) {
      if (keep.is_loading()) restart();
      return;
    }
    if (!keep.is_loading()) static_cast<void>(state_for(state.shape()));
    state.remember(keep, rule.slot_count());
    if (!keep.is_loading()) return;
    if (plan.least_size() > state.shape().size()) {
      keep.refuse("is damaged: its groups lie outside its x");
    }
    state_is_safe = true;
    for (Index k = 0; k < rule.slot_count(); ++k) {
      const Operands<T> slot{{state.arrays()[k]}, state.shape(), state.arrays()[k]};
      state_is_safe &= is_overflow_safe(measure<extent>(plan, slot, {}, false).largest);
    }
  }

 private:
  DESCENT_COLD DryRun<T> take_on_copies(const Operands<T>& operands, const CheckedStep<T>& step) {
    const KernelArguments<T> with{step.tick.rate, step.clipping, state.arrays(), no_driver_work<T>};
    DryRun<T> outcome;
    rule.template with_kernel<extent>(step.tick, false, [&](Kernel<T> kernel) {
      outcome =
          sum_over_runs<extent>(operands, Traversal<T>{plan.segments(), plan.options().threads},
                                [&](Runs<T> runs) { return dry_run<extent>(kernel, runs, with); });
    });
    return outcome;
  }

  [[nodiscard]] DESCENT_INLINE Tick next_tick() const {
    return {checked_rate(rule.name(), rate(), clock.steps), clock.steps + 1};
  }

  DESCENT_COLD void size_state(Shape shape, const T* x) {
    if (clock.steps > 0) reject_resize(shape);
    plan.require_within(shape.size());
    state.resize(shape, rule.slot_count(), x);
  }

  [[noreturn]] DESCENT_COLD void reject_resize(Shape shape) const {
    if (shape == state.shape()) reject({rule.name(), " has been moved from; reset() makes it new"});
    reject_shape("x", shape, state.shape(), "the x of earlier steps (reset() starts afresh)");
  }
};

}  // namespace descent::detail
