#pragma once

#include "descent/step/optimizer.hpp"

namespace descent {
namespace rules {

/// Resilient propagation: each entry's step grows while its gradient keeps its sign, and shrinks
/// when it flips (Riedmiller and Braun, 1993). The rate only sets the size of the first step.
struct Rprop {
  struct Options {
    LearningRate learning_rate = 0.01;
    double shrink = 0.5;
    double grow = 1.2;
    double min_step = 1e-6;
    double max_step = 50;
  };
  using Memory = NoMemory;
  static constexpr std::string_view name = "Rprop";
  static constexpr bool follows_rate = false;
  static constexpr auto slot_names = slots_named("last_sign", "step_size");

  static auto settings(const Options& o) {
    return std::array{Setting{"shrink", o.shrink, range::inside_unit},
                      Setting{"grow", o.grow, range::above_one},
                      Setting{"min_step", o.min_step, range::moderate},
                      Setting{"max_step", o.max_step, range::moderate},
                      Setting{"max_step - min_step", o.max_step - o.min_step, range::non_negative}};
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& /*memory*/) {
    const T first = T(tick.rate);
    const T shrink = T(o.shrink);
    const T grow = T(o.grow);
    const T least = (std::max)(T(o.min_step), detail::smallest_normal<T>);  // 0 means "not begun"
    const T most = T(o.max_step);
    return [=](const auto& /*x*/, const auto& g, auto& last_sign, auto& size)
               DESCENT_INLINE_LAMBDA {
                 const auto direction = sign(g);
                 const auto agreement = direction * last_sign;
                 const auto factor = select(agreement > 0, grow, select(agreement < 0, shrink, 1));
                 size = clamp(select(size > 0, size, first) * factor, least, most);
                 last_sign = select(agreement < 0, 0, direction);
                 return size * last_sign;
               };
  }
};

}  // namespace rules

template <Parameter V>
using Rprop = RuleOptimizer<rules::Rprop, V>;

}  // namespace descent
