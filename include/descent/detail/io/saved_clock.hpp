#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "descent/detail/io/bytes.hpp"
#include "descent/detail/step/clock.hpp"

namespace descent::detail {

/// More steps than any run can take, and far enough from overflow to count on from.
inline constexpr std::int64_t longest_run = std::int64_t{1} << 62U;

/// What a checkpoint holds of a Clock. A schedule is code, so only some of its rates are saved.
class SavedClock {
 public:
  static void write(Writer& out, const Clock& clock) {
    out.number(clock.steps);
    out.number(clock.configured(clock.steps));
    for (const std::int64_t step : sampled_steps(clock.steps)) out.number(clock.schedule()(step));
    out.number(clock.factor);
    out.number<std::uint8_t>(clock.replacement && clock.replacement->is_constant() ? 1 : 0);
  }

  explicit SavedClock(Reader& in)
      : steps_(in.number<std::int64_t>()),
        configured_rate_(in.number<double>()),
        rates_{in.number<double>(), in.number<double>(), in.number<double>()},
        factor_(in.number<double>()),
        rate_was_set_(in.number<std::uint8_t>() != 0) {}

  [[nodiscard]] bool is_possible() const {
    const auto is_rate = range::non_negative.contains;
    return steps_ >= 0 && steps_ < longest_run && is_rate(factor_) &&
           (!rate_was_set_ || is_rate(rates_[0]));
  }

  /// A rate that the saved run set for itself is part of its state. Any other difference from
  /// `clock` is refused.
  [[nodiscard]] Clock resume(Clock clock, const Reader& in) const {
    clock.steps = steps_;
    clock.factor = factor_;
    if (rate_was_set_ && !clock.replacement) {
      const double configured = clock.configured(steps_);
      if (same(configured, configured_rate_) || same(configured, rates_[0])) {
        clock.replacement = rates_[0];
      }
    }
    constexpr const char* advice =
        "To go on at another rate, load with the old one, call set_learning_rate, and give train a "
        "new checkpoint";
    const auto steps = sampled_steps(steps_);
    for (std::size_t k = 0; k < steps.size(); ++k) {
      if (const double ours = clock.schedule()(steps[k]); !same(ours, rates_[k])) {
        in.fail({"is for another optimizer: after ", steps[k], " steps the learning_rate is ",
                 rates_[k], " there, but ", ours, " here. ", advice});
      }
    }
    return clock;
  }

 private:
  /// The next step, and two earlier ones, since many schedules end on the same rate.
  static std::array<std::int64_t, 3> sampled_steps(std::int64_t steps) {
    return {steps, steps / 2, 0};
  }

  /// Rates from a schedule may differ in their last bits from one maths library to another.
  static bool same(const double& a, const double& b) {
    return !is_nan(a) && !is_nan(b) && std::abs(a - b) <= 1e-12 * std::abs(a);
  }

  std::int64_t steps_;
  double configured_rate_;
  std::array<double, 3> rates_;  ///< at `sampled_steps`
  double factor_;
  bool rate_was_set_;  ///< to a number, by set_learning_rate
};

}  // namespace descent::detail
