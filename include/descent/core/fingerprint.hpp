#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "descent/core/parameters.hpp"
#include "descent/support/random.hpp"

namespace descent::detail {

/// A quick hash of `entries[0]` to `entries[size - 1]`, to tell whether two copies are the same.
template <class Entries, Real T = std::remove_cvref_t<decltype(std::declval<Entries>()[0])>>
std::uint32_t fingerprint(const Entries entries, Index size) {
  // A long double has padding, so it is hashed as the nearest double.
  using Hashed = std::conditional_t<std::same_as<T, float>, float, double>;
  const auto mix = [entries](std::uint64_t& lane, Index index) {
    const auto entry = static_cast<Hashed>(entries[index]);
    std::conditional_t<sizeof entry == 4, std::uint32_t, std::uint64_t> bits = 0;
    std::memcpy(&bits, &entry, sizeof bits);
    lane = std::rotl((lane + bits) * 0x9E3779B97F4A7C15, 29);
  };
  constexpr std::size_t lane_count = 8;  // independent, so that their products overlap in time
  std::array<std::uint64_t, lane_count> lanes{};
  Index i = 0;
  while (i + Index{lane_count} <= size) {
    DESCENT_UNROLL
    for (std::size_t k = 0; k < lane_count; ++k) mix(lanes[k], i++);
  }
  while (i < size) mix(lanes[0], i++);
  std::uint64_t hash = 0;
  for (const std::uint64_t lane : lanes) hash = SplitMix64(hash ^ lane).next();
  return static_cast<std::uint32_t>(hash);
}

template <Parameter V>
std::uint32_t fingerprint(const V& v) {
  return fingerprint(data_of(v), size_of(v));
}

}  // namespace descent::detail
