#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "descent/step/optimizer_base.hpp"
#include "descent/support/empty_braces.hpp"

namespace descent {

/// What `minimize`, `train`, `save` and MPI need of an optimizer. `step` updates x in place,
/// `reset` makes the optimizer as new, and `remember` visits its state. LBFGS is not one: it needs
/// the objective to take a step.
template <class O, class Plain = std::remove_cvref_t<O>>
concept Optimizer =
    std::copyable<Plain> && Parameter<typename Plain::Parameters> && Stateful<Plain> &&
    requires(Plain& optimizer, typename Plain::Parameters& x, const typename Plain::Parameters& g) {
      optimizer.step(x, g);
      optimizer.reset();
    };

namespace detail {

/// One of the library's optimizers, whose engine a driver may use in place of `step`. A class that
/// derives from one is not, since it may have a `step` of its own.
template <class O>
concept BuiltInOptimizer =
    Optimizer<O> && std::same_as<std::remove_const_t<O>, typename O::BuiltIn>;

/// Writes x with the penalty that lazy steps have left owing, or returns false if there is none.
/// A driver that takes no lazy steps turns `Lazy` off, and does not compile that.
template <bool Lazy, Optimizer O, Like<ParametersOf<O>> X>
bool write_settled([[maybe_unused]] const O& optimizer, [[maybe_unused]] const X& x,
                   [[maybe_unused]] ParametersOf<O>& point) {
  if constexpr (Lazy && BuiltInOptimizer<O>) {
    if (!Access::engine(optimizer).owes_penalty()) return false;
    evaluate_into(point, x, "x");
    Access::engine(optimizer).settle(data_of(point), shape_as<ParametersOf<O>>(point));
    return true;
  } else {
    return false;
  }
}

/// Writes the point to serve, or returns false if that is x: it is settled, and averaged by a
/// schedule-free optimizer. One from outside the library takes part with the members `averages()`
/// and `estimate(x)`.
template <bool Lazy = true, Optimizer O, Like<ParametersOf<O>> X>
bool write_average([[maybe_unused]] const O& optimizer, [[maybe_unused]] const X& x,
                   [[maybe_unused]] ParametersOf<O>& point) {
  if constexpr (requires { optimizer.averages(); }) {
    const bool is_settled = write_settled<Lazy>(optimizer, x, point);
    if (!optimizer.averages()) return is_settled;
    if (!is_settled) evaluate_into(point, x, "x");
    if constexpr (BuiltInOptimizer<O>) {
      Access::engine(optimizer).estimate(data_of(point), shape_as<ParametersOf<O>>(point), true);
    } else {
      point = optimizer.estimate(point);
    }
    return true;
  } else {
    return false;
  }
}

/// The options that PyTorch's users give a rule, to recognize those that it does not have.
struct MistakenOptions {
  LearningRate learning_rate = 0;
  double momentum = 0;
  double rho = 0;
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  double weight_decay = 0;
};

}  // namespace detail

/// The optimizer that applies the rule R to parameters of type V.
template <Rule R, Parameter V>
class RuleOptimizer : public detail::OptimizerBase<detail::RuleKernel<R, ScalarOf<V>>, V> {
  using Kernel = detail::RuleKernel<R, ScalarOf<V>>;
  using Base = detail::OptimizerBase<Kernel, V>;

 public:
  using Options = typename R::Options;
  using BuiltIn = RuleOptimizer;

  RuleOptimizer() : RuleOptimizer(Options{}) {}
  explicit RuleOptimizer(detail::EmptyBraces /*defaults*/) : RuleOptimizer() {}
  explicit RuleOptimizer(const Options& rule_options)
      : Base(Kernel(rule_options), rule_options.learning_rate, Kernel::default_decay()) {}
  RuleOptimizer(const Options& rule_options, StepOptions around_rule)
      : Base(Kernel(rule_options), rule_options.learning_rate, Kernel::default_decay(),
             std::move(around_rule)) {}

  /// A template, so that it is chosen only if the rule's own options do not match.
  template <std::same_as<detail::MistakenOptions> M = detail::MistakenOptions>
  explicit RuleOptimizer(const M& /*mistake*/, const StepOptions& /*around_rule*/ = {})
      : RuleOptimizer() {
    static_assert(
        !std::same_as<M, detail::MistakenOptions>,
        "descent: the rule has no such option. For weight_decay, write as the second "
        "argument {.decoupled_decay = d}, as in AdamW, or {.l2 = d}, which adds d x to g");
  }

  [[nodiscard]] const Options& options() const {
    return detail::Access::engine(*this).rule.options();
  }
};

}  // namespace descent
