#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "descent/core/learning_rate.hpp"
#include "descent/core/state.hpp"
#include "descent/step/automatic_rate.hpp"
#include "descent/step/schedule_formula.hpp"
#include "descent/support/exceptions.hpp"
#include "descent/support/setting.hpp"

namespace descent::detail {

/// More steps than any run can take, and far enough from overflow to count on from.
inline constexpr std::int64_t longest_run = std::int64_t{1} << 62U;

[[noreturn]] DESCENT_COLD inline void reject_rate(std::string_view owner, double rate,
                                                  std::int64_t steps) {
  const auto when = [steps](TextSink out) {
    if (steps > 0) write_to(out, {" after ", steps, " steps"});
  };
  reject({owner, ": learning_rate is ", rate, when, ", but must be ",
          range::non_negative.description});
}

DESCENT_INLINE double checked_rate(std::string_view owner, double rate, std::int64_t steps) {
  if (!is_finite(rate) || rate < 0) reject_rate(owner, rate, steps);
  return rate;
}

DESCENT_NOINLINE inline LearningRate checked_rate(std::string_view owner, const LearningRate& rate,
                                                  const ClassicForm& form) {
  if (rate.is_automatic() && !form.is_classic) reject_automatic(owner);
  if (rate.is_constant()) checked_rate(owner, rate(0), 0);
  return rate;
}

/// The step count, and the rate that goes with it.
struct Clock {
  LearningRate configured;                    ///< from the options
  std::optional<LearningRate> replacement{};  ///< from set_learning_rate
  double factor = 1;                          ///< from scale_learning_rate
  std::int64_t steps = 0;
  std::optional<double> first_rate{};  ///< of step 0, if the rate was replaced after that

  [[nodiscard]] const LearningRate& schedule() const {
    return replacement ? *replacement : configured;
  }
  [[nodiscard]] DESCENT_INLINE double rate() const { return factor * schedule()(steps); }

  /// Of the step after the next. A schedule that has none is taken to stay as it is.
  [[nodiscard]] double later_rate() const {
    const double later = factor * schedule()(steps + 1);
    return is_finite(later) ? later : rate();
  }

  void restart() {
    steps = 0;
    first_rate.reset();
  }

  DESCENT_ON_DEMAND void replace(LearningRate next) {
    if (steps > 0) first_rate = rate_of_first_step();
    replacement = std::move(next);
    factor = 1;
  }

  /// The schedule in the options cannot be saved, so its rates are compared at a few steps. A rate
  /// that was set during the run is saved.
  DESCENT_ON_DEMAND void remember(const StateVisitor& keep) {
    Saved saved{steps};
    if (!keep.is_loading()) saved = to_save(keep.archive().steps_ahead);
    keep(saved.steps);
    keep(saved.numbers);
    keep(saved.formula);
    if (keep.is_loading()) restore(saved, keep);
  }

 private:
  struct Saved {
    std::int64_t steps;
    /// The next rate by the options, the rates at `sampled_steps`, the factor, and `first_rate`
    /// (NaN if unset).
    std::array<double, 6> numbers{};
    std::vector<double> formula{};  ///< of the replacement
  };

  /// A table of this many rates takes 8 MB.
  static constexpr std::int64_t longest_table = std::int64_t{1} << 20U;

  /// The next step, and two earlier ones, since many schedules end on the same rate.
  static std::array<std::int64_t, 3> sampled_steps(std::int64_t steps) {
    return {steps, steps / 2, 0};
  }

  /// Rates from a schedule may differ in their last bits from one maths library to another.
  static bool same(const double& a, const double& b) {
    if (!is_finite(a) || !is_finite(b)) return is_finite(a) == is_finite(b);
    return std::abs(a - b) <= 1e-12 * std::abs(a);
  }

  [[nodiscard]] double rate_of_first_step() const {
    return first_rate ? *first_rate : schedule()(0);
  }

  DESCENT_ON_DEMAND [[nodiscard]] Saved to_save(std::int64_t steps_ahead) const {
    const auto [next, middle, first] = sampled_steps(steps);
    Saved saved{steps,
                {configured(steps), schedule()(next), schedule()(middle), schedule()(first), factor,
                 first_rate.value_or(not_a_number())}};
    if (!replacement) return saved;
    saved.formula = replacement->formula();
    if (saved.formula.empty() && steps_ahead > 0) {
      saved.formula = {static_cast<double>(Formula::table), static_cast<double>(steps)};
      for (std::int64_t k = 0; k <= (std::min)(steps_ahead, longest_table); ++k) {
        saved.formula.push_back((*replacement)(steps + k));
      }
    }
    return saved;
  }

  DESCENT_ON_DEMAND void restore(const Saved& saved, const StateVisitor& keep) {
    const auto [next_configured, next, middle, first, saved_factor, saved_first_rate] =
        saved.numbers;
    if (saved.steps < 0 || saved.steps >= longest_run ||
        !range::non_negative.contains(saved_factor)) {
      keep.refuse("is damaged: its header holds an impossible number");
    }
    steps = saved.steps;
    factor = saved_factor;
    const std::array rates{next, middle, first};
    std::size_t k = 0;
    while (k < rates.size() && same(schedule()(sampled_steps(steps)[k]), rates[k])) ++k;

    const bool same_options = same(configured(steps), next_configured);
    const bool was_set_in_run = is_finite(saved_first_rate);
    const bool started_alike =
        replacement ? was_set_in_run && same_options && same(rate_of_first_step(), saved_first_rate)
                    : same_options || same(configured(steps), next);
    first_rate = was_set_in_run ? std::optional(saved_first_rate) : std::nullopt;
    if (extends_table(saved.formula)) return;
    if (!saved.formula.empty() && started_alike) {
      replacement.reset();
      catching<std::invalid_argument>([&] { replacement = schedule_from(saved.formula); });
      if (!replacement) {
        keep.refuse("is damaged or comes from a later release: its schedule is unknown");
      }
    } else if (k < rates.size()) {
      const std::int64_t step = sampled_steps(steps)[k];
      keep.refuse(
          join({"is for another optimizer: after ", step, " steps the learning_rate is ", rates[k],
                " there, but ", schedule()(step), " here. To go on at another ",
                "rate, load with the old one, call set_learning_rate, and give train a new ",
                "checkpoint"}));
    }
  }

  /// Whether the formula is a table of the schedule set here, which is then kept since it is
  /// longer.
  [[nodiscard]] bool extends_table(const std::vector<double>& formula) const {
    bool matches = replacement && !replacement->is_constant() && formula.size() > 2 &&
                   formula[0] == static_cast<double>(Formula::table) && formula[1] >= 0 &&
                   formula[1] <= static_cast<double>(steps);
    for (std::size_t k = 2; matches && k < formula.size(); ++k) {
      matches = same(
          (*replacement)(static_cast<std::int64_t>(formula[1]) + static_cast<std::int64_t>(k - 2)),
          formula[k]);
    }
    return matches;
  }
};

}  // namespace descent::detail
