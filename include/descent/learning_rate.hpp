#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include "descent/detail/support/real.hpp"

namespace descent {

/// A function from the number of steps taken to the rate of the next one.
template <class F>
concept Schedule = std::copy_constructible<F> && std::is_invocable_r_v<double, F&, std::int64_t>;

/// A number or a schedule.
class LearningRate {
 public:
  template <Number N>
  LearningRate(N rate) : constant_(static_cast<double>(rate)) {}

  template <class F>
    requires(!std::same_as<F, LearningRate> && Schedule<F>)
  LearningRate(F schedule) : schedule_(std::move(schedule)) {}

  double operator()(std::int64_t steps_taken) const {
    return schedule_ ? schedule_(steps_taken) : constant_;
  }

  [[nodiscard]] bool is_constant() const { return !schedule_; }

 private:
  double constant_ = detail::not_a_number();  // so that an empty std::function is refused
  std::function<double(std::int64_t)> schedule_;
};

}  // namespace descent
