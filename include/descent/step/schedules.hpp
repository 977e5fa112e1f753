#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <utility>
#include <vector>

#include "descent/core/learning_rate.hpp"
#include "descent/step/automatic_rate.hpp"
#include "descent/support/setting.hpp"

// Pure functions from the number of steps taken to the next rate. Those with an end hold their last
// value past it.

namespace descent::detail {

inline void check_rates(std::string_view schedule,
                        std::initializer_list<std::pair<std::string_view, double>> rates) {
  for (const auto& [name, rate] : rates) checked(schedule, {name, rate, range::non_negative});
}

std::vector<double> numbers(Number auto... arguments) {
  return {static_cast<double>(arguments)...};
}

/// How far a phase has got, from 0 to 1. One of no steps is over at once.
inline double fraction(std::int64_t step, std::int64_t steps) {
  return step >= steps ? 1 : static_cast<double>(step) / static_cast<double>(steps);
}

inline double along_line(double from, double to, double part) {
  return (from * (1 - part)) + (to * part);
}

inline double along_cosine(double from, double to, double part) {
  return along_line(from, to, (1 - std::cos(std::numbers::pi * part)) / 2);
}

}  // namespace descent::detail

namespace descent::schedule {

/// A straight line.
DESCENT_ON_DEMAND LearningRate linear(double from, double to, std::int64_t steps) {
  detail::check_rates("linear", {{"from", from}, {"to", to}});
  detail::at_least("linear", "steps", steps, 1);
  const auto rate = [=](std::int64_t t) {
    return detail::along_line(from, to, detail::fraction(t, steps));
  };
  return {detail::Formula::linear, detail::numbers(from, to, steps), rate};
}

/// Half a cosine, from the peak down to `last`.
DESCENT_ON_DEMAND LearningRate cosine(double peak, std::int64_t steps, double last = 0) {
  detail::check_rates("cosine", {{"peak", peak}, {"last", last}});
  detail::at_least("cosine", "steps", steps, 1);
  const auto rate = [=](std::int64_t t) {
    return detail::along_cosine(peak, last, detail::fraction(t, steps));
  };
  return {detail::Formula::cosine, detail::numbers(peak, steps, last), rate};
}

/// A straight rise from 0 to the first rate of `next`, which then starts from its own step 0.
DESCENT_ON_DEMAND LearningRate warmup(std::int64_t steps, LearningRate next) {
  detail::at_least("warmup", "steps", steps, 0);
  if (next.is_automatic()) detail::reject_automatic("warmup");
  detail::check_rates("warmup", {{"the next rate", next(0)}});
  std::vector<double> arguments = next.formula();
  auto rate = [steps, next = std::move(next)](std::int64_t t) {
    return t < steps ? next(0) * detail::fraction(t, steps) : next(t - steps);
  };
  if (arguments.empty()) return rate;
  arguments.insert(arguments.begin(), static_cast<double>(steps));
  return {detail::Formula::warmup, std::move(arguments), std::move(rate)};
}

/// initial / (1 + decay t).
DESCENT_ON_DEMAND LearningRate inverse_time(double initial, double decay) {
  detail::check_rates("inverse_time", {{"initial", initial}, {"decay", decay}});
  const auto rate = [=](std::int64_t t) {
    return initial / (1 + (decay * static_cast<double>(t)));
  };
  return {detail::Formula::inverse_time, {initial, decay}, rate};
}

/// Falls smoothly by `factor` over every `steps` steps.
DESCENT_ON_DEMAND LearningRate exponential(double initial, double factor, std::int64_t steps = 1) {
  detail::check_rates("exponential", {{"initial", initial}});
  detail::checked("exponential", {"factor", factor, range::up_to_one});
  detail::at_least("exponential", "steps", steps, 1);
  const auto rate = [=](std::int64_t t) {
    return initial * std::pow(factor, static_cast<double>(t) / static_cast<double>(steps));
  };
  return {detail::Formula::exponential, detail::numbers(initial, factor, steps), rate};
}

/// From this step on, this rate.
struct Change {
  std::int64_t step;
  double rate;
};

/// Constant between changes: `piecewise(0.1, {{100, 0.01}, {150, 0.001}})`.
DESCENT_ON_DEMAND LearningRate piecewise(double initial, std::vector<Change> changes) {
  detail::check_rates("piecewise", {{"initial", initial}});
  std::vector<double> arguments{initial};
  std::int64_t previous = -1;
  for (const Change& change : changes) {
    detail::check_rates("piecewise", {{"a rate", change.rate}});
    detail::at_least("piecewise", "the step of the next change", change.step, previous + 1);
    previous = change.step;
    arguments.insert(arguments.end(), {static_cast<double>(change.step), change.rate});
  }
  auto rate = [initial, changes = std::move(changes)](std::int64_t t) {
    const auto next = std::partition_point(changes.begin(), changes.end(),
                                           [t](const Change& change) { return change.step <= t; });
    return next == changes.begin() ? initial : (next - 1)->rate;
  };
  return {detail::Formula::piecewise, std::move(arguments), std::move(rate)};
}

/// Cosines that each start again from the peak, each `growth` times as long as the one before.
DESCENT_ON_DEMAND LearningRate cosine_restarts(double peak, std::int64_t period,
                                               std::int64_t growth = 1, double last = 0) {
  detail::check_rates("cosine_restarts", {{"peak", peak}, {"last", last}});
  detail::at_least("cosine_restarts", "period", period, 1);
  detail::at_least("cosine_restarts", "growth", growth, 1);
  const auto rate = [=](std::int64_t t) {
    auto length = static_cast<double>(period);
    auto into = static_cast<double>(growth == 1 ? t % period : t);
    while (into >= length) {
      into -= length;
      length *= static_cast<double>(growth);
    }
    return detail::along_cosine(peak, last, into / length);
  };
  return {detail::Formula::cosine_restarts, detail::numbers(peak, period, growth, last), rate};
}

/// PyTorch's OneCycleLR for the rate: up from peak / 25 over the `rising` part of the steps, then
/// down to peak / 250000, both along cosines.
DESCENT_ON_DEMAND LearningRate one_cycle(double peak, std::int64_t steps, double rising = 0.3) {
  detail::check_rates("one_cycle", {{"peak", peak}});
  detail::at_least("one_cycle", "steps", steps, 2);
  detail::checked("one_cycle", {"rising", rising, range::below_one});
  const double top = (std::max)((rising * static_cast<double>(steps)) - 1, 0.0);
  const auto end = static_cast<double>(steps - 1);
  const auto rate = [=](std::int64_t step) {
    const double t = (std::min)(static_cast<double>(step), end);
    return t < top ? detail::along_cosine(peak / 25, peak, t / top)
                   : detail::along_cosine(peak, peak / 25e4, (t - top) / (end - top));
  };
  return {detail::Formula::one_cycle, detail::numbers(peak, steps, rising), rate};
}

/// A straight rise from 0, a plateau at the peak, and a straight fall to `last`.
DESCENT_ON_DEMAND LearningRate warmup_stable_decay(double peak, std::int64_t warmup_steps,
                                                   std::int64_t stable_steps,
                                                   std::int64_t decay_steps, double last = 0) {
  detail::check_rates("warmup_stable_decay", {{"peak", peak}, {"last", last}});
  detail::at_least("warmup_stable_decay", "warmup_steps", warmup_steps, 0);
  detail::at_least("warmup_stable_decay", "stable_steps", stable_steps, 0);
  detail::at_least("warmup_stable_decay", "decay_steps", decay_steps, 0);
  const auto rate = [=](std::int64_t t) {
    if (t < warmup_steps) return peak * detail::fraction(t, warmup_steps);
    const std::int64_t falling = t - warmup_steps - stable_steps;
    return falling < 0 ? peak
                       : detail::along_line(peak, last, detail::fraction(falling, decay_steps));
  };
  return {detail::Formula::warmup_stable_decay,
          detail::numbers(peak, warmup_steps, stable_steps, decay_steps, last), rate};
}

}  // namespace descent::schedule
