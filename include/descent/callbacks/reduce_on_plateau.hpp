#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "descent/core/callback.hpp"
#include "descent/step/optimizer.hpp"

namespace descent {

/// Scales the rate down when a loss has stopped falling, as PyTorch's ReduceLROnPlateau does. It
/// watches its own validation loss, else that of the run, else each epoch's mean training loss
/// with the penalty at its end, since that loss alone may have to rise.
template <Parameter V>
class ReduceOnPlateau {
 public:
  struct Options {
    double factor = 0.1;
    std::int64_t patience = 10;  ///< epochs with no improvement that are put up with
    double threshold = 1e-4;     ///< the relative fall that counts as an improvement
    double min_rate = 0;
    double epsilon = 1e-8;  ///< a change of the rate by no more than this is not made
  };

  ReduceOnPlateau() : ReduceOnPlateau(Options{}) {}
  explicit ReduceOnPlateau(Options options, Validation<V> validation = {})
      : options_(options), validation_(std::move(validation)) {
    detail::checked(name, {"factor", options.factor, range::inside_unit});
    detail::at_least(name, "patience", options.patience, 0);
    detail::checked(name, {"threshold", options.threshold, range::below_one});
    detail::checked(name, {"min_rate", options.min_rate, range::non_negative});
    detail::checked(name, {"epsilon", options.epsilon, range::non_negative});
  }

  void on_start(const RunInfo& run = {}) {
    if (!run.follows_rate) {
      detail::reject(
          {name, ": this optimizer chooses its own step sizes, so its rate has no effect"});
    }
    watches_validation_ = validation_ || run.has_validation;
    to_beat_ = detail::largest_finite<Value>;
    waited_ = 0;
  }

  static constexpr Stop stop_reason() { return Stop::non_finite; }

  Control on_epoch(const Epoch<V>& epoch, Optimizer auto& optimizer) {
    Value loss = validation_ ? validation_(epoch.x) : epoch.validation.value_or(epoch.value);
    if (!detail::is_finite(loss)) return Control::stop;
    const bool is_penalized = !validation_ && !epoch.validation && epoch.penalties.any();
    if (is_penalized) loss += epoch.penalties.at(epoch.x);
    if (std::exchange(is_penalized_, is_penalized) != is_penalized) {
      to_beat_ = detail::largest_finite<Value>;
    }
    if (loss < to_beat_) {
      to_beat_ = loss - (options_.threshold * std::abs(loss));
      waited_ = 0;
    } else if (waited_ < options_.patience) {
      ++waited_;
    } else {
      waited_ = 0;
      const double rate = optimizer.learning_rate();
      if (rate - (std::max)(rate * options_.factor, options_.min_rate) > options_.epsilon) {
        optimizer.scale_learning_rate((std::max)(options_.factor, options_.min_rate / rate));
      }
    }
    return Control::proceed;
  }

  void remember(const StateVisitor& keep) {
    keep.setting(
        name, detail::join({"factor ", options_.factor, ", patience ", options_.patience,
                            ", threshold ", options_.threshold, ", min_rate ", options_.min_rate}));
    keep.setting("ReduceOnPlateau watches",
                 watches_validation_ ? "a validation loss" : "the training loss");
    if (options_.epsilon != Options{}.epsilon)
      keep.setting("ReduceOnPlateau's epsilon", options_.epsilon);
    keep(to_beat_);
    // Release 0.2.0 left the penalty out of `to_beat_`. A negative count says that it is in.
    std::int64_t count = is_penalized_ ? -1 - waited_ : waited_;
    keep(count);
    is_penalized_ = count < 0;
    waited_ = is_penalized_ ? -1 - count : count;
  }

 private:
  using Value = Wide<ScalarOf<V>>;
  static constexpr const char* name = "ReduceOnPlateau";

  Options options_;
  Validation<V> validation_;
  Value to_beat_ = detail::largest_finite<Value>;
  std::int64_t waited_ = 0;
  bool watches_validation_ = false;
  bool is_penalized_ = false;  // whether `to_beat_` includes a penalty
};

}  // namespace descent
