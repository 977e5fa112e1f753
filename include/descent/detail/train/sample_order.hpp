#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include "descent/detail/support/random.hpp"
#include "descent/detail/support/real.hpp"

namespace descent::detail {

/// Fills `order` with a permutation that depends on the seed and the epoch alone. Checkpoints
/// resume in the middle of an epoch, so the permutation is part of their format.
inline void shuffle_samples(std::span<Index> order, std::uint64_t seed, std::int64_t epoch) {
  SplitMix64 random(SplitMix64(seed).next() ^
                    SplitMix64(~static_cast<std::uint64_t>(epoch)).next());
  std::iota(order.begin(), order.end(), Index{0});
  for (std::size_t left = order.size(); left > 1; --left) {
    // The remainder's bias is at most left / 2^64.
    std::swap(order[left - 1], order[static_cast<std::size_t>(random.next() % left)]);
  }
}

}  // namespace descent::detail
