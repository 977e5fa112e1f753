#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "descent/lbfgs/geometry.hpp"

namespace descent::detail {

/// More pairs than this say nothing new about `size` variables.
constexpr Index useful_pairs(Index size) { return size + 2; }

/// The pairs for which a fixed-size optimizer has room inside itself. Negative for dynamic sizes.
constexpr Index pairs_inside(Index size) {
  return size < 0 ? -1 : (std::min)(useful_pairs(size), Index{32});
}

/// The columns of S and Y, from the oldest pair to the newest.
template <Real T>
struct Pairs {
  const T* steps;
  const T* changes;
  Index stride;
  Index oldest;
  Index capacity;
  Index count;

  [[nodiscard]] DESCENT_INLINE Index slot(Index j) const {
    return oldest + j < capacity ? oldest + j : oldest + j - capacity;
  }
  [[nodiscard]] DESCENT_INLINE const T* s(Index j) const { return steps + (slot(j) * stride); }
  [[nodiscard]] DESCENT_INLINE const T* y(Index j) const { return changes + (slot(j) * stride); }
};

/// What L-BFGS knows about curvature: a diagonal inverse Hessian D, and the latest pairs (s, y)
/// whose BFGS updates refine it.
template <Real T, Index Size>
class Model {
 public:
  void resize(Index size, Index memory) {
    space_ = Space<T, Size>(size);
    capacity_ = (std::min)(memory, useful_pairs(size));
    columns_.resize(size, first_pair + (2 * capacity_));
    overlaps_.resize(capacity_, capacity_);
    oldest_ = count_ = 0;
    started_ = false;
  }

  /// Forgets every pair, and sets each entry of D to `inverse(at)`.
  template <class Inverse>
  void restart(const Inverse& inverse) {
    oldest_ = count_ = 0;
    started_ = true;
    space_.for_each([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto entry = in_range(inverse(at));
      at.set(columns_[in_use], entry);
      at.set(columns_[estimate], 1 / entry);
    });
  }

  /// Takes in a pair, unless its curvature s'y is not positive.
  void learn(const Secant<T>& secant) {
    const Measures measures = measure(secant);
    if (!(is_finite(measures.sy) && measures.sy > smallest_normal<T>)) return;
    store(secant, measures, conjugation(measures));
  }

  /// Completes R with the products s'y of each older step and the newest change, `stride` apart.
  /// They come from the next pass over S, which saves a pass here.
  void set_newest_overlaps(const T* products, Index stride) {
    for (Index j = 0; j + 1 < count_; ++j) overlaps_[count_ - 1][j] = products[j * stride];
  }

  [[nodiscard]] const Space<T, Size>& space() const { return space_; }
  [[nodiscard]] bool is_started() const { return started_; }
  [[nodiscard]] Index capacity() const { return capacity_; }
  [[nodiscard]] const T* diagonal() const { return columns_[in_use]; }
  [[nodiscard]] Pairs<T> pairs() const {
    return {columns_[first_pair],
            columns_[first_pair + capacity_],
            columns_.stride(),
            oldest_,
            capacity_,
            count_};
  }
  /// R, the upper triangle of S'Y.
  [[nodiscard]] T overlap(Index row, Index column) const { return overlaps_[column][row]; }

 private:
  static constexpr Index in_use = 0;    // D
  static constexpr Index estimate = 1;  // E, a running estimate of the Hessian's diagonal
  static constexpr Index first_pair = 2;

  struct Measures {
    T sy, s_last_y, last_s_y;  // the new pair with itself and with the one before
    T y_d_y, s_over_d, y_over_e, s_e_s;
  };

  /// The multiples of the last pair to take from the new one, and the curvature that remains.
  struct Conjugation {
    T of_s, of_y, sy;
  };

  template <class P>
  DESCENT_INLINE static P in_range(const P& entry) {
    return clamp(entry, smallest_normal<T>, 1 / smallest_normal<T>);
  }

  [[nodiscard]] DESCENT_INLINE Measures measure(const Secant<T>& secant) const {
    const T* last_s = count_ > 0 ? pairs().s(count_ - 1) : secant.from.x;  // unused without a pair
    const T* last_y = count_ > 0 ? pairs().y(count_ - 1) : secant.from.g;
    const auto sums = space_.template reduce<7>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto s = secant.s(at);
      const auto y = secant.y(at);
      const auto d = at(columns_[in_use]);
      const auto e = at(columns_[estimate]);
      return std::array{s * y,     s * at(last_y),     at(last_s) * y,
                        y * d * y, quotient(s, d) * s, quotient(y, e) * y,
                        s * e * s};
    });
    return {sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6]};
  }

  /// Where the two latest pairs fit one quadratic, makes the new one conjugate to the last, as an
  /// exact line search would have (after Vlček and Lukšan). That gives the speed of conjugate
  /// gradients for one evaluation a step.
  [[nodiscard]] DESCENT_INLINE Conjugation conjugation(const Measures& m) const {
    if (count_ > 0) {
      const T per_last_sy = 1 / overlap(count_ - 1, count_ - 1);
      const Conjugation corrected{m.s_last_y * per_last_sy, m.last_s_y * per_last_sy,
                                  m.sy - (m.s_last_y * per_last_sy * m.last_s_y)};
      const T asymmetry = (corrected.of_s - corrected.of_y) * (m.s_last_y - m.last_s_y);
      if (is_finite(corrected.sy) && 100 * corrected.sy > (std::max)(m.sy, 1e4F * asymmetry)) {
        return corrected;
      }
    }
    return {0, 0, m.sy};
  }

  /// Writes the pair and updates both diagonals, in one pass. E takes the diagonal of its own BFGS
  /// update (Gilbert and Lemaréchal). D is only rescaled, because a D that keeps changing spoils
  /// conjugacy, until E fits the new pair far better and takes its place.
  DESCENT_INLINE void store(const Secant<T>& secant, const Measures& m,
                            const Conjugation& conjugate) {
    const T per_sy = 1 / m.sy;
    const T d_misfit = (m.y_d_y * per_sy) * (m.s_over_d * per_sy);
    const T e_misfit = (m.y_over_e * per_sy) * (m.s_e_s * per_sy);
    const bool adopt = d_misfit > 8 * e_misfit;
    const T d_scale = m.sy / m.y_d_y;
    const T e_scale = m.y_over_e * per_sy;
    const T per_s_e_s = 1 / m.s_e_s;
    if (!is_finite(d_misfit + e_misfit + d_scale + per_s_e_s)) return;

    const bool corrected = conjugate.of_s != 0 || conjugate.of_y != 0;
    const T* last_s = corrected ? pairs().s(count_ - 1) : nullptr;
    const T* last_y = corrected ? pairs().y(count_ - 1) : nullptr;
    const Index slot = make_room(conjugate.sy);
    T* ds = columns_[in_use];
    T* es = columns_[estimate];
    T* new_s = columns_[first_pair + slot];
    T* new_y = columns_[first_pair + capacity_ + slot];
    space_.for_each([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto s = secant.s(at);
      const auto y = secant.y(at);
      const auto e = at(es) * e_scale;
      const auto share = at(es) * s * s * per_s_e_s;
      const auto kept = maximum(1 - share, std::numeric_limits<T>::epsilon());
      at.set(ds, in_range(adopt ? 1 / in_range(e) : at(ds) * d_scale));
      at.set(es, in_range((e * kept) + (y * per_sy * y)));
      at.set(new_s, corrected ? s - (conjugate.of_s * at(last_s)) : s);
      at.set(new_y, corrected ? y - (conjugate.of_y * at(last_y)) : y);
    });
  }

  /// Adds a pair of curvature `sy`, dropping the oldest if need be. Returns its slot.
  Index make_room(T sy) {
    if (count_ == capacity_) {
      oldest_ = pairs().slot(1);
      --count_;
      for (Index column = 0; column < count_; ++column) {
        for (Index row = 0; row <= column; ++row) {
          overlaps_[column][row] = overlaps_[column + 1][row + 1];
        }
      }
    }
    overlaps_[count_][count_] = sy;
    return pairs().slot(count_++);
  }

  Space<T, Size> space_;
  Table<T, Size, first_pair + (2 * pairs_inside(Size))> columns_;
  Table<T, pairs_inside(Size), pairs_inside(Size)> overlaps_;
  Index capacity_ = 0;
  Index oldest_ = 0;
  Index count_ = 0;
  bool started_ = false;
};

}  // namespace descent::detail
