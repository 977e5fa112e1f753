#pragma once

#include <algorithm>
#include <array>
#include <concepts>

#include "descent/core/parameters.hpp"
#include "descent/linear/dispatch.hpp"
#include "descent/step/runs.hpp"
#include "descent/support/compiled.hpp"

namespace descent::detail {

#ifdef _OPENMP
inline constexpr bool has_openmp = true;
#else
inline constexpr bool has_openmp = false;
#endif

/// Below this many tiles, waking a second thread costs more than it saves.
inline constexpr Index tiles_worth_threads = 8;

/// Adds the entries of a gradient with indices from `begin` to `end` to a list.
template <Real T>
using GradientLister = FunctionRef<void(Index begin, Index end, RunList<T>&)>;

template <Real T>
class CumulativePenalty;
template <Real T>
struct PenaltyStep;

/// A pointer, so that a program without lazy steps or mini-batches does not compile the function.
template <Real T>
using PreparePenalty = void (*)(CumulativePenalty<T>&, const PenaltyStep<T>&);

template <Real T>
struct Operands;
template <Real T>
struct Traversal;
template <Real T>
struct KernelArguments;

/// Calls `visit` with the runs of the entries from `begin` to `end`, several at a time.
template <Real T>
void visit_runs(const Operands<T>& operands, const Traversal<T>& how, Index begin, Index end,
                FunctionRef<void(Runs<T>)> visit);

/// The x and g of one step, borrowed.
template <Real T>
struct Operands {
  View<T> x;
  Shape shape;
  const T* g = nullptr;                         ///< if all its entries are adjacent
  const GradientLister<T>* list = nullptr;      ///< otherwise
  bool lazy = false;                            ///< entries that are not listed are left alone
  PreparePenalty<T> prepare_penalty = nullptr;  ///< set if the penalty is cumulative
  /// Null if they are known to be one run that is not tiled, so that the program need not hold it.
  decltype(&visit_runs<T>) visit = &visit_runs<T>;
  /// `step_lazily`, if they are lazy. A pointer for the same reason.
  void (*step_lazily)(FunctionRef<void(Runs<T>, const KernelArguments<T>&)>, Runs<T>,
                      const KernelArguments<T>&) = nullptr;
};

/// How one phase of a step goes over its operands.
template <Real T>
struct Traversal {
  Segments<T> segments;
  int threads = 1;
  bool reads_x = true;
  bool writes_x = false;
  /// Sums tile by tile, or run by run if lazy, for the same bits on any number of threads.
  bool tiled = false;
  bool gathers = false;  ///< whether the runs of a lazy step may be scattered
};

template <Real T>
void visit_runs(const Operands<T>& operands, const Traversal<T>& how, Index begin, Index end,
                FunctionRef<void(Runs<T>)> visit) {
  const auto one_by_one = [visit](Runs<T> runs) {
    for (const Run<T>& run : runs) visit({&run, 1});
  };
  RunList<T> list(how.reads_x ? &operands.x : nullptr, how.writes_x, how.gathers && operands.lazy,
                  how.segments, how.tiled && operands.lazy ? one_by_one : visit);
  for (Index count = 0; begin < end; begin += count) {
    count = how.tiled && !operands.lazy ? (std::min)(end - begin, tile_size<T>) : end - begin;
    if (operands.list != nullptr) {
      (*operands.list)(begin, begin + count, list);
    } else {
      list.add(begin, count, operands.g + begin);
    }
    list.flush();
  }
}
DESCENT_COMPILED_FUNCTION(visit_runs);

/// Adds up `work(runs)` over the entries from `begin` to `end`.
template <Real T, class Sum>
Sum sum_over_range(const Operands<T>& operands, const Traversal<T>& how, Index begin, Index end,
                   FunctionRef<Sum(Runs<T>)> work) {
  Sum total{};
  operands.visit(operands, how, begin, end, [&](Runs<T> runs) { total += work(runs); });
  return total;
}

/// The same over all entries. The shares and the order of their sum depend on the size alone.
template <Real T, class Sum>
DESCENT_NOINLINE Sum sum_over_shares(const Operands<T>& operands, const Traversal<T>& how,
                                     FunctionRef<Sum(Runs<T>)> work) {
  constexpr Index most_shares = 64;
  const Index size = operands.shape.size();
  const Index tiles = (size + tile_size<T> - 1) / tile_size<T>;
  const Index count = (std::min)(tiles, most_shares);
  std::array<Sum, most_shares> parts;
  const auto run = [&](Index share) {
    parts.data()[share] =
        sum_over_range(operands, how, tiles * share / count * tile_size<T>,
                       (std::min)(size, tiles * (share + 1) / count * tile_size<T>), work);
  };
  if (has_openmp && how.threads > 1 && tiles >= tiles_worth_threads) {
#ifdef _OPENMP
    const int threads = (std::min)(how.threads, static_cast<int>(count));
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

/// Adds up `work(runs)` over all entries of the gradient that are not frozen.
template <Extent E, Real T, std::invocable<Runs<T>> Work,
          class Sum = std::invoke_result_t<Work, Runs<T>>>
DESCENT_INLINE Sum sum_over_runs(const Operands<T>& operands, const Traversal<T>& how,
                                 const Work& work) {
  const Index size = operands.shape.size();
  if constexpr (E == Extent::any && has_openmp) {
    if (size > tile_size<T> && !operands.lazy && how.threads > 1) {
      return sum_over_shares<T, Sum>(operands, how, work);
    }
  }
  if (operands.list != nullptr || !operands.x.contiguous() || how.segments.count > 1) [[unlikely]] {
    return sum_over_range<T, Sum>(operands, how, 0, size, work);
  }
  const Run<T> whole{0, size, operands.x.data, operands.g, how.segments.first, nullptr};
  return work({&whole, 1});
}

/// The same for a Traversal that may be `tiled`. One thread then sums in the order of several.
template <Extent E, Real T, std::invocable<Runs<T>> Work,
          class Sum = std::invoke_result_t<Work, Runs<T>>>
DESCENT_INLINE Sum sum_over_tiles(const Operands<T>& operands, const Traversal<T>& how,
                                  const Work& work) {
  if constexpr (E == Extent::any) {
    if (how.tiled && operands.shape.size() > tile_size<T> && !operands.lazy) {
      return sum_over_shares<T, Sum>(operands, how, work);
    }
  }
  return sum_over_runs<E>(operands, how, work);
}

}  // namespace descent::detail
