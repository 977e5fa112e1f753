#pragma once

#include <concepts>
#include <optional>

#include "descent/callbacks/early_stopping.hpp"
#include "descent/callbacks/keep_best.hpp"
#include "descent/callbacks/reduce_on_plateau.hpp"
#include "descent/io/state_snapshot.hpp"

// A run that resumes on new data must not compare its losses with those of the old data.

namespace descent::detail {

template <class C, class V>
concept ComparesLosses =
    std::derived_from<C, EarlyStopping<V>> || std::derived_from<C, ReduceOnPlateau<V>> ||
    std::derived_from<C, KeepBest<V>>;

/// `stopping` with its best point validated again, and all its patience.
template <Parameter V>
EarlyStopping<V> revalidated(const EarlyStopping<V>& stopping, auto& trainer) {
  EarlyStopping<V> again = stopping;
  if (stopping.empty()) return again;
  Epoch<V> best{trainer.state.place.epochs, stopping.iteration(), stopping.x(), 0, 0};
  again.on_start();
  restoring_state_of(trainer.loss, [&] {
    trainer.restore_loss_at_best();
    if (trainer.options.validation) best.validation = trainer.options.validation(best.x);
    again.on_epoch(best);
  });
  return again;
}

/// Drops what a resumed run has concluded from its data, if the next batch or the validation loss
/// at the best point has changed. Otherwise the run goes on as it was.
template <class Trainer, class... Callbacks>
DESCENT_COLD void adapt_to_new_data(Trainer& trainer, auto& checkpoint, const RunInfo& run,
                                    Callbacks&... callbacks) {
  using V = typename Trainer::V;
  constexpr bool compares_losses = (ComparesLosses<Callbacks, V> || ...);
  if (!compares_losses && trainer.update.plan().largest_l1() == 0) return;
  bool is_new = checkpoint.next_batch_has_changed();
  if (is_new) trainer.restart_cumulative_l1();

  if constexpr (compares_losses) {
    const auto compare = [&]<class C>(const C& callback) {
      if constexpr (std::derived_from<C, EarlyStopping<V>>) {
        if (callback.empty()) return;
        const EarlyStopping<V> again = revalidated<V>(callback, trainer);
        is_new = is_new || again.empty() || !checkpoint.is_same(again.value(), callback.value());
      }
    };
    (compare(callbacks), ...);
    if (!trainer.processes.agree(is_new ? std::optional(Stop::callback) : std::nullopt)) return;

    const auto restart = [&]<class C>(C& callback) {
      if constexpr (std::derived_from<C, EarlyStopping<V>>) {
        static_cast<EarlyStopping<V>&>(callback) = revalidated<V>(callback, trainer);
      } else if constexpr (std::derived_from<C, ReduceOnPlateau<V>>) {
        static_cast<ReduceOnPlateau<V>&>(callback).on_start(run);
      } else if constexpr (std::derived_from<C, KeepBest<V>>) {
        static_cast<KeepBest<V>&>(callback) = {};
      }
    };
    (restart(callbacks), ...);
    trainer.state.stopped_early = false;
  }
}

}  // namespace descent::detail
