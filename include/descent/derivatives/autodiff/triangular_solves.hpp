#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/matrix_operations.hpp"

// Eigen's triangular solves skip the zeros of the right side, which drops their derivatives, and
// take one scalar type. Here the triangle may be data.

namespace descent::detail::ad {

constexpr Part part_for(int mode) {
  const Part lower = (mode & Eigen::UnitDiag) != 0 ? Part::strictly_lower : Part::lower;
  return (mode & Eigen::Lower) != 0 ? lower : transpose(lower);
}

/// The interface of Eigen::internal::triangular_solver_selector.
template <class Triangle, class Rhs, int Side, int Mode>
struct TriangularSolve {
  static void run(const Triangle& triangle, Rhs& rhs) {
    const auto& stored = in_memory(triangle);
    if constexpr (Side == Eigen::OnTheLeft) {
      active_solve<Triangle>(view_of(stored), part_for(Mode), view_of(rhs));
    } else {
      active_solve<Triangle>(view_of(stored).transpose(), transpose(part_for(Mode)),
                             view_of(rhs).transpose());
    }
  }
};

}  // namespace descent::detail::ad

namespace Eigen::internal {

template <class Lhs, class Rhs, int Side, int Mode>
  requires descent::detail::ad::ActiveEntries<Rhs>
struct triangular_solver_selector<Lhs, Rhs, Side, Mode, NoUnrolling, 1>
    : descent::detail::ad::TriangularSolve<Lhs, Rhs, Side, Mode> {};

template <class Lhs, class Rhs, int Side, int Mode>
  requires descent::detail::ad::ActiveEntries<Rhs>
struct triangular_solver_selector<Lhs, Rhs, Side, Mode, NoUnrolling, Dynamic>
    : descent::detail::ad::TriangularSolve<Lhs, Rhs, Side, Mode> {};

}  // namespace Eigen::internal
