#pragma once

#include <algorithm>
#include <array>

#include "descent/linear/ldlt.hpp"
#include "descent/solvers/lbfgs/columns.hpp"

// The minimum of the quadratic model over the free variables F, given the moves d_H of those held
// at a bound: the subspace step of L-BFGS-B (Byrd, Lu, Nocedal and Zhu, 1995). Eliminating the
// multipliers of the held variables from the compact form leaves 2m equations,
//
//   [ diag(R) + Y_F'D Y_F    .               ] [ a ]   [  Y'D w ]
//   [ S_H'Y_H - R           -S_H'D^-1 S_H    ] [ c ] = [ -S'w   ]    w_F = g_F,  w_H = -D^-1 d_H,
//
// and then d_F = -(D (g - Y a) + S c)_F as without bounds. The products in the matrix are kept from
// step to step, since computing them all takes m passes over the history.

namespace descent::detail {

template <Real T, Index Size>
class Subspace {
  using Hessian = InverseHessian<T, Size>;
  using View = ColumnView<T>;
  using System = QuasiDefinite<T>;

 public:
  static constexpr Index cells_for(Index size, Index pairs) {
    return View::cells_for(size, 3) + View::cells_for(pairs * pairs, 3) +
           View::cells_for(System::cells_for(2 * pairs), 1) + View::cells_for(2 * pairs, 2);
  }

  /// Tells it where its cells are now. Only a run with bounds needs them.
  void attach(T* cells, Index size, Index pairs) {
    capacity_ = pairs;
    vectors_ = View::take(cells, size, 3);
    products_ = View::take(cells, pairs * pairs, 3);
    system_ = View::take(cells, System::cells_for(2 * pairs), 1);
    row_ = View::take(cells, 2 * pairs, 2);
  }

  /// Sets the entries of `d` where `free` is 1, and keeps those where it is 0.
  void step(Hessian& hessian, const T* g, const T* free, T* d) {
    const Pairs<T> pairs = hessian.pairs();
    const Diagonal<T, Size>& diagonal = hessian.diagonal();
    update_products(hessian, free);
    assemble(hessian, g, free, d);
    T* a = row_[0];
    System{system_[0], 2 * pairs.count}.solve(a);
    T* const remainder = first_operand();
    subtract_columns(hessian.passes(), pairs, pairs.changes, {a, g, 1}, g, remainder);
    const T slope = subtract_columns(
        hessian.passes(), pairs, pairs.steps,
        {a + pairs.count, remainder, -diagonal.scale(), diagonal.entries(), free}, g, d);
    hessian.note_step(a, slope);
  }

 private:
  // The products by the slots of their pairs: Y_F'D Y_F, S_H'D^-1 S_H, and S_H'Y_H - R with the
  // slot of s first.
  T& yy(Index j, Index k) { return products_[0][(j * capacity_) + k]; }
  T& ss(Index j, Index k) { return products_[1][(j * capacity_) + k]; }
  T& sy(Index j, Index k) { return products_[2][(j * capacity_) + k]; }
  T* was_free() { return vectors_[0]; }
  T* first_operand() { return vectors_[1]; }
  T* second_operand() { return vectors_[2]; }

  void update_products(const Hessian& hessian, const T* free) {
    // One variable that changes sides costs as much as this many in a pass.
    constexpr Index scalar_cost = 8;
    const Pairs<T> pairs = hessian.pairs();
    const Index size = hessian.passes().size();
    Index kept = pairs.count - (hessian.updates() - updates_);
    if (hessian.diagonal().version() != diagonal_version_) kept = 0;
    if (kept > 0) {
      const auto [changed] =
          hessian.passes().template reduce<1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
            return std::array{abs(at(free) - at(was_free()))};
          });
      if (changed * scalar_cost > static_cast<T>(size)) kept = 0;
      if (kept > 0) rescale(hessian.diagonal().scale() / diagonal_scale_);
      if constexpr (Size < 0) {  // an unrolled size is below that cost
        for (Index i = 0; changed > 0 && kept > 0 && i < size; ++i) {
          if (free[i] != was_free()[i])
            change_sides(pairs, kept, i, hessian.diagonal()[i], free[i] - was_free()[i]);
        }
      }
    }
    for (Index k = 0; kept <= 0 && k < 3; ++k)
      std::fill_n(products_[k], capacity_ * capacity_, T{0});
    for (Index j = (std::max)(kept, Index{0}); j < pairs.count; ++j) add_pair(hessian, j, free);
    std::copy_n(free, size, was_free());
    updates_ = hessian.updates();
    diagonal_version_ = hessian.diagonal().version();
    diagonal_scale_ = hessian.diagonal().scale();
  }

  void rescale(T factor) {
    const T inverse = 1 / factor;
    for (Index k = 0; k < capacity_ * capacity_; ++k) {
      products_[0][k] *= factor;
      products_[1][k] *= inverse;
    }
  }

  /// `freed` is 1 for variable i if it has become free, and -1 if it has become held.
  void change_sides(const Pairs<T>& pairs, Index count, Index i, T d, T freed) {
    T* s = row_[0];
    T* y = row_[1];
    for (Index j = 0; j < capacity_; ++j) {
      s[pairs.slot(j)] = j < count ? pairs.s(j)[i] : 0;
      y[pairs.slot(j)] = j < count ? pairs.y(j)[i] : 0;
    }
    Passes<T, -1>(capacity_).map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto freed_y = freed * at(y);
      const auto y_times_d = freed_y * d;
      const auto s_over_d = freed * at(s) / d;
      for (Index j = 0; j < count; ++j) {
        const Index slot = pairs.slot(j);
        at.set(&yy(slot, 0), at(&yy(slot, 0)) + (y[slot] * y_times_d));
        at.set(&ss(slot, 0), at(&ss(slot, 0)) - (s[slot] * s_over_d));
        at.set(&sy(slot, 0), at(&sy(slot, 0)) - (s[slot] * freed_y));
      }
    });
  }

  /// The products of pair j with itself and the older ones.
  void add_pair(const Hessian& hessian, Index j, const T* free) {
    Pairs<T> pairs = hessian.pairs();
    pairs.count = j + 1;
    for (const Index of_y : {0, 1}) {
      hessian.passes().map([&](const auto& at) DESCENT_INLINE_LAMBDA {
        const auto held_s = (1 - at(free)) * at(pairs.s(j));
        const auto free_y = at(free) * at(pairs.y(j));
        at.set(first_operand(), of_y == 1 ? held_s : quotient(held_s, hessian.diagonal()(at)));
        at.set(second_operand(), of_y == 1 ? free_y * hessian.diagonal()(at) : free_y);
      });
      multiply_columns(hessian.passes(), pairs, of_y == 1 ? pairs.changes : pairs.steps, row_[of_y],
                       first_operand(), second_operand());
    }
    for (Index k = 0; k <= j; ++k) {
      ss(pairs.slot(j), pairs.slot(k)) = ss(pairs.slot(k), pairs.slot(j)) = row_[0][2 * k];
      yy(pairs.slot(j), pairs.slot(k)) = yy(pairs.slot(k), pairs.slot(j)) = row_[1][(2 * k) + 1];
      sy(pairs.slot(j), pairs.slot(k)) = row_[1][2 * k];
      sy(pairs.slot(k), pairs.slot(j)) = -row_[0][(2 * k) + 1];
    }
  }

  void assemble(Hessian& hessian, const T* g, const T* free, const T* d) {
    const Pairs<T> pairs = hessian.pairs();
    const Index m = pairs.count;
    if (m == 0) return;
    hessian.passes().map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto diagonal = hessian.diagonal()(at);
      const auto w = select(at(free) > 0, at(g), -quotient(at(d), diagonal));
      at.set(first_operand(), -w);
      at.set(second_operand(), diagonal * w);
    });
    multiply_columns(hessian.passes(), pairs, pairs.steps, row_[0], first_operand(),
                     pairs.y(m - 1));
    multiply_columns(hessian.passes(), pairs, pairs.changes, row_[1], second_operand(),
                     second_operand());
    hessian.set_newest_products(row_[0] + 1, 2);
    const System system{system_[0], 2 * m};
    for (Index j = 0; j < m; ++j) {
      for (Index k = 0; k < m; ++k) system(m + j, k) = sy(pairs.slot(j), pairs.slot(k));
      for (Index k = 0; k <= j; ++k) {
        system(j, k) = yy(pairs.slot(j), pairs.slot(k));
        system(m + j, m + k) = -ss(pairs.slot(j), pairs.slot(k));
      }
      system(j, j) += hessian.s_dot_y(j, j);
      system(2 * m, j) = row_[1][2 * j];
      system(2 * m, m + j) = row_[0][2 * j];
    }
  }

  View vectors_;  // the free variables of the last step, and two to multiply S or Y with
  View products_;
  View system_;
  View row_;
  Index capacity_ = 0;
  Index updates_ = 0;  // this and the next two are those of the last step
  Index diagonal_version_ = -1;
  T diagonal_scale_ = 1;
};

}  // namespace descent::detail
