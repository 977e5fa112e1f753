#pragma once

#include <cmath>
#include <optional>

#include "descent/core/parameters.hpp"
#include "descent/core/segment.hpp"
#include "descent/linear/passes.hpp"
#include "descent/support/function_ref.hpp"

namespace descent::detail {

/// The `l1` and `l2` of a run, for a callback that compares points.
template <Real T>
struct Penalties {
  /// A function, since an earlier callback may have replaced the optimizer.
  std::optional<FunctionRef<Segments<T>()>> segments{};

  [[nodiscard]] bool any() const { return segments && (*segments)().penalize(); }

  /// l1 |x|₁ + l2 |x|² / 2, over the entries that are not frozen.
  template <Parameter V>
  [[nodiscard]] Wide<T> at(const V& x) const {
    using W = Wide<T>;
    W sum = 0;
    if (!segments || !any()) return sum;
    Index i = 0;
    for (const Segment<T>& segment : (*segments)()) {
      for (; i < segment.end && i < size_of(x); ++i) {
        const W size = segment.frozen ? 0 : std::abs(data_of(x)[i]);
        sum += product<W>(size, product<W>(segment.l2 / 2, size) + segment.l1);
      }
    }
    return sum;
  }
};

}  // namespace descent::detail
