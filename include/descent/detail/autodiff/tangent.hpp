#pragma once

#include <array>
#include <cstddef>

#include "descent/detail/autodiff/chain_rule.hpp"

namespace descent::detail::ad {

/// Forward mode: the derivatives of a number with respect to `Width` variables.
template <Real T, std::size_t Width>
struct Tangent {
  using Scalar = T;
  static constexpr bool is_taped = false;
  static constexpr Index width = Width;

  std::array<T, Width> entries{};

  [[nodiscard]] bool is_zero() const { return entries == std::array<T, Width>{}; }

  /// Times a partial derivative. `regular` promises that it is finite and not zero.
  [[nodiscard]] DESCENT_INLINE Tangent times(T partial, bool regular) const {
    if (regular) [[likely]] {
      return generate([&](std::size_t k) DESCENT_INLINE_LAMBDA { return partial * entries[k]; });
    }
    return generate([&](std::size_t k)
                        DESCENT_INLINE_LAMBDA { return chain(partial, entries[k]); });
  }

  DESCENT_INLINE Tangent operator-() const {
    return generate([&](std::size_t k) DESCENT_INLINE_LAMBDA { return -entries[k]; });
  }
  DESCENT_INLINE Tangent operator+(const Tangent& other) const {
    return generate([&](std::size_t k)
                        DESCENT_INLINE_LAMBDA { return entries[k] + other.entries[k]; });
  }

 private:
  template <class Entry>
  DESCENT_INLINE static Tangent generate(const Entry& entry) {
    Tangent result;
    DESCENT_UNROLL
    for (std::size_t k = 0; k < Width; ++k) result.entries[k] = entry(k);
    return result;
  }
};

}  // namespace descent::detail::ad
