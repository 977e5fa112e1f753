#pragma once

#include <concepts>
#include <utility>

#include "descent/step/clock.hpp"
#include "descent/step/cumulative_penalty.hpp"
#include "descent/step/rule_kernel.hpp"
#include "descent/step/state.hpp"

namespace descent::detail {

/// A RuleKernel, or an AnyRule.
template <class H>
concept RuleHolder = requires(const H& holder) {
  H::fixed_slot_count;
  holder.traits();
};

/// A step that has passed its checks, unless it holds a refusal. Nothing has changed yet.
template <Real T>
struct CheckedStep {
  Refusal refusal{};
  Tick tick{};
  double rate = 0;                        ///< of the decay
  const Clipping<T>* clipping = nullptr;  ///< that of the Inspection
  bool state_is_safe = true;              ///< after the step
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
  Form form = Form::vector;
  OptionScans<T> scans{};
  CumulativePenalty<T> penalty{};

  [[nodiscard]] double rate() const { return rule.adjust_rate(clock.rate(), clock.steps); }
  [[nodiscard]] bool has_constant_rate() const { return clock.schedule().is_constant(); }
  /// A PartitionEngine has a trait if any of its rules does.
  [[nodiscard]] bool has(bool RuleTraits::* trait) const { return rule.traits().*trait; }

  /// The rates of this step and the one after are multiplied by the factors.
  [[nodiscard]] DESCENT_INLINE Tick next_tick(double factor = 1, double later_factor = 1) {
    const double next = factor * rate();
    if (!is_finite(next) || next < 0) reject_next_rate(next);
    if (rule.traits().averages) rule.set_next_rate(later_factor * clock.later_rate());
    return {next, clock.steps + 1};
  }

  /// The operands for adjacent entries. Only StepOptions, a rule that takes sums, or the parts of
  /// an AnyOptimizer cut them into several runs.
  [[nodiscard]] DESCENT_INLINE Operands<T> adjacent(const View<T>& x, Shape shape, const T* g,
                                                    PreparePenalty<T> prepare = nullptr) const {
    if constexpr (Holder::may_take_sums) {
      return {x, shape, g, nullptr, false, prepare};
    } else {
      return {x, shape, g, nullptr, false, prepare, scans.visit};
    }
  }

  DESCENT_INLINE Refusal step(const Operands<T>& operands) {
    rule.template provide<extent, Operation::none>();
    return step_in_phases(operands, nullptr, no_driver_work<T>);
  }

  /// A driver passes the magnitude of g, which it has measured for its own tests.
  DESCENT_INLINE Refusal step(const Operands<T>& operands, const Magnitude<T>* known,
                              const DriverWork<T>& work) {
    rule.template provide<extent, Operation::driver_work>();
    return step_in_phases(operands, known, work);
  }

  /// The same for adjacent entries, if there are no step options and overflow is impossible. Up to
  /// a few thousand entries, the overhead of `step` equals the arithmetic.
  template <unsigned Possible>
  DESCENT_INLINE bool try_plain_step(T* x, const T* g, Shape shape, bool checks,
                                     const DriverWork<T>& work) {
    if (small_code || rule.traits().reduces || !plan.plain() || !state_is_safe ||
        !state.fits(shape)) [[unlikely]]
      return false;
    const Tick tick = next_tick();
    if (tick.rate > largest_safe_rate<T>) [[unlikely]]
      return false;
    const Run<T> whole{0, shape.size(), x, g, plan.segments().first, nullptr};
    if (checks && !is_overflow_safe(scan_gradient<extent>(g, shape.size()).largest)) return false;
    rule.template step_directly<Size, Possible>(tick, whole,
                                                {tick.rate, no_clipping<T>, state.arrays(), work});
    ++clock.steps;
    return true;
  }

  /// Makes the state in the first step, and refuses another shape in later ones.
  DESCENT_INLINE void fit_state(const Operands<T>& operands) {
    // Lazy steps are over columns, which touch the fewest cache lines in a state that is aligned.
    if (!state.fits(operands.shape))
      size_state(operands.shape, operands.lazy ? nullptr : operands.x.data);
  }

  /// The operands for the phases below. With a cumulative penalty they have another gradient, which
  /// `gradient` then describes.
  DESCENT_INLINE const Operands<T>* with_cumulative_penalty(const Operands<T>& operands, Tick tick,
                                                            Inspection<T>& gradient) {
    // A dense step leaves no entry behind, so only its l1 is cumulative.
    if (operands.prepare_penalty == nullptr ||
        !(operands.lazy ? plan.has_penalty() : plan.largest_l1() > 0)) [[likely]] {
      return &operands;
    }
    prepare_penalty(operands, tick, std::exchange(gradient.clipping, no_clipping<T>));
    gradient.size.largest = penalty.largest_gradient();
    return &penalty.operands();
  }

  /// The rule's read-only pass, if it has one.
  DESCENT_INLINE Reduction reduce(const Operands<T>& operands, const Box<T>& box, Tick tick,
                                  const Clipping<T>& clipping) {
    return rule.reduce({plan, operands, box, clipping, state.arrays(), tick, form});
  }

  /// Refuses a step that would leave NaN or infinity.
  DESCENT_INLINE CheckedStep<T> check(const Operands<T>& operands, Tick tick,
                                      const Inspection<T>& gradient, const Reduction& reduction) {
    const double rate = reduction.rate;
    const bool overflows = reduction.overflows;
    CheckedStep<T> step{{}, tick, rate, &gradient.clipping, state_is_safe};
    if (gradient.guarded &&
        !(state_is_safe && !overflows &&
          is_overflow_safe(plan, gradient.size, gradient.clipping, (std::max)(rate, tick.rate)))) {
      const DryRun<T> outcome = take_on_copies(operands, step);
      step.refusal = outcome.refusal;
      if (overflows) step.refusal += {0, true};
      step.state_is_safe =
          (state_is_safe || !operands.lazy) && is_overflow_safe(outcome.largest_state);
    }
    return step;
  }

  /// Takes the step. It cannot fail.
  DESCENT_INLINE void commit(const Operands<T>& operands, const CheckedStep<T>& step,
                             const DriverWork<T>& work) {
    const KernelArguments<T> with{step.rate, *step.clipping, state.arrays(), work};
    const Traversal<T> how{.segments = plan.segments(),
                           .threads = plan.options().threads,
                           .writes_x = true,
                           .gathers = is_uniform(work.box)};
    const unsigned operations = plan.operations() | step.clipping->operations |
                                (work.is_empty() ? 0 : Operation::driver_work);
    rule.with_kernel(step.tick, operations, true, [&](Kernel<T> kernel) DESCENT_INLINE_LAMBDA {
      sum_over_runs<extent>(operands, how, [&](Runs<T> runs) {
        operands.lazy ? operands.step_lazily(kernel, runs, with) : kernel(runs, with);
        return Refusal{};
      });
    });
    if (&operands == &penalty.operands()) penalty.commit(step.tick.rate);
    state_is_safe = step.state_is_safe;
    ++clock.steps;
  }

  void restart() {
    clock.restart();
    rule.reset();
    state.clear();
    penalty.restart();
    state_is_safe = true;
  }

  /// Of the x of earlier steps.
  [[nodiscard]] Shape shape() const { return state.shape(); }
  [[nodiscard]] bool fits(Shape shape) const { return state.fits(shape); }
  void require_fit(Shape shape) const {
    if (!fits(shape)) reject_resize(shape);
  }

  [[nodiscard]] bool owes_penalty() const { return penalty.is_owed(); }

  /// Applies to x the penalty that lazy steps have left owing.
  void settle(T* x, Shape shape) const {
    with_gain(shape, [&](RuleGain<T>& gain) {
      penalty.settle(plan, x, shape.size(), state.arrays(), gain, [](const Run<T>&, const T*) {});
    });
  }

  /// The same, after which nothing is owed.
  void pay_penalty(T* x, Shape shape) {
    with_gain(shape,
              [&](RuleGain<T>& gain) { penalty.pay(plan, x, shape.size(), state.arrays(), gain); });
  }

  /// Moves x to the rule's estimate of the solution.
  void estimate(T* x, Shape shape, bool averages_only) const {
    if (clock.steps == 0 || (averages_only && !rule.traits().averages)) return;
    require_fit(shape);
    const T* const slot = state.arrays()[0];
    const auto lead = static_cast<T>(rule.lead());
    if (lead == 0) return;
    plan.for_each_segment(0, shape.size(), [&](Index first, Index last, const Segment<T>& segment) {
      for (Index i = first; i < last && !segment.frozen; ++i) {
        x[i] += product(segment.rate_scale * lead, slot[i - segment.skipped]);
      }
    });
  }

  void remember(const StateVisitor& keep) {
    rule.remember(keep);
    plan.remember(keep);
    clock.remember(keep);
    if (clock.steps == 0) {
      if (keep.is_loading()) restart();
      return;
    }
    if (!keep.is_loading()) require_fit(shape());
    bool has_penalty = penalty.is_in_use();
    state.remember(keep, plan, rule.traits().slot_count, rule.traits().saved_count, has_penalty);
    if (keep.is_loading()) penalty.restart();
    if (has_penalty) penalty.remember(keep, plan, state.size());
    if (!keep.is_loading()) return;
    state_is_safe = true;
    for (Index k = 0; k < rule.traits().saved_count; ++k) {
      state_is_safe &=
          is_overflow_safe(scan_gradient<extent, T>(state.arrays()[k], state.size()).largest);
    }
  }

 private:
  DESCENT_NOINLINE Refusal step_in_phases(const Operands<T>& operands, const Magnitude<T>* known,
                                          const DriverWork<T>& work) {
    const Tick tick = next_tick();
    fit_state(operands);
    // Without clipping, the sums can come first. They bound |g|, which replaces the scan.
    const bool sums_first = rule.traits().takes_sums && known == nullptr && plan.plain();
    Reduction reduction;
    if (sums_first) reduction = reduce(operands, work.box, tick, {});
    const Magnitude<T> bound{static_cast<T>(reduction.gradient_sum)};
    if (sums_first && plan.options().check_finite && is_overflow_safe(bound.largest))
      known = &bound;

    Inspection<T> gradient = inspect<extent>(plan, scans, operands, known, work.box);
    if (gradient.refusal) return gradient.refusal;
    const Operands<T>& penalized = *with_cumulative_penalty(operands, tick, gradient);
    if (!sums_first) reduction = reduce(penalized, work.box, tick, gradient.clipping);
    const CheckedStep<T> checked_step = check(penalized, tick, gradient, reduction);
    if (!checked_step.refusal) commit(penalized, checked_step, work);
    return checked_step.refusal;
  }

  DESCENT_NOINLINE void prepare_penalty(const Operands<T>& operands, Tick tick,
                                        const Clipping<T> clipping) {
    rule.with_kernel(tick, Operation::all, false, [&](Kernel<T> kernel) {
      operands.prepare_penalty(
          penalty, {plan, operands, clipping, state.arrays(), kernel, rule.classic_form()});
    });
  }

  /// Does nothing if no penalty is owed.
  void with_gain(Shape shape, FunctionRef<void(RuleGain<T>&)> use) const {
    if (!penalty.is_owed() || !plan.has_penalty()) return;
    require_fit(shape);
    Holder(rule).with_kernel({penalty.mean_rate(), clock.steps + 1}, Operation::all, false,
                             [&](Kernel<T> kernel) {
                               RuleGain<T> gain(kernel, rule.classic_form());
                               use(gain);
                             });
  }

  DESCENT_COLD DryRun<T> take_on_copies(const Operands<T>& operands, const CheckedStep<T>& step) {
    const KernelArguments<T> with{step.rate, *step.clipping, state.arrays(), no_driver_work<T>};
    DryRun<T> outcome;
    rule.with_kernel(step.tick, plan.operations() | step.clipping->operations, false,
                     [&](Kernel<T> kernel) {
                       outcome = sum_over_runs<extent>(
                           operands, Traversal<T>{plan.segments(), plan.options().threads},
                           [&](Runs<T> runs) { return dry_run<T, extent>(kernel, runs, with); });
                     });
    return outcome;
  }

  DESCENT_COLD void size_state(Shape shape, const T* x) {
    if (clock.steps > 0) reject_resize(shape);
    plan.require_within(shape.size());
    state.resize(shape, plan.state_size(shape.size()), rule.traits().slot_count, x);
  }

  [[noreturn]] DESCENT_COLD void reject_next_rate(double next) const {
    if (clock.schedule().is_automatic()) reject_automatic("step");
    reject_rate(rule.name(), next, clock.steps);
  }

  [[noreturn]] DESCENT_COLD void reject_resize(Shape shape) const {
    if (shape == state.shape()) reject({rule.name(), " has been moved from; reset() makes it new"});
    reject_shape("x", shape, state.shape(), "the x of earlier steps (reset() starts afresh)");
  }
};

}  // namespace descent::detail
