#pragma once

#include <array>
#include <optional>
#include <utility>

#include "descent/detail/lbfgs/solver.hpp"
#include "descent/detail/minimize/problem.hpp"

namespace descent::detail {

/// The value and the largest gradient entry at an iterate. A run that starts with the very numbers
/// on which the last one ended continues it. Any other has another point or another objective.
template <Real T>
using Footprint = std::array<Wide<T>, 2>;

/// Joins the solver to the loop of `minimize`.
template <Parameter V, Objective<V> F>
class QuasiNewtonSearch {
  using T = ScalarOf<V>;

 public:
  QuasiNewtonSearch(Model<T, fixed_size<V>>& model, Footprint<T>& footprint, Problem<V, F>& problem,
                    Point<V>& point)
      : footprint_(footprint),
        problem_(problem),
        point_(point),
        trial_x_(point.x),
        trial_gradient_(point.x),
        solver_(model, problem.box(), !problem.tolerance()) {
    const bool finite = first_non_finite(point.gradient) < 0;
    point.gradient_norm = finite ? Wide<T>{solver_.gradient_norm(site())} : not_a_number();
    if (!finite || footprint != Footprint<T>{point.value, point.gradient_norm}) model.forget();
  }

  [[nodiscard]] bool converged() const {
    const std::optional<double> tolerance = problem_.tolerance();
    return tolerance != 0.0 && point_.gradient_norm <= tolerance.value_or(0);
  }

  /// Each line search tries the whole quasi-Newton step first.
  [[nodiscard]] double learning_rate() const { return 1; }

  std::optional<Stop> advance() {
    const auto is_possible = [this] { return problem_.can_evaluate(); };
    const auto evaluate = [this] {
      const Wide<T> value = problem_.evaluate(trial_x_, trial_gradient_);
      return Evaluation<T>{value, data_of(trial_gradient_)};
    };
    Station<T> here{site(), point_.value, static_cast<T>(point_.gradient_norm)};
    if (const auto stop = solver_.step(here, {data_of(trial_x_), is_possible, evaluate})) {
      if (stop != Stop::converged) return is_possible() ? *stop : Stop::max_evaluations;
      // A minimum that misses the caller's own tolerance is as far as rounding lets the run go.
      return problem_.tolerance() && here.gradient_norm > 0 ? Stop::stalled : Stop::converged;
    }
    std::swap(point_.x, trial_x_);
    std::swap(point_.gradient, trial_gradient_);
    point_.value = here.value;
    point_.gradient_norm = here.gradient_norm;
    footprint_ = {point_.value, point_.gradient_norm};
    return std::nullopt;
  }

 private:
  [[nodiscard]] Site<T> site() const { return {data_of(point_.x), data_of(point_.gradient)}; }

  Footprint<T>& footprint_;
  Problem<V, F>& problem_;
  Point<V>& point_;
  V trial_x_;
  V trial_gradient_;
  Solver<T, fixed_size<V>> solver_;
};

}  // namespace descent::detail
