#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "descent/rules/adadelta.hpp"
#include "descent/rules/adagrad.hpp"
#include "descent/rules/adam.hpp"
#include "descent/rules/adamax.hpp"
#include "descent/rules/adamw.hpp"
#include "descent/rules/amsgrad.hpp"
#include "descent/rules/decayed_gradient_descent.hpp"
#include "descent/rules/gradient_descent.hpp"
#include "descent/rules/lion.hpp"
#include "descent/rules/momentum.hpp"
#include "descent/rules/muon.hpp"
#include "descent/rules/nadam.hpp"
#include "descent/rules/nesterov.hpp"
#include "descent/rules/prodigy.hpp"
#include "descent/rules/radam.hpp"
#include "descent/rules/rmsprop.hpp"
#include "descent/rules/rprop.hpp"
#include "descent/rules/schedule_free_adamw.hpp"
#include "descent/step/partition_engine.hpp"

namespace descent {
namespace detail {

/// Lower case, without the separators that people put between words.
inline std::string simplified(std::string_view name) {
  std::string simple;
  for (const char c : name) {
    if (std::string_view("-_ \t\r\n").find(c) != std::string_view::npos) continue;
    simple += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  if (simple == "nag") return "nesterov";
  return simple == "gd" || simple == "sgd" ? "gradientdescent" : simple;
}

template <Real T>
struct NamedRule {
  AnyRule<T> rule;
  LearningRate default_rate;
  double default_decay;
};

/// Unconstrained, since checking that a class is a Rule instantiates its update.
template <class... Rules>
struct RuleList {
  static constexpr std::array<std::string_view, sizeof...(Rules)> names{Rules::name...};

  template <Real T>
  static NamedRule<T> find(std::string_view name) {
    constexpr std::array makers{&with_defaults<Rules, T>...};
    std::string known;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (simplified(names[i]) == simplified(name)) return makers[i]();
      known += join({i == 0 ? "" : ", ", names[i]});
    }
    reject({"no optimizer is named \"", name, "\"; the known ones are ", known});
  }

  template <Rule R, Real T>
  static NamedRule<T> with_defaults() {
    const RuleKernel<R, T> rule(typename R::Options{});
    return {AnyRule<T>(rule), rule.options().learning_rate, rule.default_decay()};
  }
};

using BuiltInRules =
    RuleList<rules::GradientDescent, rules::DecayedGradientDescent, rules::Momentum,
             rules::Nesterov, rules::AdaGrad, rules::RMSProp, rules::Adadelta, rules::Adam,
             rules::AdamW, rules::AMSGrad, rules::Nadam, rules::Adamax, rules::RAdam, rules::Rprop,
             rules::Lion, rules::Prodigy, rules::ScheduleFreeAdamW, rules::Muon>;

template <Parameter V, Real T = ScalarOf<V>>
using AnyOptimizerBase = OptimizerBase<AnyRule<T>, V, PartitionEngine<T, fixed_size<V>>>;

}  // namespace detail

/// The names that AnyOptimizer knows.
inline constexpr auto optimizer_names = detail::BuiltInRules::names;

template <Parameter V>
class Partition;

/// Any first-order optimizer, chosen at run time.
template <Parameter V>
class AnyOptimizer : public detail::AnyOptimizerBase<V> {
  using Base = detail::AnyOptimizerBase<V>;

 public:
  using BuiltIn = AnyOptimizer;

  /// Continues from a copy of `optimizer`.
  template <Rule R>
  AnyOptimizer(const RuleOptimizer<R, V>& optimizer) : Base(optimizer) {}
  AnyOptimizer(const Partition<V>& partition) : Base(partition) {}

  /// A built-in rule with its default options, and its default rate unless one is given. Letter
  /// case and separators are ignored. "GD" and "SGD" mean GradientDescent, and "NAG" means
  /// Nesterov.
  explicit AnyOptimizer(std::string_view rule_name, std::optional<LearningRate> rate = {},
                        StepOptions options = {})
      : AnyOptimizer(detail::BuiltInRules::find<ScalarOf<V>>(rule_name), std::move(rate),
                     std::move(options)) {}

 private:
  AnyOptimizer(const detail::NamedRule<ScalarOf<V>>& named, std::optional<LearningRate> rate,
               StepOptions options)
      : Base(named.rule, std::move(rate).value_or(named.default_rate), named.default_decay,
             std::move(options)) {}
};

}  // namespace descent
