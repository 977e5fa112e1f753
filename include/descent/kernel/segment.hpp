#pragma once

#include <algorithm>
#include <span>

#include "descent/support/real.hpp"

namespace descent::detail {

/// Consecutive entries that are treated alike. A segment starts where the one before it ends.
template <Real T>
struct Segment {
  Index end = 0;
  T rate_scale = 1;
  T l2 = 0;
  double decay = 0;  ///< decoupled decay, times the rate scale
  bool frozen = false;
  bool plain = true;  ///< none of the above has an effect
};

template <Real T>
const Segment<T>* segment_of(std::span<const Segment<T>> segments, Index index) {
  return &*std::partition_point(
      segments.begin(), segments.end() - 1,
      [index](const Segment<T>& segment) { return segment.end <= index; });
}

}  // namespace descent::detail
