#pragma once

#include <string_view>

#include "descent/core/result.hpp"

// What a result of `minimize` tells its reader to change.

namespace descent::detail {

struct AdviceContext {
  bool has_rate;           ///< whether there is a learning rate to change
  bool computed_gradient;  ///< whether the library computed the gradient
};

constexpr std::string_view advice_for(Diagnosis diagnosis, const AdviceContext& run) {
  switch (diagnosis) {
    case Diagnosis::none:
      break;
    case Diagnosis::converging:
      return "It was still converging: raise the limit.";
    case Diagnosis::crawling:
      return run.has_rate ? "It was crawling: raise the learning rate 3 to 10 times, or use LBFGS."
                          : "It was crawling along a valley: raise the limit, or choose variables "
                            "that depend less on each other.";
    case Diagnosis::oscillating:
      return "It was oscillating: lower the learning rate, or let a schedule lower it.";
    case Diagnosis::diverging:
      return "It was diverging: lower the learning rate, at least 10 times.";
    case Diagnosis::above_start:
      return "f is above its start, so a step overshot: lower the learning rate.";
    case Diagnosis::unbounded:
      return "f seems to have no minimum: check its sign, or add bounds.";
    case Diagnosis::noisy:
      return run.has_rate
                 ? "f is noisy: let a schedule lower the learning rate, or use larger batches."
                 : "f is noisy: compute it more precisely, or use a rule with a schedule.";
    case Diagnosis::wrong_gradient:
      return run.computed_gradient
                 ? "The values of f contradict its derivatives: look for a jump or a kink."
                 : "The gradient is wrong: the values of f contradict it. Check its sign, that g "
                   "is taken by reference, and then each entry with descent::check_gradient.";
    case Diagnosis::held_by_decay:
      return "x is held by decoupled_decay, or by a penalty against a clipped gradient. Remove the "
             "decay or the clipping.";
  }
  return {};
}

constexpr std::string_view advice_for(Stop stop, Diagnosis diagnosis, const AdviceContext& run) {
  if (diagnosis != Diagnosis::none) return advice_for(diagnosis, run);
  switch (stop) {
    case Stop::stalled:
      return run.has_rate ? "The steps are lost in rounding: raise the learning rate, or use a "
                            "wider scalar type or a larger gradient_tolerance."
                          : "Rounding hides the way on: use a wider scalar type or a larger "
                            "gradient_tolerance, or subtract any large offset from x.";
    case Stop::max_iterations:
    case Stop::max_evaluations:
      return "To go further, raise the limit.";
    case Stop::non_finite:
      return "Check the data and where the objective is defined, or add bounds.";
    case Stop::line_search:
      return run.computed_gradient ? "f may have a kink here, or be undefined just beyond."
                                   : "f may have a kink here. If not, try descent::check_gradient.";
    case Stop::saddle:
      return "The gradient vanishes here, but a point nearby is lower. Start from a point with "
             "less symmetry, or use LBFGS, which leaves saddles.";
    case Stop::plateau:
      return "f has ceased to depend on that, and may have no minimum. Start nearer to the answer, "
             "or add bounds or a penalty.";
    case Stop::infeasible:
      return "No point nearby comes closer. Check that they agree with each other and with the "
             "bounds, or try another start.";
    default:
      return {};
  }
}

}  // namespace descent::detail
