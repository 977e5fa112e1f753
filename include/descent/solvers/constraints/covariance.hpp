#pragma once

#include <Eigen/Core>
#include <algorithm>

#include "descent/core/plain_type.hpp"
#include "descent/core/square_matrix.hpp"
#include "descent/solvers/constraints/functions.hpp"
#include "descent/solvers/constraints/tangent_space.hpp"

// The covariance of an estimate under constraints is Z (Z'HZ)⁻¹ Z', where H is the Hessian of the
// Lagrangian and Z spans the tangent space (Aitchison and Silvey, 1958).

namespace descent::detail {

/// Z C Z', for the covariance C of the free variables.
template <Real T>
void expand_covariance(TangentSpace<T>& space, const MatrixView<const T>& of_free,
                       const MatrixView<T>& all) {
  using W = Wide<T>;
  // A variable that does not move with a free one shares none of its NaN or infinity.
  const auto along = [&](Index j, const auto& entry) {
    W sum = 0;
    for (Index k = 0; k < of_free.rows; ++k) {
      if (const W slope = space.slope(j, k); slope != 0) sum += slope * entry(k);
    }
    return sum;
  };
  Array<W> column;
  column.resize(of_free.rows);
  for (Index j = 0; j < all.cols; ++j) {
    for (Index k = 0; k < of_free.rows; ++k)
      column[k] = along(j, [&](Index l) { return of_free(k, l); });
    for (Index i = 0; i < all.rows; ++i)
      all(i, j) = static_cast<T>(along(i, [&](Index k) { return column[k]; }));
    for (Index k = 0; k < of_free.rows; ++k) {
      const T variance = of_free(k, k);
      if (space.slope(j, k) != 0 && !is_finite(variance) && !is_nan(variance)) all(j, j) = variance;
    }
  }
}

/// `covariance_of(objective, u, bounds)` is that of an objective without constraints.
template <Parameter V, class Functions>
SquareMatrix<V> constrained_covariance(Functions& functions, const V& x,
                                       const Box<ScalarOf<V>>& box, const auto& covariance_of) {
  using T = ScalarOf<V>;
  using Free = Eigen::VectorX<T>;
  const Index size = size_of(x);
  V point = x;
  V g = x;
  ConstrainedState<T>& state = functions.state();
  functions.evaluate_within(box, x, g);
  state.current = state.latest;
  state.limits.choose_scales(state.current, {});
  TangentSpace<T> space(state, box);

  const Index count = space.free.size();
  Free start(count);
  Free lower(count);
  Free upper(count);
  for (Index k = 0; k < count; ++k) {
    const Index j = space.free[k];
    start[k] = data_of(x)[j], lower[k] = box.lowest(j), upper[k] = box.highest(j);
  }
  // The slopes of f cancel in the Lagrangian. This constant gives it the size of its terms, from
  // which its rounding is judged.
  Wide<T> size_of_terms = 0;
  for (Index j = 0; j < size; ++j) {
    const Wide<T> term = std::abs(Wide<T>{state.current.gradient[j]} * data_of(x)[j]);
    if (is_finite(term)) size_of_terms += term;
  }
  const auto lagrangian = [&](const Free& u, Free& slopes) -> Wide<T> {
    for (Index j = 0; j < size; ++j) {
      Wide<T> sum = data_of(x)[j];
      for (Index k = 0; k < count; ++k) sum += space.slope(j, k) * (Wide<T>{u[k]} - start[k]);
      data_of(point)[j] = static_cast<T>(sum);
      if (!box.contains(j, data_of(point)[j])) return not_a_number();
    }
    const Wide<T> value = functions.evaluate_within(box, point, g);
    for (Index j = 0; j < size; ++j) {
      for (Index k = 0; k < count; ++k)
        slopes[k] += static_cast<T>(space.slope(j, k) * data_of(g)[j]);
    }
    return value + std::copysign(size_of_terms, state.current.value);
  };
  const Eigen::MatrixX<T> of_free = covariance_of(lagrangian, start, Bounds<Free>(lower, upper));

  SquareMatrix<V> matrix = blank<SquareMatrix<V>>();
  matrix.resize(static_cast<Eigen::Index>(size), static_cast<Eigen::Index>(size));
  const MatrixView<T> all{matrix.data(), size, size};
  expand_covariance<T>(space, {of_free.data(), count, count}, all);
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < size && box.touches(j, data_of(x)[j]); ++i) {
      all(i, j) = all(j, i) = static_cast<T>(not_a_number());
    }
  }
  return matrix;
}

}  // namespace descent::detail
