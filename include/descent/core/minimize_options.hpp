#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "descent/core/bounds.hpp"

namespace descent {

template <Parameter V>
struct MinimizeOptions {
  std::int64_t max_iterations = 10'000;
  std::int64_t max_evaluations = (std::numeric_limits<std::int64_t>::max)();
  /// On the largest gradient entry; 0 turns the test off. Unset, the test suits the scalar type and
  /// the scale of the objective.
  std::optional<double> gradient_tolerance{};
  Bounds<V> bounds{};
};

}  // namespace descent
