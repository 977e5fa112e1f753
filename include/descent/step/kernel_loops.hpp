#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "descent/step/kernel.hpp"

// The loops that call `update_pack`.

namespace descent::detail {

/// Whether a pack can hold the end of one run and the start of the next, because they are apart
/// only in x, as the columns of a matrix block are. The packs of the state then stay aligned. A run
/// must outlast the shared packs at both its ends.
template <class P, Real T>
DESCENT_INLINE bool can_share_pack(const Run<T>& run, const Run<T>& next) {
  return next.segment == run.segment && next.index == run.index + run.count &&
         next.g == run.g + run.count && (std::min)(run.count, next.count) >= 2 * P::width;
}

/// The end of a run, and in the other lanes the start of the next.
template <bool MayShare, class P, Real T>
DESCENT_INLINE P load_shared(const At<P>& own, const T* x, const T* next_run_x) {
  P pack = own(x);
  if constexpr (MayShare) pack.load_rest(next_run_x, own.count);
  return pack;
}

/// A pack of a run. The masked stores of AVX2 are slow, so at the ends of a long run
/// the pack is widened over its neighbour, whose entries are written back as they are.
template <class P>
class PackInRun : public At<P> {
  using T = typename P::Scalar;
  static constexpr Index width = P::width;
  static constexpr bool may_widen = P::has_masks && sizeof(P) < cache_line;

 public:
  DESCENT_INLINE PackInRun(Index first, Index entries, Index run_count) : At<P>{first, entries} {
    if (!may_widen || entries == width || run_count < worth_aligning<P>) return;
    kept_ = masks.data() + (first > 0 ? entries : (2 * width) - entries);
    if (first > 0) this->index -= width - entries;
    this->count = width;
  }

  DESCENT_INLINE void set(T* vector, const P& value) const {
    if constexpr (may_widen) {
      if (kept_ != nullptr)
        return select(P::load(kept_) > 0, (*this)(vector), value).store(vector + this->index);
    }
    At<P>::set(vector, value);
  }

 private:
  /// A pack of ones, one of zeros and one of ones.
  static constexpr auto masks = [] {
    constexpr auto size = static_cast<std::size_t>(width);
    std::array<T, 3 * size> lanes{};
    for (std::size_t k = 0; k < size; ++k) lanes[k] = lanes[k + (2 * size)] = 1;
    return lanes;
  }();

  const T* kept_ = nullptr;  // 1 in the neighbour's lanes
};

/// Updates a run from its entry `done` on. `next_run_x` is null unless the next run shares its last
/// pack. Returns the number of that run's entries that this has updated.
template <class P, Rule R, unsigned Possible, bool MayShare, Real T>
DESCENT_INLINE Index update_run(const auto& update, const Run<T>& whole, Index done, T* next_run_x,
                                const Clipping<T>& clipping, unsigned work_operation,
                                const KernelArguments<T>& with) {
  const Run<T> run{whole.index + done, whole.count - done, whole.x + done,
                   whole.g + done,     whole.segment,      nullptr};
  const bool shares = MayShare && next_run_x != nullptr;
  SegmentOptions<T, Possible> options(*run.segment, clipping, with.rate, AppliesDecay<R>);
  options.operations |= work_operation;
  const Slots<T> state = with.state.of(run);
  const DriverWork<T> work =
      options.has(Operation::driver_work) ? with.work.from(run.index) : DriverWork<T>{};
  const T* const aligned = array_count<R> > 0 ? state.data : shares ? run.g : run.x;
  const Index head =
      shares || run.count >= worth_aligning<P> ? distance_to_alignment<P>(aligned) : 0;
  for_each_pack_after<P>(head, run.count, [&](const At<P>& own) DESCENT_INLINE_LAMBDA {
    const bool is_shared = MayShare && own.count < P::width && own.index > 0 && shares;
    const PackInRun<P> at(own.index, is_shared ? P::width : own.count, run.count);
    P x = is_shared ? load_shared<MayShare>(own, run.x, next_run_x) : at(run.x);
    x = update_pack<R>(update, options, run.g, state, work, at, x,
                       std::make_index_sequence<array_count<R>>());
    if (options.has(Operation::driver_work) && work.next_x != nullptr) return;
    if (!is_shared) return at.set(run.x, x);
    own.set(run.x, x);
    if constexpr (MayShare) x.store_rest(next_run_x, own.count);
  });
  return shares ? (head - run.count) & (P::width - 1) : 0;
}

/// `update` is a copy, like all else that the loop reads, so that no store to x can alias it.
template <class P, Rule R, unsigned Possible, class Update, Real T>
DESCENT_INLINE void update_runs(const Update update, Runs<T> runs, const KernelArguments<T>& with) {
  constexpr bool may_share = P::has_masks && Possible == Operation::none;  // it is slow to compile
  const Clipping<T> clipping = with.clipping;
  const unsigned work_operation = with.work.is_empty() ? 0 : Operation::driver_work;
  Index done = 0;
  for (const Run<T>& run : runs) {
    const bool shares = may_share && &run != &runs.back() && can_share_pack<P>(run, (&run)[1]);
    done = update_run<P, R, Possible, may_share>(update, run, done, shares ? (&run)[1].x : nullptr,
                                                 clipping, work_operation, with);
  }
}

/// The same for one run of a few entries, whose number is `Size` unless that is negative. With x
/// written last, and no loop, the compiler can hand it to the objective in registers.
template <Rule R, unsigned Possible, int Size, Real T>
DESCENT_INLINE void update_few(const auto& update, const Run<T>& run,
                               const KernelArguments<T>& with) {
  using P = Single<T>;
  const SegmentOptions<T, Possible> options(*run.segment, with.clipping, with.rate);
  const auto updated = [&](Index i) DESCENT_INLINE_LAMBDA {
    const At<P> at{i, 1};
    return update_pack<R>(update, options, run.g, with.state, with.work, at, at(run.x),
                          std::make_index_sequence<array_count<R>>());
  };
  if constexpr (Size < 0) {
    for (Index i = 0; i < run.count; ++i) {
      const P x = updated(i);
      if (with.work.next_x == nullptr) x.store(run.x + i);
    }
  } else {
    std::array<P, std::size_t{Size}> x;
    unrolled<Size>(
        Size, [&](std::size_t k) DESCENT_INLINE_LAMBDA { x[k] = updated(static_cast<Index>(k)); });
    unrolled<Size>(Size, [&](std::size_t k) DESCENT_INLINE_LAMBDA { x[k].store(run.x + k); });
  }
}

/// The function behind a Kernel, whose object is the update.
template <Rule R, class Update, Real T, Extent E, unsigned Possible>
void kernel_function(const void* update, Runs<T> runs, const KernelArguments<T>& with) {
  dispatch<T, E>([update, runs, &with]<class P>() DESCENT_INLINE_LAMBDA {
    update_runs<P, R, Possible>(*static_cast<const Update*>(update), runs, with);
  });
}

}  // namespace descent::detail
