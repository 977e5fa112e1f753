#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "descent/core/state.hpp"
#include "descent/io/state_snapshot.hpp"
#include "descent/step/clock.hpp"

namespace descent::detail {

/// Where in a run a batch is drawn.
struct Place {
  std::int64_t epochs = 0;    ///< finished
  std::int64_t position = 0;  ///< samples drawn in this epoch; for a source, batches
  std::int64_t iterations = 0;
};

[[noreturn]] inline void refuse_place(const StateVisitor& keep) {
  keep.refuse("is damaged: its place in the run is impossible");
}

inline void require_count(const StateVisitor& keep, std::int64_t count) {
  if (count < 0 || count >= longest_run) refuse_place(keep);
}

/// The progress of a run of `train`, between two updates.
template <Real Value>
struct TrainState {
  Place place;
  std::int64_t evaluations = 0;
  std::int64_t skipped = 0;
  std::int64_t samples_used = 0;  ///< in this epoch
  bool stopped_early = false;
  Value loss_sum = 0;  ///< over the samples used
  Value last_mean = not_a_number();

  Value first_loss = 0;
  bool had_gradient = false;      ///< whether any was not 0
  bool moved = false;             ///< whether any update changed x
  std::int64_t active_epoch = 0;  ///< the last with an update that was not idle, counted from 1
  std::int64_t idle_updates = 0;  ///< in a row, that left x as it was at a rate of 0
  std::optional<StateSnapshot> loss_at_best;  ///< the loss's state at a callback's best point

  [[nodiscard]] Value mean() const {
    return samples_used > 0 ? loss_sum / static_cast<Value>(samples_used) : last_mean;
  }

  void finish_epoch() {
    last_mean = mean();
    ++place.epochs;
    place.position = samples_used = 0;
    loss_sum = 0;
  }

  /// No update had a gradient or moved x, or the last epoch had a rate of 0. A schedule may end
  /// with one update at a rate of 0, which does not count.
  [[nodiscard]] bool stalled() const {
    return place.iterations > 0 &&
           (!had_gradient || !moved || (active_epoch < place.epochs && idle_updates > 1));
  }

  /// Version 1 of the checkpoint has the first two arrays only. An eighth count says that
  /// `loss_at_best` follows.
  void remember(const StateVisitor& keep, int version) {
    std::vector<std::int64_t> counts{place.epochs,         place.position, place.iterations,
                                     evaluations,          skipped,        samples_used,
                                     stopped_early ? 1 : 0};
    std::array<Value, 2> losses{loss_sum, last_mean};
    constexpr std::size_t usual_counts = 7;
    if (loss_at_best) counts.push_back(1);
    keep(counts);
    if (counts.size() != usual_counts && counts.size() != usual_counts + 1) refuse_place(keep);
    keep(losses);
    place = {counts[0], counts[1], counts[2]};
    evaluations = counts[3];
    skipped = counts[4];
    samples_used = counts[5];
    stopped_early = counts[6] != 0;
    loss_sum = losses[0];
    last_mean = losses[1];
    if (version > 1) {
      keep(first_loss);
      keep(had_gradient);
      keep(moved);
      keep(active_epoch);
      keep(idle_updates);
    } else {
      had_gradient = moved = true;
    }
    if (counts.size() > usual_counts) keep(loss_at_best);
    for (const std::int64_t count : counts) require_count(keep, count);
    require_count(keep, idle_updates);
  }
};

}  // namespace descent::detail
