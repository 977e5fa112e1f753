#pragma once

#include <limits>

#include "descent/linear/passes.hpp"

// The diagonal D from which the inverse Hessian starts, and a running estimate E of the Hessian's
// diagonal. E takes the diagonal of its own BFGS update at every step (Gilbert and Lemaréchal,
// 1989). D is only rescaled, because a D that keeps changing spoils conjugacy, until E fits a new
// pair better and takes its place. So badly scaled problems gain and the others lose nothing.

namespace descent::detail {

/// Keeps an entry of either diagonal positive, with a finite inverse.
template <class P>
DESCENT_INLINE P invertible(const P& entry) {
  using T = typename P::Scalar;
  return clamp(entry, smallest_normal<T>, 1 / smallest_normal<T>);
}

/// What one pair (s, y) does to D and E.
template <Real T>
class DiagonalUpdate {
 public:
  DESCENT_INLINE DiagonalUpdate(T sy, T y_d_y, T s_over_d, T y_over_e, T s_e_s)
      : per_sy_(1 / sy), per_s_e_s_(1 / s_e_s), d_scale_(sy / y_d_y), e_scale_(y_over_e * per_sy_) {
    // Each misfit is 1 if the diagonal maps y to a multiple of s, and larger otherwise.
    const T d_misfit = product(y_d_y * per_sy_, s_over_d * per_sy_);
    const T e_misfit = product(e_scale_, s_e_s * per_sy_);
    adopt_ = d_misfit > better_fit * e_misfit;
    usable_ =
        is_finite(sy + d_misfit + e_misfit + d_scale_ + per_s_e_s_) && sy > smallest_normal<T>;
  }

  /// Whether the pair's curvature is positive, and within the range of T.
  [[nodiscard]] bool is_usable() const { return usable_; }

  /// Whether D is replaced, and not just rescaled.
  [[nodiscard]] bool replaces_d() const { return adopt_; }

  template <class P>
  DESCENT_INLINE void apply(const At<P>& at, const P& s, const P& y, T* d, T* e) const {
    const P scaled = at(e) * e_scale_;
    const P kept = maximum(1 - (at(e) * s * s * per_s_e_s_), std::numeric_limits<T>::epsilon());
    at.set(d, invertible(adopt_ ? 1 / invertible(scaled) : at(d) * d_scale_));
    at.set(e, invertible((scaled * kept) + (y * per_sy_ * y)));
  }

 private:
  /// Any factor from 1 to 2 does as well on the corpus; the largest changes D least often.
  static constexpr T better_fit = 2;

  T per_sy_;
  T per_s_e_s_;
  T d_scale_;
  T e_scale_;
  bool adopt_;
  bool usable_;
};

}  // namespace descent::detail
