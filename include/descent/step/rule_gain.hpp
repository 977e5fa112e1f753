#pragma once

#include <algorithm>
#include <array>

#include "descent/step/automatic_rate.hpp"
#include "descent/step/kernel.hpp"

namespace descent::detail {

/// Measures how far a rule moves an entry for each unit of gradient, by steps on copies of the
/// state. That is the rate for plain descent, and the rate over √Σg² for AdaGrad.
template <Real T>
class RuleGain {
 public:
  using Values = std::array<T, std::size_t{gather_size}>;

  RuleGain(Kernel<T> kernel, const ClassicForm& form)
      : kernel_(kernel),
        later_steps_(static_cast<T>(
            1 / ((1 - form.momentum) * (form.looks_ahead ? 1 + form.momentum : 1)))) {}

  /// Whether the gain covers all that a gradient does, in later steps too.
  [[nodiscard]] bool includes_momentum() const { return later_steps_ != 1; }

  /// The gain of each entry of a run, at its gradient; 0 if that is negative or overflows.
  const Values& operator()(const Run<T>& run, const Slots<const T>& state) {
    std::fill_n(gain_.begin(), run.count, T{0});  // serves as the gradient of 0
    step_from_zero(run, state, gain_.data(), drift_.data());
    step_from_zero(run, state, run.g, gain_.data());
    Passes<T, -1>(run.count).map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto g = at(run.g);
      const auto gain =
          later_steps_ * (at(drift_.data()) - at(gain_.data())) / select(abs(g) > 0, g, 1);
      at.set(gain_.data(), select(gain < largest_finite<T>, maximum(gain, 0), 0));
    });
    return gain_;
  }

  /// The state of that run after a step on its gradient.
  [[nodiscard]] const T* slot(Index k) const { return slots_.data() + (k * gather_size); }

 private:
  /// From x = 0 no digit of the step is lost.
  void step_from_zero(const Run<T>& run, const Slots<const T>& state, const T* g, T* x) {
    const Slots<T> copies{slots_.data(), gather_size, state.count};
    for (Index k = 0; k < state.count; ++k) run.gather(state[k], copies[k]);
    std::fill_n(x, run.count, T{0});
    const Segment<T> rule_alone{.rate_scale = run.segment->rate_scale};
    const Run<T> copy{0, run.count, x, g, &rule_alone, nullptr};
    kernel_({&copy, 1}, {0, no_clipping<T>, copies, no_driver_work<T>});
  }

  Kernel<T> kernel_;
  T later_steps_;  // a gradient's whole effect under momentum, over that of its first step
  alignas(cache_line) Values gain_;
  alignas(cache_line) Values drift_;  // the step on a gradient of 0
  alignas(cache_line) std::array<T, std::size_t{most_slots * gather_size}> slots_;
};

}  // namespace descent::detail
