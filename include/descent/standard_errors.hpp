#pragma once

#include <cmath>

#include "descent/core/callback.hpp"
#include "descent/core/plain_type.hpp"
#include "descent/core/problem.hpp"
#include "descent/core/square_matrix.hpp"
#include "descent/solvers/hessian/matrices.hpp"

namespace descent {

template <Parameter V>
struct HessianOptions {
  Bounds<V> bounds{};  ///< f is not called outside them
};

namespace detail {

template <Real T>
void require_within(const Box<T>& box, const T* x, Index size) {
  for (Index i = 0; i < size; ++i) {
    if (!box.contains(i, x[i]))
      reject({"x is ", x[i], " at index ", i, ", which is outside the bounds"});
  }
}

template <Parameter V, class F, class X>
SquareMatrix<V> measure_hessian([[maybe_unused]] F& f, [[maybe_unused]] const X& x,
                                [[maybe_unused]] const Bounds<V>& bounds,
                                [[maybe_unused]] bool inverts) {
  SquareMatrix<V> matrix = blank<SquareMatrix<V>>();
  if constexpr (is_sound_objective<F, V>()) {
    using T = ScalarOf<V>;
    constexpr Index inside = size_if_small<V> > 0 ? size_if_small<V> : 0;
    StackWorkspace<MeasuredHessian<T>::workspace_bytes(inside)> workspace;
    const MinimizeOptions<V> options{.bounds = bounds};
    Problem<V, F> problem(workspace, f, checked_start<V>(x), options);
    require_within(problem.bounds, problem.iterate.x, problem.size);
    const Wide<T> value = problem.iterate.value = problem.evaluate_iterate();
    if (!is_finite(value)) reject({"f is ", value, " at x, so it has no Hessian there"});
    problem.bind();
    matrix.resize(static_cast<Eigen::Index>(problem.size), static_cast<Eigen::Index>(problem.size));
    MeasuredHessian<T> hessian(problem, {matrix.data(), problem.size});
    inverts ? hessian.write_inverse() : hessian.write_hessian();
  }
  return matrix;
}

}  // namespace detail

/// The second derivatives of an objective at x, from differences of its gradient. An entry that
/// cannot be measured, because f is not finite nearby or the bounds leave no room, is NaN.
template <class F, class X, Parameter V = detail::StartOf<X>>
SquareMatrix<V> hessian(F&& f, const X& x, const HessianOptions<detail::StartOf<X>>& options = {}) {
  return detail::measure_hessian<V>(detail::unwrapped(f), x, options.bounds, false);
}

/// The covariance of the estimate x that minimizes a negative log-likelihood: the inverse of the
/// Hessian. A variance is infinite where f does not determine the parameter, and NaN on a bound.
/// All are NaN if f curves down, so that x is no minimum.
template <class F, class X, Parameter V = detail::StartOf<X>>
SquareMatrix<V> covariance(F&& f, const X& x,
                           const HessianOptions<detail::StartOf<X>>& options = {}) {
  return detail::measure_hessian<V>(detail::unwrapped(f), x, options.bounds, true);
}

/// The square roots of the diagonal of `covariance`, shaped like x.
template <class F, class X, Parameter V = detail::StartOf<X>>
V standard_errors(F&& f, const X& x, const HessianOptions<detail::StartOf<X>>& options = {}) {
  const SquareMatrix<V> matrix = covariance(f, x, options);
  V errors = detail::checked_start<V>(x);
  for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
    const ScalarOf<V> variance = matrix(i, i);
    detail::data_of(errors)[i] = detail::is_finite(variance) ? std::sqrt(variance) : variance;
  }
  return errors;
}

}  // namespace descent
