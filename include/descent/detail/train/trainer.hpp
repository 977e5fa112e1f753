#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "descent/detail/driver/audience.hpp"
#include "descent/detail/driver/team.hpp"
#include "descent/detail/train/bookmark.hpp"
#include "descent/detail/train/options.hpp"
#include "descent/detail/train/sample_order.hpp"

namespace descent::detail {

/// The one loop of `train`.
template <Optimizer O, Loss<ParametersOf<O>> F, class... Callbacks>
class Trainer {
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;

 public:
  V x;
  Bookmark<Wide<T>> mark;
  std::optional<FailedBatch> failed;

  Trainer(O& optimizer, F& loss, V start, Index sample_count, const TrainOptions<V>& options,
          Audience<V, Callbacks...>& audience)
      : x(std::move(start)),
        optimizer_(optimizer),
        loss_(loss),
        options_(options),
        audience_(audience),
        epoch_length_(updates_per_epoch(sample_count, options.batch_size, options.accumulate)),
        sample_count_(sample_count),
        batch_size_((std::min)(options.batch_size, sample_count)),
        box_(options.bounds.box_for(x)),
        order_(static_cast<std::size_t>(sample_count)),
        gradient_(x),
        further_gradient_(options.accumulate > 1 ? x : blank<V>()) {
    at_least("train", "epochs", options.epochs, 0);
    at_least("train", "checkpoint_every", options.checkpoint_every, 0);
    if (options.checkpoint_every > 0 && options.checkpoint.empty()) {
      reject({"train: checkpoint_every is ", options.checkpoint_every,
              ", but no checkpoint is named"});
    }
    total_updates_ = (std::min)(options.epochs, longest_run / epoch_length_) * epoch_length_;
    std::iota(order_.begin(), order_.end(), Index{0});
    if (box_) optimizer.plan().require_frozen_inside(box_, data_of(x), size_of(x));
    project();
  }

  /// Calls `save` when a checkpoint is due, once the next batch has shown that x is still good.
  Stop run(const std::invocable auto& save) {
    if (mark.stopped_early != 0) return Stop::early_stopping;
    last_good_x_ = x;
    const std::uint32_t at_start = fingerprint(x);
    const bool from_scratch = mark.iterations == 0;
    while (mark.epochs < options_.epochs) {
      if (options_.shuffle) shuffle_samples(order_, options_.seed, mark.epochs);
      std::optional<Stop> stop = run_epoch(save);
      if (stop && (*stop == Stop::non_finite || mark.position < sample_count_)) return *stop;
      if (mark.samples_used == 0) return fail();  // all were skipped: nothing is learnt

      mark.finish_epoch();
      const std::optional<Stop> verdict = audience_.on_epoch(
          {mark.epochs, mark.iterations, x, mark.last_mean, optimizer_.learning_rate()},
          optimizer_);
      // A resumed run must not go on where this one would have stopped for good.
      if (!stop || verdict == Stop::early_stopping || verdict == Stop::non_finite) stop = verdict;
      if (stop) return *stop;
      save_is_due_ = true;
    }
    const bool never_moved = from_scratch && mark.iterations > 0 && size_of(x) > 0 &&
                             same_entries(x, last_good_x_) && fingerprint(x) == at_start;
    return never_moved ? Stop::stalled : Stop::completed;
  }

 private:
  /// What the batches of one update add up to. Their gradient is in `gradient_`.
  struct Update {
    Index end;  ///< the position after them
    std::int64_t batches = 0;
    std::int64_t good_batches = 0;
    Index samples = 0;
    Wide<T> loss_sum = 0;
    Wide<T> loss = 0;
    Magnitude<T> size{};
  };

  std::optional<Stop> run_epoch(const std::invocable auto& save) {
    while (true) {
      Update update{mark.position};
      if (!gather(update)) return Stop::non_finite;
      std::optional<Stop> stop;
      bool stepped = false;
      if (update.samples > 0) {
        if (std::exchange(save_is_due_, false)) save();
        last_good_x_ = x;
        if (!audience_.empty) {
          stop = audience_.on_iterate({mark.iterations, x, update.loss, gradient_,
                                       optimizer_.learning_rate(), update.size.largest,
                                       total_updates_, mark.epochs + 1});
        }
        stepped = optimizer_.try_measured_step(x, gradient_, update.size);
        if (!stepped && !options_.skip_non_finite) return count(update), fail();
      }
      record(update, stepped);
      if (stop || mark.position == sample_count_) return stop;
      const std::int64_t every = options_.checkpoint_every;
      if (stepped && every > 0 && mark.iterations % every == 0) save_is_due_ = true;
    }
  }

  /// Evaluates the batches of one update. False if the run must end.
  bool gather(Update& update) {
    while (update.batches < options_.accumulate && update.end < sample_count_) {
      last_batch_ = update.end;
      const Batch batch = batch_at(update.end);
      V& g = update.samples == 0 ? gradient_ : further_gradient_;
      const Wide<T> loss = evaluate(batch, g);
      if (team_of(loss_).interrupted()) return false;
      ++update.batches;
      update.end += std::ssize(batch);
      const Magnitude<T> size = optimizer_.measure(g);
      if (is_finite(loss) && size.finite()) {
        include(update, std::ssize(batch), loss, size);
      } else if (!options_.skip_non_finite) {
        return count(update), fail(), false;
      }
    }
    if (update.good_batches > 1) update.size = optimizer_.measure(gradient_);
    return true;
  }

  Wide<T> evaluate(Batch batch, V& g) {
    return evaluate_with(team_of(loss_), x, g, [&] { return loss_(std::as_const(x), batch, g); });
  }

  void include(Update& update, Index samples, Wide<T> loss, const Magnitude<T>& size) {
    ++update.good_batches;
    update.samples += samples;
    update.loss_sum += loss * static_cast<Wide<T>>(samples);
    if (update.good_batches == 1) {
      update.loss = loss;
      update.size = size;
    } else {  // a running mean, which cannot overflow as a sum could
      const T share = static_cast<T>(samples) / static_cast<T>(update.samples);
      flat(gradient_) = ((1 - share) * flat(gradient_)) + (share * flat(further_gradient_));
      update.loss = update.loss_sum / static_cast<Wide<T>>(update.samples);
    }
  }

  void count(const Update& update) { mark.evaluations += update.batches; }

  void record(const Update& update, bool stepped) {
    count(update);
    mark.position = update.end;
    mark.skipped += update.batches - (stepped ? update.good_batches : 0);
    if (!stepped) return;
    project();
    ++mark.iterations;
    mark.samples_used += update.samples;
    mark.loss_sum += update.loss_sum;
  }

  /// The last step may be what made the batch non-finite, so x goes back to before it.
  Stop fail() {
    const Batch batch = batch_at(last_batch_);
    failed = {mark.epochs + 1, (last_batch_ / batch_size_) + 1, {batch.begin(), batch.end()}};
    x = last_good_x_;
    return Stop::non_finite;
  }

  [[nodiscard]] Batch batch_at(Index position) const {
    return {order_.data() + position,
            static_cast<std::size_t>((std::min)(batch_size_, sample_count_ - position))};
  }

  void project() { detail::project(box_, x); }

  O& optimizer_;
  F& loss_;
  const TrainOptions<V>& options_;
  Audience<V, Callbacks...>& audience_;
  std::int64_t epoch_length_;
  Index sample_count_;
  Index batch_size_;
  std::int64_t total_updates_ = 0;
  Index last_batch_ = 0;
  Box<T> box_;
  std::vector<Index> order_;
  bool save_is_due_ = false;
  V last_good_x_ = blank<V>();
  V gradient_;
  V further_gradient_;
};

}  // namespace descent::detail
