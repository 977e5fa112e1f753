#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/traits.hpp"

// Eigen's sparse module passes over zeros too. Nothing here needs that module until it is used.

namespace descent::detail::ad {

/// Substitution by columns, in place.
template <class Triangle, class Rhs, int Mode, int Part>
struct SparseSubstitution {
  using Entries = Eigen::internal::evaluator<Triangle>;

  static void run(const Triangle& triangle, Rhs& x) {
    const Entries entries(triangle);
    const Eigen::Index size = triangle.cols();
    for (Eigen::Index j = 0; j < x.cols(); ++j) {
      for (Eigen::Index step = 0; step < size; ++step) {
        eliminate(entries, Part == Eigen::Lower ? step : size - 1 - step, x, j);
      }
    }
  }

  static void eliminate(const Entries& entries, Eigen::Index k, Rhs& x, Eigen::Index j) {
    auto& solved = x.coeffRef(k, j);
    if (solved == 0 && solved.derivative().is_zero()) return;
    for (typename Entries::InnerIterator entry(entries, k); entry; ++entry) {
      if (entry.index() == k && (Mode & Eigen::UnitDiag) == 0) solved /= entry.value();
    }
    for (typename Entries::InnerIterator entry(entries, k); entry; ++entry) {
      const bool inside = Part == Eigen::Lower ? entry.index() > k : entry.index() < k;
      if (inside) x.coeffRef(entry.index(), j) -= solved * entry.value();
    }
  }
};

}  // namespace descent::detail::ad

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace Eigen::internal {

template <class Lhs, class Rhs, int Mode, int UpLo, int StorageOrder>
struct sparse_solve_triangular_selector;

template <class Lhs, descent::detail::ad::ActiveExpression Rhs, int Mode>
struct sparse_solve_triangular_selector<Lhs, Rhs, Mode, Lower, ColMajor>
    : descent::detail::ad::SparseSubstitution<Lhs, Rhs, Mode, Lower> {};

template <class Lhs, descent::detail::ad::ActiveExpression Rhs, int Mode>
struct sparse_solve_triangular_selector<Lhs, Rhs, Mode, Upper, ColMajor>
    : descent::detail::ad::SparseSubstitution<Lhs, Rhs, Mode, Upper> {};

/// `sparseView` and `prune` drop what is negligible beside 0. A zero that varies is not.
template <class D>
struct scalar_fuzzy_impl<descent::detail::ad::Active<D>>
    : scalar_fuzzy_default_impl<descent::detail::ad::Active<D>, false, false> {
  using Active = descent::detail::ad::Active<D>;

  template <class Reference>
  static bool isMuchSmallerThan(const Active& x, const Reference& reference,
                                const Active& precision) {
    if (reference == 0 && !x.derivative().is_zero()) return false;
    return std::abs(x.value()) <= std::abs(value_as<Active>(reference)) * precision.value();
  }
};

}  // namespace Eigen::internal
// NOLINTEND(readability-identifier-naming)
