#pragma once

#include <algorithm>
#include <cstdint>

#include "descent/core/bounds.hpp"
#include "descent/solvers/least_squares/fit_result.hpp"
#include "descent/solvers/least_squares/uncertainty.hpp"
#include "descent/support/memory.hpp"

namespace descent::detail {

/// The library's own wrappers, which can give the residuals alone.
template <class F, class V>
concept DerivesJacobian = requires(F& f, const V& x, Eigen::VectorX<ScalarOf<V>>& r) {
  f.residuals(x, r);
  F::computes_gradient;
};

/// What `least_squares` does for a Jacobian of type J. <descent/sparse.hpp> adds the sparse ones.
template <class J, Parameter V>
struct JacobianForm {
  using T = ScalarOf<V>;
  using Model = LinearModel<T>;
  using Fit = FitResult<V>;

  static void lend(const J& jacobian, DenseResiduals<T>& at) {
    at.jacobian = jacobian.data();
    at.is_row_major = J::IsRowMajor && !J::IsVectorAtCompileTime;
  }

  /// Sizes the covariance, unless the fit is too large for memory.
  template <class F>
  static ColumnView<T> make_room(Fit& fit, [[maybe_unused]] F& f, const V& start,
                                 [[maybe_unused]] const Bounds<V>& bounds) {
    const Index size = size_of(start);
    if constexpr (may_be_large) {
      if (size >= many_parameters) require_memory(0, size);
      // The library's own Jacobians take long to fill, so their rows are counted first.
      if constexpr (DerivesJacobian<F, V>) {
        if (size >= many_parameters) {
          V inside = start;
          project(bounds.box_for(start), inside);
          Eigen::VectorX<T> r;
          f.residuals(inside, r);
          require_memory(r.size(), size);
        }
      }
    }
    fit.covariance.resize(static_cast<Eigen::Index>(size), static_cast<Eigen::Index>(size));
    return {fit.covariance.data(), size};
  }

  static void complete([[maybe_unused]] Fit& fit, const FitReport<T>& /*report*/,
                       [[maybe_unused]] const DenseResiduals<T>& latest) {
    if constexpr (may_be_large) {
      constexpr Index least_size = 100;  // a smaller dense fit takes milliseconds
      constexpr Index sparse = 10;       // entries for each that is not 0
      if (latest.columns < least_size || !fit.advice.empty()) return;
      const Index entries = latest.rows * latest.columns;
      const Index zeros = std::count(latest.jacobian, latest.jacobian + entries, T{0});
      if (zeros < entries && entries - zeros <= entries / sparse) {
        fit.advice =
            "The Jacobian is nearly all zeros, so a sparse fit would be much faster: include "
            "<descent/sparse.hpp> and use descent::sparse_autodiff, or write the Jacobian as an "
            "Eigen::SparseMatrix.";
      }
    }
  }

 private:
  static constexpr bool may_be_large = size_if_small<V> == Eigen::Dynamic && !small_code;
  static constexpr Index many_parameters = 1000;  // one more call of f is then lost among the rest

  DESCENT_COLD static void require_memory(Index rows, Index size) {
    constexpr double squares = 5;  // two triangles, the covariance, and two arrays that lead to it
    constexpr double megabyte = 1e6;
    const auto n = static_cast<double>(size);
    const double bytes = (static_cast<double>(rows) + (squares * n)) * n * sizeof(T);
    if (bytes <= most_memory()) return;
    constexpr const char* advice =
        ". If the Jacobian is nearly all zeros, include <descent/sparse.hpp> and use "
        "descent::sparse_autodiff, or write the Jacobian as an Eigen::SparseMatrix";
    reject({"least_squares: a dense fit of ", size, " parameters needs at least ",
            static_cast<std::int64_t>(bytes / megabyte), " MB, and there are ",
            static_cast<std::int64_t>(most_memory() / megabyte), advice});
  }
};

}  // namespace descent::detail
