#pragma once

#include <array>

#include "descent/linear/passes.hpp"

// Arithmetic on vectors in wide numbers, where a pass for each instruction set is not worth its
// compile time.

namespace descent::detail {

/// a'b. Entries where a is 0 count as 0, even if b is not finite there.
template <Real T>
DESCENT_NOINLINE Wide<T> dot(const T* a, const T* b, Index size) {
  using W = Wide<T>;
  using P = PortablePack<W>;
  constexpr std::size_t lanes = 8;  // partial sums, so that no addition waits for the one before
  constexpr std::size_t packs = lanes / P::width;
  const auto widened = [](const T* entries) DESCENT_INLINE_LAMBDA {
    std::array<W, std::size_t{P::width}> wide{};
    unrolled<P::width>(P::width,
                       [&](std::size_t k) DESCENT_INLINE_LAMBDA { wide[k] = entries[k]; });
    return P::load(wide.data());
  };
  W sum = 0;
  Index i = 0;
  if (size >= Index{lanes}) {
    auto sums = zeros<P>(std::make_index_sequence<packs>());
    for (; i + Index{lanes} <= size; i += Index{lanes}) {
      unrolled<packs>(packs, [&](std::size_t k) DESCENT_INLINE_LAMBDA {
        sums[k] += widened(a + i + (k * P::width)) * widened(b + i + (k * P::width));
      });
    }
    std::array<W, lanes> parts{};
    unrolled<packs>(
        packs, [&](std::size_t k) DESCENT_INLINE_LAMBDA { sums[k].store(&parts[k * P::width]); });
    for (const W part : parts) sum += part;
    if (!is_finite(sum)) sum = 0, i = 0;
  }
  for (; i < size; ++i) sum += a[i] == 0 ? 0 : product<W>(a[i], b[i]);
  return sum;
}

/// to += factor * from
template <Real T>
DESCENT_NOINLINE void add_multiple(T* to, Wide<T> factor, const T* from, Index size) {
  for (Index i = 0; i < size; ++i) to[i] += static_cast<T>(product<Wide<T>>(factor, from[i]));
}

}  // namespace descent::detail
