#pragma once

#include <algorithm>
#include <array>

#include "descent/detail/step/magnitude.hpp"
#include "descent/detail/step/view.hpp"
#include "descent/detail/support/function_ref.hpp"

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
template <Real T>
DESCENT_NOINLINE Magnitude<T> sum_over_shares(Index size, int threads,
                                              FunctionRef<Magnitude<T>(Index, Index)> work) {
  constexpr Index most_shares = 64;
  const Index tiles = (size + tile_size<T> - 1) / tile_size<T>;
  const Index count = (std::min)(tiles, most_shares);
  std::array<Magnitude<T>, most_shares> parts;
  const auto run = [&](Index share) {
    parts.data()[share] = work(tiles * share / count * tile_size<T>,
                               (std::min)(size, tiles * (share + 1) / count * tile_size<T>));
  };
  if (has_openmp && threads > 1 && tiles >= tiles_worth_threads) {
#ifdef _OPENMP
#pragma omp parallel for schedule(static) num_threads((std::min)(threads, static_cast<int>(count)))
#endif
    for (Index share = 0; share < count; ++share) run(share);
  } else {
    for (Index share = 0; share < count; ++share) run(share);
  }
  Magnitude<T> total;
  for (Index share = 0; share < count; ++share) total += parts.data()[share];
  return total;
}

}  // namespace descent::detail
