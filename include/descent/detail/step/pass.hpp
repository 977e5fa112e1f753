#pragma once

#include <algorithm>
#include <array>

#include "descent/detail/step/scan.hpp"
#include "descent/detail/step/sweep.hpp"

namespace descent::detail {

inline constexpr Index most_slots = 6;

/// One step's kernel, ready to run over any range of x with a gradient from any source.
template <Extent E, Real T>
struct Pass {
  Kernel<T> kernel;
  const View<T>& x;
  Slots<T> arrays;
  Segments<T> segments;
  Clipping<T> clipping;
  double rate;

  template <Source<T> G>
  DESCENT_INLINE void apply(const G& g, Index begin, Index end) const {
    const View<const T>* gs = in_place<T>(g);
    if (x.direct() && gs != nullptr) {
      run(begin, end, x, *gs, arrays.from(begin));
    } else {
      stage(g, begin, end, false);
    }
  }

  /// Takes the step on copies, to see whether it overflows; this works for any rule. Gives the
  /// largest entry of the new state, and the first non-finite one there or in x.
  template <Source<T> G>
  [[nodiscard]] Magnitude<T> rehearse(const G& g, Index begin, Index end) const {
    return stage(g, begin, end, true);
  }

 private:
  static constexpr Index stage_size = E == Extent::few ? few_entries : 2048 / sizeof(T);

  DESCENT_INLINE void run(Index begin, Index end, const View<T>& xs, const View<const T>& gs,
                          const Slots<T>& state) const {
    kernel(
        {begin, end, xs, gs, {state.data, state.stride}, segments.holding(begin), clipping, rate});
  }

  /// Steps piece by piece, on copies of what is not direct. A rehearsal copies all and keeps
  /// nothing.
  template <Source<T> G>
  DESCENT_NOINLINE Magnitude<T> stage(const G& g, Index begin, Index end, bool rehearsal) const {
    alignas(64) std::array<T, (2 + most_slots) * stage_size> buffer;
    T* const xs = buffer.data() + stage_size;
    const Slots<T> copies{xs + stage_size, stage_size, rehearsal ? arrays.count : 0};
    Magnitude<T> outcome;
    for (; begin < end; begin += stage_size) {
      const Index count = (std::min)(end - begin, stage_size);
      const bool copies_x = rehearsal || !x.direct();
      const View<T> copy{.data = xs, .origin = begin};
      if (copies_x) x.read(begin, count, xs);
      for (Index k = 0; k < copies.count; ++k) std::copy_n(arrays[k] + begin, count, copies[k]);
      run(begin, begin + count, copies_x ? copy : x,
          Window<T>(g, begin, count, buffer.data()).view(),
          rehearsal ? copies : arrays.from(begin));
      if (copies_x && !rehearsal) x.write(begin, count, xs);
      for (Index k = 0; rehearsal && k <= copies.count; ++k) {
        const View<const T> entries{.data = xs + (k * stage_size), .origin = begin};
        const Magnitude<T> size = scan<E>(entries, segments, begin, begin + count);
        outcome += k == 0 ? Magnitude<T>{.non_finite = size.non_finite} : size;
      }
    }
    return outcome;
  }
};

}  // namespace descent::detail
