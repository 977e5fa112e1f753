#pragma once

#include <chrono>

#include "descent/core/callback.hpp"
#include "descent/support/setting.hpp"
#include "descent/support/stopwatch.hpp"

namespace descent {

/// Stops a run after the evaluation in which the time is up: `TimeLimit(std::chrono::seconds(5))`.
class TimeLimit {
 public:
  static constexpr Stop stop_reason() { return Stop::time_limit; }

  explicit TimeLimit(std::chrono::duration<double> limit)
      : seconds_(detail::checked("TimeLimit", {"the limit", limit.count(), range::non_negative})) {}

  void on_start() { watch_ = {}; }

  [[nodiscard]] Control on_evaluation() const {
    return watch_.seconds() >= seconds_ ? Control::stop : Control::proceed;
  }

  template <Parameter V>
  Control operator()(const Iterate<V>& /*at*/) const {
    return on_evaluation();
  }

 private:
  double seconds_;
  detail::Stopwatch watch_;
};

}  // namespace descent
