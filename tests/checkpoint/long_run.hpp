// A training run that uses everything a checkpoint must hold. The version 1 fixture comes from it.
#pragma once

#include <filesystem>
#include <functional>

#include "training/fit.hpp"

namespace long_run {

using fit::Vector;
using Watcher = std::function<descent::Control(const descent::Iterate<Vector>&)>;

inline descent::Adam<Vector> optimizer() {
  return descent::Adam<Vector>({.learning_rate = descent::schedule::inverse_time(0.01, 0.001)},
                               {.decoupled_decay = 0.01, .clip_value = 1});
}

inline descent::TrainOptions<Vector> options(const std::filesystem::path& checkpoint) {
  return {.epochs = 50,
          .batch_size = 4,
          .seed = 3,
          .accumulate = 2,
          .checkpoint = checkpoint,
          .checkpoint_every = checkpoint.empty() ? 0 : 5,
          .bounds = {-5, 5}};
}

inline descent::Control go_on(const descent::Iterate<Vector>& /*at*/) {
  return descent::Control::proceed;
}

struct Outcome {
  descent::Adam<Vector> adam = optimizer();
  descent::TrainResult<Vector> result{};
};

inline Outcome train(const descent::TrainOptions<Vector>& settings,
                     const Watcher& watcher = go_on) {
  Outcome outcome;
  outcome.result = descent::train(
      outcome.adam, fit::loss, fit::start(), fit::sample_count, settings,
      descent::EarlyStopping<Vector>(fit::validation, {.patience = 5}),
      descent::ReduceOnPlateau<Vector>({.factor = 0.5, .patience = 1}, fit::validation), watcher);
  return outcome;
}

}  // namespace long_run
