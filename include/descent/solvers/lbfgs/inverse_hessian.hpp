#pragma once

#include <algorithm>
#include <array>

#include "descent/core/evaluator.hpp"
#include "descent/linear/vectors.hpp"
#include "descent/solvers/lbfgs/conjugation.hpp"
#include "descent/solvers/lbfgs/diagonal.hpp"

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

/// What L-BFGS knows about curvature: a diagonal inverse Hessian D, and the latest pairs (s, y)
/// whose BFGS updates refine it.
template <Real T, Index Size>
class InverseHessian {
  using View = ColumnView<T>;

 public:
  static constexpr Index cells_for(Index size, Index pairs) {
    return View::cells_for(size, (2 * pairs) + Diagonal<T, Size>::columns) +
           View::cells_for(pairs, pairs + 1);
  }

  void resize(Index size, Index memory) {
    passes_ = Passes<T, Size>(size);
    capacity_ = (std::min)(memory, useful_pairs(size));
    clear();
  }

  /// Tells it where its cells are now.
  void attach(T* cells) {
    columns_ = View::take(cells, passes_.size(), (2 * capacity_) + Diagonal<T, Size>::columns);
    diagonal_.attach({columns_[2 * capacity_], columns_.stride});
    s_dot_y_ = View::take(cells, capacity_, capacity_ + 1);
  }

  /// Leaves it in need of a `restart`.
  void clear() {
    count_ = cut_steps_ = conjugate_steps_ = unused_pairs_ = 0;
    started_ = false;
  }

  /// Forgets every pair, and lets `write(entries)` set D.
  void restart(const std::invocable<T*> auto& write) {
    clear();
    started_ = true;
    for (Index j = 0; j < capacity_; ++j) pair_columns()[j] = static_cast<T>(j);
    diagonal_.restart(passes_.size(), is_large(), write);
  }

  /// Takes in a pair, unless its curvature s'y is not positive. `whole` is false if a line search
  /// changed the length of the step.
  void update(const Secant<T>& secant, bool whole) {
    const auto [sy, s_last_y, last_s_y, y_d_y] = measure(secant);
    const T scale = diagonal_.scale() * (sy / y_d_y);
    if (!is_finite(sy + scale) || (std::min)(sy, scale) <= smallest_normal<T>) return;
    const Conjugation<T> conjugation =
        count_ > 0 ? Conjugation<T>(sy, s_dot_y(count_ - 1, count_ - 1), s_last_y, last_s_y)
                   : Conjugation<T>(sy);
    conjugate_steps_ = conjugation.applies ? conjugate_steps_ + 1 : 0;
    store(secant, conjugation);
    // A step that was cut leaves x short of the minimum along one more of the earlier steps.
    Index older = count_ - 3;
    for (Index k = 0; conjugation.applies && k < cut_steps_ && older >= 0; ++k)
      conjugate_to(older--);
    cut_steps_ = whole ? 0 : cut_steps_ + 1;
    ++updates_;
    if (diagonal_.rescale(scale)) {
      diagonal_.review(passes_, pairs(), [this](Index j) { return s_dot_y(j, j); });
    }
  }

  /// Completes R with the products s'y of each older step and the newest change, `stride` apart.
  /// They come from the next pass over S, which saves a pass here.
  void set_newest_products(const T* products, Index stride) {
    for (Index j = 0; j + 1 < count_; ++j) s_dot_y_[count_ - 1][j] = products[j * stride];
  }

  /// Notes which of the oldest pairs had no part in a step with this slope g'd. `coefficients` are
  /// a and then c, of the compact form.
  void note_step(const T* coefficients, T slope) {
    unused_pairs_ = 0;
    if (!is_large()) return;
    for (Index& j = unused_pairs_; count_ - j >= fewest_pairs; ++j) {
      const T a = coefficients[j];
      const T c = coefficients[count_ + j];
      if ((product(a, a) + product(c, c)) * s_dot_y(j, j) >= -slope * least_share) return;
    }
  }

  [[nodiscard]] const Passes<T, Size>& passes() const { return passes_; }
  [[nodiscard]] bool is_started() const { return started_; }
  [[nodiscard]] Index capacity() const { return capacity_; }
  /// How many pairs it has ever taken in.
  [[nodiscard]] Index updates() const { return updates_; }
  [[nodiscard]] const Diagonal<T, Size>& diagonal() const { return diagonal_; }
  [[nodiscard]] Pairs<T> pairs() const {
    return {columns_[0], columns_[capacity_], columns_.stride, pair_columns(), count_};
  }
  /// R, the upper triangle of S'Y.
  [[nodiscard]] T s_dot_y(Index row, Index column) const { return s_dot_y_[column][row]; }

 private:
  /// On a quadratic, the method of conjugate gradients needs only the latest pairs. So after this
  /// many conjugate steps, the oldest go that have less than this share in the slope of a step.
  static constexpr Index steps_of_quadratic = 4;
  static constexpr T least_share = static_cast<T>(0.01);
  static constexpr Index fewest_pairs = 3;

  /// Whether the pairs span too little of the space to serve as a whole Hessian.
  [[nodiscard]] bool is_large() const {
    constexpr Index variables_per_pair = 8;
    return Size < 0 && passes_.size() > variables_per_pair * capacity_;
  }

  [[nodiscard]] T* pair_columns() const { return s_dot_y_[capacity_]; }
  T* s_of(Index j) { return columns_[pairs().slot(j)]; }
  T* y_of(Index j) { return columns_[capacity_ + pairs().slot(j)]; }

  /// The sums that `update` needs.
  DESCENT_INLINE std::array<T, 4> measure(const Secant<T>& secant) {
    const T* last_s = count_ > 0 ? s_of(count_ - 1) : secant.from.x;  // unused without a pair
    const T* last_y = count_ > 0 ? y_of(count_ - 1) : secant.from.g;
    return passes_.template reduce<4>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto s = secant.s(at);
      const auto y = secant.y(at);
      return std::array{s * y, s * at(last_y), at(last_s) * y, y * diagonal_(at) * y};
    });
  }

  DESCENT_INLINE void store(const Secant<T>& secant, const Conjugation<T>& conjugation) {
    const T* last_s = conjugation.applies ? s_of(count_ - 1) : nullptr;
    const T* last_y = conjugation.applies ? y_of(count_ - 1) : nullptr;
    make_room(conjugation.sy);
    T* new_s = s_of(count_ - 1);
    T* new_y = y_of(count_ - 1);
    passes_.backward().map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto s = secant.s(at);
      const auto y = secant.y(at);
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
    const Index size = passes_.size();
    const Conjugation<T> conjugation(sy, s_dot_y(j, j), static_cast<T>(dot(s, old_y, size)),
                                     static_cast<T>(dot(old_s, y, size)));
    if (!conjugation.applies) return;
    sy = conjugation.sy;
    add_multiple(s, -conjugation.of_s, old_s, size);
    add_multiple(y, -conjugation.of_y, old_y, size);
  }

  /// Adds a pair of curvature `sy`, dropping the oldest if they are unused or in the way.
  void make_room(T sy) {
    const Index unused = conjugate_steps_ >= steps_of_quadratic ? unused_pairs_ : 0;
    for (Index k = (std::max)(unused, count_ + 1 - capacity_); k > 0; --k) drop_oldest();
    unused_pairs_ = 0;
    s_dot_y_[count_][count_] = sy;
    ++count_;
  }

  /// Its slot is the next to be filled, while it is still in the cache.
  void drop_oldest() {
    const T vacant = pair_columns()[0];
    --count_;
    for (Index column = 0; column < count_; ++column) {
      pair_columns()[column] = pair_columns()[column + 1];
      for (Index row = 0; row <= column; ++row) {
        s_dot_y_[column][row] = s_dot_y_[column + 1][row + 1];
      }
    }
    pair_columns()[count_] = vacant;
  }

  Passes<T, Size> passes_;
  Diagonal<T, Size> diagonal_;
  View columns_;
  View s_dot_y_;
  Index capacity_ = 0;
  Index count_ = 0;
  Index cut_steps_ = 0;        // how many of the latest steps a line search changed
  Index conjugate_steps_ = 0;  // how many of the latest steps were made conjugate
  Index unused_pairs_ = 0;
  Index updates_ = 0;
  bool started_ = false;
};

}  // namespace descent::detail
