#pragma once

#include <array>
#include <limits>
#include <utility>

#include "descent/detail/step/scan.hpp"

// The loop that applies a rule: every step of every rule goes through `update_pack`.

namespace descent::detail {

inline constexpr Index most_slots = 6;

/// The state of a rule: `count` arrays, each with one number for every entry of x.
template <Real T>
struct Slots {
  T* data = nullptr;
  Index stride = 0;
  Index count = 0;

  T* operator[](Index slot) const { return data + (slot * stride); }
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

/// What one step does around the rule in one segment. The default does nothing.
template <Real T>
struct SegmentOptions {
  Clipping<T> clipping{};
  T l2 = 0;
  T rate_scale = 1;
  /// Decay multiplies x by `kept`, or else adds `decay` x to the step.
  T kept = 1;
  T decay = 0;
  // Which of those have an effect. Branches that always go one way cost less than the arithmetic.
  bool has_l2 = false;
  bool changes_gradient = false;
  bool changes_step = false;

  SegmentOptions() = default;
  DESCENT_INLINE SegmentOptions(const Segment<T>& segment, const Clipping<T>& clip, double rate)
      : clipping(clip),
        l2(segment.l2),
        rate_scale(segment.rate_scale),
        has_l2(l2 != 0),
        changes_gradient(has_l2 || clip.scales || clip.limits),
        changes_step(rate_scale != 1 || segment.decay != 0) {
    // Below this, rounding 1 - rate * decay would change the decay by more than 2^-17 of itself.
    constexpr double least_factor = 0x1p16 * static_cast<double>(std::numeric_limits<T>::epsilon());
    const double shrink = rate * segment.decay;
    if (shrink < least_factor) {
      decay = static_cast<T>(shrink);
    } else {
      kept = static_cast<T>(1 - shrink);
    }
  }
};

/// What a driver has done in the step's pass, where it costs little. Each array is like x, and may
/// be null.
template <Real T>
struct DriverWork {
  Box<T> box{};           ///< the new x is projected into it
  T* next_x = nullptr;    ///< the new x goes here, and x keeps its value
  T* gradient = nullptr;  ///< is set to 0
  T* average = nullptr;   ///< moves towards the old x
  T average_weight = 0;

  [[nodiscard]] DESCENT_INLINE DriverWork from(Index index) const {
    const auto shifted = [index](T* array) { return array != nullptr ? array + index : nullptr; };
    return {box.from(index), shifted(next_x), shifted(gradient), shifted(average), average_weight};
  }

  /// Stores a pack of the new x, and does the rest for it. `next_x` must be set.
  template <class P>
  DESCENT_INLINE void finish(const At<P>& at, const P& old_x, const P& new_x) const {
    at.set(next_x, box.project(at, new_x));
    if (gradient != nullptr) at.set(gradient, 0);
    if (average != nullptr) at.set(average, at(average) + (average_weight * (old_x - at(average))));
  }
};

template <Real T>
inline constexpr DriverWork<T> no_driver_work{};

/// The arrays of one run, from its first entry on.
template <Real T>
struct RunArrays {
  const T* x;
  const T* g;
  Slots<T> state;
  DriverWork<T> work;
};

template <class P, Real T, std::size_t... Slot>
DESCENT_INLINE DESCENT_FLATTEN void update_pack(const auto& update,
                                                const SegmentOptions<T>& options,
                                                const RunArrays<T>& run, const At<P>& at,
                                                std::index_sequence<Slot...> /*all*/) {
  const P old_x = at(run.x);
  P x = old_x;
  P g = at(run.g);
  [[maybe_unused]] std::array<P, sizeof...(Slot)> state{at(run.state[Slot])...};
  if (options.changes_gradient) {
    const Clipping<T>& clip = options.clipping;
    if (clip.scales) g = g * clip.coarse * clip.fine;
    if (clip.limits) g = clamp(g, -clip.limit, clip.limit);
    if (options.has_l2) g += options.l2 * x;
  }
  if (options.changes_step) x *= options.kept;
  P change = update(std::as_const(x), std::as_const(g), std::get<Slot>(state)...);
  if (options.changes_step) change = (change * options.rate_scale) + (options.decay * x);
  run.work.finish(at, old_x, x - change);
  // Decaying state would turn subnormal and slow every later step. Flushing it here, and not with
  // a processor flag, leaves the caller's floating-point mode alone.
  (at.set(run.state[Slot],
          select(abs(std::get<Slot>(state)) < smallest_normal<T>, 0, std::get<Slot>(state))),
   ...);
}

/// `state` and `work` start at the run's first entry.
template <class P, std::size_t SlotCount, Real T>
DESCENT_INLINE void update_run(const auto& update, const SegmentOptions<T>& options, T* x,
                               const T* g, Index count, const Slots<T>& state,
                               const DriverWork<T>& work) {
  RunArrays<T> run{x, g, state, work};
  if (work.next_x == nullptr) run.work.next_x = x;
  for_each_pack<P>(count, [&](const At<P>& at) DESCENT_INLINE_LAMBDA {
    update_pack(update, options, run, at, std::make_index_sequence<SlotCount>());
  });
}

/// All that the kernel needs beside the runs.
template <Real T>
struct KernelArguments {
  double rate;
  const Clipping<T>& clipping;
  Slots<T> state;
  const DriverWork<T>& work;
};

/// A rule's update, prepared for one step.
template <Real T>
using Kernel = FunctionRef<void(Runs<T>, const KernelArguments<T>&)>;

/// `update` is a copy, like all else that the loop reads, so that no store to x can alias it.
template <class P, std::size_t SlotCount, class Update, Real T>
DESCENT_INLINE void update_runs(const Update update, Runs<T> runs, const KernelArguments<T>& with) {
  for (const Run<T>& run : runs) {
    const Slots<T> state{SlotCount > 0 ? with.state.data + run.index : nullptr, with.state.stride};
    update_run<P, SlotCount>(update, SegmentOptions<T>(*run.segment, with.clipping, with.rate),
                             run.x, run.g, run.count, state, with.work.from(run.index));
  }
}

}  // namespace descent::detail
