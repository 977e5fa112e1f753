#pragma once

#include "descent/linear/passes.hpp"

namespace descent::detail {

/// The columns of S and Y, from the oldest pair to the newest.
template <Real T>
struct Pairs {
  const T* steps;
  const T* changes;
  Index stride;
  const T* columns;  ///< the column of each pair, and then those that are vacant
  Index count;

  [[nodiscard]] DESCENT_INLINE Index slot(Index j) const { return static_cast<Index>(columns[j]); }
  [[nodiscard]] DESCENT_INLINE const T* s(Index j) const { return steps + (slot(j) * stride); }
  [[nodiscard]] DESCENT_INLINE const T* y(Index j) const { return changes + (slot(j) * stride); }
};

}  // namespace descent::detail
