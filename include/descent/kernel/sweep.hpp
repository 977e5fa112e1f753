#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <utility>

#include "descent/kernel/instruction_set.hpp"
#include "descent/kernel/segment.hpp"
#include "descent/kernel/view.hpp"
#include "descent/support/function_ref.hpp"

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
  bool active = false;
};

/// What happens to a segment around the rule, in this step.
template <Real T>
struct Treatment {
  bool active = false;
  Clipping<T> clipping{};
  T l2 = 0;
  T kept = 1;
  T rate_scale = 1;
};

/// Entries `begin` to `end`. The cursors, the slots and the segment are all at `begin`.
template <Real T>
struct Stretch {
  Index begin;
  Index end;
  Cursor<T> x;
  Cursor<const T> g;
  Slots<T> slots;
  const Segment<T>* segment;
  Clipping<T> clipping;
  double rate;
};

/// A rule's update, prepared for one step.
template <Real T>
using Kernel = FunctionRef<void(const Stretch<T>&)>;

/// Updates `count` adjacent entries, at most a pack's worth, starting `at` entries in.
template <class P, class Update, Real T, std::size_t... Slot>
DESCENT_INLINE DESCENT_FLATTEN void update_pack(const Update& update, const Treatment<T>& treatment,
                                                T* xs, const T* gs, const Slots<T>& slots, Index at,
                                                Index count, std::index_sequence<Slot...> /*all*/) {
  P x = P::load(xs + at, count);
  P g = P::load(gs + at, count);
  [[maybe_unused]] std::array<P, sizeof...(Slot)> state{P::load(slots[Slot] + at, count)...};
  if (treatment.active) {
    const Clipping<T>& clip = treatment.clipping;
    if (clip.active) g = clamp(g * clip.coarse * clip.fine, -clip.limit, clip.limit);
    g += treatment.l2 * x;
    x *= treatment.kept;
  }
  P change = update(std::as_const(x), std::as_const(g), std::get<Slot>(state)...);
  if (treatment.active) change *= treatment.rate_scale;
  (x - change).store(xs + at, count);
  // Decaying state would turn subnormal and slow every later step. Flushing it here, and not with
  // a processor flag, leaves the caller's floating-point mode alone.
  (select(abs(std::get<Slot>(state)) < smallest_normal<T>, 0, std::get<Slot>(state))
       .store(slots[Slot] + at, count),
   ...);
}

/// Runs `update` over a stretch. Both are copies, so that no store to x can alias them.
template <class P, std::size_t SlotCount, class Update, Real T>
DESCENT_INLINE void sweep(const Update update, Stretch<T> s) {
  constexpr std::make_index_sequence<SlotCount> all;
  while (s.begin < s.end) {
    const Segment<T>& segment = *s.segment;
    const Index count = (std::min)((std::min)(s.end, segment.end) - s.begin,
                                   (std::min)(s.x.left_in_run, s.g.left_in_run));
    if (!segment.frozen) {
      const Treatment<T> treatment{s.clipping.active || !segment.plain, s.clipping, segment.l2,
                                   static_cast<T>(1 - (s.rate * segment.decay)),
                                   segment.rate_scale};
      Index at = 0;
      for (; at + P::width <= count; at += P::width) {
        update_pack<P>(update, treatment, s.x.at, s.g.at, s.slots, at, P::width, all);
      }
      if (at < count) {
        update_pack<P>(update, treatment, s.x.at, s.g.at, s.slots, at, count - at, all);
      }
    }
    s.begin += count;
    s.x.advance(count, s.begin < s.end);
    s.g.advance(count, s.begin < s.end);
    if constexpr (SlotCount > 0) s.slots.data += count;
    if (s.begin == segment.end) ++s.segment;
  }
}

}  // namespace descent::detail
