#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "descent/step/any_rule.hpp"
#include "descent/step/engine.hpp"

namespace descent::detail {

/// The engines of a Partition. Each has a plan that is restricted to its own entries.
template <Real T, int Size>
struct Parts {
  struct Part {
    Engine<AnyRule<T>, T, Size> engine;
    CheckedStep<T> checked{};
  };
  std::vector<Part> all;

  static constexpr std::string_view name() { return "Partition"; }
  static constexpr ClassicForm classic_form() { return {}; }
};

/// An Engine made of others. Its plan covers all entries, for one scan and one norm, and its clock
/// gives a factor on the rates of the parts.
template <Real T, int Size>
struct PartitionEngine {
  Parts<T, Size> rule;
  Clock clock;
  Plan<T> plan;
  OptionScans<T> scans{};

  /// 0 too once the schedule of every part has reached 0.
  [[nodiscard]] double rate() const {
    return any([](const auto& part) { return part.rate() != 0; }) ? clock.rate() : 0;
  }
  [[nodiscard]] bool has_constant_rate() const {
    return clock.schedule().is_constant() &&
           !any([](const auto& part) { return !part.has_constant_rate(); });
  }
  [[nodiscard]] bool has(bool RuleTraits::* trait) const {
    return any([trait](const auto& part) { return part.has(trait); });
  }

  /// Every check comes before any commit.
  DESCENT_NOINLINE Refusal step(const Operands<T>& operands, const Magnitude<T>* known = nullptr,
                                const DriverWork<T>& work = no_driver_work<T>) {
    require_parts();
    const double factor = checked_rate(rule.name(), clock.rate(), clock.steps);
    if (clock.steps == 0) plan.require_within(operands.shape.size());
    for (auto& part : rule.all) part.engine.fit_state(operands);
    const Inspection<T> gradient =
        inspect<extent_for(Size)>(plan, scans, operands, known, work.box);
    if (gradient.refusal) return gradient.refusal;
    for (auto& [engine, checked] : rule.all) {
      const Tick tick =
          engine.next_tick(factor, engine.rule.traits().averages ? clock.later_rate() : 1);
      checked = engine.check(operands, tick, gradient,
                             engine.reduce(operands, work.box, tick, gradient.clipping));
      if (checked.refusal) return checked.refusal;
    }
    for (auto& [engine, checked] : rule.all) engine.commit(operands, checked, work);
    ++clock.steps;
    return {};
  }

  static bool try_plain_step(const auto&... /*operands*/) { return false; }

  void restart() {
    clock.restart();
    for (auto& part : rule.all) part.engine.restart();
  }

  [[nodiscard]] Shape shape() const { return first().shape(); }
  [[nodiscard]] bool fits(Shape shape) const {
    return !any([shape](const auto& part) { return !part.fits(shape); });
  }
  void require_fit(Shape shape) const { first().require_fit(shape); }

  void estimate(T* x, Shape shape, bool averages_only) const {
    for (const auto& part : rule.all) part.engine.estimate(x, shape, averages_only);
  }

  void remember(const StateVisitor& keep) {
    require_parts();
    keep.setting("rule", join({rule.name(), " into ", rule.all.size()}));
    clock.remember(keep);
    for (auto& part : rule.all) part.engine.remember(keep);
    if (any([this](const auto& part) { return part.clock.steps != clock.steps; })) {
      keep.refuse("is damaged: its parts have taken different numbers of steps");
    }
  }

 private:
  [[nodiscard]] bool any(const auto& holds) const {
    return std::any_of(rule.all.begin(), rule.all.end(),
                       [&](const auto& part) { return holds(part.engine); });
  }

  void require_parts() const {
    if (rule.all.empty()) reject({rule.name(), " has been moved from"});
  }

  [[nodiscard]] const auto& first() const { return require_parts(), rule.all.front().engine; }
};

}  // namespace descent::detail
