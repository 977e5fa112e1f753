#pragma once

#include "descent/solvers/lbfgs/inverse_hessian.hpp"

// The first step is -D g, with D in proportion to the square of each variable's unit. A unit shows
// twice: in |x|, and in the move that would change f by a typical |g x|. Either can be off by
// accident, so a variable gets a unit of its own only where both differ from the common one.

namespace descent::detail {

template <Real T, Index Size>
void restart_by_size(InverseHessian<T, Size>& hessian, const Box<T>& box,
                     const PointView<T>& point) {
  // No variable moves by more than this share of its size, so none reaches 0, where many models are
  // undefined or lose a term.
  constexpr auto first_move = static_cast<T>(0.6);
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
  // Among many variables accidents abound, but only units make |x| small where |g| is large.
  constexpr auto least_anticorrelation = static_cast<T>(1.5);  // independent sizes give 1
  constexpr T few = 24;
  const bool mixed =
      known && (count <= few || (sizes / count) * slopes > least_anticorrelation * changes);

  const auto unit = [&](const auto& at) DESCENT_INLINE_LAMBDA {
    const auto by_size = abs(at(point.x));
    const auto by_slope = quotient(decltype(by_size)(change), slope(at));
    if (!mixed) return decltype(by_size)(common);
    return clamp(common, minimum(by_size, by_slope), maximum(by_size, by_slope));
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
