#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "descent/callbacks/keep_best.hpp"
#include "descent/detail/support/description.hpp"
#include "descent/detail/support/setting.hpp"

namespace descent {

/// Stops when a validation loss has stopped improving, and holds the point where it was lowest.
/// `train` checks it after each epoch and ends on that point; `minimize` checks it at each iterate.
template <Parameter V>
class EarlyStopping {
 public:
  struct Options {
    std::int64_t patience = 5;   ///< stop after this many checks in a row with no improvement
    double min_improvement = 0;  ///< a fall of no more than this does not count as one
  };

  explicit EarlyStopping(Validation<V> validation) : EarlyStopping(std::move(validation), {}) {}
  EarlyStopping(Validation<V> validation, Options options)
      : validation_(std::move(validation)), options_(options) {
    if (!validation_) detail::reject({"EarlyStopping: the validation function is empty"});
    detail::at_least("EarlyStopping", "patience", options.patience, 1);
    detail::checked("EarlyStopping",
                    {"min_improvement", options.min_improvement, range::non_negative});
  }

  [[nodiscard]] bool empty() const { return best_.empty(); }
  [[nodiscard]] const V& x() const { return best_.x(); }
  [[nodiscard]] Wide<ScalarOf<V>> value() const { return best_.value(); }
  [[nodiscard]] std::int64_t iteration() const { return best_.iteration(); }

  void on_start() {
    best_ = {};
    waited_ = 0;
  }
  Control operator()(const Iterate<V>& at) {
    return at.epoch == 0 ? check(at.x, at.iteration) : Control::proceed;
  }
  Control on_epoch(const Epoch<V>& epoch) { return check(epoch.x, epoch.iteration); }

  [[nodiscard]] Stop stop_reason() const {
    return finite_ ? Stop::early_stopping : Stop::non_finite;
  }

  /// Puts the best point in place of the last one.
  void choose_result(V& last) const {
    if (!empty()) last = x();
  }

  void describe(detail::Description& description) const {
    description.add("EarlyStopping", {"patience ", options_.patience, ", min_improvement ",
                                      options_.min_improvement});
  }
  void remember(const std::invocable<V&> auto& keep) {
    best_.remember(keep);
    keep(to_beat_);
    keep(waited_);
  }

 private:
  Control check(const V& point, std::int64_t point_iteration) {
    const Wide<ScalarOf<V>> loss = validation_(point);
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
