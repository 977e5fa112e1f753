#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "descent/kernel/instruction_set.hpp"
#include "descent/lbfgs/table.hpp"

// Passes over vectors. Entry i of a sum always goes to partial sum i % line_size, whatever the
// width of the registers, so every instruction set gives the same bits.

namespace descent::detail {

/// One pack's place in a pass. Past the end of the vectors it reads zeros and writes nothing.
template <class P>
struct At {
  using Pack = P;
  using T = typename P::Scalar;

  Index index;
  Index count;
  Index lanes;  ///< how many partial sums each total has

  DESCENT_INLINE P operator()(const T* vector) const { return P::load(vector + index, count); }
  DESCENT_INLINE void set(T* vector, const P& value) const { value.store(vector + index, count); }

  /// Adds to one of the totals of `Space::tally`.
  DESCENT_INLINE void add(T* totals, Index which, const P& value) const {
    T* partial = totals + (which * lanes) + (index & (lanes - 1));
    (P::load(partial) + value).store(partial);
  }
};

/// `a / b` for a positive b, and 0 in the lanes past the end.
template <class P>
DESCENT_INLINE P quotient(const P& a, const P& b) {
  return a / maximum(b, smallest_normal<typename P::Scalar>);
}

/// Vectors of one length. `Size` is that length, or negative if it is known only at run time.
template <Real T, Index Size>
class Space {
 public:
  explicit Space(Index size = 0) : size_(size) {}

  [[nodiscard]] Index size() const { return Size < 0 ? size_ : Size; }

  /// Calls `body(at)` for each pack.
  template <class Body>
  DESCENT_INLINE void for_each(const Body& body) const {
    run([&]<class P, Index Lanes>(Index size) DESCENT_INLINE_LAMBDA {
      walk<P, Lanes>(size, [body](const At<P>& at) DESCENT_INLINE_LAMBDA { body(at); });
    });
  }

  /// Adds up the array of packs that `body(at)` returns. Its last `Maxima` entries, which must not
  /// be negative, are maximised instead.
  template <std::size_t Count, std::size_t Maxima = 0, class Body>
  [[nodiscard]] DESCENT_INLINE std::array<T, Count> reduce(const Body& body) const {
    std::array<T, Count * line_size<T>> partials;  // NOLINT(*-member-init)
    run([&]<class P, Index Lanes>(Index size) DESCENT_INLINE_LAMBDA {
      constexpr Index groups = Lanes / P::width;
      std::array<std::array<P, Count>, groups> running;
      walk<P, Lanes>(size, [body, &running](const At<P>& at) DESCENT_INLINE_LAMBDA {
        const std::array<P, Count> terms = body(at);
        auto& totals = running.data()[at.index / P::width % groups];
        DESCENT_UNROLL
        for (std::size_t k = 0; k < Count; ++k) {
          totals[k] = k + Maxima < Count ? totals[k] + terms[k] : maximum(totals[k], terms[k]);
        }
      });
      for (Index group = 0; group < groups; ++group) {
        DESCENT_UNROLL
        for (std::size_t k = 0; k < Count; ++k) {
          running.data()[group][k].store(&partials[k * Lanes] + (group * P::width));
        }
      }
    });
    if (!is_short()) gather(partials.data(), Count, Count - Maxima);
    std::array<T, Count> totals;  // NOLINT(*-member-init)
    std::copy_n(partials.begin(), Count, totals.begin());
    return totals;
  }

  /// Leaves in `totals` the `count` sums to which `body(at)` adds with `at.add`. It needs room for
  /// a line each.
  template <class Body>
  DESCENT_INLINE void tally(T* totals, Index count, const Body& body) const {
    std::fill_n(totals, is_short() ? count : count * line_size<T>, T{0});
    for_each(body);
    if (!is_short()) gather(totals, count, count);
  }

 private:
  /// Up to this length plain numbers are quicker than packs.
  static constexpr Index short_size = 3;

  [[nodiscard]] bool is_short() const { return size() <= short_size; }

  template <class Job>
  DESCENT_INLINE void run(const Job& job) const {
    if constexpr (Size <= short_size) {
      if (is_short()) return job.template operator()<Single<T>, 1>(size());
    }
    if constexpr (Size < 0 || Size > short_size) {
      dispatch<T>([&]<class P>()
                      DESCENT_INLINE_LAMBDA { job.template operator()<P, line_size<T>>(size()); });
    }
  }

  template <class P, Index Lanes, class Visit>
  DESCENT_INLINE static void walk(Index size, const Visit& visit) {
    Index index = 0;
    for (; index + P::width <= size; index += P::width) visit(At<P>{index, P::width, Lanes});
    if constexpr (P::width > 1) {
      if (index < size) visit(At<P>{index, size - index, Lanes});
    }
  }

  /// Folds each of `count` lines into one number: the first `sums` by adding, the rest to their
  /// largest.
  static void gather(T* lines, Index count, Index sums) {
    using P = PortablePack<T>;
    constexpr Index part = line_size<T> / 4;
    for (Index k = 0; k < count; ++k) {
      T* line = lines + (k * line_size<T>);
      if (k >= sums) {
        lines[k] = *std::max_element(line, line + line_size<T>);
        continue;
      }
      for (Index i = 0; i < part; i += P::width) {
        const auto quarter = [&](Index which) { return P::load(line + (which * part) + i); };
        ((quarter(0) + quarter(1)) + (quarter(2) + quarter(3))).store(line + i);
      }
      T total = line[0];
      for (Index i = 1; i < part; ++i) total += line[i];
      lines[k] = total;
    }
  }

  Index size_;
};

}  // namespace descent::detail
