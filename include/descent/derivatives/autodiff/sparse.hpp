#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/traits.hpp"

// Eigen's sparse module passes over zeros, and spreads products over threads, which makes a
// recording slower. Nothing here needs that module until it is used.

namespace descent::detail::ad {

template <ActiveScalar S>
bool is_constant_zero(const S& s) {
  return s == 0 && !varies(s);
}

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
    if (is_constant_zero(solved)) return;
    for (typename Entries::InnerIterator entry(entries, k); entry; ++entry) {
      if (entry.index() == k && (Mode & Eigen::UnitDiag) == 0) solved /= entry.value();
    }
    for (typename Entries::InnerIterator entry(entries, k); entry; ++entry) {
      const bool inside = Part == Eigen::Lower ? entry.index() > k : entry.index() < k;
      if (inside) x.coeffRef(entry.index(), j) -= solved * entry.value();
    }
  }
};

/// Adds alpha × lhs × rhs to the result, for a sparse lhs that is stored by rows.
template <class Lhs, class Rhs, class Result>
struct SparseRowProduct {
  static void run(const Lhs& lhs, const Rhs& rhs, Result& result,
                  const typename Result::Scalar& alpha) {
    using Entries = Eigen::internal::evaluator<std::remove_cvref_t<Lhs>>;
    const Entries entries(lhs);
    for (Index i = 0; i < lhs.outerSize(); ++i) {
      for (Index j = 0; j < rhs.cols(); ++j) {
        typename Result::Scalar sum;
        for (typename Entries::InnerIterator entry(entries, i); entry; ++entry) {
          sum += entry.value() * rhs.coeff(entry.index(), j);
        }
        result.coeffRef(i, j) += alpha * sum;
      }
    }
  }
};

}  // namespace descent::detail::ad

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace Eigen::internal {

template <class Lhs, class Rhs, int Mode, int UpLo, int StorageOrder>
struct sparse_solve_triangular_selector;

template <class Lhs, descent::detail::ad::ActiveEntries Rhs, int Mode>
struct sparse_solve_triangular_selector<Lhs, Rhs, Mode, Lower, ColMajor>
    : descent::detail::ad::SparseSubstitution<Lhs, Rhs, Mode, Lower> {};

template <class Lhs, descent::detail::ad::ActiveEntries Rhs, int Mode>
struct sparse_solve_triangular_selector<Lhs, Rhs, Mode, Upper, ColMajor>
    : descent::detail::ad::SparseSubstitution<Lhs, Rhs, Mode, Upper> {};

template <class Lhs, class Rhs, int Mode, int UpLo, int StorageOrder>
struct sparse_solve_triangular_sparse_selector;

template <class Lhs, descent::detail::ad::ActiveEntries Rhs, int Mode, int UpLo>
struct sparse_solve_triangular_sparse_selector<Lhs, Rhs, Mode, UpLo, ColMajor> {
  static void run(const Lhs& triangle, Rhs& x) {
    using Column = Matrix<typename Rhs::Scalar, Dynamic, 1>;
    Rhs solution(x.rows(), x.cols());
    for (Index j = 0; j < x.cols(); ++j) {
      Column column = x.col(j);
      descent::detail::ad::SparseSubstitution<Lhs, Column, Mode, UpLo>::run(triangle, column);
      for (Index i = 0; i < x.rows(); ++i) {
        if (!descent::detail::ad::is_constant_zero(column[i])) solution.insert(i, j) = column[i];
      }
    }
    solution.finalize();
    x.swap(solution);
  }
};

template <class Lhs, class Rhs, class Result, class Alpha, int StorageOrder, bool ByColumns>
struct sparse_time_dense_product_impl;

template <class Lhs, class Rhs, descent::detail::ad::ActiveEntries Result>
struct sparse_time_dense_product_impl<Lhs, Rhs, Result, typename Result::Scalar, RowMajor, true>
    : descent::detail::ad::SparseRowProduct<Lhs, Rhs, Result> {};

template <class Lhs, class Rhs, descent::detail::ad::ActiveEntries Result>
struct sparse_time_dense_product_impl<Lhs, Rhs, Result, typename Result::Scalar, RowMajor, false>
    : descent::detail::ad::SparseRowProduct<Lhs, Rhs, Result> {};

/// `sparseView`, `pruned` and `prune` drop what is negligible beside 0. A zero that varies is not.
template <descent::detail::ad::ActiveScalar Scalar>
struct scalar_fuzzy_impl<Scalar>
    : scalar_fuzzy_default_impl<Scalar, descent::detail::ad::Complex<Scalar>, false> {
  using Active = descent::detail::ad::RealPart<Scalar>;

  template <class Reference>
  static bool isMuchSmallerThan(const Scalar& x, const Reference& reference,
                                const Active& precision) {
    const auto size = [](const auto& s) {
      return std::abs(descent::detail::ad::complex_value<typename Active::Value>(s));
    };
    const auto limit = size(reference) * precision.value();
    return limit == 0 ? descent::detail::ad::is_constant_zero(x) : size(x) <= limit;
  }
};

/// `(a * b).pruned()` would prune by its own test, as it multiplies.
template <class Lhs, class Rhs, int Options>
  requires(descent::detail::ad::ActiveEntries<Lhs> || descent::detail::ad::ActiveEntries<Rhs>)
struct unary_evaluator<SparseView<Product<Lhs, Rhs, Options>>, IteratorBased>
    : evaluator<typename SparseView<Product<Lhs, Rhs, Options>>::PlainObject> {
  using XprType = SparseView<Product<Lhs, Rhs, Options>>;
  using PlainObject = typename XprType::PlainObject;
  using Base = evaluator<PlainObject>;

  explicit unary_evaluator(const XprType& view) : product_(view.nestedExpression()) {
    product_.prune(view.reference(), view.epsilon());
    ::new (static_cast<Base*>(this)) Base(product_);
  }

 private:
  PlainObject product_;
};

}  // namespace Eigen::internal
// NOLINTEND(readability-identifier-naming)
