#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

namespace descent {
namespace detail {

/// The schedules that a checkpoint can hold. Their numbers are part of its format.
enum class Formula : std::uint8_t {
  constant,
  table,
  linear,
  cosine,
  warmup,
  inverse_time,
  exponential,
  piecewise,
  cosine_restarts,
  one_cycle,
  warmup_stable_decay,
  automatic,
};

}  // namespace detail

/// A function from the number of steps taken to the rate of the next one.
template <class F>
concept Schedule = std::copy_constructible<F> && std::is_invocable_r_v<double, F&, std::int64_t>;

struct Automatic {};

inline namespace tags {  // or GCC's -Wshadow objects to Progress::Style::automatic

/// A rate that `minimize` chooses at every step, for GradientDescent, Momentum and Nesterov.
inline constexpr Automatic automatic{};

}  // namespace tags

/// A number, a schedule, or `automatic`.
class LearningRate {
 public:
  template <Number N>
  LearningRate(N rate) : constant_(static_cast<double>(rate)) {}

  LearningRate(Automatic /*tag*/) : automatic_(true) {}

  template <class F>
    requires(!std::same_as<F, LearningRate> && Schedule<F>)
  LearningRate(F schedule) : schedule_(std::move(schedule)) {}

  /// A built-in schedule, with the arguments that made it.
  template <Schedule F>
  LearningRate(detail::Formula kind, std::vector<double> arguments, F schedule)
      : schedule_(std::move(schedule)) {
    arguments.insert(arguments.begin(), static_cast<double>(kind));
    formula_ = StoredFormula{std::move(arguments)};
  }

  /// NaN for `automatic`.
  DESCENT_INLINE double operator()(std::int64_t steps_taken) const {
    return schedule_ ? schedule_(steps_taken) : constant_;
  }

  [[nodiscard]] bool is_constant() const { return !schedule_ && !automatic_; }
  [[nodiscard]] bool is_automatic() const { return automatic_; }

  /// The kind and the arguments of a built-in schedule, for checkpoints. Empty for any other.
  DESCENT_ON_DEMAND [[nodiscard]] std::vector<double> formula() const {
    if (schedule_) return formula_ ? formula_() : std::vector<double>{};
    if (automatic_) return {static_cast<double>(detail::Formula::automatic), 0};
    return {static_cast<double>(detail::Formula::constant), constant_};
  }

 private:
  struct StoredFormula {
    std::vector<double> numbers;
    std::vector<double> operator()() const { return numbers; }
  };

  double constant_ = detail::not_a_number();  // so that an empty std::function is refused
  std::function<double(std::int64_t)> schedule_;
  // A function, so that a program without schedules holds no code to copy a vector.
  std::function<std::vector<double>()> formula_;
  bool automatic_ = false;
};

}  // namespace descent
