#pragma once

#include "descent/detail/support/compiler.hpp"
#include "descent/detail/support/real.hpp"

namespace descent::detail {

/// Gives each variable the size against which its moves are measured.
template <Real T>
struct Ruler {
  T floor = 1;  ///< the size of a variable that is 0
  T grain = 1;  ///< the share of |x| that counts beyond 1

  /// A large x may be mostly offset, like a date, and then says nothing of how far is far.
  template <class P>
  [[nodiscard]] DESCENT_INLINE P magnitude(const P& x) const {
    return minimum(abs(x), 1 + (grain * abs(x)));
  }
};

/// How near the minimum must be, relative to the size of each variable.
template <Real T>
struct Nearness {
  T tolerance;
  Ruler<T> ruler;
  T rise;  ///< a move that raises the objective by this much is long, even if below the floor

  /// The length of a probe: well beyond the tolerance, so that a kink is not taken for a minimum.
  [[nodiscard]] T span() const { return 16 * tolerance; }

  template <class P>
  [[nodiscard]] DESCENT_INLINE P size(const P& x, const P& inverse_curvature) const {
    return ruler.magnitude(x) + minimum(sqrt(inverse_curvature * rise), ruler.floor);
  }
};

}  // namespace descent::detail
