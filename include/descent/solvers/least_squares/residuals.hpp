#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

#include "descent/linear/box.hpp"
#include "descent/solvers/least_squares/fit_noise.hpp"
#include "descent/solvers/least_squares/robust_loss.hpp"

namespace descent::detail {

/// The residuals of the latest evaluation, borrowed, with their weights and loss. A residual of
/// weight 0 is left out, whatever it holds. Each kind of Jacobian has a class that adds it.
template <Real T>
struct Residuals {
  using W = Wide<T>;

  /// What a row of the Jacobian and its residual are multiplied by in the linear model.
  struct RowFactors {
    T jacobian;
    T residual;
  };

  const T* r = nullptr;
  Index rows = 0;
  Index columns = 0;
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
  [[nodiscard]] RobustLoss::Terms<W> terms(Index i) const {
    return loss(weights == nullptr ? W{r[i]} : std::sqrt(weight(i)) * r[i]);
  }

  /// Half the slope of the sum in residual i.
  [[nodiscard]] W half_slope(Index i) const {
    return weight(i) == 0 ? 0 : weight(i) * terms(i).weight * r[i];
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

 protected:
  /// The weighted norm of r - `before` - `change(i)`.
  template <class Change>
  [[nodiscard]] W misfit_by_rows(const T* before, const Change& change) const {
    W sum = 0;
    for (Index i = 0; i < rows; ++i) {
      const W missed = W{r[i]} - before[i] - change(i);
      sum += weight(i) == 0 ? 0 : product(weight(i) * missed, missed);
    }
    return std::sqrt(sum);
  }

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
};

}  // namespace descent::detail
