#pragma once

#include "descent/detail/lbfgs/inverse_hessian.hpp"

// The first step is -D g, with D in proportion to the square of each variable's unit. A unit shows
// twice: in |x|, and in the move that would change f by a typical |g x|. Either can be off by
// accident, so a variable gets a unit of its own only where both differ from the common one.

namespace descent::detail {

template <Real T, Index Size>
void restart_by_size(InverseHessian<T, Size>& hessian, const Box<T>& box,
                     const PointView<T>& point) {
  const T first_move = 0.25;  // of a variable's size, at most
  const T slack = 2;
  const Passes<T, Size>& passes = hessian.passes();
  const auto slope = [&](const auto& at) DESCENT_INLINE_LAMBDA {
    return abs(box.projected_gradient(at, at(point.x), at(point.g)));
  };
  const auto [sizes, slopes, changes] =
      passes.template reduce<3>([&](const auto& at) DESCENT_INLINE_LAMBDA {
        return std::array{abs(at(point.x)), slope(at), abs(at(point.x)) * slope(at)};
      });
  const auto count = static_cast<T>(passes.size());
  const T change = changes / count;
  const T mean = std::sqrt(sizes / count) * std::sqrt(changes / slopes);
  // A start at 0 shows no unit.
  const bool known = is_finite(mean) && mean > smallest_normal<T>;
  const T common = known ? mean : 1;

  const auto unit = [&](const auto& at) DESCENT_INLINE_LAMBDA {
    const auto by_size = abs(at(point.x));
    const auto by_slope = quotient(decltype(by_size)(change), slope(at));
    if (!known) return decltype(by_size)(1);
    return clamp(common, minimum(by_size, by_slope) / slack, maximum(by_size, by_slope) * slack);
  };
  const auto [largest] = passes.template reduce<1, 1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
    const auto u = unit(at);
    return std::array{slope(at) * u * (u / maximum(u, abs(at(point.x))))};
  });
  const T factor = first_move / largest;
  hessian.restart([&](const auto& at) DESCENT_INLINE_LAMBDA {
    const auto u = unit(at);
    return u * factor * u;
  });
}

}  // namespace descent::detail
