#pragma once

#include <array>
#include <concepts>
#include <limits>
#include <type_traits>
#include <utility>

#include "descent/step/rule.hpp"
#include "descent/step/scan.hpp"

// What a step does to an entry: every step of every rule goes through `update_pack`.

namespace descent::detail {

inline constexpr Index most_slots = 6;

/// The state of a rule: `count` arrays, each with one number for every entry of x.
template <Real T>
struct Slots {
  T* data = nullptr;
  Index stride = 0;
  Index count = 0;

  T* operator[](Index slot) const { return data + (slot * stride); }

  [[nodiscard]] Slots<const T> read_only() const { return {data, stride, count}; }

  /// From the first entry of a run on.
  [[nodiscard]] DESCENT_INLINE Slots of(const Run<std::remove_const_t<T>>& run) const {
    return {count > 0 ? data + (run.index - run.segment->skipped) : nullptr, stride, count};
  }
};

/// The gradient is multiplied by two factors, since their product may underflow, then limited.
template <Real T>
struct Clipping {
  T coarse = 1;
  T fine = 1;
  T limit = largest_finite<T>;
  unsigned operations = 0;
};

template <Real T>
inline constexpr Clipping<T> no_clipping{};

/// What one step does around the rule in one segment. Unless all Operations are `Possible`, it
/// does just those that are, with no tests.
template <Real T, unsigned Possible = Operation::all>
struct SegmentOptions {
  Clipping<T> clipping{};
  T l2 = 0;
  T l1 = 0;
  T rate_scale = 1;
  /// Decay multiplies x by `kept`, or else adds `decay` x to the step.
  T kept = 1;
  T decay = 0;
  /// The Operations that have an effect. A branch that always goes one way costs less than the
  /// arithmetic, if it tests a bit and does not compare numbers.
  unsigned operations = 0;

  DESCENT_INLINE SegmentOptions(const Segment<T>& segment, const Clipping<T>& clip, double rate,
                                bool rule_applies_decay = false)
      : clipping(clip),
        l2(segment.l2),
        l1(segment.l1),
        rate_scale(segment.rate_scale),
        operations(segment.operations | clip.operations) {
    if (!has(Operation::add_decay)) return;
    // Below this, rounding 1 - rate * decay would change the decay by more than 2^-17 of itself.
    constexpr double least_factor = 0x1p16 * static_cast<double>(std::numeric_limits<T>::epsilon());
    const double shrink = rate * segment.decay;
    if (rule_applies_decay) {  // the rule's whole step is then multiplied by the rate scale
      decay = rate_scale > 0 ? static_cast<T>(shrink / rate_scale) : 0;
      return;
    }
    decay = static_cast<T>(shrink);
    kept = static_cast<T>(1 - shrink);
    if (shrink >= least_factor) operations ^= Operation::add_decay | Operation::scale_x;
  }

  [[nodiscard]] DESCENT_INLINE bool has(unsigned any_of) const {
    if constexpr (Possible != Operation::all) return (Possible & any_of) != 0;
    return (operations & any_of) != 0;
  }

  template <class P>
  [[nodiscard]] DESCENT_INLINE P clipped(P g) const {
    if (has(Operation::scale_gradient)) g = g * clipping.coarse * clipping.fine;
    if (has(Operation::limit_gradient)) g = clamp(g, -clipping.limit, clipping.limit);
    return g;
  }

  /// The gradient that the rule gets.
  template <class P>
  [[nodiscard]] DESCENT_INLINE P gradient(const P& x, const P& raw) const {
    P g = clipped(raw);
    if (has(Operation::add_l2)) g += l2 * x;
    if (has(Operation::add_l1)) g = least_subgradient(x, g, l1);
    return g;
  }
};

/// The work that a driver adds to the pass of a step. Each array is like x, or null.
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

  /// For the entries from `index` on.
  [[nodiscard]] DESCENT_INLINE DriverWork from(Index index) const {
    const auto moved = [index](T* array) { return array != nullptr ? array + index : nullptr; };
    return {box.from(index), moved(next_x), moved(gradient), moved(average), average_weight};
  }

  /// Does all that for a pack, and gives the new x. It is stored if `next_x` is set.
  template <class P>
  DESCENT_INLINE P finish(const std::derived_from<At<P>> auto& at, const P& old_x,
                          const P& new_x) const {
    const P projected = box.project(at, new_x);
    if (next_x != nullptr) at.set(next_x, projected);
    if (gradient != nullptr) at.set(gradient, 0);
    if (average != nullptr) at.set(average, at(average) + (average_weight * (old_x - at(average))));
    return projected;
  }
};

template <Real T>
inline constexpr DriverWork<T> no_driver_work{};

/// Returns the new x. All arrays start at the run's first entry.
template <Rule R, class P, Real T, unsigned Possible, std::size_t... Slot>
DESCENT_INLINE P update_pack(const auto& update, const SegmentOptions<T, Possible>& options,
                             const T* gradient, const Slots<T>& slot_arrays,
                             const DriverWork<T>& work, const std::derived_from<At<P>> auto& at,
                             const P& old_x, std::index_sequence<Slot...> /*all*/) {
  P x = old_x;
  P g = at(gradient);
  [[maybe_unused]] std::array<P, sizeof...(Slot)> state{at(slot_arrays[Slot])...};
  if (options.has(Operation::before_rule)) {
    g = options.gradient(x, g);
    if (options.has(Operation::scale_x)) x *= options.kept;
  }
  P given = x;
  if constexpr (AppliesDecay<R>) {  // a compiler may drop the adding of -0, but not of +0
    given = options.has(Operation::add_decay) ? options.decay * x : P(-T{0});
  }
  P change = P::call(update, std::as_const(given), std::as_const(g), std::get<Slot>(state)...);
  if (options.has(Operation::scale_step)) change *= options.rate_scale;
  if (!AppliesDecay<R> && options.has(Operation::add_decay)) change += options.decay * x;
  x -= change;

  // Decaying state would turn subnormal and slow every later step. Flushing it here, and not with
  // a processor flag, leaves the caller's floating-point mode alone.
  [[maybe_unused]] const auto store = [&](std::size_t slot, const P& value) DESCENT_INLINE_LAMBDA {
    if (std::cmp_greater_equal(slot, R::slot_names.size())) return;
    at.set(slot_arrays[static_cast<Index>(slot)],
           select(abs(value) < smallest_normal<T>, 0, value));
  };
  (store(Slot, std::get<Slot>(state)), ...);
  if (options.has(Operation::add_l1 | Operation::driver_work)) {
    [[maybe_unused]] const P unstopped = x;
    if (options.has(Operation::add_l1)) x = within_orthant(old_x, g, x);
    if (options.has(Operation::driver_work)) x = work.finish(at, old_x, x);
    // Where 0 or a bound stops x, an average starts afresh from there, and so stays on that side.
    if constexpr (Averages<R>) store(0, select(abs(x - unstopped) > 0, 0, state[0]));
  }
  return x;
}

/// The first two cache lines. One gains nothing, and more slow a step whose entries are cached.
template <Number N>
DESCENT_INLINE void prefetch_start(const N* entries, Index count) {
  DESCENT_PREFETCH(entries);
  DESCENT_PREFETCH(entries + (std::min)(count - 1, Index{cache_line / sizeof(N)}));
}

/// Prefetches the start of each run's state, so that the cache misses of distant runs overlap. The
/// loss has just read their x.
template <Real T>
DESCENT_INLINE void prefetch(Runs<T> runs, const Slots<T>& state) {
  for (const Run<T>& run : runs) {
    for (Index k = 0; k < state.count; ++k) prefetch_start(state.of(run)[k], run.count);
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

/// Steps the runs of a lazy step. A scattered one is stepped on a copy of its state.
template <Real T>
DESCENT_NOINLINE void step_lazily(Kernel<T> kernel, Runs<T> runs, const KernelArguments<T>& with) {
  const Run<T>& run = runs[0];
  if (run.indices == nullptr) return prefetch(runs, with.state), kernel(runs, with);
  alignas(cache_line) std::array<T, std::size_t{most_slots * gather_size}> buffer;
  const Slots<T> copies{buffer.data(), gather_size, with.state.count};
  for (Index k = 0; k < copies.count; ++k) run.gather(with.state[k], copies[k]);
  const Run<T> copy{run.segment->skipped, run.count, run.x, run.g, run.segment, nullptr};
  kernel({&copy, 1}, {with.rate, with.clipping, copies, with.work});
  for (Index k = 0; k < copies.count; ++k) run.scatter(copies[k], with.state[k]);
}

}  // namespace descent::detail
