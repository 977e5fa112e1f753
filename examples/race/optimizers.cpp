#include "race/optimizers.hpp"

#include <fmt/format.h>

#include <cmath>
#include <concepts>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace race {
namespace {

using Setters = std::map<std::string, std::function<void(double)>>;

template <class Field>
void add(Setters& setters, const char* name, Field& field) {
  using Value = typename decltype(std::optional(field))::value_type;  // the field may be optional
  setters[name] = [=, &field](double value) {
    if constexpr (std::integral<Value>) {
      const double most = std::same_as<Value, bool> ? 1 : 1000;
      if (!(value >= 0 && value <= most && value == std::floor(value))) {
        throw std::invalid_argument(
            fmt::format("{} is {}, but must be a whole number up to {}", name, value, most));
      }
    }
    field = static_cast<Value>(value);
  };
}

// Adds those of the fields below that the options have.
void add_fields(Setters& setters, auto& options) {
#define ADD(field) \
  if constexpr (requires { options.field; }) add(setters, #field, options.field)
  ADD(average_squares);
  ADD(beta1);
  ADD(beta2);
  ADD(beta3);
  ADD(clip_norm);
  ADD(clip_value);
  ADD(decay);
  ADD(decoupled_decay);
  ADD(distance_factor);
  ADD(epsilon);
  ADD(grow);
  ADD(initial_accumulator);
  ADD(initial_distance);
  ADD(iterations);
  ADD(match_adamw);
  ADD(max_step);
  ADD(memory);
  ADD(min_step);
  ADD(momentum);
  ADD(momentum_decay);
  ADD(nesterov);
  ADD(rho);
  ADD(safeguard_warmup);
  ADD(shrink);
  ADD(start_from_first_gradient);
  ADD(weight_power);
#undef ADD
}

void set_options(std::string_view owner, support::Entrant& entrant, auto&... all_options) {
  Setters setters;
  (add_fields(setters, all_options), ...);
  for (auto& [name, value] : entrant.options) {
    std::string known;
    bool found = false;
    for (const auto& [field, set] : setters) {
      known += (known.empty() ? "" : ", ") + field;
      if (support::simplified(field) != support::simplified(name)) continue;
      found = true;
      name = field;
      set(value);
    }
    if (!found) {
      throw std::invalid_argument(
          fmt::format("{} has no option \"{}\"; its options are {}", owner, name, known));
    }
  }
}

// Gives `optimizer` the entrant's options, if its rule is one of these.
template <class... Rules>
bool configure_as(descent::AnyOptimizer<Vector>& optimizer, support::Entrant& entrant) {
  const auto configure = [&]<class Rule>() {
    typename Rule::Options options{};
    descent::StepOptions step_options;
    options.learning_rate = optimizer.learning_rate();
    set_options(Rule::name, entrant, options, step_options);
    optimizer = descent::RuleOptimizer<Rule, Vector>(options, step_options);
    return true;
  };
  return ((Rules::name == optimizer.name() && configure.template operator()<Rules>()) || ...);
}

}  // namespace

descent::AnyOptimizer<Vector> make_rule(support::Entrant& entrant) {
  using namespace descent::rules;
  descent::AnyOptimizer<Vector> optimizer(entrant.name, entrant.rate);
  if (!entrant.options.empty() &&
      !configure_as<GradientDescent, DecayedGradientDescent, Momentum, Nesterov, AdaGrad, RMSProp,
                    Adadelta, Adam, AdamW, AMSGrad, Nadam, Adamax, RAdam, Rprop, Lion, Prodigy,
                    ScheduleFreeAdamW, Muon>(optimizer, entrant)) {
    throw std::invalid_argument(fmt::format("{} takes only a rate here", optimizer.name()));
  }
  if (entrant.automatic) optimizer.set_learning_rate(descent::automatic);
  return optimizer;
}

descent::LBFGS<Vector> make_lbfgs(support::Entrant& entrant) {
  descent::LBFGSOptions options;
  set_options("LBFGS", entrant, options);
  return descent::LBFGS<Vector>(options);
}

}  // namespace race
