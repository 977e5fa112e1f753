#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "descent/detail/support/setting.hpp"
#include "descent/learning_rate.hpp"

namespace descent::detail {

DESCENT_INLINE double checked_rate(std::string_view owner, double rate, std::int64_t steps) {
  if (!is_finite(rate) || rate < 0) {
    reject({owner, ": learning_rate is ", rate, steps > 0 ? join({" after ", steps, " steps"}) : "",
            ", but must be ", range::non_negative.description});
  }
  return rate;
}

inline LearningRate checked_rate(std::string_view owner, LearningRate rate) {
  if (rate.is_constant()) checked_rate(owner, rate(0), 0);
  return rate;
}

/// The step count, and the rate that goes with it.
struct Clock {
  LearningRate configured;                    ///< from the options
  std::optional<LearningRate> replacement{};  ///< from set_learning_rate
  double factor = 1;                          ///< from scale_learning_rate
  std::int64_t steps = 0;

  [[nodiscard]] const LearningRate& schedule() const {
    return replacement ? *replacement : configured;
  }
  [[nodiscard]] double rate() const { return factor * schedule()(steps); }
};

}  // namespace descent::detail
