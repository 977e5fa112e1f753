#pragma once

#include <algorithm>
#include <cstdint>

#include "descent/termination/tolerance.hpp"

namespace descent::detail {

/// Follows the values and gradients of a run, to tell when the stopping test is worth its cost.
template <Real T>
class ProgressMonitor {
  using W = Wide<T>;

 public:
  void record(W value, W gradient_norm) {
    if (iterations_ == 0) first_value_ = value;
    const bool lower = value < best_value_ - rounding_error<T>(value);
    level_ = lower ? 0 : level_ + 1;
    idle_ = lower || gradient_norm < best_gradient_norm_ ? 0 : idle_ + 1;
    if (lower) best_value_ = value;
    best_gradient_norm_ = (std::min)(best_gradient_norm_, gradient_norm);
    ++iterations_;
  }

  /// Even at a flat minimum, a Newton step more than halves the decrease that is left.
  void record_test(bool at_precision, W decrease) {
    const bool halved = 2 * decrease < least_decrease_;
    tests_in_noise_ = at_precision && !halved ? tests_in_noise_ + 1 : 0;
    if (halved || !at_precision) least_decrease_ = decrease;
  }

  /// The model sees only the next step, and the slower a run, the more of them are still to come.
  [[nodiscard]] W steps_to_come() const { return 2 * (1 + (static_cast<W>(iterations_) / 16)); }

  /// Whether the test would neglect what is left, if the next step gains `decrease`.
  [[nodiscard]] bool is_negligible(W decrease, W value, W noise) const {
    return decrease * steps_to_come() <= noise + decrease_tolerance<T>(first_value_ - value);
  }

  /// True now and then while f does not fall. On a plateau the gradient still does.
  [[nodiscard]] bool is_level() const {
    return level_ >= patience + (iterations_ / 4) && level_ % patience == 0;
  }

  /// Neither has fallen for a third of the run, or Newton's steps only move within the noise.
  [[nodiscard]] bool is_stuck() const {
    return idle_ > (2 * patience) + (iterations_ / 3) || tests_in_noise_ > most_newton_steps;
  }

  /// Whether the run has taken far more steps than a quadratic would.
  [[nodiscard]] bool is_long(Index size) const { return iterations_ > long_run(size); }

  /// True now and then in such a run, where the test's Newton step may do more than all since.
  [[nodiscard]] bool is_overdue(Index size) const {
    return is_long(size) && iterations_ % long_run(size) == 1;
  }

 private:
  static constexpr std::int64_t long_run(Index size) { return patience * (patience + size); }

  /// The gradient of a converging run can rise for about as many steps as the memory holds.
  static constexpr std::int64_t patience = 8;
  /// Within the noise, a step or two may fail by chance.
  static constexpr int most_newton_steps = 2;

  W first_value_ = 0;
  W best_value_ = largest_finite<W>;
  W best_gradient_norm_ = largest_finite<W>;
  std::int64_t iterations_ = 0;
  W least_decrease_ = largest_finite<W>;
  int tests_in_noise_ = 0;
  std::int64_t level_ = 0;  // iterations since f fell by more than rounding
  std::int64_t idle_ = 0;   // since f or the gradient did
};

}  // namespace descent::detail
