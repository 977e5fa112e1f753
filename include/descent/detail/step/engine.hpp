#pragma once

#include <concepts>
#include <cstdint>

#include "descent/detail/step/clock.hpp"
#include "descent/detail/step/dense.hpp"
#include "descent/detail/step/guarded_step.hpp"
#include "descent/detail/step/plan.hpp"
#include "descent/detail/step/state.hpp"
#include "descent/rules/rule.hpp"

namespace descent::detail {

/// A BoundRule, or something that holds one chosen at run time.
template <class H>
concept RuleHolder = requires(const H& holder) {
  H::fixed_slot_count;
  holder.slot_count();
};

/// All that a run consists of, and the step on views. `Size` is that of x, or Eigen::Dynamic.
template <RuleHolder Holder, Real T, int Size>
class Engine {
  static constexpr Extent extent = extent_for(Size);
  static constexpr bool rule_is_known = Holder::fixed_slot_count != Eigen::Dynamic;
  static constexpr int capacity =
      rule_is_known && Size != Eigen::Dynamic ? Size * Holder::fixed_slot_count : Eigen::Dynamic;

 public:
  Holder rule;
  Clock clock;
  Plan<T> plan;
  State<T, capacity> state{};
  bool state_is_ordinary = true;

  [[nodiscard]] double rate() const { return rule.adjust_rate(clock.rate(), clock.steps); }

  void restart() {
    clock.steps = 0;
    rule.reset();
    state.clear();
    state_is_ordinary = true;
  }

  /// The state, after checking that it is for this shape.
  [[nodiscard]] Slots<const T> slots_for(Shape shape) const {
    if (!state.fits(shape)) reject_resize(shape);
    return state.arrays();
  }

  template <Source<T> S>
  [[nodiscard]] Complete<extent, T, S> complete(const S& source, Index size) const {
    return {source, size, plan.options().threads};
  }

  /// The size of adjacent entries, without the frozen ones.
  [[nodiscard]] DESCENT_INLINE Magnitude<T> measure(const View<const T>& g, Index size) const {
    if (size <= tile_size<T> && !plan.any_frozen()) return measure_small(g, size);
    return magnitude<extent>(plan, complete(g, size));
  }

  /// `known` is the magnitude of g if the caller has it.
  template <Gradient G>
  DESCENT_NOINLINE Refusal advance(const View<T>& x, const G& g, Shape shape,
                                   const Magnitude<T>* known = nullptr) {
    const Tick tick = next_tick();
    if (!state.fits(shape)) size_state(shape);
    Refusal refusal;
    rule.template step<extent>(tick, [&](Kernel<T> kernel) DESCENT_INLINE_LAMBDA {
      Pass<extent, T> pass{kernel, x, state.arrays(), plan.segments(), {}, tick.rate};
      refusal = guarded_step(plan, pass, g, known, state_is_ordinary);
      return !refusal;
    });
    if (!refusal) ++clock.steps;
    return refusal;
  }

  /// The same for a dense g. Small plain steps take a short cut, since for them the general path
  /// takes as long as the arithmetic.
  DESCENT_INLINE Refusal advance_dense(const View<T>& x, const View<const T>& g, Shape shape,
                                       const Magnitude<T>* known = nullptr) {
    const Index size = shape.size();
    if (size <= tile_size<T> && x.contiguous() && g.contiguous() && state_is_ordinary &&
        plan.plain() && state.fits(shape) &&
        (known != nullptr ? is_ordinary(*known) : is_ordinary(measure_small(g, size)))) {
      if (const Tick tick = next_tick(); tick.rate <= ordinary_rate<T>) {
        step_plainly(tick, x, g, size);
        ++clock.steps;
        return {};
      }
    }
    return advance(x, complete(g, size), shape, known);
  }

 private:
  [[nodiscard]] DESCENT_INLINE Magnitude<T> measure_small(const View<const T>& g,
                                                          Index size) const {
    if (extent == Extent::few || size <= few_entries) return scan_few(g.data, size);
    return scan_tile<extent>(Tile<T>{g, plan.live_segments().first, 0, size}, plan.scan_purpose());
  }

  DESCENT_INLINE void step_plainly(Tick tick, const View<T>& x, const View<const T>& g,
                                   Index size) {
    if constexpr (rule_is_known) {
      if (size <= few_entries) return rule.step_few(tick, x.data, g.data, state.arrays(), size);
    }
    if constexpr (!rule_is_known || extent == Extent::any) {
      rule.template step<extent>(tick, [&](const auto& kernel) DESCENT_INLINE_LAMBDA {
        kernel(Stretch<T>{0, size, x, g, state.arrays(), plan.segments().first, no_clipping<T>,
                          tick.rate});
        return true;
      });
    }
  }

  [[nodiscard]] DESCENT_INLINE Tick next_tick() const {
    return {checked_rate(rule.name(), rate(), clock.steps), clock.steps + 1};
  }

  DESCENT_COLD void size_state(Shape shape) {
    if (clock.steps > 0) reject_resize(shape);
    plan.require_within(shape.size());
    state.resize(shape, rule.slot_count());
  }

  [[noreturn]] DESCENT_COLD void reject_resize(Shape shape) const {
    if (shape == state.shape()) reject({rule.name(), " has been moved from; reset() makes it new"});
    reject_shape("x", shape, state.shape(), "the x of earlier steps (reset() starts afresh)");
  }
};

}  // namespace descent::detail
