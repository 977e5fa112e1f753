#pragma once

#include <cstdint>
#include <utility>

#include "descent/callbacks/keep_best.hpp"
#include "descent/support/setting.hpp"

namespace descent {

/// Stops when a validation loss has stopped improving, and holds the point where it was lowest.
/// `train` checks it after each epoch and ends on that point, with the state that the loss had
/// there; `minimize` checks it at each iterate.
template <Parameter V>
class EarlyStopping {
 public:
  struct Options {
    std::int64_t patience = 5;   ///< stop after this many checks in a row with no improvement
    double min_improvement = 0;  ///< a fall of no more than this does not count as one
  };

  /// Watches the `validation` in the options of `train`.
  EarlyStopping() = default;
  explicit EarlyStopping(Options options) : options_(options) {
    detail::at_least("EarlyStopping", "patience", options.patience, 1);
    detail::checked("EarlyStopping",
                    {"min_improvement", options.min_improvement, range::non_negative});
  }

  /// Evaluates a validation loss of its own.
  template <std::convertible_to<Validation<V>> F>
  explicit EarlyStopping(F validation) : EarlyStopping(std::move(validation), Options{}) {}
  EarlyStopping(Validation<V> validation, Options options) : EarlyStopping(options) {
    validation_ = std::move(validation);
    if (!validation_) detail::reject({"EarlyStopping: the validation function is empty"});
  }

  [[nodiscard]] bool empty() const { return best_.empty(); }
  [[nodiscard]] const V& x() const { return best_.x(); }
  [[nodiscard]] Wide<ScalarOf<V>> value() const { return best_.value(); }
  [[nodiscard]] std::int64_t iteration() const { return best_.iteration(); }

  void on_start(const RunInfo& run = {.has_validation = true}) {
    if (!validation_ && !run.has_validation) {
      detail::reject(
          {"EarlyStopping: give it a validation function, or set `validation` in the options of "
           "train"});
    }
    best_ = {};
    waited_ = 0;
  }
  Control operator()(const Iterate<V>& at) {
    return at.epoch == 0 ? check(at.x, validation_(at.x), at.iteration) : Control::proceed;
  }
  Control on_epoch(const Epoch<V>& epoch) {
    return check(
        epoch.x,
        validation_ ? validation_(epoch.x) : epoch.validation.value_or(detail::not_a_number()),
        epoch.iteration);
  }

  [[nodiscard]] Stop stop_reason() const {
    return finite_ ? Stop::early_stopping : Stop::non_finite;
  }

  [[nodiscard]] const V* best_point() const { return empty() ? nullptr : &x(); }

  void remember(const StateVisitor& keep) {
    keep.setting("EarlyStopping", detail::join({"patience ", options_.patience,
                                                ", min_improvement ", options_.min_improvement}));
    best_.remember(keep);
    keep(to_beat_);
    keep(waited_);
  }

 private:
  Control check(const V& point, Wide<ScalarOf<V>> loss, std::int64_t point_iteration) {
    finite_ = detail::is_finite(loss);
    if (!finite_) return Control::stop;
    const bool first = best_.empty();
    if (best_.offer(point, loss, point_iteration) && (first || loss < to_beat_)) {
      to_beat_ = loss - options_.min_improvement;
      waited_ = 0;
      return Control::proceed;
    }
    if (waited_ < options_.patience) ++waited_;
    return waited_ >= options_.patience ? Control::stop : Control::proceed;
  }

  Validation<V> validation_;
  Options options_;
  KeepBest<V> best_;
  Wide<ScalarOf<V>> to_beat_ = 0;
  std::int64_t waited_ = 0;
  bool finite_ = true;
};

}  // namespace descent
