#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "descent/core/evaluator.hpp"
#include "descent/solvers/orthant.hpp"

namespace descent::detail {

/// Shows f + l1 |x|₁ to L-BFGS as a smooth function with bounds: each iteration stays in the
/// orthant of its start (Andrew and Gao, 2007). So an entry stops at 0 as on any bound, and the
/// penalty drops out of the changes of the gradient.
template <Real T>
class L1Penalty {
 public:
  /// `weighted` is the first entries of x. With an l1 of 0 it tests false, and allocates nothing.
  L1Penalty(const Segment<T>& weighted, const Box<T>& bounds, const PointView<T>& start, Index size)
      : segments_{weighted, Segment<T>{.end = size}},
        bounds_(bounds),
        orthant_({segments_.data(), 2}, bounds, start.x, start.g, size),
        gradients_(weighted.l1 > 0 ? static_cast<std::size_t>(2 * size) : 0) {
    if (*this) here_ = penalized(start, gradients_.data());
  }

  explicit operator bool() const { return segments_[0].l1 > 0; }

  /// Its limits change in place with every `move_to`.
  [[nodiscard]] const Box<T>& box() const { return orthant_.box(); }

  /// The iterate, with the penalty.
  [[nodiscard]] const PointView<T>& here() const { return here_; }

  DESCENT_NOINLINE void move_to(const PointView<T>& iterate) {
    orthant_.choose({segments_.data(), 2}, bounds_, iterate.x, iterate.g);
    here_ = penalized(iterate, gradients_.data());
  }

  /// A point in the box, with the penalty. It is valid until the next one.
  PointView<T> trial(const PointView<T>& point) {
    return penalized(point, gradients_.data() + segments_[1].end);
  }

 private:
  DESCENT_NOINLINE PointView<T> penalized(const PointView<T>& point, T* g) const {
    std::copy_n(point.g, segments_[1].end, g);
    return {point.x, g, point.value + orthant_.add_penalty(point.x, g)};
  }

  std::array<Segment<T>, 2> segments_;
  Box<T> bounds_;
  Orthant<T> orthant_;
  std::vector<T> gradients_;  // at the iterate and at the trial point
  PointView<T> here_{};
};

}  // namespace descent::detail
