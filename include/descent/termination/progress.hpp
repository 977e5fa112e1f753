#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "descent/core/result.hpp"
#include "descent/termination/tolerance.hpp"

namespace descent::detail {

/// How the values and gradient norms of a run develop: whether they still fall, which tells when to
/// test, and how they have changed over its last half, which gives the diagnosis.
template <Real T>
class RunProgress {
  using W = Wide<T>;

 public:
  RunProgress(W value, W gradient_norm)
      : start_value_(value),
        value_(value),
        least_value_(value),
        least_gradient_norm_(gradient_norm),
        current_{value} {}

  /// After each step.
  DESCENT_INLINE void record(W value, W gradient_norm) {
    current_.rises += value > value_ ? 1 : 0;
    current_.gradient_norm = (std::max)(current_.gradient_norm, gradient_norm);
    value_ = value;
    ++steps_;
    if ((steps_ & (steps_ - 1)) != 0) return;
    older_ = previous_;
    previous_ = current_;
    current_ = {value, 0, 0, steps_};
  }

  /// The same for a method that promises to descend.
  void record_descent(W value, W gradient_norm) {
    record(value, gradient_norm);
    if (value <
        gained_to_ - rounding_error<T>(value) - decrease_tolerance<T>(start_value_ - value)) {
      gained_to_ = value;
      gained_at_ = steps_;
    }
    if (value < least_value_ - rounding_error<T>(value)) {
      least_value_ = value;
      value_fell_at_ = steps_;
    }
    if (gradient_norm < least_gradient_norm_) {
      least_gradient_norm_ = gradient_norm;
      gradient_fell_at_ = steps_;
    }
  }

  /// Even at a flat minimum, a Newton step more than halves the decrease that is left.
  void record_test(bool at_precision, W decrease, std::int64_t evaluations) {
    const bool halved = 2 * decrease < least_decrease_;
    next_test_at_ = steps_ + (halved ? 0 : evaluations);
    tests_in_noise_ = at_precision && !halved ? tests_in_noise_ + 1 : 0;
    if (halved || !at_precision) least_decrease_ = decrease;
  }

  [[nodiscard]] std::int64_t steps() const { return steps_; }
  [[nodiscard]] W start_value() const { return start_value_; }

  /// After a test that has not helped, the method takes as many steps as the test took evaluations.
  [[nodiscard]] bool may_test() const { return steps_ >= next_test_at_; }

  /// True now and then while f falls by too little to go on for. On a plateau the gradient still
  /// does.
  [[nodiscard]] bool is_level() const {
    const std::int64_t level = steps_ - gained_at_;
    return level >= patience + (steps_ / 4) && level % patience == 0;
  }

  /// Neither has fallen for a third of the run, or Newton's steps only move within the noise.
  [[nodiscard]] bool is_stuck() const {
    const std::int64_t idle = steps_ - (std::max)(value_fell_at_, gradient_fell_at_);
    return 3 * (idle - (2 * patience)) > steps_ || tests_in_noise_ > most_newton_steps;
  }

  /// True now and then in a run that takes far more steps than a quadratic would.
  [[nodiscard]] bool is_overdue(Index size) const {
    return steps_ > 0 &&
           static_cast<Index>(steps_) % (Index{patience} * (Index{patience} + size)) == 0;
  }

  [[nodiscard]] bool is_above_start() const {
    return value_ - start_value_ > rounding_error<T>(start_value_);
  }
  [[nodiscard]] bool shows_trend() const { return steps_ >= 2 * patience; }
  [[nodiscard]] bool has_risen() const { return recent_rises() > 0; }

  /// Whether the last half of the run has changed f by next to nothing of what all of it has.
  [[nodiscard]] bool has_settled() const {
    constexpr W share = 1.0 / 1024;
    return std::abs(value_ - previous_.first_value) <= share * std::abs(value_ - start_value_);
  }

  [[nodiscard]] Diagnosis trend() const {
    // Divergence and convergence are geometric: over half a run, both exceed this factor.
    constexpr W factor = 4;
    constexpr std::int64_t steps_per_rise = 10;         // momentum alone makes f rise now and then
    constexpr auto implausible = static_cast<W>(1e15);  // as a value, and as a multiple of one
    if (value_ / implausible < -(std::max)(std::abs(start_value_), implausible)) {
      return Diagnosis::unbounded;
    }
    const W recent_norm = (std::max)(previous_.gradient_norm, current_.gradient_norm);
    const std::int64_t recent_steps = steps_ - previous_.first_step;
    if (is_above_start() &&
        (recent_rises() == recent_steps || recent_norm > factor * older_.gradient_norm)) {
      return Diagnosis::diverging;
    }
    if (!shows_trend()) return is_above_start() ? Diagnosis::above_start : Diagnosis::none;
    if (factor * recent_norm < older_.gradient_norm && !is_above_start()) {
      return Diagnosis::converging;
    }
    if (value_ >= previous_.first_value || recent_rises() * steps_per_rise > recent_steps) {
      return Diagnosis::oscillating;
    }
    return is_above_start() ? Diagnosis::above_start : Diagnosis::crawling;
  }

 private:
  /// The gradient of a converging run can rise for about as many steps as L-BFGS remembers.
  static constexpr std::int64_t patience = 8;
  /// Within the noise, a step or two may fail by chance.
  static constexpr int most_newton_steps = 2;

  /// The steps from one power of two to the next.
  struct Window {
    W first_value = 0;
    W gradient_norm = 0;  // the largest
    std::int64_t rises = 0;
    std::int64_t first_step = 0;
  };

  [[nodiscard]] std::int64_t recent_rises() const { return previous_.rises + current_.rises; }

  W start_value_;
  W value_;
  W least_value_;
  W gained_to_ = least_value_;
  W least_gradient_norm_;
  W least_decrease_ = largest_finite<W>;
  std::int64_t steps_ = 0;
  std::int64_t gained_at_ = 0;
  std::int64_t value_fell_at_ = 0;
  std::int64_t gradient_fell_at_ = 0;
  std::int64_t next_test_at_ = 0;
  int tests_in_noise_ = 0;
  Window current_;
  Window previous_;
  Window older_;
};

}  // namespace descent::detail
