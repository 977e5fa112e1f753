#pragma once

#include <algorithm>
#include <array>

#include "descent/core/evaluator.hpp"
#include "descent/solvers/lbfgs/conjugation.hpp"
#include "descent/solvers/lbfgs/diagonal_update.hpp"

namespace descent::detail {

/// More pairs than this save no evaluations on `size` variables.
constexpr Index useful_pairs(Index size) { return size + 6; }

/// Pairs save evaluations while they span a fair part of the space, and cost time in any size.
constexpr Index default_memory(Index size) {
  constexpr Index fewest = 10;
  constexpr Index most = 32;
  constexpr Index size_for_most = 200;
  return std::clamp(most * size_for_most / (size + 1), fewest, most);
}

/// The step s between two points and the change y of the gradient along it.
template <Real T>
struct Secant {
  const PointView<T>& from;
  const PointView<T>& to;
  const Box<T>& box;
  T y_scale = 1;  ///< turns the mean curvature over the step into that at its end

  template <class P>
  [[nodiscard]] DESCENT_INLINE P s(const At<P>& at) const {
    return at(to.x) - at(from.x);
  }

  /// Variables that stay on a bound are left out: their gradient says nothing about the curvature
  /// among those that move.
  template <class P>
  [[nodiscard]] DESCENT_INLINE P y(const At<P>& at) const {
    const P change = (at(to.g) - at(from.g)) * y_scale;
    if (!box) return change;
    const P room = minimum(at(to.x) - box.lower(at), box.upper(at) - at(to.x));
    return select(maximum(abs(s(at)), room) > 0, change, 0);
  }
};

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
class InverseHessian {
  using View = ColumnView<T>;

 public:
  static constexpr Index cells_for(Index size, Index pairs) {
    return View::cells_for(size, first_pair + (2 * pairs)) + View::cells_for(pairs, pairs);
  }

  void resize(Index size, Index memory) {
    passes_ = Passes<T, Size>(size);
    capacity_ = (std::min)(memory, useful_pairs(size));
    clear();
  }

  /// Tells it where its cells are now.
  void attach(T* cells) {
    columns_ = View::take(cells, passes_.size(), first_pair + (2 * capacity_));
    s_dot_y_ = View::take(cells, capacity_, capacity_);
  }

  /// Leaves it in need of a `restart`.
  void clear() {
    oldest_ = count_ = cut_steps_ = 0;
    ++diagonal_version_;
    started_ = false;
  }

  /// Forgets every pair, and lets `write(entries)` set D.
  void restart(const std::invocable<T*> auto& write) {
    clear();
    started_ = true;
    T* const d = columns_[in_use];
    write(d);
    for (Index i = 0; i < passes_.size(); ++i) {
      d[i] = std::clamp(d[i], smallest_normal<T>, 1 / smallest_normal<T>);
      columns_[estimate][i] = 1 / d[i];
    }
  }

  /// Takes in a pair, unless its curvature s'y is not positive. `whole` is false if a line search
  /// changed the length of the step.
  void update(const Secant<T>& secant, bool whole) {
    const auto [sy, s_last_y, last_s_y, y_d_y, s_over_d, y_over_e, s_e_s] = measure(secant);
    const Conjugation<T> conjugation =
        count_ > 0 ? Conjugation<T>(sy, s_dot_y(count_ - 1, count_ - 1), s_last_y, last_s_y)
                   : Conjugation<T>(sy);
    const DiagonalUpdate<T> diagonals(sy, y_d_y, s_over_d, y_over_e, s_e_s);
    if (!diagonals.is_usable()) return;
    store(secant, diagonals, conjugation);
    // A step that was cut leaves x short of the minimum along one more of the earlier steps.
    Index older = count_ - 3;
    for (Index k = 0; conjugation.applies && k < cut_steps_ && older >= 0; ++k)
      conjugate_to(older--);
    cut_steps_ = whole ? 0 : cut_steps_ + 1;
    ++updates_;
    if (diagonals.replaces_d()) ++diagonal_version_;
  }

  /// Completes R with the products s'y of each older step and the newest change, `stride` apart.
  /// They come from the next pass over S, which saves a pass here.
  void set_newest_products(const T* products, Index stride) {
    for (Index j = 0; j + 1 < count_; ++j) s_dot_y_[count_ - 1][j] = products[j * stride];
  }

  [[nodiscard]] const Passes<T, Size>& passes() const { return passes_; }
  [[nodiscard]] bool is_started() const { return started_; }
  [[nodiscard]] Index capacity() const { return capacity_; }
  /// How many pairs it has ever taken in.
  [[nodiscard]] Index updates() const { return updates_; }
  /// Changes whenever D does other than by a factor.
  [[nodiscard]] Index diagonal_version() const { return diagonal_version_; }
  [[nodiscard]] const T* diagonal() const { return columns_[in_use]; }
  [[nodiscard]] Pairs<T> pairs() const {
    return {columns_[first_pair],
            columns_[first_pair + capacity_],
            columns_.stride,
            oldest_,
            capacity_,
            count_};
  }
  /// R, the upper triangle of S'Y.
  [[nodiscard]] T s_dot_y(Index row, Index column) const { return s_dot_y_[column][row]; }

 private:
  static constexpr Index in_use = 0;    // D
  static constexpr Index estimate = 1;  // E
  static constexpr Index first_pair = 2;

  T* s_of(Index j) { return columns_[first_pair + pairs().slot(j)]; }
  T* y_of(Index j) { return columns_[first_pair + capacity_ + pairs().slot(j)]; }

  /// The sums that `update` needs.
  DESCENT_INLINE std::array<T, 7> measure(const Secant<T>& secant) {
    const T* last_s = count_ > 0 ? s_of(count_ - 1) : secant.from.x;  // unused without a pair
    const T* last_y = count_ > 0 ? y_of(count_ - 1) : secant.from.g;
    return passes_.template reduce<7>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto s = secant.s(at);
      const auto y = secant.y(at);
      const auto d = at(columns_[in_use]);
      const auto e = at(columns_[estimate]);
      return std::array{s * y,     s * at(last_y),     at(last_s) * y,
                        y * d * y, quotient(s, d) * s, quotient(y, e) * y,
                        s * e * s};
    });
  }

  /// Writes the pair and updates both diagonals, in one pass.
  DESCENT_INLINE void store(const Secant<T>& secant, const DiagonalUpdate<T>& diagonals,
                            const Conjugation<T>& conjugation) {
    const T* last_s = conjugation.applies ? s_of(count_ - 1) : nullptr;
    const T* last_y = conjugation.applies ? y_of(count_ - 1) : nullptr;
    make_room(conjugation.sy);
    T* new_s = s_of(count_ - 1);
    T* new_y = y_of(count_ - 1);
    passes_.map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto s = secant.s(at);
      const auto y = secant.y(at);
      diagonals.apply(at, s, y, columns_[in_use], columns_[estimate]);
      at.set(new_s, conjugation.applies ? s - (conjugation.of_s * at(last_s)) : s);
      at.set(new_y, conjugation.applies ? y - (conjugation.of_y * at(last_y)) : y);
    });
  }

  /// Makes the newest pair conjugate to pair j as well.
  void conjugate_to(Index j) {
    T* s = s_of(count_ - 1);
    T* y = y_of(count_ - 1);
    T& sy = s_dot_y_[count_ - 1][count_ - 1];
    const T* old_s = s_of(j);
    const T* old_y = y_of(j);
    const auto [s_old_y, old_s_y] =
        passes_.template reduce<2>([&](const auto& at) DESCENT_INLINE_LAMBDA {
          return std::array{at(s) * at(old_y), at(old_s) * at(y)};
        });
    const Conjugation<T> conjugation(sy, s_dot_y(j, j), s_old_y, old_s_y);
    if (!conjugation.applies) return;
    sy = conjugation.sy;
    passes_.map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      at.set(s, at(s) - (conjugation.of_s * at(old_s)));
      at.set(y, at(y) - (conjugation.of_y * at(old_y)));
    });
  }

  /// Adds a pair of curvature `sy`, dropping the oldest if need be.
  void make_room(T sy) {
    if (count_ == capacity_) {
      oldest_ = pairs().slot(1);
      --count_;
      for (Index column = 0; column < count_; ++column) {
        for (Index row = 0; row <= column; ++row) {
          s_dot_y_[column][row] = s_dot_y_[column + 1][row + 1];
        }
      }
    }
    s_dot_y_[count_][count_] = sy;
    ++count_;
  }

  Passes<T, Size> passes_;
  View columns_;
  View s_dot_y_;
  Index capacity_ = 0;
  Index oldest_ = 0;
  Index count_ = 0;
  Index cut_steps_ = 0;  // how many of the latest steps a line search changed
  Index updates_ = 0;
  Index diagonal_version_ = 0;
  bool started_ = false;
};

}  // namespace descent::detail
