#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "descent/core/bounds.hpp"
#include "descent/core/plain_type.hpp"
#include "descent/support/random.hpp"
#include "descent/support/setting.hpp"

namespace descent {

/// `count` points spread over a finite box as a Latin hypercube: each variable's range is cut into
/// `count` equal parts, and one point falls in each. They depend on the seed alone.
template <class Lower, class Upper, Parameter V = detail::PlainOf<Lower>>
std::vector<V> starts_in_box(const Lower& lower, const Upper& upper, Index count,
                             std::uint64_t seed = 0) {
  using T = ScalarOf<V>;
  detail::at_least("starts_in_box", "count", count, 1);
  const V shape = detail::evaluated<V>(lower, "the lower bound");
  const Bounds<V> bounds(lower, upper);
  const detail::Box<T> box = bounds.box_for(shape);
  std::vector<V> starts(static_cast<std::size_t>(count), shape);
  const auto entry = [&](Index start, Index i) -> T& {
    return detail::data_of(starts.data()[start])[i];
  };
  detail::SplitMix64 random(seed);
  for (Index i = 0; i < detail::size_of(shape); ++i) {
    const T low = box.lower[i];
    const T high = box.upper[i];
    if (!detail::is_finite(low) || !detail::is_finite(high)) {
      detail::reject({"starts_in_box: the bounds at index ", i, " are ", low, " and ", high,
                      ", but must be finite"});
    }
    for (Index k = 0; k < count; ++k) {
      const auto part =
          static_cast<T>((static_cast<double>(k) + random.uniform()) / static_cast<double>(count));
      entry(k, i) = std::clamp(((1 - part) * low) + (part * high), low, high);
      std::swap(entry(k, i),
                entry(static_cast<Index>(random.uniform() * static_cast<double>(k + 1)), i));
    }
  }
  return starts;
}

}  // namespace descent
