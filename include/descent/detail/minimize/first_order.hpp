#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

#include "descent/detail/minimize/problem.hpp"
#include "descent/optimizer.hpp"

namespace descent::detail {

/// The search of every first-order optimizer: step, project into the box, evaluate.
template <Optimizer O, Objective<ParametersOf<O>> F>
class FirstOrderSearch {
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;

 public:
  DESCENT_INLINE FirstOrderSearch(O& optimizer, Problem<V, F>& problem, Point<V>& point)
      : optimizer_(optimizer),
        problem_(problem),
        point_(point),
        previous_(point.x),
        needs_residual_(problem.box() || optimizer.plan().largest_l2() > 0),
        residual_(needs_residual_ ? point.x : blank<V>()),
        size_(optimizer.measure(point.gradient)) {
    point_.gradient_norm = size_.finite() ? gradient_norm() : not_a_number();
    tolerance_ = problem.tolerance().value_or(default_tolerance(point_.gradient_norm));
    testing_ = !problem.tolerance() || tolerance_ > 0;
  }

  [[nodiscard]] bool converged() const { return testing_ && point_.gradient_norm <= tolerance_; }
  [[nodiscard]] double learning_rate() const { return optimizer_.learning_rate(); }

  /// No step has moved x for a while, or ever.
  [[nodiscard]] bool stalled() const {
    return testing_ && idle_steps_ > 0 && idle_steps_ >= (std::min)(steps_, patience);
  }

  DESCENT_INLINE std::optional<Stop> advance() {
    // A schedule may yet raise the rate, so only a constant one ends a run early.
    if (testing_ && idle_steps_ >= patience && !optimizer_.has_schedule()) return Stop::stalled;
    V& x = point_.x;
    previous_ = x;
    if (!optimizer_.try_measured_step(x, point_.gradient, size_)) return Stop::non_finite;
    idle_steps_ = same_entries(x, previous_) ? idle_steps_ + 1 : 0;
    const bool usable = optimizer_.step_options().check_finite || first_non_finite(x) < 0;
    project(problem_.box(), x);

    const Wide<T> value = usable ? problem_.evaluate(x, point_.gradient) : not_a_number();
    size_ = optimizer_.measure(point_.gradient);
    if (!is_finite(value) || !size_.finite()) {
      x = previous_;
      return Stop::non_finite;
    }
    const Wide<T> norm = gradient_norm();
    if (++steps_ == 1 && !problem_.tolerance()) allow_for_curvature(norm);
    point_.value = value;
    point_.gradient_norm = norm;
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
    Wide<T> distance = 0;
    for (Index i = 0; i < size_of(previous_); ++i) {
      distance =
          (std::max<Wide<T>>)(distance, std::abs(data_of(point_.x)[i] - data_of(previous_)[i]));
    }
    if (distance == 0) return;
    const Wide<T> curvature = std::abs(norm - point_.gradient_norm) / distance;
    tolerance_ = (std::max)(tolerance_, default_tolerance(curvature));
  }

  /// The largest entry of the gradient that the optimizer is driving to zero.
  DESCENT_INLINE Wide<T> gradient_norm() {
    if (!needs_residual_) return size_.largest;
    return residual_norm(optimizer_, problem_.box(), point_, residual_);
  }

  DESCENT_NOINLINE static T residual_norm(const O& optimizer, const Box<T>& box,
                                          const Point<V>& point, V& residual) {
    Index begin = 0;
    for (const Segment<T>& segment : optimizer.plan().segments()) {
      const Index end = (std::min)(segment.end, size_of(residual));
      for (; begin < end; ++begin) {
        data_of(residual)[begin] =
            data_of(point.gradient)[begin] + (segment.l2 * data_of(point.x)[begin]);
      }
    }
    passes_over(residual).map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      at.set(data_of(residual),
             box.projected_gradient(at, at(data_of(point.x)), at(data_of(residual))));
    });
    return optimizer.measure(residual).largest;
  }

  O& optimizer_;
  Problem<V, F>& problem_;
  Point<V>& point_;
  V previous_;
  bool needs_residual_;
  V residual_;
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
