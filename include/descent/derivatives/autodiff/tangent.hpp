#pragma once

#include <Eigen/Core>
#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "descent/derivatives/autodiff/chain_rule.hpp"
#include "descent/derivatives/autodiff/stamp.hpp"

namespace descent::detail::ad {

// Aligned packets would leave padding after the stamp. GCC then copies an active number through
// memory, which takes up to three times as long.
#pragma pack(push, 4)

/// Forward mode: the derivatives of a number with respect to `Width` variables. They are held in
/// Eigen's packets, since compilers do not vectorize plain arrays across the guards.
template <Real T, std::size_t Width>
class Tangent {
  using Packet = typename Eigen::internal::find_best_packet<T, static_cast<int>(Width)>::type;
  static constexpr std::size_t lanes = Eigen::internal::unpacket_traits<Packet>::size;
  static constexpr std::size_t packet_count = (Width + lanes - 1) / lanes;
  using StampField = std::make_unsigned_t<BitsOf<T>>;  // as wide as the value that follows it

 public:
  using Scalar = T;
  static constexpr bool is_taped = false;
  static constexpr Index width = Width;

  /// The derivative of variable k, or of a constant if k is not below the width.
  DESCENT_INLINE static Tangent unit(Index k, Stamp stamp) {
    // Loads from a table of zeros around a one: storing a lane and loading the packet stalls.
    static constexpr auto table = [] {
      std::array<T, 2 * packet_count * lanes> entries{};
      entries[packet_count * lanes] = 1;
      return entries;
    }();
    const T* const window =
        table.data() +
        (k >= 0 && k < width ? packet_count * lanes - static_cast<std::size_t>(k) : 0);
    return from(window, stamp);
  }

  /// From as many numbers as `entries` gives.
  DESCENT_INLINE static Tangent from(const T* numbers, Stamp stamp) {
    return generate(stamp, [&](std::size_t p) DESCENT_INLINE_LAMBDA {
      return Eigen::internal::ploadu<Packet>(numbers + (p * lanes));
    });
  }

  [[nodiscard]] DESCENT_INLINE std::array<T, packet_count * lanes> entries() const {
    std::array<T, packet_count * lanes> plain;
    DESCENT_UNROLL
    for (std::size_t p = 0; p < packet_count; ++p)
      Eigen::internal::pstoreu(&plain[p * lanes], packet(p));
    return plain;
  }

  [[nodiscard]] DESCENT_INLINE Stamp stamp() const { return static_cast<Stamp>(stamp_); }
  [[nodiscard]] bool is_zero() const { return entries() == Tangent().entries(); }
  [[nodiscard]] DESCENT_INLINE bool is_singular() const {
    Packet sum = packet(0);
    DESCENT_UNROLL
    for (std::size_t p = 1; p < packet_count; ++p) sum = Eigen::internal::padd(sum, packet(p));
    return !is_finite(Eigen::internal::predux(sum));
  }

  /// Times a partial derivative. `regular` promises that it is finite and not zero.
  [[nodiscard]] DESCENT_INLINE Tangent times(T partial, bool regular) const {
    namespace simd = Eigen::internal;
    const Packet factor = simd::pset1<Packet>(partial);
    if (regular) [[likely]] {
      return generate(stamp_, [&](std::size_t p)
                                  DESCENT_INLINE_LAMBDA { return simd::pmul(factor, packet(p)); });
    }
    if (is_plain_zero(partial)) {
      return generate(
          stamp_, [](std::size_t /*p*/) DESCENT_INLINE_LAMBDA { return simd::pset1<Packet>(0); });
    }
    return generate(stamp_, [&](std::size_t p) DESCENT_INLINE_LAMBDA {
      const Packet zero = simd::pset1<Packet>(0);
      return simd::pselect(simd::pcmp_eq(packet(p), zero), zero, simd::pmul(factor, packet(p)));
    });
  }

  /// A pole gives NaN, which tells it from an overflow.
  [[nodiscard]] DESCENT_INLINE Tangent times_infinite_slope(T partial, Slope slope) const {
    return times(slope == Slope::pole ? static_cast<T>(not_a_number()) : partial, false);
  }
  /// NaN for each entry that is not finite, except for the infinite ones of an infinite number.
  [[nodiscard]] DESCENT_INLINE Tangent times_zero_slope(bool at_infinity) const {
    namespace simd = Eigen::internal;
    if (!at_infinity) return times(0, true);
    return generate(stamp_, [&](std::size_t p) DESCENT_INLINE_LAMBDA {
      return simd::pselect(simd::pcmp_eq(packet(p), packet(p)), simd::pset1<Packet>(0), packet(p));
    });
  }

  DESCENT_INLINE Tangent operator-() const {
    return generate(stamp_, [&](std::size_t p) DESCENT_INLINE_LAMBDA {
      return Eigen::internal::pnegate(packet(p));
    });
  }
  DESCENT_INLINE Tangent operator+(const Tangent& other) const {
    return generate(stamp_ | other.stamp_, [&](std::size_t p) DESCENT_INLINE_LAMBDA {
      return Eigen::internal::padd(packet(p), other.packet(p));
    });
  }
  DESCENT_INLINE Tangent operator-(const Tangent& other) const {
    return generate(stamp_ | other.stamp_, [&](std::size_t p) DESCENT_INLINE_LAMBDA {
      return Eigen::internal::psub(packet(p), other.packet(p));
    });
  }

 private:
  [[nodiscard]] DESCENT_INLINE Packet packet(std::size_t p) const { return packets_[p]; }

  template <class Make>
  DESCENT_INLINE static Tangent generate(StampField stamp, const Make& make) {
    Tangent result;
    result.stamp_ = stamp;
    [&]<std::size_t... P>(std::index_sequence<P...>) DESCENT_INLINE_LAMBDA {
      ((result.packets_[P] = make(P)), ...);
    }(std::make_index_sequence<packet_count>());
    return result;
  }

  Packet packets_[packet_count]{};  // a template argument would lose its alignment attribute
  StampField stamp_ = 0;
};

#pragma pack(pop)

}  // namespace descent::detail::ad
