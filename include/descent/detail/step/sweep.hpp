#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <utility>

#include "descent/detail/simd/instruction_set.hpp"
#include "descent/detail/step/segment.hpp"
#include "descent/detail/step/view.hpp"
#include "descent/detail/support/function_ref.hpp"

// The one loop: every step of every rule goes through `update_pack`.

namespace descent::detail {

/// The state of a rule: `count` arrays, each with one number for every entry of x.
template <Real T>
struct Slots {
  T* data = nullptr;
  Index stride = 0;
  Index count = 0;

  T* operator[](Index slot) const { return data + (slot * stride); }
  [[nodiscard]] Slots from(Index index) const {
    return {count == 0 ? data : data + index, stride, count};
  }
};

/// The gradient is multiplied by two factors, since their product may underflow, then limited.
template <Real T>
struct Clipping {
  T coarse = 1;
  T fine = 1;
  T limit = largest_finite<T>;
  bool scales = false;
  bool limits = false;
};

template <Real T>
inline constexpr Clipping<T> no_clipping{};

/// What happens to a segment around the rule, in this step.
template <Real T>
struct Treatment {
  Clipping<T> clipping{};
  T l2 = 0;
  T kept = 1;
  T rate_scale = 1;
  // Which of those have an effect. Branches that always go one way cost less than the arithmetic.
  bool has_l2 = false;
  bool shapes_gradient = false;
  bool shapes_step = false;
};

/// Entries `begin` to `end` of two direct views. The slots and the segment are at `begin`.
template <Real T>
struct Stretch {
  Index begin;
  Index end;
  const View<T>& x;
  const View<const T>& g;
  Slots<T> arrays;
  const Segment<T>* segment;
  const Clipping<T>& clipping;
  double rate;
};

/// A rule's update, prepared for one step.
template <Real T>
using Kernel = FunctionRef<void(const Stretch<T>&)>;

/// A run of adjacent entries of x, with their gradient and their state.
template <Real T>
struct Run {
  T* x;
  const T* g;
  Slots<T> arrays;
};

/// Updates `count` entries, at most a pack's worth, that start `at` entries into a run.
template <class P, Real T, std::size_t... Slot>
DESCENT_INLINE DESCENT_FLATTEN void update_pack(const auto& update, const Treatment<T>& treatment,
                                                const Run<T>& run, Index at, Index count,
                                                std::index_sequence<Slot...> /*all*/) {
  P x = P::load(run.x + at, count);
  P g = P::load(run.g + at, count);
  [[maybe_unused]] std::array<P, sizeof...(Slot)> state{P::load(run.arrays[Slot] + at, count)...};
  if (treatment.shapes_gradient) {
    const Clipping<T>& clip = treatment.clipping;
    if (clip.scales) g = g * clip.coarse * clip.fine;
    if (clip.limits) g = clamp(g, -clip.limit, clip.limit);
    if (treatment.has_l2) g += treatment.l2 * x;
  }
  if (treatment.shapes_step) x *= treatment.kept;
  P change = update(std::as_const(x), std::as_const(g), std::get<Slot>(state)...);
  if (treatment.shapes_step) change *= treatment.rate_scale;
  (x - change).store(run.x + at, count);
  // Decaying state would turn subnormal and slow every later step. Flushing it here, and not with
  // a processor flag, leaves the caller's floating-point mode alone.
  (select(abs(std::get<Slot>(state)) < smallest_normal<T>, 0, std::get<Slot>(state))
       .store(run.arrays[Slot] + at, count),
   ...);
}

template <class P, std::size_t SlotCount, Real T>
DESCENT_INLINE void update_run(const auto& update, const Treatment<T>& treatment, const Run<T>& run,
                               Index count) {
  constexpr std::make_index_sequence<SlotCount> all;
  // The tail goes first. Its pack reaches into the next run, whose loads would wait for its stores.
  const Index tail = count & (P::width - 1);
  if (tail > 0) update_pack<P>(update, treatment, run, count - tail, tail, all);
  for (Index at = 0; at < count - tail; at += P::width) {
    update_pack<P>(update, treatment, run, at, P::width, all);
  }
}

/// Runs `update` over a stretch. All that the loop reads is local, so no store to x can alias it.
template <class P, std::size_t SlotCount, class Update, Real T>
DESCENT_INLINE void sweep(const Update update, const Stretch<T>& stretch) {
  const Clipping<T> clipping = stretch.clipping;
  const Index end = stretch.end;
  Cursor<T> x = stretch.x.cursor(stretch.begin);
  Cursor<const T> g = stretch.g.cursor(stretch.begin);
  Slots<T> arrays{stretch.arrays.data, stretch.arrays.stride};
  const Segment<T>* segment = stretch.segment;
  for (Index index = stretch.begin; index < end;) {
    const Index count =
        (std::min)((std::min)(end, segment->end) - index, (std::min)(x.left_in_run, g.left_in_run));
    if (!segment->frozen) {
      const bool has_l2 = segment->l2 != 0;
      const Treatment<T> treatment{clipping,
                                   segment->l2,
                                   static_cast<T>(1 - (stretch.rate * segment->decay)),
                                   segment->rate_scale,
                                   has_l2,
                                   has_l2 || clipping.scales || clipping.limits,
                                   !segment->plain};
      update_run<P, SlotCount>(update, treatment, Run<T>{x.at, g.at, arrays}, count);
    }
    index += count;
    x.advance(count, index < end);
    g.advance(count, index < end);
    if constexpr (SlotCount > 0) arrays.data += count;
    if (index == segment->end) ++segment;
  }
}

/// `sweep`, compiled for each instruction set.
template <Extent E, std::size_t SlotCount, class Update>
struct Sweeper {
  Update update;

  template <Real T>
  DESCENT_INLINE void operator()(const Stretch<T>& stretch) const {
    dispatch<T, E>([&]<class P>() DESCENT_INLINE_LAMBDA { sweep<P, SlotCount>(update, stretch); });
  }
};

}  // namespace descent::detail
