#pragma once

#include <cstdint>

#include "descent/core/callback.hpp"
#include "descent/core/state.hpp"

namespace descent {

/// Holds the point with the lowest value plus penalty that it has seen, over any number of runs.
/// The loss of one batch is not that of a point, so with batches it looks at the end of each epoch.
template <Parameter V>
class KeepBest {
 public:
  using Value = Wide<ScalarOf<V>>;

  static constexpr bool needs_loss_at_x = true;

  void operator()(const Iterate<V>& at) {
    if (at.covers_all_samples) offer(at.x, at.value, at.iteration, at.penalties);
  }
  void on_epoch(const Epoch<V>& epoch) {
    if (epoch.loss_at_x) offer(epoch.x, *epoch.loss_at_x, epoch.iteration, epoch.penalties);
  }

  /// Keeps the point if it is the best so far, and says whether it was.
  bool offer(const V& point, Value point_value, std::int64_t point_iteration,
             const detail::Penalties<ScalarOf<V>>& penalties = {}) {
    if (!detail::is_finite(point_value)) return false;
    if (!empty() && point_value + penalties.at(point) >= value_ + penalties.at(x_)) {
      return false;
    }
    detail::resize(x_, detail::shape_as<V>(point));
    x_ = point;
    value_ = point_value;
    iteration_ = point_iteration;
    return true;
  }

  [[nodiscard]] bool empty() const { return iteration_ < 0; }
  [[nodiscard]] const V& x() const { return require_point(), x_; }
  [[nodiscard]] Value value() const { return require_point(), value_; }
  [[nodiscard]] std::int64_t iteration() const { return require_point(), iteration_; }

  void remember(const StateVisitor& keep) {
    keep(iteration_);
    keep(value_);
    keep(x_);
  }

 private:
  void require_point() const {
    if (empty()) detail::reject({"no best point is held: no finite value has been seen"});
  }

  V x_ = detail::blank<V>();
  Value value_ = 0;
  std::int64_t iteration_ = -1;
};

}  // namespace descent
