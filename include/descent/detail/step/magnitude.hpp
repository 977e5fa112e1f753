#pragma once

#include <algorithm>
#include <cmath>

#include "descent/detail/support/compiler.hpp"
#include "descent/detail/support/real.hpp"

namespace descent::detail {

/// The size of some entries. Parts are added in the order of their entries.
template <Real T>
struct Magnitude {
  T largest = 0;
  Index non_finite = -1;  ///< the first NaN or infinity
  Wide<T> squares = 0;    ///< may have overflowed or underflowed

  [[nodiscard]] bool finite() const { return non_finite < 0; }

  DESCENT_INLINE void include(Index index, const T& entry) {
    if (!is_finite(entry) && finite()) non_finite = index;
    largest = (std::max)(largest, std::abs(entry));
    squares += static_cast<Wide<T>>(entry) * static_cast<Wide<T>>(entry);
  }

  DESCENT_INLINE Magnitude& operator+=(const Magnitude& later) {
    largest = (std::max)(largest, later.largest);
    squares += later.squares;
    if (finite()) non_finite = later.non_finite;
    return *this;
  }
};

}  // namespace descent::detail
