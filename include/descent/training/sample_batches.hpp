#pragma once

#include <algorithm>
#include <cstdint>
#include <new>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "descent/core/fingerprint.hpp"
#include "descent/support/exceptions.hpp"
#include "descent/training/alias_table.hpp"
#include "descent/training/batch.hpp"
#include "descent/training/options.hpp"
#include "descent/training/train_state.hpp"

namespace descent::detail {

/// The batches of `train`: indices of samples. A batch depends on its place alone. Checkpoints
/// resume in the middle of an epoch, so how it is drawn is part of their format.
template <Parameter V>
class SampleBatches {
 public:
  using Type = Batch;
  static constexpr bool can_repeat = true;  ///< whether a batch can be drawn again from its place

  SampleBatches(Index sample_count, const TrainOptions<V>& options)
      : updates_per_epoch_(
            descent::updates_per_epoch(sample_count, options.batch_size, options.accumulate)),
        count_(sample_count),
        batch_size_((std::min)(options.batch_size, sample_count)),
        seed_(options.seed),
        weights_(options.sampling_weights.values()),
        shuffles_(options.shuffle && weights_.empty()) {
    if (!weights_.empty()) {
      if (std::ssize(weights_) != count_ || !options.shuffle) {
        reject({"train: sampling_weights needs shuffle and a weight for each of the ", count_,
                " samples, but has ", weights_.size(),
                options.shuffle ? "" : " and shuffle is off"});
      }
      table_ = AliasTable(weights_);
    }
    allocate(shuffles_ ? count_ : batch_size_);
  }

  [[nodiscard]] std::int64_t updates_per_epoch() const { return updates_per_epoch_; }
  [[nodiscard]] Index batch_size() const { return batch_size_; }
  [[nodiscard]] bool covers_all_samples(Index samples) const {
    return samples == count_ && table_.empty();
  }

  /// Whether no batch follows in this epoch.
  [[nodiscard]] bool is_exhausted(const Place& place) const { return place.position >= count_; }

  /// The batch at this place, which it moves on. It is valid until the next call.
  std::optional<Batch> draw(Place& place) {
    const auto position = static_cast<Index>(place.position);
    const auto size = static_cast<std::size_t>((std::min)(batch_size_, count_ - position));
    if (place.epochs != epoch_) start_epoch(place.epochs);
    const std::uint64_t batch_seed =
        SplitMix64(epoch_seed_ + static_cast<std::uint64_t>(position)).next();
    const std::span<Eigen::Index> samples(indices_.data() + (shuffles_ ? position : 0), size);
    if (!table_.empty()) {
      SplitMix64 random(~batch_seed);
      for (Eigen::Index& sample : samples) sample = static_cast<Eigen::Index>(table_.draw(random));
    } else if (!shuffles_) {
      std::iota(samples.begin(), samples.end(), static_cast<Eigen::Index>(position));
    }
    Batch batch(Batch::Samples{samples});
    batch.epoch = place.epochs + 1;
    batch.iteration = place.iterations;
    batch.seed = batch_seed;
    place.position += std::ssize(batch);
    return batch;
  }

  static Index weight_of(const Batch& batch) { return std::ssize(batch); }

  FailedBatch describe(Place place) {
    FailedBatch failed{place.epochs + 1, (place.position / batch_size_) + 1, {}};
    if (const std::optional<Batch> batch = draw(place))
      failed.samples.assign(batch->begin(), batch->end());
    return failed;
  }

  /// Calls `visit` on batches that hold each sample once, in order.
  void for_all_samples(const Place& place, const std::invocable<const Batch&> auto& visit) const {
    std::vector<Eigen::Index> samples;
    for (Index first = 0; first < count_; first += batch_size_) {
      samples.resize(static_cast<std::size_t>((std::min)(batch_size_, count_ - first)));
      std::iota(samples.begin(), samples.end(), static_cast<Eigen::Index>(first));
      Batch batch(samples);
      batch.epoch = place.epochs;
      batch.iteration = place.iterations;
      batch.seed = SplitMix64(seed_ + static_cast<std::uint64_t>(first)).next();
      visit(batch);
    }
  }

  /// The options that decide which batch comes next.
  void remember_settings(const StateVisitor& keep, const TrainOptions<V>& options) const {
    std::string seed;
    append(seed, seed_);
    keep.setting("sample_count", count_);
    keep.setting("batch_size", batch_size_);
    keep.setting("seed", seed);
    keep.setting("accumulate", options.accumulate);
    keep.setting("shuffle", options.shuffle);
    if (weights_.empty()) return;
    keep.setting("sampling_weights", join({"fingerprint ", fingerprint(weights_.data(), count_)}));
  }

 private:
  /// 512 GB of indices.
  static constexpr std::int64_t most_indices = std::int64_t{1} << 36U;

  void allocate(Index count) {
    if (count_ > Block::most_entries) {
      reject({"train: sample_count is ", count_, ", but must fit Eigen::Index"});
    }
    if (count > most_indices ||
        catching<std::bad_alloc>([&] { indices_.resize(static_cast<std::size_t>(count)); })) {
      reject({"train: the indices of ", count, " samples do not fit in memory; ",
              shuffles_ ? "turn shuffle off, or use train_on" : "use a smaller batch_size"});
    }
  }

  void start_epoch(std::int64_t epoch) {
    epoch_ = epoch;
    SplitMix64 random(SplitMix64(seed_).next() ^
                      SplitMix64(~static_cast<std::uint64_t>(epoch)).next());
    epoch_seed_ = SplitMix64(random).next();
    if (!shuffles_) return;
    std::iota(indices_.begin(), indices_.end(), Eigen::Index{0});
    for (std::size_t left = indices_.size(); left > 1; --left) {
      // The remainder's bias is at most left / 2^64.
      std::swap(indices_[left - 1], indices_[static_cast<std::size_t>(random.next() % left)]);
    }
  }

  std::int64_t updates_per_epoch_;
  Index count_;
  Index batch_size_;
  std::uint64_t seed_;
  const std::vector<double>& weights_;
  bool shuffles_;
  AliasTable table_;
  std::vector<Eigen::Index> indices_;  // the order of an epoch if it is shuffled, else one batch
  std::int64_t epoch_ = -1;
  std::uint64_t epoch_seed_ = 0;
};

}  // namespace descent::detail
