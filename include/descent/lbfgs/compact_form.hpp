#pragma once

#include "descent/lbfgs/model.hpp"

// The quasi-Newton step in the compact form of Byrd, Nocedal and Schnabel (1994):
//
//   d = -(D (g - Y a) + S c),  where  R a = S'g  and  R'c = diag(R) a - Y'D (g - Y a).
//
// It equals the two-loop recursion, but reads each column of Y once, not twice, and no product
// waits for the one before.

namespace descent::detail {

/// The coefficients a and c, and the room to add up what they depend on.
template <Real T, Index Size>
class Coefficients {
 public:
  explicit Coefficients(Index pairs)
      : pairs_(pairs), lines_(line_size<T>, (2 * pairs) + room(pairs)) {}

  T* a() { return lines_[0]; }
  T* c() { return a() + pairs_; }
  /// Room for two totals a pair.
  T* totals() { return lines_[room(pairs_)]; }

 private:
  static constexpr Index room(Index pairs) { return (2 * pairs / line_size<T>)+1; }
  static constexpr Index inside = pairs_inside(Size);

  Index pairs_;
  Table<T, (Size < 0 ? -1 : line_size<T>), (2 * inside) + room(inside)> lines_;
};

/// D (g - Y a), for one pack.
template <Real T, class P>
DESCENT_INLINE P scaled_remainder(const At<P>& at, const Pairs<T>& pairs, const T* diagonal,
                                  const T* g, const T* a) {
  P remainder = at(g);
  pairs.for_each(at, [&](Index j) DESCENT_INLINE_LAMBDA { remainder -= a[j] * at(pairs.y(j)); });
  return at(diagonal) * remainder;
}

/// -(remainder + S c), for one pack.
template <Real T, class P>
DESCENT_INLINE P finish_step(const At<P>& at, const Pairs<T>& pairs, P remainder, const T* c) {
  pairs.for_each(at, [&](Index j) DESCENT_INLINE_LAMBDA { remainder += c[j] * at(pairs.s(j)); });
  return -remainder;
}

/// Writes to `d` the step to the minimum of the model.
template <Real T, Index Size>
void newton_step(Model<T, Size>& model, Coefficients<T, Size>& coefficients, const T* g, T* d) {
  const Pairs<T> pairs = model.pairs();
  const Index count = pairs.count;
  T* a = coefficients.a();
  T* c = coefficients.c();
  T* totals = coefficients.totals();

  if (count > 0) {
    const T* newest_y = pairs.y(count - 1);
    model.space().tally(totals, 2 * count, [=](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto gradient = at(g);
      const auto change = at(newest_y);
      pairs.for_each(at, [&](Index j) DESCENT_INLINE_LAMBDA {
        const auto s = at(pairs.s(j));
        at.add(totals, j, s * gradient);
        at.add(totals, count + j, s * change);
      });
    });
    model.set_newest_overlaps(totals + count);
  }
  for (Index j = count - 1; j >= 0; --j) {
    T sum = totals[j];
    for (Index k = count - 1; k > j; --k) sum -= model.overlap(j, k) * a[k];
    a[j] = sum * (1 / model.overlap(j, j));
  }

  const T* diagonal = model.diagonal();
  model.space().tally(totals, count, [=](const auto& at) DESCENT_INLINE_LAMBDA {
    const auto remainder = scaled_remainder(at, pairs, diagonal, g, a);
    pairs.for_each(
        at, [&](Index j) DESCENT_INLINE_LAMBDA { at.add(totals, j, at(pairs.y(j)) * remainder); });
    at.set(d, remainder);
  });
  for (Index j = 0; j < count; ++j) {
    T sum = totals[j];
    for (Index k = 0; k < j; ++k) sum += model.overlap(k, j) * c[k];
    c[j] = a[j] - (sum * (1 / model.overlap(j, j)));
  }

  model.space().for_each(
      [=](const auto& at) DESCENT_INLINE_LAMBDA { at.set(d, finish_step(at, pairs, at(d), c)); });
}

}  // namespace descent::detail
