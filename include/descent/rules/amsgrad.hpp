#pragma once

#include "descent/rules/adam.hpp"

namespace descent {
namespace rules {

/// Adam that divides by the largest mean square so far (Reddi, Kale and Kumar, 2018).
struct AMSGrad : Adam {
  static constexpr std::string_view name = "AMSGrad";
  static constexpr auto slot_names = slots_named("mean", "mean_square", "peak_mean_square");

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& memory) {
    const Tracker<T> track(o);
    const auto step = corrected_step<T>(o, tick, memory);
    return [=](const auto& /*x*/, const auto& g, auto& m, auto& v, auto& peak)
               DESCENT_INLINE_LAMBDA {
                 track(g, m, v);
                 peak = maximum(peak, v);
                 return step(m, peak);
               };
  }
};

}  // namespace rules

template <Parameter V>
using AMSGrad = RuleOptimizer<rules::AMSGrad, V>;

}  // namespace descent
