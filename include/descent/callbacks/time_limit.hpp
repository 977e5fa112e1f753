#pragma once

#include <chrono>

#include "descent/core/callback.hpp"
#include "descent/support/setting.hpp"
#include "descent/support/stopwatch.hpp"

namespace descent {

/// Stops a run at the first iteration after the time is up: `TimeLimit(std::chrono::seconds(5))`.
class TimeLimit {
 public:
  static constexpr Stop stop_reason() { return Stop::time_limit; }

  explicit TimeLimit(std::chrono::duration<double> limit)
      : seconds_(detail::checked("TimeLimit", {"the limit", limit.count(), range::non_negative})) {}

  void on_start() { watch_ = {}; }

  template <Parameter V>
  Control operator()(const Iterate<V>& /*at*/) const {
    return watch_.seconds() >= seconds_ ? Control::stop : Control::proceed;
  }

 private:
  double seconds_;
  detail::Stopwatch watch_;
};

}  // namespace descent
