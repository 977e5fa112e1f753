#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "descent/linear/dispatch.hpp"
#include "descent/linear/table.hpp"
#include "descent/support/function_ref.hpp"

// Passes over vectors. Entry i of a sum always goes to partial sum i % line_size, whatever the
// width of the registers, so every instruction set gives the same bits.

namespace descent::detail {

struct IndexRange {
  Index begin;
  Index end;
};

/// One pack's place in a pass. Past the end of the vectors it reads zeros and writes nothing.
template <class P>
struct At {
  using T = typename P::Scalar;

  Index index;
  Index count;

  DESCENT_ALWAYS_INLINE P operator()(const T* vector) const {
    return P::load(vector + index, P::width == 1 ? 1 : count);
  }
  DESCENT_ALWAYS_INLINE void set(T* vector, const P& value) const {
    value.store(vector + index, P::width == 1 ? 1 : count);
  }
};

/// How many entries lie before the next address that is aligned for a P.
template <class P, Real T>
DESCENT_INLINE Index distance_to_alignment(const T* entries) {
  return static_cast<Index>(0 - (reinterpret_cast<std::uintptr_t>(entries) / sizeof(T))) &
         (P::width - 1);
}

/// `visit(at)`. GCC optimizes a forced inline function again in each caller. Through `P::call` it
/// optimizes the visit once, and `dispatch` inlines the result, which compiles a fifth faster.
template <class P, class Visit>
DESCENT_ALWAYS_INLINE void visit_pack(const Visit& visit, const At<P>& at) {
#if defined(DESCENT_FLATTENS_DEEPLY) && defined(DESCENT_FAST_CODE)
  if constexpr (P::width > 1) return P::call(visit, at);
#endif
  visit(at);
}

/// Calls `visit(at)` for each pack of `count` entries, for work that does not depend on which lane
/// an entry falls in. The whole packs start after `head` entries.
template <class P, class Visit>
DESCENT_INLINE void for_each_pack_after(Index head, Index count, const Visit& visit) {
  constexpr Index width = P::width;
  const Index end = count - ((count - head) & (width - 1));
  // A load waits for a partial store that it overlaps, even in unused lanes. The tail overlaps the
  // next run and the head the first whole pack, so the tail goes first and the head last.
  At<P> partial{end, count - end};
  for (bool is_tail = true;; is_tail = false, partial = {0, head}) {
    if constexpr (width > 1) {
      if (partial.count > 0) visit_pack(visit, At<P>{partial.index, partial.count & (width - 1)});
    }
    if (!is_tail) return;
    for (Index index = head; index < end; index += width) visit_pack(visit, At<P>{index, width});
  }
}

/// Below so many entries, a second partial pack costs more than aligned packs gain.
template <class P>
inline constexpr Index worth_aligning = 16 * P::width;

/// The same with whole packs that are aligned in `array`.
template <class P, Real T, class Visit>
DESCENT_INLINE void for_each_pack(const T* array, Index count, const Visit& visit) {
  for_each_pack_after<P>(count >= worth_aligning<P> ? distance_to_alignment<P>(array) : 0, count,
                         visit);
}

/// `a / b` for a positive b, and 0 in the lanes past the end.
template <class P>
DESCENT_INLINE P quotient(const P& a, const P& b) {
  return a / maximum(b, smallest_normal<typename P::Scalar>);
}

/// a * b, rounded. The compiler cannot fuse it into a sum, so its bits do not depend on -march.
template <Real T>
DESCENT_ALWAYS_INLINE T product(T a, T b) {
  return Portable<T, 1>::multiply(a, b), a;
}

/// Calls `visit(k)` for k from 0 to below `count`, which is at most `Most`. Each k is a constant
/// from the outset, which lets the arrays that it indexes live in registers.
template <std::size_t Most, class Visit>
DESCENT_ALWAYS_INLINE void unrolled(std::size_t count, const Visit& visit) {
#ifndef DESCENT_FAST_CODE  // where the copies would only cost time to build, or space
  for (std::size_t k = 0; k < count; ++k) visit(k);
#else
  [&]<std::size_t... K>(std::index_sequence<K...>) DESCENT_INLINE_LAMBDA {
    (void)((K < count && (visit(K), true)) && ...);
  }(std::make_index_sequence<Most>());
#endif
}

template <class P, std::size_t... K>
DESCENT_INLINE std::array<P, sizeof...(K)> zeros(std::index_sequence<K...> /*all*/) {
  return {P(0 * K)...};
}

/// The sum of a line, or its largest entry.
template <Real T>
DESCENT_INLINE T fold(const T* line, bool largest) {
  using P = PortablePack<T>;
  constexpr std::size_t part = line_size<T> / 4;
  const auto join = [largest](const P& a, const P& b)
                        DESCENT_INLINE_LAMBDA { return largest ? maximum(a, b) : a + b; };
  std::array<T, part> rest{};
  for (std::size_t i = 0; i < part; i += P::width) {
    const auto quarter = [&](std::size_t k)
                             DESCENT_INLINE_LAMBDA { return P::load(line + (k * part) + i); };
    join(join(quarter(0), quarter(1)), join(quarter(2), quarter(3))).store(&rest[i]);
  }
  T total = rest[0];
  for (std::size_t i = 1; i < part; ++i) {
    total = largest ? (std::max)(total, rest[i]) : total + rest[i];
  }
  return total;
}

/// The results of `Passes::accumulate` from one loop that all passes share. It takes each partial
/// sum in turn. `visit(i, running)` adds entry i. The results from `sums` on are maxima.
template <Real T>
void accumulate_by_lanes(T* totals, std::size_t used, std::size_t sums, Index size, bool backward,
                         FunctionRef<void(Index, Single<T>*)> visit) {
  Single<T>* const running = DESCENT_ON_STACK(Single<T>, used);
  const Index lanes = size <= few_entries ? 1 : line_size<T>;
  T* const lines = lanes == 1 ? totals : DESCENT_ON_STACK(T, used * line_size<T>);
  for (Index first = 0; first < lanes; ++first) {
    const auto entry = [&](Index k) { return backward ? size - 1 - k : k; };
    std::fill_n(running, used, T{0});
    for (Index k = first; k < size; k += lanes) visit(entry(k), running);
    T* cell = lines + (entry(first) & (lanes - 1));
    for (std::size_t k = 0; k < used; ++k, cell += lanes) running[k].store(cell);
  }
  for (std::size_t k = 0; k < used && lanes > 1; ++k) {
    totals[k] = fold(lines + (k * line_size<T>), k >= sums);
  }
}

/// The pack of a pass, and the number of its partial sums.
template <class P, Index Lanes>
struct Widths {};

/// Vectors of one length. `Size` is that length, or negative if it is known only at run time.
template <Real T, Index Size, bool Backward = false>
class Passes {
 public:
  explicit Passes(Index size = 0) : size_(size) {}

  [[nodiscard]] Index size() const { return Size < 0 ? size_ : Size; }

  /// From the last pack to the first. After a forward pass it finds more of its data in the cache.
  [[nodiscard]] DESCENT_INLINE Passes<T, Size, true> backward() const {
    return Passes<T, Size, true>(size_);
  }

  /// Calls `body(at)` for each pack. Bodies should capture by reference: copying what was only just
  /// stored stalls the processor for longer than a short pass takes.
  template <class Body>
  DESCENT_ALWAYS_INLINE void map(const Body& body) const {
#ifdef DESCENT_SMALL_CODE
    walk<Single<T>>(body);
#else
    run([&]<class P, Index Lanes>(Widths<P, Lanes>) DESCENT_INLINE_LAMBDA { walk<P>(body); });
#endif
  }

  /// Adds up the array of packs that `body(at)` returns. Its last `Maxima` entries, which must not
  /// be negative, are maximised instead.
  template <std::size_t Count, std::size_t Maxima = 0, class Body>
  [[nodiscard]] DESCENT_ALWAYS_INLINE std::array<T, Count> reduce(const Body& body) const {
    std::array<T, Count> totals;
    accumulate<Count, Maxima>(
        totals.data(), Count, [&](const auto& at, auto& running) DESCENT_INLINE_LAMBDA {
          const auto terms = body(at);
          unrolled<Count>(Count, [&](std::size_t k) DESCENT_INLINE_LAMBDA {
            running[k] = k + Maxima < Count ? running[k] + terms[k] : maximum(running[k], terms[k]);
          });
        });
    return totals;
  }

  /// The same, where `body(at, running)` updates the first `used` of `Count` packs in registers.
  template <std::size_t Count, std::size_t Maxima = 0, class Body>
  DESCENT_ALWAYS_INLINE void accumulate(T* totals, std::size_t used, const Body& body) const {
#ifdef DESCENT_SMALL_CODE
    accumulate_by_lanes<T>(
        totals, used, Count - Maxima, size(), Backward,
        [&](Index i, Single<T>* running) { body(At<Single<T>>{i, 1}, running); });
#else
    alignas(cache_line) std::array<T, Count * line_size<T>> lines;
    run([&]<class P, Index Lanes>(Widths<P, Lanes>) DESCENT_INLINE_LAMBDA {
      constexpr std::size_t width = P::width;
      const auto save = [&](const std::array<P, Count>& running,
                            std::size_t group) DESCENT_INLINE_LAMBDA {
        unrolled<Count>(used, [&](std::size_t k) DESCENT_INLINE_LAMBDA {
          running[k].store(Lanes == 1 ? totals + k : &lines[(k * Lanes) + (group * width)]);
        });
      };
      if constexpr (Lanes == P::width) {
        auto running = zeros<P>(std::make_index_sequence<Count>());
        walk<P>([&](const At<P>& at) DESCENT_INLINE_LAMBDA { body(at, running); });
        save(running, 0);
      } else {
        std::array<std::array<P, Count>, Lanes / width> groups;
        walk<P>([&](const At<P>& at) DESCENT_INLINE_LAMBDA {
          body(at, groups[static_cast<std::size_t>(at.index) / width % groups.size()]);
        });
        for (std::size_t group = 0; group < groups.size(); ++group) save(groups[group], group);
      }
    });
    for (std::size_t k = 0; k < used && !is_short(); ++k) {
      totals[k] = fold(&lines[k * line_size<T>], k + Maxima >= Count);
    }
#endif
  }

 private:
  [[nodiscard]] bool is_short() const { return size() <= few_entries; }

  template <class Job>
  DESCENT_INLINE void run(const Job& job) const {
    if constexpr (Size <= few_entries) {
      if (is_short()) return job(Widths<Single<T>, 1>{});
    }
    if constexpr (Size < 0 || Size > few_entries) {
      dispatch<T>([&]<class P>() DESCENT_INLINE_LAMBDA { job(Widths<P, line_size<T>>{}); });
    }
  }

  template <class P, class Visit>
  DESCENT_ALWAYS_INLINE void walk(const Visit& visit) const {
    const Index size = this->size();
    const Index whole = size - (size & (P::width - 1));
    if constexpr (P::width > 1 && Backward) {
      if (whole < size) visit_pack(visit, At<P>{whole, size - whole});
    }
    for (Index k = 0; k < whole; k += P::width) {
      visit_pack(visit, At<P>{Backward ? whole - P::width - k : k, P::width});
    }
    if constexpr (P::width > 1 && !Backward) {
      if (whole < size) visit_pack(visit, At<P>{whole, size - whole});
    }
  }

  Index size_;
};

}  // namespace descent::detail
