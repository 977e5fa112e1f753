#pragma once

#include <algorithm>
#include <utility>

#include "descent/linear/box.hpp"
#include "descent/step/runs.hpp"
#include "descent/support/compiled.hpp"

// The read-only passes that come before a step: is the gradient finite, and how large is it?

namespace descent::detail {

/// What a scan finds. A maximum is NaN or infinite if any of its entries is.
template <Real T>
struct Magnitude {
  T largest = 0;        ///< max |g|
  T largest_x = 0;      ///< max |x|, if there is l2
  T residual = 0;       ///< max |g| with l2 and l1, without the entries that a bound blocks
  Wide<T> squares = 0;  ///< Σ g² without those entries, if asked for; it may have overflowed

  [[nodiscard]] DESCENT_INLINE bool finite() const { return is_finite(largest); }

  DESCENT_INLINE Magnitude& operator+=(const Magnitude& later) {
    largest = larger(largest, later.largest);
    largest_x = larger(largest_x, later.largest_x);
    residual = larger(residual, later.residual);
    squares += later.squares;
    return *this;
  }
};

/// Whether all entries have the same limits, so that the box serves a scattered run too.
template <Real T>
bool is_uniform(const Box<T>& box) {
  return box.lower.mask == 0 && box.upper.mask == 0;
}

/// max |entry| in each lane, where NaN counts as the largest.
template <class P, Real T>
DESCENT_INLINE P largest_in_lanes(const T* entries, Index count) {
  constexpr Index width = P::width;
  const auto at = [&](Index i) DESCENT_INLINE_LAMBDA { return abs(P::load(entries + i)); };
  if (count < width) return abs(P::load(entries, count));
  // Packs may overlap, so all but the first and the last are aligned. Four maxima hide the latency.
  // Backward, it starts where the last pass over g ended, and ends where the step starts.
  P a = at(0);
  P b = at(count - width);
  Index i = count - ((count - distance_to_alignment<P>(entries)) & (width - 1));
  if constexpr (width > 1) {
    P c;
    P d;
    for (; i >= 4 * width; i -= 4 * width) {
      a = larger(a, at(i - width));
      b = larger(b, at(i - (2 * width)));
      c = larger(c, at(i - (3 * width)));
      d = larger(d, at(i - (4 * width)));
    }
    b = larger(b, larger(c, d));
  }
  for (; i >= width; i -= width) a = larger(a, at(i - width));
  return larger(a, b);
}

/// Of `count` entries of g, and of any `more` runs. The usual single run thus stays in registers.
template <class P, Real T>
DESCENT_INLINE T largest_in_runs(const T* g, Index count, Runs<T> more) {
  P lanes;
  for (auto next = more.begin();; g = next->g, count = next->count, ++next) {
    lanes = larger(lanes, largest_in_lanes<P>(g, count));
    if (next == more.end()) return lanes.largest_lane();
  }
}

template <Real T>
T largest_in_packs(const T* g, Index count, Runs<T> more) {
  return dispatch<T>([=]<class P>()
                         DESCENT_INLINE_LAMBDA { return largest_in_runs<P>(g, count, more); });
}
DESCENT_COMPILED_FUNCTION(largest_in_packs);

/// max |g|.
template <Extent E, Real T>
DESCENT_INLINE Magnitude<T> scan_gradient(const T* g, Index count, Runs<T> more = {}) {
  T largest = 0;
  if (E == Extent::few || (count <= few_entries && more.empty())) {
    largest = largest_in_runs<Single<T>>(g, count, more);
  } else if constexpr (E == Extent::any) {
    largest = largest_in_packs(g, count, more);
  }
  return {.largest = largest, .residual = largest};
}

template <Extent E, Real T>
DESCENT_INLINE Magnitude<T> scan_gradient(Runs<T> runs) {
  return scan_gradient<E>(runs[0].g, runs[0].count, runs.subspan(1));
}

/// max |g|, and the maxima that depend on x.
template <Real T, Extent E = Extent::any>
Magnitude<T> scan_with_x(Runs<T> runs, const Box<T>& box) {
  return dispatch<T, E>([&]<class P>() DESCENT_INLINE_LAMBDA {
    P largest;
    P largest_x;
    P residual;
    for (const Run<T> run : runs) {
      const Box<T> limits = box.from(run.index);
      const T l2 = run.segment->l2;
      const T l1 = run.segment->l1;
      const unsigned operations = run.segment->operations;
      for_each_pack<P>(run.g, run.count, [&](const At<P>& at) DESCENT_INLINE_LAMBDA {
        const P x = at(run.x);
        P g = at(run.g);
        largest = larger(largest, abs(g));
        if ((operations & Operation::add_l2) != 0) {
          largest_x = larger(largest_x, abs(x));
          g += l2 * x;
        }
        if ((operations & Operation::add_l1) != 0) [[unlikely]]
          g = least_subgradient(x, g, l1);
        residual = larger(residual, abs(limits.projected_gradient(at, x, g)));
      });
    }
    return Magnitude<T>{largest.largest_lane(), largest_x.largest_lane(), residual.largest_lane()};
  });
}
DESCENT_COMPILED_FUNCTION(scan_with_x);

/// Below so many entries, the calls of `scan_with_x_near_largest` cost more than they save.
inline constexpr Index worth_scanning_in_parts = 512;

/// The same for a run without penalties. If no bound blocks the largest entry of g, that is the
/// residual too, so x is read only in the quarter or the tile that holds it.
template <Real T>
DESCENT_NOINLINE Magnitude<T> scan_with_x_near_largest(const Run<T>& run, const Box<T>& box) {
  const Index length = (std::min)((run.count + 3) / 4, tile_size<T>);
  T largest = 0;
  Run<T> holder = run.part(0, length);
  for (Index first = (run.count - 1) / length * length; first >= 0; first -= length) {
    const Run<T> part = run.part(first, length);
    const T found = largest_in_packs<T>(part.g, part.count, {});
    if (!is_finite(found)) return {.largest = found, .residual = found};
    if (found >= largest) largest = found, holder = part;
  }
  const Magnitude<T> size = scan_with_x<T>({&holder, 1}, box);
  return size.residual == largest ? size : scan_with_x<T>({&run, 1}, box);
}

/// Σ (g / unit)² entry by entry, without the entries that a bound blocks.
template <Real T>
DESCENT_NOINLINE Wide<T> sum_of_squares_in(T unit, Runs<T> runs, const Box<T>& box) {
  Wide<T> sum = 0;
  for (const Run<T>& run : runs) {
    for (Index i = 0; i < run.count; ++i) {
      if (box && box.blocks(run.index + i, run.x[i], run.g[i])) continue;
      const volatile T ratio = run.g[i] / unit;  // even -ffast-math must divide before squaring
      sum += product<Wide<T>>(ratio, ratio);
    }
  }
  return sum;
}

/// The same in packs, for a unit of 1. Every instruction set adds in the same order.
template <class P, Real T>
DESCENT_INLINE T sum_of_squares_in_packs(Runs<T> runs, const Box<T>& box) {
  constexpr Index lanes = 2 * line_size<T>;  // two of the widest registers hide the latency
  constexpr std::size_t packs = lanes / P::width;
  auto sums = zeros<P>(std::make_index_sequence<packs>());
  for (const Run<T>& run : runs) {
    const Box<T> limits = box.from(run.index);
    const auto add = [&](Index first, Index count) DESCENT_INLINE_LAMBDA {
      const auto used = static_cast<std::size_t>((count + P::width - 1) / P::width);
      unrolled<packs>(used, [&](std::size_t k) DESCENT_INLINE_LAMBDA {
        const Index offset = static_cast<Index>(k) * P::width;
        const At<P> at{first + offset, (std::min)(count - offset, Index{P::width})};
        const P g = limits ? limits.projected_gradient(at, at(run.x), at(run.g)) : at(run.g);
        sums[k] += g * g;
      });
    };
    Index first = 0;
    for (; first + lanes <= run.count; first += lanes) add(first, lanes);
    add(first, run.count - first);
  }
  for (std::size_t half = packs / 2; half > 0; half /= 2) {
    for (std::size_t k = 0; k < half; ++k) sums[k] += sums[k + half];
  }
  return sums[0].fold([](T& a, const T& b) DESCENT_INLINE_LAMBDA { a += b; });
}

/// In packs, unless the entries are few or their sum overflows.
template <Real T, Extent E = Extent::any>
Wide<T> sum_of_squares(Runs<T> runs, const Box<T>& box) {
  if constexpr (E == Extent::any) {
    if (runs.size() > 1 || runs[0].count > few_entries) {
      const T sum = dispatch<T>([&]<class P>() DESCENT_INLINE_LAMBDA {
        return sum_of_squares_in_packs<P, T>(runs, box);
      });
      if (is_finite(sum)) return sum;
    }
  }
  return sum_of_squares_in(T{1}, runs, box);
}
DESCENT_COMPILED_FUNCTION(sum_of_squares);

}  // namespace descent::detail
