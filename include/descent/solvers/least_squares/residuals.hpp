#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

#include "descent/linear/box.hpp"
#include "descent/solvers/least_squares/fit_noise.hpp"
#include "descent/solvers/least_squares/robust_loss.hpp"
#include "descent/support/compiled.hpp"

namespace descent::detail {

/// The residuals and the Jacobian of the latest evaluation, borrowed, with their weights and loss.
/// A residual of weight 0 is left out, whatever it holds.
template <Real T>
struct Residuals {
  using W = Wide<T>;

  /// What a row of the Jacobian and its residual are multiplied by in the linear model.
  struct RowFactors {
    T jacobian;
    T residual;
  };

  const T* r = nullptr;
  const T* jacobian = nullptr;
  Index rows = 0;
  Index columns = 0;
  bool is_row_major = false;
  const T* weights = nullptr;
  RobustLoss loss{};
  W total_weight = 0;

  // A Jacobian from differences comes with these, for one residual without its weight.
  const T* slope_errors = nullptr;  ///< of an entry in each column
  W deviation = 0;                  ///< of the noise

  // The search sets these.
  bool with_gradient = false;  ///< whether an evaluation is to write the gradient of the sum
  FitNoise<T> noise{};

  [[nodiscard]] bool is_plain() const { return weights == nullptr && !loss.is_robust(); }
  [[nodiscard]] W weight(Index i) const { return weights == nullptr ? 1 : weights[i]; }
  [[nodiscard]] T slope(Index i, Index j) const {
    return jacobian[is_row_major ? (i * columns) + j : (j * rows) + i];
  }
  /// Entry i of J d. A column that d leaves out may be infinite.
  [[nodiscard]] W row_times(Index i, const T* d) const {
    W sum = 0;
    for (Index j = 0; j < columns; ++j) sum += d[j] == 0 ? 0 : product<W>(slope(i, j), d[j]);
    return sum;
  }
  [[nodiscard]] RobustLoss::Terms<W> terms(Index i) const {
    return loss(weights == nullptr ? W{r[i]} : std::sqrt(weight(i)) * r[i]);
  }

  /// The sum of the losses.
  [[nodiscard]] W value() const {
    if (is_plain()) return long_dot(r, r, rows);
    W sum = 0;
    for (Index i = 0; i < rows; ++i) {
      if (weight(i) == 0) continue;
      sum += loss.is_robust() ? terms(i).value : product<W>(weight(i) * r[i], r[i]);
    }
    return sum;
  }

  /// Writes the gradient of that sum.
  void gradient(T* g) const {
    T* const storage = DESCENT_ON_STACK(T, (std::min)(rows, chunk));
    std::fill_n(g, columns, T{0});
    const Index stride = is_plain() ? rows : chunk;
    for (Index first = 0; first < rows; first += stride) {
      const Index count = (std::min)(stride, rows - first);
      for (Index i = first; i < first + count && !is_plain(); ++i) {
        storage[i - first] =
            weight(i) == 0 ? 0 : static_cast<T>(weight(i) * terms(i).weight * r[i]);
      }
      const T* const half_slopes = is_plain() ? r : storage;
      for (Index j = 0; j < columns; ++j)
        g[j] += static_cast<T>(2 * column_product(j, first, count, half_slopes));
    }
  }

  /// The weighted norm of r - J d - `before`, which is overwritten.
  [[nodiscard]] W misfit(T* before, const T* d) const {
    W sum = 0;
    if (is_row_major || weights != nullptr) {
      for (Index i = 0; i < rows; ++i) {
        const W missed = W{r[i]} - before[i] - row_times(i, d);
        sum += weight(i) == 0 ? 0 : product(weight(i) * missed, missed);
      }
      return std::sqrt(sum);
    }
    for (Index first = 0; first < rows; first += chunk) {
      const Index count = (std::min)(chunk, rows - first);
      T* const e = before + first;
      for (Index j = -1; j < columns; ++j) {
        const T* const column = (j < 0 ? r : jacobian + (j * rows)) + first;
        const T factor = j < 0 ? -1 : d[j];
        for_each_pack<PortablePack<T>>(e, count, [&](const auto& at) DESCENT_INLINE_LAMBDA {
          at.set(e, at(e) + (factor * at(column)));
        });
      }
      sum += long_dot(e, e, count);
    }
    return std::sqrt(sum);
  }

  /// The model has the gradient of the loss, and its curvature or else `least_curvature` times that
  /// of reweighted least squares (Triggs and others, "Bundle Adjustment", section 4.3).
  [[nodiscard]] RowFactors row_factors(Index i, W least_curvature) const {
    if (weight(i) == 0) return {0, 0};
    if (!loss.is_robust()) {
      const auto root = static_cast<T>(std::sqrt(weight(i)));
      return {root, root};
    }
    const RobustLoss::Terms<W> at = terms(i);
    const W root = std::sqrt(weight(i) * (std::max)(at.curvature, least_curvature * at.weight));
    return {static_cast<T>(root), static_cast<T>(root == 0 ? 0 : weight(i) * at.weight / root)};
  }

  /// The first residual that is not finite, or else the first with such a derivative, or -1.
  [[nodiscard]] DESCENT_COLD Index first_non_finite() const {
    for (Index j = -1; j < columns; ++j) {
      for (Index i = 0; i < rows; ++i) {
        if (weight(i) != 0 && !is_finite(j < 0 ? r[i] : slope(i, j))) return i;
      }
    }
    return -1;
  }

 private:
  static constexpr Index chunk = 256;  // rows that stay in the cache

  /// `dot`, in the widest registers where that gains time and loses no accuracy.
  DESCENT_NOINLINE static W long_dot(const T* a, const T* b, Index count) {
    constexpr Index least_count = 64;  // fewer rows spend their time on the dispatch
    if (count < least_count) return dot(a, b, count);
    if constexpr (std::is_same_v<T, W>) {
      const auto term = [&](const auto& at)
                            DESCENT_INLINE_LAMBDA { return std::array{at(a) * at(b)}; };
      const W sum = Passes<T, -1>(count).template reduce<1>(term)[0];
      if (a == b || is_finite(sum)) return sum;  // else a 0 in a may have met a NaN
    }
    return dot(a, b, count);
  }

  /// Of `count` rows of column j with v.
  [[nodiscard]] W column_product(Index j, Index first, Index count, const T* v) const {
    if (!is_row_major) return long_dot(v, jacobian + (j * rows) + first, count);
    W sum = 0;
    for (Index i = 0; i < count; ++i) sum += v[i] == 0 ? 0 : product<W>(v[i], slope(first + i, j));
    return sum;
  }
};

/// The sum of the losses, with its gradient in g if the search has asked for that.
template <Real T>
Wide<T> sum_of_losses(const Residuals<T>& at, T* g) {
  if (at.with_gradient) at.gradient(g);
  return at.value();
}

DESCENT_COMPILED_FUNCTION(sum_of_losses);

}  // namespace descent::detail
