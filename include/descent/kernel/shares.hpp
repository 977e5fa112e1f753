#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>

#include "descent/kernel/view.hpp"

namespace descent::detail {

#ifdef _OPENMP
inline constexpr bool has_openmp = true;
#else
inline constexpr bool has_openmp = false;
#endif

/// Below this many tiles, waking a second thread costs more than it saves.
inline constexpr Index tiles_worth_threads = 8;

/// Adds up `work(begin, end)` over shares of `size` entries. The shares and the order of the sum
/// depend on the size alone, so any number of threads gives the same bits.
template <Real T, std::invocable<Index, Index> F>
auto sum_over_shares(Index size, [[maybe_unused]] int threads, const F& work) {
  using Sum = std::invoke_result_t<F, Index, Index>;
  if (size <= tile_size<T>) return work(0, size);

  constexpr Index most_shares = 64;
  const Index tiles = (size + tile_size<T> - 1) / tile_size<T>;
  const Index count = (std::min)(tiles, most_shares);
  std::array<Sum, most_shares> parts;
  const auto run = [&](Index share) {
    parts.data()[share] = work(tiles * share / count * tile_size<T>,
                               (std::min)(size, tiles * (share + 1) / count * tile_size<T>));
  };
  if (threads > 1 && tiles >= tiles_worth_threads) {
#ifdef _OPENMP
#pragma omp parallel for schedule(static) num_threads(threads)
#endif
    for (Index share = 0; share < count; ++share) run(share);
  } else {
    for (Index share = 0; share < count; ++share) run(share);
  }
  Sum total{};
  for (Index share = 0; share < count; ++share) total += parts.data()[share];
  return total;
}

}  // namespace descent::detail
