#pragma once

#include <Eigen/Core>
#include <array>
#include <cstddef>
#include <utility>

#include "descent/derivatives/autodiff/chain_rule.hpp"

namespace descent::detail::ad {

/// Forward mode: the derivatives of a number with respect to `Width` variables. They are held in
/// Eigen's packets, since compilers do not vectorize plain arrays across the guards.
template <Real T, std::size_t Width>
class Tangent {
  using Packet = typename Eigen::internal::find_best_packet<T, static_cast<int>(Width)>::type;
  static constexpr std::size_t lanes = Eigen::internal::unpacket_traits<Packet>::size;
  static constexpr std::size_t packet_count = (Width + lanes - 1) / lanes;

 public:
  using Scalar = T;
  static constexpr bool is_taped = false;
  static constexpr Index width = Width;

  /// The derivative of variable k, or of a constant if k is not below the width.
  DESCENT_INLINE static Tangent unit(Index k) {
    // Loads from a table of zeros around a one: storing a lane and loading the packet stalls.
    static constexpr auto table = [] {
      std::array<T, 2 * packet_count * lanes> entries{};
      entries[packet_count * lanes] = 1;
      return entries;
    }();
    const T* const window =
        table.data() +
        (k >= 0 && k < width ? packet_count * lanes - static_cast<std::size_t>(k) : 0);
    return generate([&](std::size_t p) DESCENT_INLINE_LAMBDA {
      return Eigen::internal::ploadu<Packet>(window + (p * lanes));
    });
  }

  [[nodiscard]] DESCENT_INLINE std::array<T, packet_count * lanes> entries() const {
    std::array<T, packet_count * lanes> plain;
    DESCENT_UNROLL
    for (std::size_t p = 0; p < packet_count; ++p)
      Eigen::internal::pstoreu(&plain[p * lanes], packets_[p]);
    return plain;
  }

  [[nodiscard]] bool is_zero() const { return entries() == Tangent().entries(); }

  /// Times a partial derivative. `regular` promises that it is finite and not zero.
  [[nodiscard]] DESCENT_INLINE Tangent times(T partial, bool regular) const {
    namespace simd = Eigen::internal;
    const Packet factor = simd::pset1<Packet>(partial);
    if (regular) [[likely]] {
      return generate([&](std::size_t p)
                          DESCENT_INLINE_LAMBDA { return simd::pmul(factor, packets_[p]); });
    }
    if (is_plain_zero(partial)) return {};
    return generate([&](std::size_t p) DESCENT_INLINE_LAMBDA {
      const Packet zero = simd::pset1<Packet>(0);
      return simd::pselect(simd::pcmp_eq(packets_[p], zero), zero, simd::pmul(factor, packets_[p]));
    });
  }

  DESCENT_INLINE Tangent operator-() const {
    return generate([&](std::size_t p)
                        DESCENT_INLINE_LAMBDA { return Eigen::internal::pnegate(packets_[p]); });
  }
  DESCENT_INLINE Tangent operator+(const Tangent& other) const {
    return generate([&](std::size_t p) DESCENT_INLINE_LAMBDA {
      return Eigen::internal::padd(packets_[p], other.packets_[p]);
    });
  }
  DESCENT_INLINE Tangent operator-(const Tangent& other) const {
    return generate([&](std::size_t p) DESCENT_INLINE_LAMBDA {
      return Eigen::internal::psub(packets_[p], other.packets_[p]);
    });
  }

 private:
  template <class Make>
  DESCENT_INLINE static Tangent generate(const Make& make) {
    Tangent result;
    [&]<std::size_t... P>(std::index_sequence<P...>) DESCENT_INLINE_LAMBDA {
      ((result.packets_[P] = make(P)), ...);
    }(std::make_index_sequence<packet_count>());
    return result;
  }

  Packet packets_[packet_count]{};  // a template argument would lose its alignment attribute
};

}  // namespace descent::detail::ad
