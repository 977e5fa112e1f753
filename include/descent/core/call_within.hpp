#pragma once

#include "descent/core/bounds.hpp"

namespace descent::detail {

/// Calls an objective or a loss. One with a member `evaluate_within` is told the bounds. `rest` is
/// g, or a batch and g.
template <Parameter V, class F, class... Rest>
DESCENT_INLINE auto call_within(F& f, [[maybe_unused]] const Box<ScalarOf<V>>& box, const V& x,
                                Rest&... rest) {
  if constexpr (requires { f.evaluate_within(box, x, rest...); }) {
    if (box) return f.evaluate_within(box, x, rest...);
  }
  return f(x, rest...);
}

}  // namespace descent::detail
