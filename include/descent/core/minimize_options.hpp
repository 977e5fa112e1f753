#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "descent/core/bounds.hpp"

namespace descent {
namespace detail {

inline constexpr std::int64_t default_max_iterations = 10'000;
inline constexpr std::int64_t no_limit = (std::numeric_limits<std::int64_t>::max)();

}  // namespace detail

template <Parameter V>
struct MinimizeOptions {
  std::int64_t max_iterations = detail::default_max_iterations;
  std::int64_t max_evaluations = detail::no_limit;
  /// On the largest gradient entry; 0 turns the test off. Unset, the test suits the scalar type and
  /// the scale of the objective.
  std::optional<double> gradient_tolerance{};
  Bounds<V> bounds{};
  /// The accuracy wanted in each variable, relative to its scale. Unset, it suits the scalar type.
  std::optional<double> x_tolerance{};
  Indices fixed{};  ///< the entries that keep their values from the start, in x's storage order
};

}  // namespace descent
