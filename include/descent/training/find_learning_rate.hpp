#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <ostream>
#include <vector>

#include "descent/training/train.hpp"

// The range test of Smith (2017): train briefly while the rate grows, and see where the loss falls.

namespace descent {

struct RangeTestOptions {
  double from = 1e-7;
  double to = 10;
  std::int64_t steps = 200;
  Index batch_size = 32;
  std::uint64_t seed = 0;
};

struct RangeTest {
  std::vector<double> rates{};
  std::vector<double> losses{};        ///< smoothed; they end early if the run diverges
  std::optional<double> suggestion{};  ///< unset if the loss never fell by more than its noise

  std::optional<FailedBatch> failed{};  ///< a batch that is non-finite even at the start

  friend std::ostream& operator<<(std::ostream& out, const RangeTest& test) {
    if (test.failed) return out << "Met NaN or infinity in " << *test.failed << ". Check the data.";
    if (test.suggestion) {
      const std::streamsize precision = out.precision(2);
      out << "Try a learning rate of " << *test.suggestion << ", as the peak of a schedule.";
      out.precision(precision);
      return out;
    }
    return out << "The loss did not clearly fall at any rate. Try more steps, a wider range or "
                  "larger batches, and check the gradient.";
  }
};

namespace detail {

/// The losses at the lowest rates, where x hardly moves and only the batches differ.
struct Baseline {
  double count = 0;
  double mean = 0;
  double squared_deviations = 0;

  void include(double loss) {
    const double deviation = loss - mean;
    mean += deviation / ++count;
    squared_deviations += deviation * (loss - mean);
  }
  [[nodiscard]] double noise() const { return std::sqrt(squared_deviations / count); }
};

/// A third of the rate with the lowest loss, or less if the loss had done nearly all its falling
/// before that. On the tuning problems of benchmarks/rules, the best peak of a cosine is typically
/// half of that rate, and some runs diverge at the rate itself.
DESCENT_ON_DEMAND std::optional<double> suggest_rate(const RangeTest& test,
                                                     const Baseline& baseline) {
  const auto first = test.losses.begin() + static_cast<Index>(baseline.count);
  if (first == test.losses.end()) return std::nullopt;
  const auto lowest = std::min_element(first, test.losses.end());
  const double fall = baseline.mean - *lowest;
  constexpr double rounding = 1e-6;  // of a loss in float, which a full batch has for noise
  if (fall <= baseline.noise() + (rounding * std::abs(baseline.mean))) return std::nullopt;
  constexpr double rest_of_fall = 0.1;
  const auto nearly = std::find_if(
      first, lowest, [&](double loss) { return loss <= *lowest + (rest_of_fall * fall); });
  const auto rate_at = [&](auto loss) {
    return *(test.rates.begin() + (loss - test.losses.begin()));
  };
  return (std::min)(rate_at(lowest) / 3, rate_at(nearly));
}

/// Whether `train` would accept a batch's loss and gradient at x.
template <Optimizer O, class F, Parameter V>
bool is_finite_at(O& optimizer, F& loss, const V& x, Batch batch) {
  UpdateFor<O, F, Batch> update(optimizer, {}, x, false);
  const auto value = update.evaluate(x, true, [&](auto& g) { return loss(x, batch, g); });
  return is_finite(value) && update.measure_batch(x).finite();
}

}  // namespace detail

/// Suggests a rate for `train`. It works on copies, so the optimizer and `start` stay as they are.
template <Optimizer O, class F, detail::Like<ParametersOf<O>> X = ParametersOf<O>>
  requires Loss<F, ParametersOf<O>> || SparseLoss<F, ParametersOf<O>>
RangeTest find_learning_rate(const O& optimizer, F&& loss, const X& start, Index sample_count,
                             const RangeTestOptions& options = {}) {
  constexpr const char* name = "find_learning_rate";
  detail::checked(name, {"from", options.from, range::positive});
  detail::checked(name, {"to / from", options.to / options.from, range::above_one});
  detail::at_least(name, "steps", options.steps, 50);  // for five losses in the baseline
  detail::require_given_rate(name, optimizer);
  if (!detail::follows_rate(optimizer)) {
    detail::reject({name, ": this optimizer chooses its own step sizes"});
  }
  if constexpr (detail::BuiltInOptimizer<O>) {
    if (detail::Access::engine(optimizer).has(&detail::RuleTraits::estimates_rate)) {
      detail::reject({name, ": this optimizer estimates its own rate; leave its factor at 1"});
    }
  }

  const auto rate_at = [&options](std::int64_t step) {
    const double part = static_cast<double>(step) / static_cast<double>(options.steps - 1);
    return options.from * std::pow(options.to / options.from, part);
  };
  O trial = optimizer;
  trial.set_learning_rate([&](std::int64_t step) { return rate_at(step - optimizer.steps()); });

  RangeTest test;
  double weighted_sum = 0;
  double weight = 0;
  detail::Baseline baseline;
  const std::int64_t baseline_steps = options.steps / 10;
  const auto watch = [&](const Iterate<ParametersOf<O>>& at) {
    constexpr double smoothing = 0.9;
    weighted_sum = (smoothing * weighted_sum) + static_cast<double>(at.value);
    weight = (smoothing * weight) + 1;
    const double smoothed = weighted_sum / weight;
    test.rates.push_back(rate_at(at.iteration));
    test.losses.push_back(smoothed);
    if (at.iteration < baseline_steps) baseline.include(static_cast<double>(at.value));
    // Four times a positive baseline, and further from a noisy one.
    const bool diverged =
        at.iteration >= baseline_steps &&
        smoothed - baseline.mean > 3 * (std::abs(baseline.mean) + baseline.noise());
    return diverged || at.iteration + 1 == options.steps ? Control::stop : Control::proceed;
  };
  const auto run = train(
      trial, loss, start, sample_count,
      {.epochs = options.steps, .batch_size = options.batch_size, .seed = options.seed}, watch);
  // Most range tests end by diverging. A batch that also fails at the start is bad data.
  if (run.failed &&
      !detail::is_finite_at(trial, loss, detail::checked_start<ParametersOf<O>>(start),
                            Batch(run.failed->samples))) {
    test.failed = run.failed;
  }
  if (!test.failed) test.suggestion = detail::suggest_rate(test, baseline);
  return test;
}

/// The same for an objective of `minimize`.
template <Optimizer O, Objective<ParametersOf<O>> F,
          detail::Like<ParametersOf<O>> X = ParametersOf<O>>
RangeTest find_learning_rate(const O& optimizer, F&& f, const X& start,
                             const RangeTestOptions& options = {}) {
  using V = ParametersOf<O>;
  return find_learning_rate(
      optimizer, [&f](const V& x, Batch /*all*/, V& g) { return f(x, g); }, start, 1, options);
}

}  // namespace descent
