#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

#include "descent/detail/driver/dense_step.hpp"
#include "descent/detail/minimize/problem.hpp"

namespace descent::detail {

/// The search of every first-order optimizer: step, evaluate, measure.
template <Optimizer O, Objective<ParametersOf<O>> F>
class FirstOrderSearch {
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;

 public:
  DESCENT_INLINE FirstOrderSearch(O& optimizer, Problem<V, F>& problem, Point<V>& point)
      : optimizer_(optimizer),
        problem_(problem),
        point_(point),
        step_(optimizer, problem.box(), point.x),
        size_(step_.measure(point.x, point.gradient, true)) {
    point_.gradient_norm = size_.finite() ? size_.residual : not_a_number();
    tolerance_ = problem.tolerance().value_or(default_tolerance(point_.gradient_norm));
    testing_ = !problem.tolerance() || tolerance_ > 0;
  }

  [[nodiscard]] bool converged() const { return testing_ && point_.gradient_norm <= tolerance_; }
  [[nodiscard]] double learning_rate() const { return learning_rate_of(optimizer_); }
  [[nodiscard]] Wide<T> euclidean_norm() const {
    return step_.euclidean_norm(point_.x, point_.gradient);
  }

  /// No step has moved x for a while, or ever.
  [[nodiscard]] bool stalled() const {
    return testing_ && idle_steps_ > 0 && idle_steps_ >= (std::min)(steps_, patience);
  }

  DESCENT_INLINE std::optional<Stop> advance() {
    // A schedule may yet raise the rate, so only a constant one ends a run early.
    if (testing_ && idle_steps_ >= patience && step_.has_constant_rate()) return Stop::stalled;
    V& x = point_.x;
    if (step_(x, point_.gradient, size_)) return Stop::non_finite;
    idle_steps_ = step_.moved(x) ? 0 : idle_steps_ + 1;

    const Wide<T> value = problem_.evaluate(x, point_.gradient, /*is_zero=*/true);
    size_ = step_.measure(x, point_.gradient, true);
    if (!is_finite(value) || !size_.finite()) {
      x = step_.previous();
      return Stop::non_finite;
    }
    if (++steps_ == 1 && !problem_.tolerance()) allow_for_curvature(size_.residual);
    point_.value = value;
    point_.gradient_norm = size_.residual;
    return std::nullopt;
  }

 private:
  static constexpr std::int64_t patience = 50;

  /// Stricter for an objective whose gradients are all small, or it would converge at once.
  static Wide<T> default_tolerance(Wide<T> gradient_scale) {
    return (std::same_as<T, float> ? 1e-4 : 1e-8) * (std::min)(gradient_scale, Wide<T>{1});
  }

  /// A small gradient at the start may also mean a start near the minimum. Then the first step
  /// shows how large the gradient is a unit away.
  DESCENT_INLINE void allow_for_curvature(Wide<T> norm) {
    const V& previous = step_.previous();
    Wide<T> distance = 0;
    for (Index i = 0; i < size_of(previous); ++i) {
      distance =
          (std::max<Wide<T>>)(distance, std::abs(data_of(point_.x)[i] - data_of(previous)[i]));
    }
    if (distance == 0) return;
    const Wide<T> curvature = std::abs(norm - point_.gradient_norm) / distance;
    tolerance_ = (std::max)(tolerance_, default_tolerance(curvature));
  }

  O& optimizer_;
  Problem<V, F>& problem_;
  Point<V>& point_;
  DenseStep<O> step_;
  Magnitude<T> size_;
  Wide<T> tolerance_ = 0;
  bool testing_ = true;
  std::int64_t steps_ = 0;
  std::int64_t idle_steps_ = 0;
};

template <Optimizer O, Objective<ParametersOf<O>> F>
DESCENT_INLINE FirstOrderSearch<O, F> start_search(O& optimizer,
                                                   Problem<ParametersOf<O>, F>& problem,
                                                   Point<ParametersOf<O>>& point) {
  return {optimizer, problem, point};
}

}  // namespace descent::detail
