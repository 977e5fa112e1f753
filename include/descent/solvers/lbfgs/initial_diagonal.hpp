#pragma once

#include "descent/core/evaluator.hpp"

// The first step is -D g, with D in proportion to the square of each variable's unit. A unit shows
// twice: in |x|, and in the move that would change f by a typical |g x|. Either can be off by
// accident, so a variable gets a unit of its own only where both differ from the common one.

namespace descent::detail {

/// Writes D.
template <Real T>
DESCENT_NOINLINE void initial_diagonal(const Box<T>& box, const PointView<T>& point, Index size,
                                       T* diagonal) {
  // No variable moves by more than this share of its size, so none reaches 0, where many models are
  // undefined or lose a term.
  constexpr auto first_move = static_cast<T>(0.6);
  const auto slope = [&](Index i) {
    return box.blocks(i, point.x[i], point.g[i]) ? 0 : std::abs(point.g[i]);
  };
  Wide<T> sizes = 0;
  Wide<T> slopes = 0;
  Wide<T> changes = 0;
  for (Index i = 0; i < size; ++i) {
    sizes += std::abs(point.x[i]);
    slopes += slope(i);
    changes += product(std::abs(point.x[i]), slope(i));
  }
  const auto count = static_cast<Wide<T>>(size);
  const auto change = static_cast<T>(changes / count);
  const auto mean = static_cast<T>(std::sqrt(sizes / count) * std::sqrt(changes / slopes));
  const bool known = is_finite(mean) && mean > smallest_normal<T>;  // a start at 0 shows no unit
  const T common = known ? mean : 1;
  // Among many variables some are off by accident, but only units make |x| small where |g| is
  // large.
  constexpr Wide<T> least_anticorrelation = 1.5;  // independent sizes give 1
  constexpr Index few = 24;
  const bool mixed =
      known && (size <= few || (sizes / count) * slopes > least_anticorrelation * changes);
  T largest = 0;
  for (Index i = 0; i < size; ++i) {
    const T by_size = mixed ? std::abs(point.x[i]) : common;
    const T by_slope = mixed ? change / (std::max)(slope(i), smallest_normal<T>) : common;
    const T unit = diagonal[i] =
        std::clamp(common, (std::min)(by_size, by_slope), (std::max)(by_size, by_slope));
    largest =
        (std::max)(largest, slope(i) * unit * (unit / (std::max)(unit, std::abs(point.x[i]))));
  }
  const T factor = first_move / largest;
  for (Index i = 0; i < size; ++i) diagonal[i] *= diagonal[i] * factor;
}

}  // namespace descent::detail
