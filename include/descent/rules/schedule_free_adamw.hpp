#pragma once

#include "descent/linear/passes.hpp"
#include "descent/rules/moments.hpp"

namespace descent {
namespace rules {

/// AdamW with an average in place of momentum and a schedule (Defazio et al., 2024). The paper's z
/// takes RMSProp's steps, and x is its y = β₁ average + (1 - β₁) z. The slot holds z - average,
/// which keeps its digits when the two are close.
struct ScheduleFreeAdamW {
  struct Options {
    LearningRate learning_rate = 0.0025;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
    double weight_power = 2;  ///< each z is weighted by the largest rate so far, to this power
  };
  struct Memory {
    double beta2_power = 1;
    double largest_rate = 0;
    double total_weight = 0;  ///< in units of the latest weight
  };
  static constexpr std::string_view name = "ScheduleFreeAdamW";
  static constexpr auto slot_names = slots_named("offset", "mean_square");
  static constexpr bool averages = true;
  static constexpr bool applies_decay = true;

  static auto settings(const Options& o) {
    const auto [beta1, beta2, epsilon] = Moments::settings(o);
    return std::array{beta1, beta2, epsilon,
                      Setting{"weight_power", o.weight_power, range::non_negative}};
  }

  static double lead(const Options& o, const Memory& /*memory*/) { return o.beta1 - 1; }

  template <Real T>
  static auto prepare(const Options& o, TickWithNext tick, Memory& memory) {
    if (tick.next_rate > memory.largest_rate) {
      memory.total_weight *= std::pow(memory.largest_rate / tick.next_rate, o.weight_power);
      memory.largest_rate = tick.next_rate;
    }
    const double share = 1 / ++memory.total_weight;
    memory.beta2_power = decayed(memory.beta2_power, o.beta2);
    const double root = std::sqrt(1 - memory.beta2_power);
    const T rate = T(tick.rate * root);
    const T epsilon = safe_epsilon<T>(o.epsilon * root, o.beta2);
    const Average<T> second(o.beta2);
    const T kept = T(1 - share);
    const T averaging = T(o.beta1 * share);  // the average moves by `share` of its way to the new z
    const T follow = T(1 - detail::product(o.beta1, 1 - share));
    return [=](const auto& decay, const auto& g, auto& offset, auto& v) DESCENT_INLINE_LAMBDA {
      v = second(v, g * g);
      const auto z_step = (rate * g / (sqrt(v) + epsilon)) + decay;
      const auto change = (follow * z_step) - (averaging * offset);
      offset = kept * (offset - z_step);
      return change;
    };
  }
};

}  // namespace rules

/// x is where the gradient is taken, and `estimate(x)` is the method's answer.
template <Parameter V>
using ScheduleFreeAdamW = RuleOptimizer<rules::ScheduleFreeAdamW, V>;

}  // namespace descent
