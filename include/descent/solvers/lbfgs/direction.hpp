#pragma once

#include <cstdint>
#include <limits>

#include "descent/solvers/lbfgs/compact_form.hpp"
#include "descent/solvers/lbfgs/subspace.hpp"

namespace descent::detail {

/// Finds the search direction d.
template <Real T, Index Size>
class Direction {
 public:
  static constexpr std::size_t workspace_bytes(Index size) {
    return workspace_for<T>(size, 2, 1) + workspace_for<T>(2 * useful_pairs(size), 2, 1);
  }

  Direction(Workspace& workspace, InverseHessian<T, Size>& hessian, Subspace<T, Size>& subspace,
            Box<T> box)
      : hessian_(hessian),
        box_(box),
        columns_(workspace, hessian.passes().size(), box ? 2 : 1),
        compact_form_(workspace, hessian.capacity()),
        subspace_(subspace) {}

  /// Points d at the minimum of the quadratic model, and returns the slope g'd.
  T find(const PointView<T>& point) {
    if (!box_) return unconstrained_step(point.g);
    // As the Cauchy point of L-BFGS-B does, a scaled gradient step picks the variables to hold.
    // Those that the model then sends through a bound join them.
    if (hold(point, Move::gradient_step)) {
      subspace_.step(hessian_, point.g, free(), columns_[0]);
    } else {
      unconstrained_step(point.g);
    }
    if (hold(point, Move::model_step)) subspace_.step(hessian_, point.g, free(), columns_[0]);
    if (const T slope = drop_blocked(point); is_finite(slope) && slope < 0) return slope;
    // Holding only what is already on a bound always leads downhill.
    hold(point, Move::infinitesimal);
    subspace_.step(hessian_, point.g, free(), columns_[0]);
    return drop_blocked(point);
  }

  /// Writes -H g, the step as if there were no bounds, and returns its product with g.
  T unconstrained(const T* g, T* step) {
    const T* c = compact_form_.begin_step(hessian_, g, step);
    const Pairs<T> pairs = hessian_.pairs();
    return subtract_columns(hessian_.passes(), pairs, pairs.steps, {c, step, -1}, g, step);
  }

  [[nodiscard]] DESCENT_INLINE const T* d() const { return columns_[0]; }

 private:
  enum class Move : std::uint8_t { gradient_step, model_step, infinitesimal };

  /// 1 for a free variable, 0 for one that is held.
  DESCENT_INLINE T* free() { return columns_[1]; }

  /// Holds each variable that the move takes to a bound, and points d at that bound. Returns
  /// whether it held any that was free.
  bool hold(const PointView<T>& point, Move kind) {
    return hessian_.passes().template reduce<1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      // A little too far, so that rounding cannot leave the variable short of the bound.
      constexpr T beyond = 1 + (4 * std::numeric_limits<T>::epsilon());
      auto down = (box_.lower(at) - at(point.x)) * beyond;
      auto up = (box_.upper(at) - at(point.x)) * beyond;
      if (kind == Move::infinitesimal) {
        down = select(down < 0, -largest_finite<T>, 0);
        up = select(up > 0, largest_finite<T>, 0);
      }
      const auto move =
          kind == Move::model_step ? at(d()) : -(hessian_.diagonal()(at) * at(point.g));
      // D is positive, but reads as 0 past the end.
      const auto was_free =
          kind == Move::model_step ? at(free()) : sign(at(hessian_.diagonal().entries()));
      const auto is_free = select(move > down, select(move < up, was_free, 0), 0);
      at.set(free(), is_free);
      at.set(columns_[0], clamp(move, down, up));
      return std::array{was_free - is_free};
    })[0] > 0;
  }

  T unconstrained_step(const T* g) {
    const T slope = unconstrained(g, columns_[0]);
    hessian_.note_step(compact_form_.coefficients(), slope);
    return slope;
  }

  /// Zeroes the entries of d that push against a bound.
  T drop_blocked(const PointView<T>& point) {
    return hessian_.passes().template reduce<1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto move = box_.feasible_move(at, at(point.x), at(d()));
      at.set(columns_[0], move);
      return std::array{at(point.g) * move};
    })[0];
  }

  InverseHessian<T, Size>& hessian_;
  Box<T> box_;
  Table<T> columns_;
  CompactForm<T, Size> compact_form_;
  Subspace<T, Size>& subspace_;
};

}  // namespace descent::detail
