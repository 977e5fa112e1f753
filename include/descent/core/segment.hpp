#pragma once

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

/// What can happen to an entry around the rule, as bits, in the order in which it does.
struct Operation {
  static constexpr unsigned scale_gradient = 1U << 0U;
  static constexpr unsigned limit_gradient = 1U << 1U;
  static constexpr unsigned add_l2 = 1U << 2U;
  static constexpr unsigned add_l1 = 1U << 3U;  ///< after the rule, it also stops x at 0
  static constexpr unsigned scale_x = 1U << 4U;
  static constexpr unsigned before_rule =
      scale_gradient | limit_gradient | add_l2 | add_l1 | scale_x;
  static constexpr unsigned scale_step = 1U << 5U;
  static constexpr unsigned add_decay = 1U << 6U;
  static constexpr unsigned driver_work = 1U << 7U;
  static constexpr unsigned none = 0;
  static constexpr unsigned all = (2 * driver_work) - 1;
};

/// Consecutive entries with the same options. A segment starts where the one before it ends.
template <Real T>
struct Segment {
  Index end = 0;
  T rate_scale = 1;
  T l2 = 0;
  double decay = 0;  ///< decoupled decay, times the rate scale
  bool frozen = false;
  T l1 = 0;
  Index skipped = 0;  ///< how many earlier entries have no state, since another rule steps them
  unsigned operations = (l2 != 0 ? Operation::add_l2 : 0) | (l1 != 0 ? Operation::add_l1 : 0) |
                        (rate_scale != 1 ? Operation::scale_step : 0) |
                        (decay != 0 ? Operation::add_decay : 0);
};

/// The subgradient of f + l1 |x| that is nearest to 0, for a pack. It is 0 just at an optimum.
template <class P, Real T>
DESCENT_INLINE P least_subgradient(const P& x, const P& g, T l1) {
  return g - clamp(g, select(x < 0, l1, -l1), select(x > 0, -l1, l1));
}

/// The point nearest to `next` that has not passed 0 on its way from x. From 0 it may only go
/// against the least subgradient (Andrew and Gao, 2007).
template <class P>
DESCENT_INLINE P within_orthant(const P& x, const P& subgradient, const P& next) {
  const P side = select(abs(x) > 0, x, -subgradient);
  return select(side > 0, maximum(next, 0), select(side < 0, minimum(next, 0), 0));
}

/// Segments in order. The last one has no end.
template <Real T>
struct Segments {
  const Segment<T>* first;
  Index count;

  [[nodiscard]] const Segment<T>* begin() const { return first; }
  [[nodiscard]] const Segment<T>* end() const { return first + count; }

  /// The Operations of all of them.
  [[nodiscard]] unsigned operations() const {
    unsigned all = 0;
    for (const Segment<T>& segment : *this) all |= segment.operations;
    return all;
  }
  [[nodiscard]] bool penalize() const {
    return (operations() & (Operation::add_l1 | Operation::add_l2)) != 0;
  }

  [[nodiscard]] const Segment<T>* holding(Index index) const {
    const Segment<T>* found = first;
    for (Index left = count; left > 1; left -= left / 2) {
      if (found[(left / 2) - 1].end <= index) found += left / 2;
    }
    return found;
  }
};

}  // namespace descent::detail
