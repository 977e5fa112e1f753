#pragma once

#include <cstdint>

namespace descent::detail {

/// The generator of Steele, Lea and Flood (2014). The standard's distributions and shuffle differ
/// from one library to the next; this does not.
class SplitMix64 {
 public:
  explicit SplitMix64(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31U);
  }

  /// At least 0 and below 1.
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

  /// From 0.5 to 1.5 in size, with either sign: an entry of a vector that no variable is left out
  /// of.
  double near_unit() {
    const double draw = uniform() - 0.5;
    return draw + draw + (draw < 0 ? -0.5 : 0.5);
  }

 private:
  std::uint64_t state_;
};

}  // namespace descent::detail
