#pragma once

#include <algorithm>
#include <cstdint>

#include "descent/support/compiler.hpp"
#include "descent/support/function_ref.hpp"
#include "descent/support/real.hpp"

// The search for the step of a difference, of values or of gradients. Truncation grows with the
// step and noise falls with it, so the relative error has one minimum.

namespace descent::detail {

/// What a difference over one step has shown.
template <Real W>
struct StepTrial {
  enum class Fit : std::uint8_t { good, too_short, too_long };

  Fit fit;
  W error;  ///< relative to the difference; at least 1 if that shows nothing
};

template <Real W>
struct StepRange {
  W shrinkage;
  W shortest;
  W growth;
  W longest;
};

/// The first good step of a geometric sequence, or else that with the least error.
template <Real W>
DESCENT_NOINLINE W choose_step(W first, const StepRange<W>& range,
                               FunctionRef<StepTrial<W>(W)> try_step) {
  using Fit = typename StepTrial<W>::Fit;
  // Above this error, a step may be so far off that a rise of the error means nothing.
  constexpr W meaningful = 1.0 / 16;
  const StepTrial<W> at_first = try_step(first);
  StepTrial<W> best = at_first;
  W best_step = first;
  // Goes on while the steps are `wrong` in the same way, and the error has not passed its minimum.
  const auto goes_on = [&](W step, Fit wrong) {
    const StepTrial<W> trial = try_step(step);
    const bool is_better = trial.fit == Fit::good || trial.error < best.error ||
                           (trial.error == best.error && step > best_step);
    if (is_better) best = trial, best_step = step;
    return trial.fit == wrong && (is_better || best.error >= meaningful);
  };
  for (W step = first; at_first.fit == Fit::too_long && step * range.shrinkage >= range.shortest;) {
    step *= range.shrinkage;
    if (!goes_on(step, Fit::too_long)) break;
  }
  if (best.fit == Fit::good || (at_first.fit == Fit::too_long && best.error < meaningful)) {
    return best_step;
  }
  for (W step = first; step < range.longest;) {
    step = (std::min)(step * range.growth, range.longest);
    if (!goes_on(step, Fit::too_short)) break;
  }
  return best_step;
}

}  // namespace descent::detail
