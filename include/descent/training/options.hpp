#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <optional>
#include <ostream>
#include <string>
#include <type_traits>
#include <vector>

#include "descent/core/bounds.hpp"
#include "descent/core/callback.hpp"
#include "descent/core/layout.hpp"
#include "descent/core/result.hpp"
#include "descent/support/setting.hpp"
#include "descent/training/batch.hpp"

// What goes into `train` and what comes out.

namespace descent {

/// `source()` gives a std::optional of the next batch, and an empty one at the end of an epoch.
template <class S>
concept BatchSource = requires(S& source) {
  typename std::invoke_result_t<S&>::value_type;
  { source().has_value() } -> std::same_as<bool>;
};

/// A copy of a list of numbers, such as a std::vector or an Eigen vector.
class Weights {
 public:
  Weights() = default;
  Weights(std::initializer_list<double> values) : values_(values) {}
  template <class L>
    requires Number<std::remove_cvref_t<decltype(*std::begin(std::declval<const L&>()))>>
  Weights(const L& list) {
    values_.reserve(static_cast<std::size_t>(std::size(list)));
    for (const auto value : list) values_.push_back(static_cast<double>(value));
  }

  [[nodiscard]] const std::vector<double>& values() const { return values_; }

 private:
  std::vector<double> values_;
};

/// A `batch_size` that takes every sample at once.
inline constexpr Index full_batch = (std::numeric_limits<Index>::max)();

template <Parameter V>
struct TrainOptions {
  std::int64_t epochs = 1;
  Index batch_size = 32;
  std::uint64_t seed = 0;
  Index accumulate = 1;          ///< batches an update; their gradients are averaged by size
  bool shuffle = true;           ///< off, samples come in order
  bool skip_non_finite = false;  ///< skip and count such a batch, and do not stop
  /// Written after each epoch and when a callback stops the run. If it exists, the run resumes.
  std::filesystem::path checkpoint{};
  std::int64_t checkpoint_every = 0;  ///< also after every so many updates
  Bounds<V> bounds{};
  double average = 0;          ///< the decay of a moving average of x, such as 0.999; 0 for none
  Weights sampling_weights{};  ///< samples are drawn in proportion to these, with replacement
  Validation<V> validation{};  ///< evaluated once after each epoch, for all callbacks
  bool resume_on_new_data = false;  ///< go on from a checkpoint though the loss has changed
  Layout layout{};                  ///< names the blocks of x in the checkpoint
  /// The checkpoint notices a change in any sample, which takes more calls of the loss. If off, it
  /// compares one batch.
  bool check_all_samples = true;
};

/// How many steps an epoch takes, to give a schedule its length.
inline std::int64_t updates_per_epoch(Index sample_count, Index batch_size, Index accumulate = 1) {
  detail::at_least("train", "sample_count", sample_count, 1);
  detail::at_least("train", "batch_size", batch_size, 1);
  detail::at_least("train", "accumulate", accumulate, 1);
  return ((sample_count - 1) / batch_size / accumulate) + 1;
}

/// The batch that ended a run.
struct FailedBatch {
  std::int64_t epoch;                 ///< counted from 1
  std::int64_t batch;                 ///< within the epoch, counted from 1
  std::vector<Eigen::Index> samples;  ///< empty under `train_on`
  std::string cause{};

  friend std::ostream& operator<<(std::ostream& out, const FailedBatch& failed) {
    constexpr std::size_t shown = 8;
    out << "batch " << failed.batch << " of epoch " << failed.epoch;
    for (std::size_t i = 0; i < (std::min)(failed.samples.size(), shown); ++i) {
      out << (i == 0 ? " (samples " : ", ") << failed.samples[i];
    }
    if (failed.samples.empty()) return out;
    return out << (failed.samples.size() > shown ? " and more, in failed->samples)" : ")");
  }
};

namespace detail {

/// It starts with a space, unless it is empty.
constexpr std::string_view training_advice(Stop stop) {
  switch (stop) {
    case Stop::non_finite:
      return " Check the data and where the objective is defined. If the run diverged, try a lower "
             "rate, clip_norm or bounds.";
    case Stop::out_of_data:
      return " The source gave no batch. For several epochs it must start again after each end.";
    case Stop::stalled:
      return " The loss did not move x: check that it writes g, that the rate is not 0, as it is "
             "after a schedule's end, and that x is not frozen or held by its bounds.";
    default:
      return {};
  }
}

}  // namespace detail

/// The end of a run of `train`. Its counts include the runs that it resumed.
template <Parameter V>
struct TrainResult {
  V x = detail::blank<V>();     ///< the last point or the average; the best under EarlyStopping
  Wide<ScalarOf<V>> value = 0;  ///< the mean loss over the last epoch, as far as that got
  std::int64_t epochs = 0;      ///< that were finished
  std::int64_t iterations = 0;  ///< updates
  std::int64_t evaluations = 0;
  std::int64_t skipped = 0;  ///< non-finite batches
  Stop stop = Stop::completed;
  std::optional<FailedBatch> failed{};  ///< after `non_finite`, unless the validation loss was
  std::int64_t resumed_iterations = 0;  ///< the updates that came from a checkpoint

  friend std::ostream& operator<<(std::ostream& out, const TrainResult& result) {
    out << detail::text_of(result.stop).outcome;
    if (result.failed) out << " in " << *result.failed;
    if (result.stop == Stop::non_finite && !result.failed) out << " in the validation loss";
    out << " after " << detail::counted(result.epochs, "epoch") << " and "
        << detail::counted(result.iterations, "update");
    if (result.resumed_iterations > 0) {
      out << " ("
          << (result.resumed_iterations == result.iterations
                  ? "all"
                  : detail::join({result.resumed_iterations}))
          << " from the checkpoint)";
    }
    if (!detail::is_nan(result.value)) out << ", with a mean loss of " << result.value;
    if (result.skipped > 0) out << "; non-finite batches skipped: " << result.skipped;
    if (result.failed) out << "; " << result.failed->cause;
    return out << '.' << detail::training_advice(result.stop);
  }
};

}  // namespace descent
