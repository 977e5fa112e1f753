#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "descent/linear/passes.hpp"
#include "descent/support/precision.hpp"
#include "descent/support/random.hpp"

// Sums of the losses and gradients of batches, which stand for the data in a checkpoint. How they
// are formed is part of the format.

namespace descent::detail {

/// In the mean of a larger batch of floats, one sample could be lost in `rounding_error_of`.
inline constexpr Index largest_float_batch = 1024;

/// By how much a mean of this size may differ on another machine or number of ranks. Near 0 that
/// error is absolute, and goes by the `first` such mean of the run.
///
/// The relative part, ε^(2/3), must lie between the rounding of a mean of n terms, about √n ε, and
/// the share 1/n of one term. Those two meet at ε^(2/3) as n grows, so it serves the largest n.
template <Real T, Real Value>
Value rounding_error_of(Value mean, Value first) {
  return product(root_of_epsilon<T>(3) * root_of_epsilon<T>(3) * Value{1}, std::abs(mean)) +
         product(epsilon_of<T> * Value{1}, std::abs(first));
}

/// Of term `index` in a sum, so that changes in the terms neither vanish nor cancel.
inline double random_weight(std::int64_t index) {
  return SplitMix64(static_cast<std::uint64_t>(index)).near_unit();
}

/// A weighted sum of terms that have independent rounding errors.
class RoundedSum {
 public:
  void add(double weight, double term, double error) {
    value_ += product(weight, term);
    variance_ += product(weight * error, weight * error);
  }
  [[nodiscard]] double value() const { return value_; }
  [[nodiscard]] bool differs_from(double other) const {
    return std::abs(value_ - other) > std::sqrt(variance_);
  }

 private:
  double value_ = 0;
  double variance_ = 0;
};

/// A gradient's product with a random vector, and with itself.
struct Projection {
  double value = 0;
  double squared_norm = 0;
};

template <Real T>
class RandomDirection {
 public:
  explicit RandomDirection(Index size) : weights_(static_cast<std::size_t>(size)) {
    for (Index i = 0; i < size; ++i) weights_.data()[i] = static_cast<T>(random_weight(i));
  }

  /// Adds the gradient's entries from `first` on. One that is not finite counts as 0.
  DESCENT_NOINLINE void add_to(Projection& sums, Index first, Index count, const T* g) const {
    for (Index at = 0; at < count; at += longest_sum) {
      const T* const entries = g + at;
      const T* const weights = weights_.data() + first + at;
      const auto [value, squared_norm] =
          Passes<T, -1>((std::min)(count - at, longest_sum))
              .template reduce<2>([&](const auto& pack) DESCENT_INLINE_LAMBDA {
                const auto entry = select(abs(pack(entries)) < largest_finite<T>, pack(entries), 0);
                return std::array{entry * pack(weights), entry * entry};
              });
      if (!is_finite(squared_norm)) continue;
      sums.value += static_cast<double>(value);
      sums.squared_norm += static_cast<double>(squared_norm);
    }
  }

 private:
  /// So that a sum in T rounds by less than `rounding_error_of`, whatever the size of x.
  static constexpr Index longest_sum = largest_float_batch;

  std::vector<T> weights_;
};

}  // namespace descent::detail
