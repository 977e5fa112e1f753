#pragma once

#include <chrono>

#include "descent/callbacks/callback.hpp"
#include "descent/support/setting.hpp"

namespace descent {
namespace detail {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace detail

/// Stops a run at the first iteration after the time is up: `TimeLimit(std::chrono::seconds(5))`.
class TimeLimit {
 public:
  static constexpr Stop stop_reason = Stop::time_limit;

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
