#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "descent/solvers/least_squares/levenberg_marquardt.hpp"
#include "descent/solvers/least_squares/objective.hpp"

namespace descent::detail {

/// Joins Levenberg-Marquardt to the types of a problem.
template <class F, Parameter V>
class FitSearch {
  using T = ScalarOf<V>;
  using Sum = SumOfSquares<F, V>;

 public:
  static constexpr bool has_learning_rate = false;

  FitSearch(FitState<T>& state, Problem<V, Sum>& problem, Point<V>& point)
      : state_(state),
        problem_(problem),
        point_(point),
        trial_x_(point.x),
        trial_gradient_(point.x),
        method_(state, problem.box(), data_of(point.x), point.value) {
    const bool finite =
        is_finite(point.value) &&
        method_.linearize(sum().latest(), data_of(point.x), data_of(point.gradient));
    point.gradient_norm = finite ? gradient_norm() : not_a_number();
  }

  [[nodiscard]] bool converged() const {
    const double tolerance = problem_.tolerance().value_or(0);
    return tolerance > 0 && point_.gradient_norm <= tolerance;
  }

  [[nodiscard]] double learning_rate() const { return 1; }
  [[nodiscard]] Diagnosis diagnose(Stop /*stop*/) const {
    return state_.wrong_column >= 0 ? Diagnosis::wrong_gradient : Diagnosis::none;
  }

  std::optional<Stop> advance() {
    const auto can_evaluate = [this] { return problem_.can_evaluate(); };
    const auto with_gradient = [this] { return evaluate(true); };
    const auto without_gradient = [this] { return evaluate(false); };
    const Index size = size_of(trial_x_);
    const Evaluator<T> f{size, problem_.box(), data_of(trial_x_), can_evaluate, without_gradient};
    const auto refine = [this] { return refine_jacobian(); };
    const auto step = [this](Index j) { return difference_step(j); };
    const auto check = [&](const T* scale) { return wrong_column(f, scale); };
    const std::optional<Stop> stop =
        method_.advance({{size, f.box, f.x, can_evaluate, with_gradient},
                         f,
                         sum().latest(),
                         data_of(point_.x),
                         data_of(point_.gradient),
                         point_.value,
                         refine,
                         step,
                         check,
                         problem_.tolerance().has_value()});
    point_.gradient_norm = gradient_norm();
    return stop == Stop::stalled && point_.gradient_norm == 0 ? Stop::converged : stop;
  }

 private:
  [[nodiscard]] Sum& sum() const { return problem_.objective(); }

  PointView<T> evaluate(bool with_gradient) {
    sum().write_gradient(with_gradient);
    const Wide<T> value = problem_.evaluate(trial_x_, trial_gradient_);
    zero_blocked_infinities(problem_.box(), data_of(trial_x_), data_of(trial_gradient_),
                            size_of(trial_x_));
    return {data_of(trial_x_), data_of(trial_gradient_), value};
  }

  [[nodiscard]] Wide<T> gradient_norm() const {
    const Box<T>& box = problem_.box();
    T largest = 0;
    for (Index j = 0; j < size_of(point_.x); ++j) {
      const T g = data_of(point_.gradient)[j];
      if (!box || !box.blocks(j, data_of(point_.x)[j], g)) largest = larger(largest, std::abs(g));
    }
    return largest;
  }

  bool refine_jacobian() {
    if constexpr (EstimatesGradient<F>) return sum().residuals().refine_gradient();
    return false;
  }

  [[nodiscard]] T difference_step([[maybe_unused]] Index j) const {
    if constexpr (EstimatesGradient<F>) return static_cast<T>(sum().residuals().difference_step(j));
    return 0;
  }

  Index wrong_column([[maybe_unused]] const Evaluator<T>& f, [[maybe_unused]] const T* scale) {
    if constexpr (!ComputesGradient<F>) {
      if (!f.can_evaluate()) return -1;
      std::copy_n(data_of(point_.x), f.size, f.x);
      f.evaluate();
      const typename Sum::R r = sum().latest_vector();
      return find_wrong_column(f, sum().latest(), data_of(point_.x), r.data(), scale);
    }
    return -1;
  }

  const FitState<T>& state_;
  Problem<V, Sum>& problem_;
  Point<V>& point_;
  V trial_x_;
  V trial_gradient_;
  LevenbergMarquardt<T> method_;
};

/// What `minimize` is given in place of an optimizer.
template <Parameter V>
struct FitMethod {
  using Parameters = V;

  FitState<ScalarOf<V>> state;

  void reset() {}
};

template <class F, Parameter V>
FitSearch<F, V> start_search(FitMethod<V>& method, Problem<V, SumOfSquares<F, V>>& problem,
                             Point<V>& point) {
  return {method.state, problem, point};
}

}  // namespace descent::detail
