#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include "descent/training/options.hpp"
#include "descent/training/train_state.hpp"

namespace descent::detail {

/// The batches of `train_on`, from the user's source. It has the interface of SampleBatches.
template <BatchSource Source>
class SourceBatches {
 public:
  using Type = typename std::invoke_result_t<Source&>::value_type;
  static constexpr bool can_repeat = false;

  template <Parameter V>
  SourceBatches(Source& source, const TrainOptions<V>& options) : source_(source) {
    at_least("train_on", "accumulate", options.accumulate, 1);
    if (!options.sampling_weights.values().empty()) {
      reject({"train_on: sampling_weights does not apply, since the source chooses the samples"});
    }
  }

  static constexpr std::int64_t updates_per_epoch() { return 0; }
  static constexpr bool covers_all_samples(Index /*samples*/) { return false; }
  static constexpr bool is_exhausted(const Place& /*place*/) { return false; }

  auto draw(Place& place) {
    auto batch = source_();
    if (batch) ++place.position;
    return batch;
  }

  /// A batch that has a size counts in proportion to it.
  static Index weight_of([[maybe_unused]] const Type& batch) {
    if constexpr (requires { Index{std::ssize(batch)}; }) {
      return (std::max<Index>)(std::ssize(batch), 1);
    } else {
      return 1;
    }
  }

  static FailedBatch describe(const Place& place) {
    return {place.epochs + 1, place.position + 1, {}};
  }

  template <Parameter V>
  static void remember_settings(const StateVisitor& keep, const TrainOptions<V>& options) {
    keep.setting("batches", "from a source");
    keep.setting("accumulate", options.accumulate);
  }

  void remember(const StateVisitor& keep)
    requires Stateful<Source>
  {
    source_.remember(keep);
  }

 private:
  Source& source_;
};

}  // namespace descent::detail
