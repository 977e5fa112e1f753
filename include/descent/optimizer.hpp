#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "descent/detail/step/bound_rule.hpp"
#include "descent/detail/step/stepper.hpp"
#include "descent/detail/support/empty_braces.hpp"
#include "descent/detail/support/renamed_slots.hpp"

namespace descent {

/// What the first-order optimizers share. LBFGS is not one: it needs the objective to take a step.
template <class O, class Plain = std::remove_cvref_t<O>>
concept Optimizer =
    std::copyable<Plain> && Parameter<typename Plain::Parameters> &&
    requires(Plain& optimizer, typename Plain::Parameters& x, const typename Plain::Parameters& g) {
      optimizer.step(x, g);
      { optimizer.try_step(x, g) } -> std::same_as<bool>;
      { optimizer.try_measured_step(x, g, optimizer.measure(g)) } -> std::same_as<bool>;
      { optimizer.steps() } -> std::same_as<std::int64_t>;
      { optimizer.learning_rate() } -> std::same_as<double>;
      optimizer.set_learning_rate(0.1);
      optimizer.reset();
      optimizer.restart();
      { optimizer.name() } -> std::same_as<std::string_view>;
      { optimizer.step_options() } -> std::same_as<const StepOptions&>;
      optimizer.plan();
    };

/// The type of x that an optimizer works on.
template <class O>
using ParametersOf = typename std::remove_cvref_t<O>::Parameters;

/// The optimizer that applies the rule R to parameters of type V.
template <Rule R, Parameter V>
class RuleOptimizer : public detail::Stepper<detail::BoundRule<R, ScalarOf<V>>, V> {
  using Bound = detail::BoundRule<R, ScalarOf<V>>;
  using Base = detail::Stepper<Bound, V>;
  using Plan = detail::Plan<ScalarOf<V>>;

 public:
  using Options = typename R::Options;

  RuleOptimizer() : RuleOptimizer(Options{}) {}
  explicit RuleOptimizer(detail::EmptyBraces /*defaults*/) : RuleOptimizer() {}
  explicit RuleOptimizer(const Options& rule_options)
      : Base(Bound(rule_options), rule_options.learning_rate, Plan(Bound::default_decay())) {}
  RuleOptimizer(const Options& rule_options, StepOptions around_rule)
      : Base(Bound(rule_options), rule_options.learning_rate,
             Plan(R::name, std::move(around_rule), Bound::default_decay())) {}

  [[nodiscard]] const Options& options() const { return this->engine().rule.options(); }
};

}  // namespace descent
