#include "rules/catalog.hpp"

#include "custom_rule.hpp"

namespace catalog {
namespace {

template <descent::Rule R, class T>
Rule<T> entry(const typename R::Options& tuned = {}, bool built_in = true) {
  using Concrete = descent::RuleOptimizer<R, Vector<T>>;
  const auto make = [tuned](const Changes& changes, const descent::StepOptions& step_options) {
    auto options = changes.tuned ? tuned : typename R::Options{};
    options.learning_rate = changes.rate.value_or(options.learning_rate);
    if constexpr (requires { options.epsilon; }) {
      options.epsilon = changes.epsilon.value_or(options.epsilon);
    }
    return Any<T>(Concrete(options, step_options));
  };
  const auto step_directly = [](Vector<T>& x, const std::vector<Vector<T>>& gradients) {
    Concrete optimizer;
    for (const Vector<T>& g : gradients) static_cast<void>(optimizer.try_step(x, g));
  };
  return {std::string(R::name), built_in, make, step_directly};
}

}  // namespace

template <class T>
const std::vector<Rule<T>>& rules() {
  static const std::vector<Rule<T>> all{
      entry<descent::rules::GradientDescent, T>(),
      entry<descent::rules::DecayedGradientDescent, T>({.decay = 0.3}),
      entry<descent::rules::Momentum, T>({.momentum = 0.6}),
      entry<descent::rules::Nesterov, T>({.momentum = 0.6}),
      entry<descent::rules::AdaGrad, T>({.epsilon = 1e-6, .initial_accumulator = 1e-11}),
      entry<descent::rules::RMSProp, T>({.rho = 0.8, .epsilon = 1e-6}),
      entry<descent::rules::Adadelta, T>({.rho = 0.7, .epsilon = 1e-8}),
      entry<descent::rules::Adam, T>({.beta1 = 0.8, .beta2 = 0.95, .epsilon = 1e-6}),
      entry<descent::rules::AdamW, T>({.beta1 = 0.8, .beta2 = 0.95, .epsilon = 1e-6}),
      entry<descent::rules::AMSGrad, T>({.beta1 = 0.8, .beta2 = 0.95, .epsilon = 1e-6}),
      entry<descent::rules::Nadam, T>(
          {.beta1 = 0.8, .beta2 = 0.95, .epsilon = 1e-6, .momentum_decay = 0.02}),
      entry<descent::rules::Adamax, T>({.beta1 = 0.8, .beta2 = 0.95, .epsilon = 1e-6}),
      entry<descent::rules::RAdam, T>({.beta1 = 0.8, .beta2 = 0.95, .epsilon = 1e-6}),
      entry<descent::rules::Rprop, T>(
          {.shrink = 0.7, .grow = 1.4, .min_step = 2e-3, .max_step = 0.03}),
      entry<descent::rules::Lion, T>({.beta1 = 0.7, .beta2 = 0.85}),
      entry<descent::rules::Prodigy, T>({.beta1 = 0.8,
                                         .beta2 = 0.95,
                                         .epsilon = 1e-6,
                                         .beta3 = 0.9,
                                         .initial_distance = 1e-3,
                                         .distance_factor = 5000,
                                         .safeguard_warmup = true}),
      entry<descent::rules::ScheduleFreeAdamW, T>(
          {.beta1 = 0.8, .beta2 = 0.95, .epsilon = 1e-6, .weight_power = 1}),
      entry<descent::rules::Muon, T>(
          {.momentum = 0.8, .nesterov = false, .iterations = 4, .match_adamw = true}),
      entry<QuasiHyperbolic, T>({.beta = 0.8}, false)};
  return all;
}

template const std::vector<Rule<float>>& rules();
template const std::vector<Rule<double>>& rules();

}  // namespace catalog
