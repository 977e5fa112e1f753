#pragma once

#include <algorithm>
#include <vector>

#include "descent/core/segment.hpp"
#include "descent/linear/box.hpp"

namespace descent::detail {

/// The part of a box around x in which l1 |x|₁ is linear. An entry at 0 gets the side on which f
/// falls. So x minimizes f + l1 |x|₁ if it minimizes that smooth function within this box.
template <Real T>
class Orthant {
 public:
  /// Without l1 it is all of `bounds`, and allocates nothing.
  DESCENT_NOINLINE Orthant(const Segments<T>& segments, const Box<T>& bounds, const T* x,
                           const T* g, Index size)
      : box_(bounds) {
    if (std::none_of(segments.begin(), segments.end(), [](const auto& s) { return s.l1 > 0; })) {
      return;
    }
    entries_.resize(static_cast<std::size_t>(3 * size));
    choose(segments, bounds, x, g);
  }
  Orthant(const Orthant&) = delete;
  Orthant& operator=(const Orthant&) = delete;
  ~Orthant() = default;

  /// Becomes the orthant of another x, under the same segments.
  void choose(const Segments<T>& segments, const Box<T>& bounds, const T* x, const T* g) {
    const auto size = static_cast<Index>(entries_.size() / 3);
    T* const slopes = entries_.data();
    T* const lower = slopes + size;
    T* const upper = lower + size;
    const Segment<T>* segment = segments.begin();
    for (Index i = 0; i < size; ++i) {
      if (i == segment->end) ++segment;
      lower[i] = bounds ? bounds.lower[i] : -largest_finite<T>;
      upper[i] = bounds ? bounds.upper[i] : largest_finite<T>;
      if (segment->frozen || segment->l1 == 0) continue;
      const bool positive = x[i] != 0 ? x[i] > 0 : g[i] <= 0;
      slopes[i] = positive ? segment->l1 : -segment->l1;
      if (positive) lower[i] = (std::max)(lower[i], T{0});
      if (!positive) upper[i] = (std::min)(upper[i], T{0});
    }
    box_ = {{lower, ~Index{0}}, {upper, ~Index{0}}};
  }

  [[nodiscard]] const Box<T>& box() const { return box_; }

  /// For an x in the box: adds the gradient of l1 |x|₁ to g, and returns its value.
  Wide<T> add_penalty(const T* x, T* g) const {
    Wide<T> penalty = 0;
    for (std::size_t i = 0; i < entries_.size() / 3; ++i) {
      g[i] += entries_[i];
      penalty += product<Wide<T>>(entries_[i], x[i]);
    }
    return penalty;
  }

 private:
  Box<T> box_;
  std::vector<T> entries_;  // the slopes, the lower limits and the upper limits
};

}  // namespace descent::detail
