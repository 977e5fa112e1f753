#pragma once

#include <Eigen/SparseCore>
#include <memory>
#include <utility>

#include "descent/solvers/least_squares/dense_form.hpp"
#include "descent/solvers/sparse_fit/constant_rank.hpp"
#include "descent/solvers/sparse_fit/sparse_uncertainty.hpp"

namespace descent {
namespace detail {

template <Parameter V>
struct SparseForm;

}  // namespace detail

/// The end of a fit with a sparse Jacobian. Its `covariance` is empty, unless V is small and of a
/// fixed size. It keeps the factorization instead, which its copies share.
template <Parameter V>
struct SparseFitResult : FitResult<V> {
  /// The rows and columns of the covariance for these parameters, for one solve each.
  [[nodiscard]] Eigen::MatrixX<ScalarOf<V>> covariance_of(const Indices& chosen) const {
    return this->block_for(chosen, [&](Index j) { return column(j); });
  }

 private:
  using T = ScalarOf<V>;
  friend struct detail::SparseForm<V>;

  [[nodiscard]] Eigen::VectorX<T> column(Index j) const {
    const T* const errors = detail::data_of(this->standard_errors);
    const auto is_zero = [&](Index i) { return detail::is_finite(errors[i]) && errors[i] == 0; };
    const bool is_known = factor_ && detail::is_finite(errors[j]);
    const auto solved = is_known ? factor_->column(j) : detail::List<Wide<T>>();
    Eigen::VectorX<T> entries(this->at_bound.size());
    for (Index i = 0; i < entries.size(); ++i) {
      const bool has_both = is_known && detail::is_finite(errors[i]);
      entries.data()[i] = is_zero(i) || is_zero(j) ? 0
                          : i == j ? errors[j] * errors[j]
                                   : static_cast<T>(has_both ? solved[i] : detail::not_a_number());
    }
    return entries;
  }

  std::shared_ptr<const detail::SparseCovariance<T>> factor_;
};

namespace detail {

/// The members are those of the dense JacobianForm.
template <Parameter V>
struct SparseForm {
  using T = ScalarOf<V>;
  using Model = SparseModel<T>;
  using Fit = SparseFitResult<V>;

  /// A Jacobian that is not in compressed rows is copied to them.
  template <class J>
  void lend(const J& jacobian, SparseResiduals<T>& at) {
    const Rows* rows = &copy_;
    if constexpr (std::same_as<J, Rows>) {
      if (jacobian.isCompressed()) rows = &jacobian;
    }
    if (rows == &copy_) {
      copy_ = jacobian;
      copy_.makeCompressed();
    }
    at.jacobian = {{static_cast<int>(rows->rows()), static_cast<int>(rows->cols()),
                    rows->outerIndexPtr(), rows->innerIndexPtr()},
                   rows->valuePtr()};
  }

  template <class F>
  static ColumnView<T> make_room(Fit& /*fit*/, F& /*f*/, const V& /*start*/,
                                 const Bounds<V>& /*bounds*/) {
    return {};
  }

  static void complete(Fit& fit, SparseReport<T>& report, const SparseResiduals<T>& /*latest*/) {
    fit.factor_ = std::move(report.factor);
    for (Eigen::Index j = 0; j < fit.covariance.cols(); ++j) fit.covariance.col(j) = fit.column(j);
  }

 private:
  using Rows = Eigen::SparseMatrix<T, Eigen::RowMajor>;

  Rows copy_;
};

template <class Scalar, int Order, class StorageIndex, Parameter V>
struct JacobianForm<Eigen::SparseMatrix<Scalar, Order, StorageIndex>, V> : SparseForm<V> {};

}  // namespace detail
}  // namespace descent
