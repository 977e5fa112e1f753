#pragma once

#include <optional>

#include "descent/linear/passes.hpp"
#include "descent/rules/moments.hpp"

namespace descent {
namespace rules {

/// Adam whose rate is an estimate d of the distance from the start to the solution (Mishchenko and
/// Defazio, 2024). The paper's m, v, s and r are kept divided by d, d², d² and d², so that they
/// have the size of the gradient however small d is.
struct Prodigy {
  struct Options {
    LearningRate learning_rate = 1;  ///< a factor on d
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
    std::optional<double> beta3{};  ///< unset, the root of beta2
    double initial_distance = 1e-6;
    double distance_factor = 1;
    bool safeguard_warmup = false;  ///< keeps a low rate from inflating d
  };
  struct Memory : Moments::Memory {
    double growth = 1;  ///< d over the initial distance
    double shrink = 1;  ///< the last d over this one
    double r = 0;
  };
  static constexpr std::string_view name = "Prodigy";
  static constexpr auto slot_names = slots_named("mean", "mean_square", "gradient_sum");
  static constexpr bool keeps_start = true;
  static constexpr std::size_t sum_count = 3;

  static auto settings(const Options& o) {
    const auto [beta1, beta2, epsilon] = Moments::settings(o);
    return std::array{beta1,
                      beta2,
                      epsilon,
                      Setting{"beta3", beta3(o), range::below_one},
                      Setting{"initial_distance", o.initial_distance, range::positive},
                      Setting{"distance_factor", o.distance_factor, range::positive},
                      Setting{"safeguard_warmup", o.safeguard_warmup}};
  }

  static double step_rate(const Options& o, Tick tick, const Memory& memory) {
    return o.initial_distance * memory.growth * corrected_rate(o, tick, memory);
  }

  template <Real T>
  static auto summands(const Options& o, Tick tick, const Memory& memory) {
    const auto next_s = sum_update<T>(o, tick, memory);
    return [=](const auto& x, const auto& g, const auto& /*m*/, const auto& /*v*/, const auto& s,
               const auto& start) {
      const auto size = abs(next_s(s, g));
      return std::array{g * (start - x), size, size * (std::numeric_limits<T>::epsilon() * abs(x))};
    };
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& memory, std::array<double, 3> sums) {
    const Memory old = memory;
    const auto [progress, s_norm, rounding] = sums;
    memory.advance(o);
    memory.r = detail::product(beta3(o) * old.shrink * old.shrink, old.r) +
               detail::product(corrected_rate(o, tick, old), progress);
    // d is at least a few roundings of x. Otherwise x would not move, and d could never grow.
    const double distance =
        s_norm > 0 ? (std::max)(o.distance_factor * memory.r, 4 * rounding) / s_norm : 0;
    memory.growth = (std::max)(old.growth, distance / o.initial_distance);
    memory.shrink = old.growth / memory.growth;

    const Average<T> first(o.beta1, old.shrink);
    const Average<T> second(o.beta2, old.shrink * old.shrink);
    const auto next_s = sum_update<T>(o, tick, old);
    const T rate = T(step_rate(o, tick, old));
    // It must stay finite in float, since -ffast-math gives NaN for a division by infinity.
    const T epsilon = safe_epsilon<T>((std::min)(o.epsilon / memory.shrink, 1e30), o.beta2);
    return [=](const auto& /*x*/, const auto& g, auto& m, auto& v, auto& s, const auto& /*start*/)
               DESCENT_INLINE_LAMBDA {
                 m = first(m, g);
                 v = second(v, g * g);
                 s = next_s(s, g);
                 return rate * m / (sqrt(v) + epsilon);
               };
  }

 private:
  static double beta3(const Options& o) { return o.beta3.value_or(std::sqrt(o.beta2)); }

  static double corrected_rate(const Options& o, Tick tick, Memory memory) {
    memory.advance(o);
    return tick.rate * std::sqrt(1 - memory.beta2_power) / (1 - memory.beta1_power);
  }

  template <Real T>
  static auto sum_update(const Options& o, Tick tick, const Memory& memory) {
    const T kept = T(beta3(o) * memory.shrink * memory.shrink);
    const T gained = T(o.safeguard_warmup ? 1 : corrected_rate(o, tick, memory));
    return [=](const auto& s, const auto& g)
               DESCENT_INLINE_LAMBDA { return (kept * s) + (gained * g); };
  }
};

}  // namespace rules

template <Parameter V>
using Prodigy = RuleOptimizer<rules::Prodigy, V>;

}  // namespace descent
