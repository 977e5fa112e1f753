#pragma once

#include <algorithm>

#include "descent/core/segment.hpp"
#include "descent/linear/box.hpp"

namespace descent::detail {

/// A point with the gradient and the value there, borrowed.
template <Real T>
struct PointView {
  const T* x;
  const T* g;
  Wide<T> value = 0;
};

/// Shows f + l2 |x|² / 2 + l1 |x|₁ as a smooth function within a box: the orthant of the iterate,
/// where |x|₁ is linear (Andrew and Gao, 2007). So an entry stops at 0 as on any bound. A frozen
/// entry gets a gradient of 0.
template <Real T>
class Regularizer {
 public:
  /// The columns of the workspace that it takes, at most.
  static constexpr Index columns = 5;

  static bool is_needed(const Segments<T>& segments) {
    bool any_frozen = false;
    for (const Segment<T>& segment : segments) any_frozen = any_frozen || segment.frozen;
    return any_frozen || segments.penalize();
  }

  Regularizer(Workspace& workspace, const Segments<T>& segments, const Box<T>& bounds, Index size)
      : segments_(segments),
        bounds_(bounds),
        size_(size),
        has_l1_((segments.operations() & Operation::add_l1) != 0),
        table_(workspace, size, has_l1_ ? columns : 2) {}

  /// Its limits change in place with every iterate.
  [[nodiscard]] Box<T> box() const {
    return has_l1_ ? Box<T>{{table_[lower], ~Index{0}}, {table_[upper], ~Index{0}}} : bounds_;
  }

  [[nodiscard]] bool is_frozen(Index i) const { return segments_.holding(i)->frozen; }

  /// Chooses the orthant, in which an entry at 0 gets the side on which f falls.
  PointView<T> at_iterate(const PointView<T>& point) {
    const Segment<T>* segment = segments_.begin();
    for (Index i = 0; has_l1_ && i < size_; ++i) {
      while (i == segment->end) ++segment;
      const T l1 = segment->frozen ? 0 : segment->l1;
      const bool positive = point.x[i] != 0 ? point.x[i] > 0 : point.g[i] <= 0;
      table_[l1_slope][i] = positive ? l1 : -l1;
      table_[lower][i] = (std::max)(bounds_.lowest(i), l1 > 0 && positive ? 0 : -largest_finite<T>);
      table_[upper][i] =
          (std::min)(bounds_.highest(i), l1 > 0 && !positive ? 0 : largest_finite<T>);
    }
    return add_to(point, table_[iterate_gradient]);
  }

  /// For a point in the box. The view is valid until the next one.
  PointView<T> at_trial(const PointView<T>& point) { return add_to(point, table_[trial_gradient]); }

 private:
  static constexpr Index iterate_gradient = 0;
  static constexpr Index trial_gradient = 1;
  static constexpr Index l1_slope = 2;
  static constexpr Index lower = 3;
  static constexpr Index upper = 4;

  DESCENT_NOINLINE PointView<T> add_to(const PointView<T>& point, T* g) const {
    Wide<T> penalty = 0;
    Index i = 0;
    for (const Segment<T>& segment : segments_) {
      for (; i < (std::min)(segment.end, size_); ++i) {
        const T l2_slope = product(segment.l2, point.x[i]);
        const T slope = has_l1_ ? table_[l1_slope][i] : 0;
        g[i] = segment.frozen ? 0 : point.g[i] + l2_slope + slope;
        if (!segment.frozen) penalty += product<Wide<T>>(slope + (l2_slope / 2), point.x[i]);
      }
    }
    return {point.x, g, point.value + penalty};
  }

  Segments<T> segments_;
  Box<T> bounds_;
  Index size_;
  bool has_l1_;
  Table<T> table_;
};

}  // namespace descent::detail
