#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "descent/core/state.hpp"

namespace descent::detail {

/// The mean of the iterates x₁ ... xₜ with weights in proportion to decay^(t - k).
///
/// An iterate is added during the step from it, after a batch was finite there. `write` includes
/// the current one. Under sparse steps an entry is updated only when it is about to change.
template <Parameter V>
class MovingAverage {
  using T = ScalarOf<V>;

 public:
  /// A decay of 0 turns it off.
  MovingAverage(double decay, const V& x, bool sparse)
      : decay_(decay),
        log_decay_(decay > 0 ? std::log(decay) : 0),
        mean_(decay > 0 ? copy_on_huge_pages(x) : blank<V>()),
        times_(decay > 0 ? static_cast<std::size_t>(sparse ? size_of(x) : 1) : 0) {}

  [[nodiscard]] bool is_on() const { return decay_ > 0; }
  T* data() { return is_on() ? data_of(mean_) : nullptr; }

  /// The weight with which a dense step adds iterate `now`.
  [[nodiscard]] T weight_at(std::int64_t now) const { return is_on() ? weight(times_[0], now) : 0; }
  void mark_added(std::int64_t now) {
    if (is_on()) times_[0] = now;
  }

  /// Adds some entries of iterate `now`, before a sparse step changes them.
  void add_entries(const V& x, Index begin, Index count, std::int64_t now) {
    blend(x, begin, count, now, mean_);
    std::fill_n(times_.begin() + begin, count, now);
  }

  /// The mean up to x, which is iterate `now`.
  void write(const V& x, std::int64_t now, V& point) const {
    resize_on_huge_pages(point, shape_as<V>(x));
    blend(x, 0, size_of(x), now, point);
  }

  void remember(const StateVisitor& keep) {
    if (!is_on()) return;
    const Shape shape = shape_as<V>(mean_);
    const std::size_t time_count = times_.size();
    keep(mean_);
    keep(times_);
    if (shape_as<V>(mean_) != shape || times_.size() != time_count) {
      keep.refuse("is for another training run: its average has another size");
    }
  }

 private:
  /// The share of an entry in the mean at `to`, if it has been the same since just after `from`.
  [[nodiscard]] T weight(std::int64_t from, std::int64_t to) const {
    if (to <= from) return 0;
    const auto total = [this](double steps) { return std::expm1(steps * log_decay_); };
    const auto last = static_cast<double>(to);
    return static_cast<T>(total(last - static_cast<double>(from)) / total(last));
  }

  void blend(const V& x, Index begin, Index count, std::int64_t now, V& to) const {
    const Index end = begin + count;
    const std::int64_t* const times = times_.data();
    const bool has_one_time = times_.size() == 1;
    for (Index i = begin; i < end;) {
      const std::int64_t time = times[has_one_time ? 0 : i];
      const T share = weight(time, now);
      Index last = has_one_time ? end : i + 1;
      while (last < end && times[last] == time) ++last;
      for (; i < last; ++i) {
        data_of(to)[i] = data_of(mean_)[i] + (share * (data_of(x)[i] - data_of(mean_)[i]));
      }
    }
  }

  double decay_;
  double log_decay_;
  V mean_;
  std::vector<std::int64_t> times_;  // the last iterate added: for all entries, or for each
};

}  // namespace descent::detail
