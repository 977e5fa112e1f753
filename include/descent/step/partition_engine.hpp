#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "descent/step/any_rule.hpp"
#include "descent/step/engine.hpp"

namespace descent::detail {

/// The engine of an AnyOptimizer: that of its one rule, or with `parts` that of a Partition. Then
/// its own rule only gives the name, its plan covers all entries, for one scan and one norm, and
/// its clock gives a factor on the rates of the parts.
template <Real T, int Size>
struct PartitionEngine : Engine<AnyRule<T>, T, Size> {
  using Single = Engine<AnyRule<T>, T, Size>;
  using Single::clock;
  using Single::plan;
  using Single::rule;

  struct Part {
    Single engine;  ///< its plan is restricted to its own entries
    // The step under way.
    Inspection<T> gradient{};
    const Operands<T>* operands = nullptr;
    CheckedStep<T> checked{};
  };
  std::optional<std::vector<Part>> parts{};

  PartitionEngine(const AnyRule<T>& own_rule, Clock own_clock, Plan<T> own_plan)
      : Single{own_rule, std::move(own_clock), std::move(own_plan)} {}

  /// 0 too once the schedule of every part has reached 0.
  [[nodiscard]] double rate() const {
    return any([](const Single& each) { return each.rate() != 0; }) ? Single::rate() : 0;
  }
  [[nodiscard]] bool has_constant_rate() const {
    return Single::has_constant_rate() &&
           !any([](const Single& each) { return !each.has_constant_rate(); });
  }
  [[nodiscard]] bool has(bool RuleTraits::* trait) const {
    return any([trait](const Single& each) { return each.has(trait); });
  }

  Refusal step(const Operands<T>& operands, const Magnitude<T>* known = nullptr,
               const DriverWork<T>& work = no_driver_work<T>) {
    return parts ? step_parts(*parts, operands, known, work) : Single::step(operands, known, work);
  }

  template <unsigned Possible>
  DESCENT_INLINE bool try_plain_step(const auto&... operands) {
    return !parts && Single::template try_plain_step<Possible>(operands...);
  }

  void restart() {
    Single::restart();
    if (!parts) return;
    for (Part& part : *parts) part.engine.restart();
  }

  [[nodiscard]] Shape shape() const { return first().shape(); }
  [[nodiscard]] bool fits(Shape shape) const {
    return !any([shape](const Single& each) { return !each.fits(shape); });
  }
  void require_fit(Shape shape) const { first().require_fit(shape); }

  [[nodiscard]] bool owes_penalty() const {
    return any([](const Single& each) { return each.owes_penalty(); });
  }
  void settle(T* x, Shape shape) const {
    if (!parts) return Single::settle(x, shape);
    for (const Part& part : *parts) part.engine.settle(x, shape);
  }
  void pay_penalty(T* x, Shape shape) {
    if (!parts) return Single::pay_penalty(x, shape);
    for (Part& part : *parts) part.engine.pay_penalty(x, shape);
  }

  void estimate(T* x, Shape shape, bool averages_only) const {
    if (!parts) return Single::estimate(x, shape, averages_only);
    for (const Part& part : *parts) part.engine.estimate(x, shape, averages_only);
  }

  void remember(const StateVisitor& keep) {
    if (!parts) return Single::remember(keep);
    require_parts();
    keep.setting("rule", join({rule.name(), " into ", parts->size()}));
    clock.remember(keep);
    for (Part& part : *parts) part.engine.remember(keep);
    if (any([this](const Single& each) { return each.clock.steps != clock.steps; })) {
      keep.refuse("is damaged: its parts have taken different numbers of steps");
    }
  }

 private:
  /// Every check comes before any commit.
  DESCENT_NOINLINE Refusal step_parts(std::vector<Part>& all, const Operands<T>& operands,
                                      const Magnitude<T>* known, const DriverWork<T>& work) {
    require_parts();
    const double factor = checked_rate(rule.name(), clock.rate(), clock.steps);
    if (clock.steps == 0) plan.require_within(operands.shape.size());
    for (Part& part : all) part.engine.fit_state(operands);
    const Inspection<T> gradient =
        inspect<extent_for(Size)>(plan, this->scans, operands, known, work.box);
    if (gradient.refusal) return gradient.refusal;
    for (auto& [engine, own_gradient, own_operands, checked] : all) {
      const Tick tick =
          engine.next_tick(factor, engine.rule.traits().averages ? clock.later_rate() : 1);
      own_gradient = gradient;
      own_operands = engine.with_cumulative_penalty(operands, tick, own_gradient);
      checked = engine.check(*own_operands, tick, own_gradient,
                             engine.reduce(*own_operands, work.box, tick, own_gradient.clipping));
      if (checked.refusal) return checked.refusal;
    }
    for (Part& part : all) part.engine.commit(*part.operands, part.checked, work);
    ++clock.steps;
    return {};
  }

  /// Over the engines that step.
  [[nodiscard]] bool any(const auto& holds) const {
    if (!parts) return holds(*this);
    return std::any_of(parts->begin(), parts->end(),
                       [&](const Part& part) { return holds(part.engine); });
  }

  void require_parts() const {
    if (parts && parts->empty()) reject({rule.name(), " has been moved from"});
  }

  [[nodiscard]] const Single& first() const {
    require_parts();
    return parts ? parts->front().engine : static_cast<const Single&>(*this);
  }
};

}  // namespace descent::detail
