#pragma once

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

/// What a scan finds. A maximum is NaN or infinite if any of its entries is.
template <Real T>
struct Magnitude {
  T largest = 0;        ///< max |g|
  T largest_x = 0;      ///< max |x|, if there is l2
  T residual = 0;       ///< max |g| with l2 and l1, without the entries that a bound blocks
  Wide<T> squares = 0;  ///< Σ g² without those entries, if asked for; it may have overflowed

  [[nodiscard]] DESCENT_INLINE bool finite() const { return is_finite(largest); }

  DESCENT_INLINE Magnitude& operator+=(const Magnitude& later) {
    largest = larger(largest, later.largest);
    largest_x = larger(largest_x, later.largest_x);
    residual = larger(residual, later.residual);
    squares += later.squares;
    return *this;
  }
};

}  // namespace descent::detail
