#pragma once

#include <algorithm>

#include "descent/linear/vectors.hpp"

namespace descent::detail {

/// One side of a box, borrowed: an array like x, or a scalar repeated over one cache line.
template <Real T>
struct Limit {
  const T* entries = nullptr;
  Index mask = 0;  ///< all ones for an array, 0 for a scalar

  DESCENT_INLINE T operator[](Index i) const { return entries[i & mask]; }

  template <class P>
  DESCENT_ALWAYS_INLINE P operator()(const At<P>& at) const {
    return P::load(entries + (at.index & mask), at.count);
  }
};

/// Bounds that have been checked against x. A default box has no limits and tests false.
template <Real T>
struct Box {
  Limit<T> lower{};
  Limit<T> upper{};

  DESCENT_ALWAYS_INLINE explicit operator bool() const { return lower.entries != nullptr; }

  /// The box of the entries from `index` on.
  [[nodiscard]] DESCENT_INLINE Box from(Index index) const {
    return {{lower.entries + (index & lower.mask), lower.mask},
            {upper.entries + (index & upper.mask), upper.mask}};
  }

  /// The limits of entry i, which are finite even where it has none.
  [[nodiscard]] T lowest(Index i) const {
    return *this ? (std::max)(lower[i], -largest_finite<T>) : -largest_finite<T>;
  }
  [[nodiscard]] T highest(Index i) const {
    return *this ? (std::min)(upper[i], largest_finite<T>) : largest_finite<T>;
  }

  [[nodiscard]] bool contains(Index i, T x) const { return x >= lowest(i) && x <= highest(i); }
  [[nodiscard]] bool touches(Index i, T x) const {
    return *this && (x <= lower[i] || x >= upper[i]);
  }

  /// Whether a step against g would push entry i through a bound that it touches.
  [[nodiscard]] bool blocks(Index i, T x, T g) const {
    return *this && (g > 0 ? x <= lower[i] : x >= upper[i]);
  }

  /// The nearest point inside.
  template <class P>
  [[nodiscard]] DESCENT_INLINE P project(const At<P>& at, const P& x) const {
    return *this ? clamp(x, lower(at), upper(at)) : x;
  }

  /// `move`, or 0 where it would push x through a bound that it touches.
  template <class P>
  [[nodiscard]] DESCENT_INLINE P feasible_move(const At<P>& at, const P& x, const P& move) const {
    if (!*this) return move;
    return select(move < 0, select(x > lower(at), move, 0), select(x < upper(at), move, 0));
  }

  /// g, or 0 where a step against it is blocked by a bound.
  template <class P>
  [[nodiscard]] DESCENT_INLINE P projected_gradient(const At<P>& at, const P& x, const P& g) const {
    if (!*this) return g;
    return select(g > 0, select(x > lower(at), g, 0), select(x < upper(at), g, 0));
  }
};

/// An infinite slope does no harm where a bound blocks it, as for sqrt(x) at 0, so it becomes 0.
template <Real T>
void zero_blocked_infinities(const Box<T>& box, const T* x, T* g, Index size) {
  if (!box || is_finite(dot(g, g, size))) return;
  for (Index i = 0; i < size; ++i) {
    if (!is_finite(g[i]) && !is_nan(g[i]) && box.blocks(i, x[i], g[i])) g[i] = 0;
  }
}

}  // namespace descent::detail
