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
  unsigned operations = 0;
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
  /// The Operations that have an effect. A branch that always goes one way costs less than the
  /// arithmetic, if it tests a bit and does not compare numbers.
  unsigned operations = 0;

  SegmentOptions() = default;
  DESCENT_INLINE SegmentOptions(const Segment<T>& segment, const Clipping<T>& clip, double rate)
      : clipping(clip),
        l2(segment.l2),
        rate_scale(segment.rate_scale),
        operations(segment.operations | clip.operations) {
    if (!has(Operation::add_decay)) return;
    // Below this, rounding 1 - rate * decay would change the decay by more than 2^-17 of itself.
    constexpr double least_factor = 0x1p16 * static_cast<double>(std::numeric_limits<T>::epsilon());
    const double shrink = rate * segment.decay;
    decay = static_cast<T>(shrink);
    kept = static_cast<T>(1 - shrink);
    if (shrink >= least_factor) operations ^= Operation::add_decay | Operation::scale_x;
  }

  [[nodiscard]] DESCENT_INLINE bool has(unsigned any_of) const {
    return (operations & any_of) != 0;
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

  [[nodiscard]] DESCENT_INLINE bool is_empty() const {
    return !box && next_x == nullptr && gradient == nullptr && average == nullptr;
  }

  /// Does all that for a pack, and gives the new x. It is stored if `next_x` is set.
  template <class P>
  DESCENT_INLINE P finish(const At<P>& at, const P& old_x, const P& new_x) const {
    const P projected = box.project(at, new_x);
    if (next_x != nullptr) at.set(next_x, projected);
    if (gradient != nullptr) at.set(gradient, 0);
    if (average != nullptr) at.set(average, at(average) + (average_weight * (old_x - at(average))));
    return projected;
  }
};

template <Real T>
inline constexpr DriverWork<T> no_driver_work{};

/// `in_run` is the pack's place in the run's x and g, and `at` its place in all other arrays.
template <class P, Real T, std::size_t... Slot>
DESCENT_INLINE DESCENT_FLATTEN void update_pack(const auto& update,
                                                const SegmentOptions<T>& options, const Run<T>& run,
                                                const Slots<T>& slot_arrays,
                                                const DriverWork<T>& work, const At<P>& in_run,
                                                std::index_sequence<Slot...> /*all*/) {
  const At<P> at{run.index + in_run.index, in_run.count, in_run.lanes};
  const P old_x = in_run(run.x);
  P x = old_x;
  P g = in_run(run.g);
  [[maybe_unused]] std::array<P, sizeof...(Slot)> state{at(slot_arrays[Slot])...};
  if (options.has(Operation::before_rule)) {
    const Clipping<T>& clip = options.clipping;
    if (options.has(Operation::scale_gradient)) g = g * clip.coarse * clip.fine;
    if (options.has(Operation::limit_gradient)) g = clamp(g, -clip.limit, clip.limit);
    if (options.has(Operation::add_l2)) g += options.l2 * x;
    if (options.has(Operation::scale_x)) x *= options.kept;
  }
  P change = update(std::as_const(x), std::as_const(g), std::get<Slot>(state)...);
  if (options.has(Operation::scale_step)) change *= options.rate_scale;
  if (options.has(Operation::add_decay)) change += options.decay * x;
  // Decaying state would turn subnormal and slow every later step. Flushing it here, and not with
  // a processor flag, leaves the caller's floating-point mode alone.
  (at.set(slot_arrays[Slot],
          select(abs(std::get<Slot>(state)) < smallest_normal<T>, 0, std::get<Slot>(state))),
   ...);
  x -= change;
  if (options.has(Operation::driver_work)) {
    x = work.finish(at, old_x, x);
    if (work.next_x != nullptr) return;
  }
  in_run.set(run.x, x);
}

template <class P, std::size_t SlotCount, Real T>
DESCENT_INLINE void update_run(const auto& update, const SegmentOptions<T>& options,
                               const Run<T> run, const Slots<T> state, const DriverWork<T>& work) {
  const T* const aligned = SlotCount > 0 ? state.data + run.index : run.x;
  for_each_pack<P>(aligned, run.count, [&](const At<P>& in_run) DESCENT_INLINE_LAMBDA {
    update_pack(update, options, run, state, work, in_run, std::make_index_sequence<SlotCount>());
  });
}

/// Starts the cache misses of scattered runs all at once. The processor finds the rest of a long
/// run.
template <Real T>
void prefetch(Runs<T> runs, const Slots<T>& state) {
  constexpr Index most_entries = 4 * line_size<T>;
  for (const Run<T>& run : runs) {
    const Index count = (std::min)(run.count, most_entries);
    for (Index k = -1; k < state.count; ++k) {
      const T* const entries = k < 0 ? run.x : state[k] + run.index;
      for (Index i = 0; i < count; i += line_size<T>) Eigen::internal::prefetch(entries + i);
      Eigen::internal::prefetch(entries + count - 1);
    }
  }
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
  const Clipping<T> clipping = with.clipping;
  const DriverWork<T> work = with.work;
  const unsigned work_operation = work.is_empty() ? 0 : Operation::driver_work;
  for (const Run<T>& run : runs) {
    SegmentOptions<T> options(*run.segment, clipping, with.rate);
    options.operations |= work_operation;
    update_run<P, SlotCount>(update, options, run, with.state, work);
  }
}

}  // namespace descent::detail
