#pragma once

#include <filesystem>
#include <istream>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>

#include "descent/checkpoint.hpp"
#include "descent/detail/train/trainer.hpp"

namespace descent {
namespace detail {

/// Calls `read` with the checkpoint at `path`, if there is one. In a team, only the leader needs to
/// see the file.
void read_if_present(Team auto& team, const std::filesystem::path& path,
                     const std::invocable<std::istream&> auto& read) {
  std::error_code error;
  const bool present = team.leads() && std::filesystem::status(path, error).type() !=
                                           std::filesystem::file_type::not_found;
  std::ifstream file;
  if (present) file = open_checkpoint(path);
  // Better to learn now than after the first epoch that the checkpoint cannot be written.
  if (team.leads() && !present) AtomicFile{path};
  team.share_file(present ? &file : nullptr, read);
}

template <Optimizer O, Parameter V, Loss<V> F, Like<V> X, TrainCallback<O>... Callbacks>
TrainResult<V> run_train(O& optimizer, F& loss, const X& start, Index sample_count,
                         const TrainOptions<V>& options, Callbacks&... callbacks) {
  TrainResult<V> result;
  auto&& team = team_of(loss);
  team.guard([&] {
    Audience<V, Callbacks...> audience(team.leads(), callbacks...);
    Trainer<O, F, Callbacks...> trainer(optimizer, loss, checked_start<V>(start), sample_count,
                                        options, audience);
    team.compare(trainer.x, optimizer, options, sample_count);
    team.share(trainer.x);
    audience.on_start();

    const std::filesystem::path& path = options.checkpoint;
    std::optional<TrainingRecord<V, Callbacks...>> record;
    const auto save = [&] {
      if (record && team.leads())
        save_file(path, optimizer, trainer.x, record->write(trainer.mark));
    };
    if (!path.empty()) {
      record.emplace(describe_training(options, sample_count, trainer.x), audience);
      read_if_present(team, path, [&](std::istream& file) {
        const Shape shape = shape_as<V>(trainer.x);
        Reader in(file, quoted(path));
        auto staged = Snapshot::read(in, optimizer, shape);
        in.require_end();
        trainer.mark = record->read(staged.training, quoted(path), shape, sample_count);
        Snapshot::apply(staged, optimizer);
        trainer.x = std::move(staged.x);
      });
    }

    const std::int64_t resumed = trainer.mark.iterations;
    team.open(trainer.x, false);
    const Stop stop = team.close(trainer.run(save));
    trainer.mark.stopped_early = stop == Stop::early_stopping ? 1 : 0;
    // After a non-finite batch the last checkpoint may be the only good point left.
    if (stop != Stop::non_finite) save();

    audience.each([&](const auto& callback) {
      if constexpr (requires { callback.choose_result(trainer.x); })
        callback.choose_result(trainer.x);
    });
    team.share(trainer.x);
    audience.on_end(stop);
    const auto& mark = trainer.mark;
    result = {std::move(trainer.x),
              mark.mean(),
              mark.epochs,
              mark.iterations,
              mark.evaluations,
              mark.skipped,
              stop,
              std::move(trainer.failed),
              resumed};
  });
  return result;
}

}  // namespace detail

/// Runs through the samples 0 to `sample_count - 1` in batches, once an epoch, and steps after
/// each. A callback that takes an Iterate sees each update just before it is made; one that takes
/// an Epoch sees the end of each epoch.
template <Optimizer O, class F, class X = ParametersOf<O>, class... Callbacks>
TrainResult<ParametersOf<O>> train(O&& optimizer, F&& loss, const X& start, Index sample_count,
                                   const TrainOptions<ParametersOf<O>>& options = {},
                                   Callbacks&&... callbacks) {
  constexpr bool callbacks_fit = (TrainCallback<Callbacks, std::remove_cvref_t<O>> && ...);
  static_assert(callbacks_fit,
                "descent: write a callback as f(const descent::Iterate<V>& at) or "
                "f(const descent::Epoch<V>& epoch), returning nothing or a descent::Control");
  if constexpr (detail::is_sound_call<O, detail::Callable<F>, X, Batch>() && callbacks_fit) {
    return detail::run_train(optimizer, detail::unwrapped(loss), start, sample_count, options,
                             detail::unwrapped(callbacks)...);
  } else {
    return {};
  }
}

}  // namespace descent
