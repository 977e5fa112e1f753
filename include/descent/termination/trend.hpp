#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "descent/core/diagnosis.hpp"
#include "descent/termination/tolerance.hpp"

namespace descent::detail {

/// Whether f has fallen further than any objective with a minimum plausibly does.
template <Real W>
bool is_unbounded(W value, W start_value) {
  constexpr auto factor = static_cast<W>(1e15);
  return value / factor < -(std::max)(std::abs(start_value), factor);
}

/// How the values and gradient norms of a run develop. It keeps three windows of steps, each twice
/// as long as the one before, and compares the latest two with the first.
template <Real T>
class Trend {
  using W = Wide<T>;

 public:
  explicit Trend(W value) : start_value_(value), last_value_(value), current_{value} {}

  DESCENT_INLINE void record(W value, W gradient_norm) {
    current_.rises += value > last_value_ ? 1 : 0;
    current_.gradient_norm = (std::max)(current_.gradient_norm, gradient_norm);
    last_value_ = value;
    ++steps_;
    if ((steps_ & (steps_ - 1)) != 0) return;
    older_ = previous_;
    previous_ = current_;
    current_ = {value, 0, 0, steps_};
  }

  [[nodiscard]] std::int64_t steps() const { return steps_; }
  [[nodiscard]] bool is_above_start() const {
    return last_value_ - start_value_ > rounding_error<T>(start_value_);
  }
  /// Fewer steps than this show no trend.
  [[nodiscard]] bool is_long_enough() const { return steps_ >= 16; }
  [[nodiscard]] bool has_risen() const { return previous_.rises + current_.rises > 0; }

  /// Whether the latest window has changed f by next to nothing of what the run has.
  [[nodiscard]] bool has_settled() const {
    constexpr W share = 1.0 / 1024;
    return std::abs(last_value_ - previous_.first_value) <=
           share * std::abs(last_value_ - start_value_);
  }

  [[nodiscard]] Diagnosis diagnosis() const {
    // Divergence is geometric, and so is convergence: over half a run either changes more than
    // this.
    constexpr W factor = 4;
    // Momentum alone makes f rise now and then.
    constexpr std::int64_t steps_per_rise = 10;
    if (is_unbounded(last_value_, start_value_)) return Diagnosis::unbounded;
    const W recent_norm = (std::max)(previous_.gradient_norm, current_.gradient_norm);
    const std::int64_t rises = previous_.rises + current_.rises;
    const std::int64_t recent_steps = steps_ - previous_.first_step;
    if (is_above_start()) {
      const bool growing = rises == recent_steps || recent_norm > factor * older_.gradient_norm;
      if (growing) return Diagnosis::diverging;
    }
    if (!is_long_enough()) return is_above_start() ? Diagnosis::above_start : Diagnosis::none;
    if (factor * recent_norm < older_.gradient_norm && !is_above_start())
      return Diagnosis::converging;
    const bool fell = last_value_ < previous_.first_value;
    if (!fell || rises * steps_per_rise > recent_steps) return Diagnosis::oscillating;
    return is_above_start() ? Diagnosis::above_start : Diagnosis::crawling;
  }

 private:
  struct Window {
    W first_value = 0;
    W gradient_norm = 0;  // the largest
    std::int64_t rises = 0;
    std::int64_t first_step = 0;
  };

  W start_value_;
  W last_value_;
  std::int64_t steps_ = 0;
  Window current_;
  Window previous_;
  Window older_;
};

}  // namespace descent::detail
