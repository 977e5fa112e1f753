#pragma once

#include "descent/detail/support/real.hpp"

namespace descent::detail {

/// Consecutive entries with the same options. A segment starts where the one before it ends.
template <Real T>
struct Segment {
  Index end = 0;
  T rate_scale = 1;
  T l2 = 0;
  double decay = 0;  ///< decoupled decay, times the rate scale
  bool frozen = false;
};

/// Segments in order. The last one has no end.
template <Real T>
struct Segments {
  const Segment<T>* first;
  Index count;

  [[nodiscard]] const Segment<T>* begin() const { return first; }
  [[nodiscard]] const Segment<T>* end() const { return first + count; }

  [[nodiscard]] const Segment<T>* holding(Index index) const {
    const Segment<T>* found = first;
    for (Index left = count; left > 1; left -= left / 2) {
      if (found[(left / 2) - 1].end <= index) found += left / 2;
    }
    return found;
  }
};

}  // namespace descent::detail
