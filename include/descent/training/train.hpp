#pragma once

#include <type_traits>
#include <utility>

#include "descent/core/callback_list.hpp"
#include "descent/training/new_data.hpp"
#include "descent/training/sample_batches.hpp"
#include "descent/training/source_batches.hpp"
#include "descent/training/train_checkpoint.hpp"

namespace descent {
namespace detail {

template <Parameter V>
void check_options(const TrainOptions<V>& options) {
  at_least("train", "epochs", options.epochs, 0);
  at_least("train", "checkpoint_every", options.checkpoint_every, 0);
  checked("train", {"average", options.average, range::below_one});
  if (!has_operating_system && !options.checkpoint.empty()) {
    reject({"train: a checkpoint is named, but this system has no files"});
  }
  if (options.checkpoint_every > 0 && options.checkpoint.empty()) {
    reject(
        {"train: checkpoint_every is ", options.checkpoint_every, ", but no checkpoint is named"});
  }
}

/// B is the type of a batch.
template <Optimizer O, class F, class B>
using UpdateFor =
    std::conditional_t<SparseLoss<F, ParametersOf<O>, B>, SparseUpdate<O>, DenseUpdate<O>>;

/// `data` is the sample count or the source.
template <class Batches, Processes P, Optimizer O, class F, Parameter V, Like<V> X,
          TrainCallback<O>... Callbacks>
TrainResult<V> run_train(P&& processes, O& optimizer, F& loss, const X& start, auto& data,
                         const TrainOptions<V>& options, Callbacks&... each_callback) {
  using List = CallbackList<V, Callbacks...>;
  using Update = UpdateFor<O, F, typename Batches::Type>;
  TrainResult<V> result;
  processes.run([&] {
    check_options(options);
    require_given_rate("train", optimizer);
    Batches batches(data, options);
    List callbacks(processes.is_root(), each_callback...);
    V x = checked_start<V>(start);
    require_layout_of(options.layout, size_of(x));
    const Box<ScalarOf<V>> box = options.bounds.box_for(x);
    processes.start(x, List::template watches_epochs<O> || options.validation, optimizer, options,
                    batches, List::needs_loss_at_x);
    project_start(optimizer, box, x);
    const RunInfo run{.has_epochs = true,
                      .has_validation = bool(options.validation),
                      .follows_rate = follows_rate(optimizer)};
    callbacks.on_start(run);

    Trainer<O, Update, F, Batches, List, std::remove_reference_t<P>> trainer(
        processes, optimizer, loss, batches, callbacks, options, box, std::move(x));
    TrainCheckpoint checkpoint(trainer, data);
    if (!checkpoint.resume()) {
      trainer.restart_cumulative_l1();
    } else if (options.resume_on_new_data && trainer.state.place.epochs < options.epochs) {
      adapt_to_new_data(trainer, checkpoint, run, each_callback...);
    }
    result.resumed_iterations = trainer.state.place.iterations;
    on_exception(
        [&] {
          const Stop stop = trainer.run(checkpoint);
          result.stop = checkpoint.finish(processes.agree(stop).value_or(stop));
        },
        [&](const std::exception*) { checkpoint.save_if_due(); });

    trainer.finish(result.x);
    processes.broadcast(result.x);
    callbacks.on_end(result.stop);
    result.value = trainer.state.mean();
    result.epochs = trainer.state.place.epochs;
    result.iterations = trainer.state.place.iterations;
    result.evaluations = trainer.state.evaluations;
    result.skipped = trainer.state.skipped;
    result.failed = std::move(trainer.failed);
  });
  return result;
}

template <class S>
concept UncallableRemember =
    !Stateful<S> &&
    requires(std::remove_const_t<S>& object, StateVisitor& keep) { object.remember(keep); };

template <class C, class O>
concept UncallableOnEpoch = requires { &C::on_epoch; } && !HasOnEpoch<C, O>;

/// A `remember` that the checkpoint cannot call would be left out of it in silence.
template <class... Objects>
constexpr bool is_sound_state() {
  constexpr bool fits = (!UncallableRemember<Objects> && ...);
  static_assert(fits,
                "descent: write remember(const descent::StateVisitor& keep), and do not pass its "
                "object as const");
  return fits;
}

/// Gives one short error for each usual mistake in a call of `train`. B is the type of a batch.
template <class O, class F, class X, class B, class... Callbacks>
constexpr bool is_sound_training() {
  using V = ParametersOf<O>;
  using Plain = std::remove_cvref_t<O>;
  constexpr bool on_epoch_fits = (!UncallableOnEpoch<Callable<Callbacks>, Plain> && ...);
  static_assert(on_epoch_fits,
                "descent: write on_epoch(const descent::Epoch<V>& epoch), with or without a second "
                "argument auto& optimizer, and do not pass its object as const");
  constexpr bool are_callable = (TrainCallback<Callbacks, Plain> && ...);
  static_assert(are_callable || !on_epoch_fits,
                "descent: write a callback as f(const descent::Iterate<V>& at) or "
                "f(const descent::Epoch<V>& epoch), returning nothing or a descent::Control");
  constexpr bool callbacks_fit =
      on_epoch_fits && are_callable && is_sound_state<F, Callable<Callbacks>...>();
  if constexpr (SparseLoss<F, V, B>) {
    constexpr bool keeps_g = !std::invocable<F&, const V&, B&, SparseGradient<V>>;
    static_assert(keeps_g, "descent: the loss must take g by reference, or its gradient is lost");
    static_assert(
        BuiltInOptimizer<Plain>,
        "descent: a sparse loss needs one of the library's optimizers, or a RuleOptimizer");
    return callbacks_fit && keeps_g && BuiltInOptimizer<Plain> && is_sound_start<O, X>();
  } else {
    return callbacks_fit && is_sound_call<O, F, X, B>();
  }
}

}  // namespace detail

/// Runs through the samples 0 to `sample_count - 1` in batches, once an epoch, and steps after
/// each. A callback that takes an Iterate sees each update just before it is made; one that takes
/// an Epoch sees the end of each epoch.
template <Optimizer O, class F, class X = ParametersOf<O>, class... Callbacks>
TrainResult<ParametersOf<O>> train(O&& optimizer, F&& loss, const X& start, Index sample_count,
                                   const TrainOptions<ParametersOf<O>>& options = {},
                                   Callbacks&&... callbacks) {
  if constexpr (detail::is_sound_training<O, detail::Callable<F>, X, Batch, Callbacks...>()) {
    return detail::run_train<detail::SampleBatches<ParametersOf<O>>>(
        detail::Serial{}, optimizer, detail::unwrapped(loss), start, sample_count, options,
        detail::unwrapped(callbacks)...);
  } else {
    return {};
  }
}

/// The same on the batches that `source()` gives, as a std::optional of any type. An empty one
/// ends the epoch, and the next call begins another.
template <Optimizer O, class F, class X = ParametersOf<O>, class Source, class... Callbacks>
  requires BatchSource<detail::Callable<Source>>
TrainResult<ParametersOf<O>> train_on(O&& optimizer, F&& loss, const X& start, Source&& source,
                                      const TrainOptions<ParametersOf<O>>& options = {},
                                      Callbacks&&... callbacks) {
  using Batches = detail::SourceBatches<detail::Callable<Source>>;
  constexpr bool needs_all_samples = (detail::NeedsLossAtX<detail::Callable<Callbacks>> || ...);
  static_assert(!needs_all_samples,
                "descent: KeepBest needs the loss over all samples, which a source cannot give; "
                "use EarlyStopping with a validation loss");
  if constexpr (!needs_all_samples && detail::is_sound_state<detail::Callable<Source>>() &&
                detail::is_sound_training<O, detail::Callable<F>, X, typename Batches::Type&,
                                          Callbacks...>()) {
    return detail::run_train<Batches>(detail::Serial{}, optimizer, detail::unwrapped(loss), start,
                                      detail::unwrapped(source), options,
                                      detail::unwrapped(callbacks)...);
  } else {
    return {};
  }
}

}  // namespace descent
