// An optimizer from outside the library. With `step`, `reset` and `remember` it works in minimize,
// train, checkpoints and MPI.
#pragma once

#include <cstdint>
#include <descent/optimizers.hpp>
#include <stdexcept>
#include <utility>

// Lookahead (Zhang, Lucas, Hinton and Ba, 2019). After every `period` steps of the inner optimizer,
// x goes back to `share` of the way from where those steps began.
template <descent::Optimizer Inner>
class Lookahead {
 public:
  using Parameters = descent::ParametersOf<Inner>;

  explicit Lookahead(Inner inner, std::int64_t period = 5, double share = 0.5)
      : inner_(std::move(inner)), period_(period), share_(share) {
    if (period < 1) throw std::invalid_argument("Lookahead: the period must be at least 1");
  }

  void step(Parameters& x, const Parameters& g) {
    if (steps_ == 0) slow_ = x;
    inner_.step(x, g);  // if it throws, nothing has changed
    if (++steps_ % period_ != 0) return;
    slow_ += static_cast<descent::ScalarOf<Parameters>>(share_) * (x - slow_);
    x = slow_;
  }

  void reset() {
    inner_.reset();
    steps_ = 0;
  }

  // The same calls save the state and load it. A checkpoint with other settings is refused.
  void remember(const descent::StateVisitor& keep) {
    keep.setting("period", period_);
    keep.setting("share", share_);
    keep(inner_);
    keep(steps_);
    if (steps_ > 0) keep(slow_);
  }

  // Optional. With these, callbacks see the rate and can lower it, and minimize counts l2 in and
  // frozen entries out.
  [[nodiscard]] double learning_rate() const { return inner_.learning_rate(); }
  void scale_learning_rate(double factor) { inner_.scale_learning_rate(factor); }
  [[nodiscard]] const descent::StepOptions& step_options() const { return inner_.step_options(); }

 private:
  Inner inner_;
  std::int64_t period_;
  double share_;
  std::int64_t steps_ = 0;
  Parameters slow_{};
};
