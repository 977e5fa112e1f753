#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "descent/step/schedules.hpp"

namespace descent::detail {

/// The rates of a user's schedule from step `first` on, as far as a checkpoint holds them.
DESCENT_ON_DEMAND LearningRate tabulated_schedule(std::int64_t first,
                                                  std::span<const double> rates) {
  std::vector<double> arguments{static_cast<double>(first)};
  for (const double rate : rates) arguments.push_back(rate);  // NOLINT: GCC -O3 warns about copy
  const auto look_up = [first, table = std::vector(rates.begin(), rates.end())](std::int64_t t) {
    if (t - first >= std::ssize(table)) {
      raise(CheckpointError(
          join({"descent: the checkpoint holds the schedule that a callback set only up to step ",
                first + std::ssize(table) - 1, ". To go further, give that schedule to ",
                "set_learning_rate before train, or use one of descent::schedule"})));
    }
    return table[static_cast<std::size_t>((std::max)(t - first, std::int64_t{0}))];
  };
  return {Formula::table, std::move(arguments), look_up};
}

/// The inverse of `LearningRate::formula`. Nothing if the numbers are not a formula; a schedule
/// throws std::invalid_argument if they are not its arguments.
DESCENT_ON_DEMAND std::optional<LearningRate> schedule_from(std::span<const double> formula,
                                                            int depth = 0) {
  constexpr int deepest = 64;  // of warm-ups within warm-ups
  const auto is_count = [](double n) { return is_finite(n) && n >= 0 && n <= 0x1p63; };
  if (formula.size() < 2 || depth > deepest || !is_count(formula[0]) || formula[0] > 255) return {};
  const std::span<const double> all = formula.subspan(1);
  const auto real = [&](std::size_t k) { return k < all.size() ? all[k] : not_a_number(); };
  const auto count = [&](std::size_t k) {
    return is_count(real(k)) ? static_cast<std::int64_t>((std::min)(real(k), 0x1p62)) : -1;
  };
  switch (static_cast<Formula>(static_cast<int>(formula[0]))) {
    case Formula::constant:
      return checked("the schedule", {"its rate", real(0), range::non_negative});
    case Formula::table:
      if (count(0) < 0 || all.size() < 2) return {};
      return tabulated_schedule(count(0), all.subspan(1));
    case Formula::linear:
      return schedule::linear(real(0), real(1), count(2));
    case Formula::cosine:
      return schedule::cosine(real(0), count(1), real(2));
    case Formula::warmup: {
      const std::optional<LearningRate> next = schedule_from(all.subspan(1), depth + 1);
      return next ? std::optional(schedule::warmup(count(0), *next)) : std::nullopt;
    }
    case Formula::inverse_time:
      return schedule::inverse_time(real(0), real(1));
    case Formula::exponential:
      return schedule::exponential(real(0), real(1), count(2));
    case Formula::piecewise: {
      std::vector<schedule::Change> changes;
      for (std::size_t k = 1; k < all.size(); k += 2) changes.push_back({count(k), real(k + 1)});
      return schedule::piecewise(real(0), std::move(changes));
    }
    case Formula::cosine_restarts:
      return schedule::cosine_restarts(real(0), count(1), count(2), real(3));
    case Formula::one_cycle:
      return schedule::one_cycle(real(0), count(1), real(2));
    case Formula::warmup_stable_decay:
      return schedule::warmup_stable_decay(real(0), count(1), count(2), count(3), real(4));
    case Formula::automatic:
      return automatic;
  }
  return {};
}

}  // namespace descent::detail
