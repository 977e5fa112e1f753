#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "descent/core/bounds.hpp"
#include "descent/core/callback_list.hpp"
#include "descent/core/serial.hpp"
#include "descent/io/state_snapshot.hpp"
#include "descent/training/dense_update.hpp"
#include "descent/training/options.hpp"
#include "descent/training/sparse_update.hpp"
#include "descent/training/train_state.hpp"

namespace descent::detail {

/// What the batches of one update add up to.
template <Real T>
struct BatchSum {
  Place end;        ///< after them
  Place last = {};  ///< of the last one
  bool ends_epoch = false;
  bool failed = false;  ///< the last one was not finite, and may not be skipped
  std::int64_t batches = 0;
  std::int64_t finite_batches = 0;
  Index samples = 0;  ///< in the finite ones
  Wide<T> loss_sum = 0;
  Wide<T> loss = 0;
  Magnitude<T> size{};  ///< of the gradient

  [[nodiscard]] bool is_usable() const { return samples > 0 && !failed; }
};

/// The one loop of `train` and `train_on`. Update is a DenseUpdate or a SparseUpdate, and Batches
/// are SampleBatches or SourceBatches.
template <Optimizer O, class Update, class F, class Batches, class Callbacks, Processes P>
struct Trainer {
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;

  Trainer(P& context, O& method, F& loss_function, Batches& source, Callbacks& callback_list,
          const TrainOptions<V>& train_options, const Box<T>& bounds, V start)
      : processes(context),
        optimizer(method),
        loss(loss_function),
        batches(source),
        callbacks(callback_list),
        options(train_options),
        box(bounds),
        x(std::move(start)) {}

  P& processes;
  O& optimizer;
  F& loss;
  Batches& batches;
  Callbacks& callbacks;
  const TrainOptions<V>& options;
  const Box<T> box;
  V x;

  Update update{optimizer, box, x, options.accumulate > 1};
  MovingAverage<V> average{options.average, x, Update::is_sparse};
  TrainState<Wide<T>> state{};
  bool x_is_checked = true;  ///< whether an update's batches were finite at x, or it is the start
  std::optional<V> fallback{};  ///< the last checked point, if it came from a checkpoint
  std::optional<FailedBatch> failed{};

  /// `checkpoint.request()` makes a checkpoint due. It is written in `checkpoint.confirm(sum)`,
  /// once the next batches have shown that x is good.
  Stop run(auto& checkpoint) {
    if (state.stopped_early) return Stop::early_stopping;
    while (state.place.epochs < options.epochs) {
      const BatchSum<T> sum = evaluate_batches(x, state.place);
      if (processes.interrupted()) return Stop::callback;  // the reason is agreed on later
      if (sum.failed) {
        state.evaluations += sum.batches;
        return fail(sum);
      }

      std::optional<Stop> stop;
      bool stepped = false;
      if (sum.samples > 0) {
        mark_checked();
        checkpoint.confirm(sum);
        refresh_frozen_entries();
        stop = show_iterate(sum);
        const Refusal refusal = update.step(x, sum.size, average, state.place.iterations,
                                            !batches.covers_all_samples(sum.samples));
        if (refusal && !options.skip_non_finite) {
          state.evaluations += sum.batches;
          return fail(sum, refusal);
        }
        stepped = !refusal;
      }
      record(sum, stepped);

      if (sum.ends_epoch) {
        if (state.place.position == 0) return Stop::out_of_data;
        if (state.samples_used == 0) return fail(sum);  // all were skipped
        checkpoint.cancel();  // the epoch's callbacks are about to change the state it would hold
        stop = finish_epoch(stop);
      }
      if (stop) return *stop;
      if (is_checkpoint_due(sum, stepped)) checkpoint.request();
    }
    return verdict();
  }

  /// Evaluates the batches of one update, from `place` on, and changes no count.
  DESCENT_INLINE BatchSum<T> evaluate_batches(V& point, const Place& place) {
    BatchSum<T> sum{place, last_batch_};
    while (sum.batches < options.accumulate && !sum.ends_epoch && !sum.failed) {
      const Place before = sum.end;
      auto batch = batches.draw(sum.end);
      sum.ends_epoch = !batch || batches.is_exhausted(sum.end);
      if (!batch) break;
      sum.last = last_batch_ = before;
      ++sum.batches;
      const Wide<T> value = evaluate(point, *batch, sum.samples == 0);
      const Magnitude<T> size = update.measure_batch(point);
      if (is_finite(value) && size.finite()) {
        include(sum, batches.weight_of(*batch), value, size);
      } else {
        sum.failed = !options.skip_non_finite || processes.interrupted();
      }
    }
    if (sum.finite_batches > 1) sum.size = update.measure_sum(point, sum.samples);
    return sum;
  }

  void mark_checked() {
    x_is_checked = true;
    fallback.reset();
  }

  /// The point before the last step, if x has not been checked.
  V last_good_point() { return x_is_checked ? x : fallback ? *fallback : update.previous(x); }

  /// The last step may be what made a batch non-finite, so x goes back to before it.
  DESCENT_COLD Stop fail(const BatchSum<T>& sum, Refusal refusal = {}) {
    if (!refusal) refusal = update.refusal_of_batch(x);
    failed = batches.describe(sum.last);
    failed->cause =
        refusal ? join({explain(refusal, update.plan())}) : "the loss is NaN or infinite";
    x = last_good_point();
    steps_undone_ = x_is_checked ? 0 : 1;
    return Stop::non_finite;
  }

  /// What validation sees: x with any penalty that it owes, or the average up to that.
  const V& weights() {
    const V* const averaged = average_at(x, state.place.iterations - steps_undone_);
    return averaged != nullptr ? *averaged : x;
  }

  const V& result_point() {
    const V* const best = callbacks.best_point();
    return best != nullptr ? *best : weights();
  }

  [[nodiscard]] bool is_finished() const {
    return state.stopped_early || state.place.epochs >= options.epochs;
  }

  /// The weights for this point, or null if they are the point itself.
  const V* average_at(const V& point, std::int64_t iteration) {
    // After a step was undone, a schedule-free average would still hold it.
    const bool asks_rule = !average.is_on() && iteration == state.place.iterations;
    const bool differs = asks_rule
                             ? write_average<Update::is_sparse>(optimizer, point, averaged_x_)
                             : write_settled<Update::is_sparse>(optimizer, point, averaged_x_);
    if (average.is_on()) {
      average.write(differs ? averaged_x_ : point, iteration, averaged_x_);
    } else if (!differs) {
      return nullptr;
    }
    project(box, averaged_x_);
    return &averaged_x_;
  }

  /// Gives the result, and leaves the optimizer and the loss as they belong with it.
  /// It comes after the last checkpoint, which holds the run as it would go on.
  void finish(V& result) {
    pay_penalty();
    restore_loss_at_best();
    const V& point = result_point();
    result = &point == &x ? std::move(x) : V(point);
    restart_averaging_rules();
  }

  void restore_loss_at_best() {
    if constexpr (Stateful<F>) {
      if (state.loss_at_best) state.loss_at_best->restore(loss);
    }
  }

  /// The sums of a cumulative l1 describe the data so far. On other data they would hold an entry
  /// at 0 for longer than all earlier runs took.
  void restart_cumulative_l1() {
    if constexpr (BuiltInOptimizer<O>) {
      if (update.plan().largest_l1() == 0) return;
      pay_penalty();
      for_each_engine([](auto& engine) {
        if (!engine.owes_penalty()) engine.penalty.restart();
      });
    }
  }

  /// 0 if that is unknown.
  [[nodiscard]] std::int64_t total_updates() const {
    const std::int64_t length = batches.updates_per_epoch();
    return length == 0 ? 0 : (std::min)(options.epochs, longest_run / length) * length;
  }

 private:
  /// The optimizer's own, and those of its parts.
  void for_each_engine(const auto& visit) {
    auto& whole = Access::engine(optimizer);
    if constexpr (requires { whole.parts; }) {
      if (whole.parts) {
        for (auto& part : *whole.parts) visit(part.engine);
      }
    }
    visit(whole);
  }

  /// The state of such a rule leads from x to its average, and the caller gets only the average.
  /// Applied to that, it would move each further run back, until the runs diverge. The count of
  /// steps stays, for the schedule.
  void restart_averaging_rules() {
    if constexpr (BuiltInOptimizer<O>) {
      for_each_engine([](auto& engine) {
        if (!engine.rule.traits().averages || engine.clock.steps == 0) return;
        if (engine.rule.traits().takes_sums) {  // these may refer to the start, which is kept
          std::fill_n(engine.state.arrays()[0], engine.state.size(), T{0});
        } else {
          engine.rule.reset();
          engine.state.clear();
        }
      });
    }
  }

  void pay_penalty() {
    if constexpr (Update::is_sparse) {
      if (auto& engine = Access::engine(optimizer); engine.owes_penalty()) {
        engine.pay_penalty(data_of(x), shape_as<V>(x));
        project(box, x);
      }
    }
  }

  /// A step never writes the frozen entries of its second buffer, and an epoch's callback may have
  /// assigned an optimizer that freezes more.
  void refresh_frozen_entries() {
    if (state.samples_used == 0 && update.plan().any_frozen()) update.start_from(x);
  }

  [[nodiscard]] bool is_checkpoint_due(const BatchSum<T>& sum, bool stepped) const {
    const std::int64_t every = options.checkpoint_every;
    return sum.ends_epoch || (stepped && every > 0 && state.place.iterations % every == 0);
  }

  /// For a run that has finished its epochs.
  [[nodiscard]] Stop verdict() const {
    return state.stalled() && size_of(x) > 0 && !is_held_by_l1() ? Stop::stalled : Stop::completed;
  }

  /// Whether x never moved because l1 outweighs every gradient at 0, which is then the optimum.
  [[nodiscard]] bool is_held_by_l1() const {
    if (state.moved || !state.had_gradient || state.active_epoch == 0) return false;
    bool any = false;
    bool all = true;
    update.plan().for_each_segment(0, size_of(x), [&](Index i, Index end, const auto& segment) {
      for (; i < end && !segment.frozen; ++i) {
        any = true;
        all = all && segment.l1 > 0 && data_of(x)[i] == 0;
      }
    });
    return any && all;
  }

  DESCENT_INLINE Wide<T> evaluate(V& point, auto& batch, bool first) {
    return evaluate_stoppable<Callbacks::may_stop, P>([&] {
      return processes.evaluate(point, [&] {
        return update.evaluate(point, first,
                               [&](auto& g) { return call_within(loss, box, point, batch, g); });
      });
    });
  }

  void include(BatchSum<T>& sum, Index samples, Wide<T> value, const Magnitude<T>& size) {
    sum.samples += samples;
    sum.loss_sum += value * static_cast<Wide<T>>(samples);
    if (++sum.finite_batches == 1) {
      sum.loss = value;
      sum.size = size;
    } else {
      update.accumulate(samples, sum.samples);
      sum.loss = sum.loss_sum / static_cast<Wide<T>>(sum.samples);
    }
  }

  const V& settled_x() {
    if (!write_settled<Update::is_sparse>(optimizer, x, averaged_x_)) return x;
    project(box, averaged_x_);
    return averaged_x_;
  }

  std::optional<Stop> show_iterate([[maybe_unused]] const BatchSum<T>& sum) {
    if constexpr (Callbacks::watches_iterates) {
      const auto norm = [this] { return update.euclidean_norm(x); };
      const auto segments = [this] { return update.plan().segments(); };
      const bool is_whole = batches.covers_all_samples(sum.samples);
      const V* settled = nullptr;
      const auto settle = [&]() -> const V& {
        if (settled == nullptr) settled = &settled_x();
        return *settled;
      };
      return update.with_dense_gradient(x, [&](const V& g) {
        // On all samples, the entries that owe a penalty are those that the loss does not touch.
        return callbacks.on_iterate({state.place.iterations,
                                     is_whole ? settle() : x,
                                     sum.loss,
                                     g,
                                     learning_rate_of(optimizer),
                                     sum.size.largest,
                                     total_updates(),
                                     state.place.epochs + 1,
                                     is_whole,
                                     norm,
                                     {segments},
                                     settle});
      });
    } else {
      return std::nullopt;
    }
  }

  DESCENT_INLINE void record(const BatchSum<T>& sum, bool stepped) {
    state.evaluations += sum.batches;
    state.place = sum.end;
    state.skipped += sum.batches - (stepped ? sum.finite_batches : 0);
    if (!stepped) return;
    x_is_checked = false;
    if (++state.place.iterations == 1) state.first_loss = sum.loss;
    state.samples_used += sum.samples;
    state.loss_sum += sum.loss_sum;
    const bool moved = update.moved(x);
    state.moved |= moved;
    state.had_gradient |= sum.size.largest > 0;
    state.idle_updates = !moved && learning_rate_of(optimizer) == 0 ? state.idle_updates + 1 : 0;
    if (state.idle_updates == 0) state.active_epoch = state.place.epochs + 1;
  }

  std::optional<Stop> finish_epoch(std::optional<Stop> stop) {
    state.finish_epoch();
    // Epoch callbacks may make collective calls of their own, so all must be known to reach them.
    if (processes.has_callbacks()) stop = processes.agree(stop);
    if (!Callbacks::template watches_epochs<O> && !options.validation) return stop;

    Epoch<V> epoch{state.place.epochs, state.place.iterations, weights(), state.last_mean,
                   learning_rate_of(optimizer)};
    const auto segments = [this] { return update.plan().segments(); };
    epoch.penalties.segments = segments;
    if (options.validation) epoch.validation = options.validation(epoch.x);
    if constexpr (Callbacks::needs_loss_at_x)
      epoch.loss_at_x = loss_over_all_samples(&epoch.x == &x ? x : averaged_x_);
    std::optional<Stop> verdict = callbacks.on_epoch(epoch, optimizer);
    if constexpr (Stateful<F>) {
      if (callbacks.best_iteration() == epoch.iteration) state.loss_at_best.emplace(loss);
    }
    if (epoch.validation && !is_finite(*epoch.validation)) verdict = Stop::non_finite;
    return prevailing(stop, verdict);
  }

  /// Unset if each update covers all samples already. The state of the loss is left as it was.
  std::optional<Wide<T>> loss_over_all_samples(V& point) {
    if (batches.updates_per_epoch() == 1 && options.sampling_weights.values().empty()) return {};
    Wide<T> sum = 0;
    Index samples = 0;
    restoring_state_of(loss, [&] {
      batches.for_all_samples(state.place, [&](const Batch& batch) {
        sum += evaluate(point, batch, true) * static_cast<Wide<T>>(batch.size());
        samples += std::ssize(batch);
      });
    });
    return sum / static_cast<Wide<T>>(samples);
  }

  V averaged_x_ = blank<V>();
  Place last_batch_;
  std::int64_t steps_undone_ = 0;
};

}  // namespace descent::detail
