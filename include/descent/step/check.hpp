#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "descent/step/kernel.hpp"
#include "descent/step/plan.hpp"
#include "descent/support/compiled.hpp"

// The read-only part of a step: it measures g, and checks that x and the state will stay finite.
//
// While the gradient, the rate and the state are all below the limits here, a step is far smaller
// than the spacing of the largest numbers. Then nothing can overflow, and one scan of g
// suffices. Otherwise the step is first taken on copies.

namespace descent::detail {

/// For the gradient and the state: 1.7e7 in float, 4.5e74 in double.
template <Real T>
inline constexpr T largest_safe_entry =
    power_of_two<T>((std::numeric_limits<T>::max_exponent / 4) - 8);

/// 1024 in float, 3.9e25 in double.
template <Real T>
inline constexpr T largest_safe_rate = power_of_two<T>(std::numeric_limits<T>::max_exponent / 12);

/// `largest` is an absolute value. Its bits take one comparison, in which NaN is the largest.
template <Real T>
DESCENT_INLINE bool is_overflow_safe(T largest) {
  if constexpr (std::is_same_v<T, long double>) {
    return is_finite(largest) && largest <= largest_safe_entry<T>;
  } else {
    using Bits = std::make_unsigned_t<BitsOf<T>>;
    return bit_cast<Bits>(largest) <= bit_cast<Bits>(largest_safe_entry<T>);
  }
}

/// Where and why a step was refused, if it was.
struct Refusal {
  Index index = -1;
  bool overflow = false;

  explicit operator bool() const { return index >= 0; }

  /// Keeps the first.
  Refusal& operator+=(const Refusal& later) { return *this ? *this : *this = later; }
};

template <Real T>
auto explain(Refusal refusal, const Plan<T>& plan) {
  return [refusal, &plan](TextSink out) {
    out(refusal.overflow ? "the step would overflow at " : "the gradient is NaN or infinite at ");
    plan.entry_name(refusal.index)(out);
    if (refusal.overflow)
      out("; clip the gradient with clip_norm or clip_value, or lower the rate");
  };
}

/// Scans g. It sums the squares only if `with_squares`, and counts l1 in the residual only if
/// `with_l1`, which a step itself does not need.
template <Extent E, Real T>
Magnitude<T> measure(const Plan<T>& plan, const Operands<T>& operands, const Box<T>& box,
                     bool with_squares, bool with_l1) {
  const bool reads_x = box || plan.largest_l2() > 0 || (with_l1 && plan.largest_l1() > 0);
  const Traversal<T> how{.segments = reads_x ? plan.segments() : plan.frozen_segments(),
                         .threads = plan.options().threads,
                         .reads_x = reads_x,
                         .tiled = with_squares,
                         .gathers = is_uniform(box)};
  return sum_over_tiles<E>(operands, how, [&](Runs<T> runs) {
    Magnitude<T> size = reads_x ? scan_with_x<T, E>(runs, box) : scan_gradient<E>(runs);
    if (with_squares) size.squares = sum_of_squares<T, E>(runs, box);
    return size;
  });
}

/// The first entry of g that is NaN or infinite.
template <Real T>
DESCENT_COLD Refusal find_non_finite(Segments<T> segments, const Operands<T>& operands) {
  return sum_over_runs<Extent::few>(operands, Traversal<T>{segments}, [](Runs<T> runs) {
    for (const Run<T>& run : runs) {
      for (Index i = 0; i < run.count; ++i) {
        if (!is_finite(run.g[i])) return Refusal{run.index + i};
      }
    }
    return Refusal{};
  });
}
DESCENT_COMPILED_FUNCTION(find_non_finite);

/// A Euclidean norm, `unit` times `multiple`, in a form that neither overflows nor underflows.
template <Real T>
struct Norm {
  T unit;  ///< a power of two
  Wide<T> multiple;
};

/// The norm of a finite g, given its magnitude with squares.
template <Extent E, Real T>
DESCENT_INLINE Norm<T> euclidean_norm(const Plan<T>& plan, const Operands<T>& operands,
                                      const Box<T>& box, const Magnitude<T>& size) {
  const T largest = box && !plan.has_penalty() ? size.residual : size.largest;
  if (largest < smallest_normal<T>) return {1, 0};
  if (is_overflow_safe(largest) && largest >= 1 / largest_safe_entry<T>) {
    return {1, std::sqrt(size.squares)};
  }
  const T unit =
      std::ldexp(T{1}, (std::min)(std::ilogb(largest), std::numeric_limits<T>::max_exponent - 2));
  const Traversal<T> how{plan.frozen_segments(), plan.options().threads, true, false, true};
  const auto squares = [&](Runs<T> runs) {
    return Magnitude<T>{.squares = sum_of_squares_in(unit, runs, box)};
  };
  return {unit, std::sqrt(sum_over_tiles<E>(operands, how, squares).squares)};
}

/// The norm that `clip_norm` uses, for a finite g.
template <Extent E, Real T>
Wide<T> euclidean_norm(const Plan<T>& plan, const Operands<T>& operands, const Box<T>& box) {
  const Norm<T> norm =
      euclidean_norm<E>(plan, operands, box, measure<E>(plan, operands, box, true, true));
  return norm.unit * norm.multiple;
}

template <Extent E, Real T>
Clipping<T> clipping_for(const Plan<T>& plan, const Operands<T>& operands, const Box<T>& box,
                         const Magnitude<T>& size) {
  const StepOptions& options = plan.options();
  Clipping<T> clipping;
  double limit = options.clip_value.value_or(largest_finite<double>);
  if (options.clip_norm && size.finite()) {
    const Norm<T> norm = euclidean_norm<E>(plan, operands, box, size);
    if (norm.multiple > 0 && *options.clip_norm / norm.multiple < norm.unit) {
      // The type is named, since nvcc drops the designators of a bare list in an assignment.
      clipping = Clipping<T>{.coarse = 1 / norm.unit,
                             .fine = static_cast<T>(*options.clip_norm / norm.multiple),
                             .operations = Operation::scale_gradient};
    }
    // Entries that a bound blocks are not in the norm, but must not reach the state unclipped.
    if (box) limit = (std::min)(limit, *options.clip_norm);
  }
  if (limit < (std::min<Wide<T>>)(largest_finite<T>, largest_finite<double>)) {
    clipping.limit = static_cast<T>(limit);
    if (!options.check_finite || size.largest > clipping.limit)
      clipping.operations |= Operation::limit_gradient;
  }
  return clipping;
}

/// What `clip_norm`, `clip_value`, `l2` and groups need. They are null in an optimizer that was
/// given no StepOptions, so that a program without any does not compile them.
template <Real T>
struct OptionScans {
  Magnitude<T> (*measure)(const Plan<T>&, const Operands<T>&, const Box<T>&, bool with_squares,
                          bool with_l1) = nullptr;
  Clipping<T> (*clipping)(const Plan<T>&, const Operands<T>&, const Box<T>&,
                          const Magnitude<T>&) = nullptr;
  decltype(&visit_runs<T>) visit = nullptr;
};

template <Extent E, Real T>
OptionScans<T> option_scans() {
  return {&measure<E, T>, &clipping_for<E, T>, &visit_runs<T>};
}

/// What the checks of g alone have found.
template <Real T>
struct Inspection {
  bool guarded;  ///< whether a step that leaves NaN or infinity is to be refused
  Magnitude<T> size;
  Refusal refusal{};
  Clipping<T> clipping{};
};

/// What a step needs to know of g. It is all 0 if neither `check_finite` nor `clip_norm` is on.
template <Extent E, Real T>
DESCENT_INLINE Magnitude<T> measure_for_step(const Plan<T>& plan, const OptionScans<T>& scans,
                                             const Operands<T>& operands, const Box<T>& box) {
  if (!plan.needs_norm() && !plan.options().check_finite) return {};
  if (plan.needs_norm() || plan.largest_l2() > 0)
    return scans.measure(plan, operands, box, plan.needs_norm(), false);
  const Traversal<T> how{.segments = plan.frozen_segments(),
                         .threads = plan.options().threads,
                         .reads_x = false,
                         .gathers = true};
  return sum_over_runs<E>(operands, how, [](Runs<T> runs) { return scan_gradient<E>(runs); });
}

/// Measures g, unless its magnitude is `known`, and works out the clipping.
template <Extent E, Real T>
DESCENT_INLINE Inspection<T> inspect(const Plan<T>& plan, const OptionScans<T>& scans,
                                     const Operands<T>& operands, const Magnitude<T>* known,
                                     const Box<T>& box) {
  const bool guarded = known != nullptr || plan.options().check_finite;
  const Magnitude<T> size =
      known != nullptr ? *known : measure_for_step<E>(plan, scans, operands, box);
  if (guarded && !size.finite()) return {guarded, size, find_non_finite(plan.segments(), operands)};
  if (!plan.needs_norm() && !plan.options().clip_value) return {guarded, size};
  return {guarded, size, {}, scans.clipping(plan, operands, box, size)};
}

/// Whether the rate and the gradient, after clipping, l2 and l1, are too small to overflow.
template <Real T>
DESCENT_INLINE bool is_overflow_safe(const Plan<T>& plan, const Magnitude<T>& size,
                                     const Clipping<T>& clip, double rate) {
  const Wide<T> largest =
      (std::min)(size.largest * clip.coarse * clip.fine, clip.limit) +
      (plan.largest_l2() > 0 ? plan.largest_l2() * larger(size.largest_x, T{1}) : 0) +
      plan.largest_l1();
  return is_finite(largest) && largest <= largest_safe_entry<T> &&
         rate * plan.largest_decay() <= 1 &&
         (std::max)(rate, 1.0) * plan.largest_rate_scale() <= largest_safe_rate<T>;
}

/// What a step would lead to.
template <Real T>
struct DryRun {
  Refusal refusal{};
  T largest_state = 0;

  DryRun& operator+=(const DryRun& later) {
    refusal += later.refusal;
    largest_state = larger(largest_state, later.largest_state);
    return *this;
  }
};

/// Copies x to the array before the first slot of `to`, and the state to its slots.
template <Real T>
void copy_x_and_state(const Run<T>& run, const Slots<T>& state, const Slots<T>& to) {
  for (Index k = -1; k < to.count; ++k) {
    std::memcpy(to[k], k < 0 ? run.x : state.of(run)[k],
                static_cast<std::size_t>(run.count) * sizeof(T));
  }
}

/// Takes the step on copies of x and the state, a piece at a time. This works for any rule.
template <Real T, Extent E = Extent::any>
DESCENT_NOINLINE DryRun<T> dry_run(Kernel<T> kernel, Runs<T> runs, const KernelArguments<T>& with) {
  Index piece = 0;
  for (const Run<T>& run : runs) piece = (std::max)(piece, run.count);
  piece = (std::min)(piece, tile_size<T> / (2 + most_slots));
  T* const buffer = DESCENT_ON_STACK(T, (1 + with.state.count) * piece);
  const Slots<T> copies{buffer + piece, piece, with.state.count};
  DryRun<T> outcome;
  for (const Run<T>& run : runs) {
    for (Index at = 0; at < run.count; at += piece) {
      const Run<T> copy{run.segment->skipped,
                        (std::min)(run.count - at, piece),
                        buffer,
                        run.g + at,
                        run.segment,
                        nullptr};
      copy_x_and_state(run.part(at, piece), with.state, copies);
      kernel({&copy, 1}, {with.rate, with.clipping, copies, no_driver_work<T>});
      for (Index k = -1; k < copies.count; ++k) {  // x, then each slot
        const T largest = scan_gradient<E, T>(copies[k], copy.count).largest;
        if (k >= 0) outcome.largest_state = larger(outcome.largest_state, largest);
        for (Index i = 0; !is_finite(largest); ++i) {
          if (!is_finite(copies[k][i])) return {{run.index + at + i, true}};
        }
      }
    }
  }
  return outcome;
}
DESCENT_COMPILED_FUNCTION(dry_run);

}  // namespace descent::detail
