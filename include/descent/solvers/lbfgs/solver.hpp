#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/lbfgs/direction.hpp"
#include "descent/solvers/lbfgs/initial_diagonal.hpp"
#include "descent/solvers/lbfgs/line_search.hpp"
#include "descent/solvers/lbfgs/projected_path.hpp"
#include "descent/termination/tolerance.hpp"

namespace descent::detail {

/// The moves of L-BFGS. One that succeeds leaves the next iterate as the evaluator's trial point.
/// It knows neither the parameter type nor the objective's, so it is compiled once for each scalar
/// type and size.
template <Real T, Index Size>
class Solver {
  using W = Wide<T>;

 public:
  Solver(InverseHessian<T, Size>& hessian, Subspace<T, Size>& subspace, const Box<T>& box)
      : hessian_(hessian), box_(box), direction_(hessian, subspace, box) {}

  /// The largest entry of the projected gradient.
  [[nodiscard]] T gradient_norm(const PointView<T>& point) const {
    return path(point, point.x).slope_and_norm(point)[1];
  }

  /// Zeroes the infinite entries that a bound blocks. Returns whether g is then finite.
  bool mend_gradient(const Box<T>& bounds, const T* x, T* g) const {
    // A sum is quicker to test than every entry, but may overflow.
    const auto [sum] = hessian_.passes().template reduce<1>(
        [&](const auto& at) DESCENT_INLINE_LAMBDA { return std::array{at(g)}; });
    if (is_finite(sum)) return true;
    const Index size = hessian_.passes().size();
    zero_blocked_infinities(bounds, x, g, size);
    return std::all_of(g, g + size, [](T entry) { return is_finite(entry); });
  }

  /// Finds the quasi-Newton direction d, and returns the decrease -g'd / 2 that it predicts.
  W find_direction(const PointView<T>& point) {
    if (!hessian_.is_started()) restart_by_size(hessian_, box_, point);
    slope_ = direction_.find(point);
    return -slope_ / 2;
  }

  /// Whether `steps` moves like d stay within the stopping test's tolerance.
  [[nodiscard]] bool is_direction_short(const PointView<T>& point, const T* start, W steps) const {
    const Index size = hessian_.passes().size();
    const T fallback = fallback_scale(point.x, start, size);
    for (Index i = 0; i < size; ++i) {
      const T allowed = step_tolerance<T> * variable_scale(point.x[i], start[i], fallback);
      const T move = std::abs(direction_.d()[i]);
      if (move * steps > allowed && move > epsilon_of<T> * std::abs(point.x[i])) return false;
    }
    return true;
  }

  /// Searches along that direction. Values within `noise` cannot be told apart.
  bool search(const Evaluator<T>& f, const PointView<T>& point, W noise) {
    return search(f, path(point, direction_.d()), slope_, noise);
  }

  /// The same along another, whose whole length is tried first.
  bool search_along(const T* d, const Evaluator<T>& f, const PointView<T>& point, W noise) {
    return search(f, path(point, d), path(point, d).slope_and_norm(point)[0], noise);
  }

  /// Evaluates at x + step. Returns whether that is another point, and all is finite there.
  bool move_by(const T* step, const Evaluator<T>& f, const PointView<T>& point) {
    Sample<W> sample{.step = 1};
    return evaluate(f, path(point, step), 0, sample) && sample.moved && sample.finite();
  }

  /// The latest trial point.
  [[nodiscard]] const PointView<T>& trial() const { return trial_; }
  [[nodiscard]] T trial_gradient_norm() const { return trial_gradient_norm_; }

 private:
  using Path = ProjectedPath<T, Size>;

  [[nodiscard]] Path path(const PointView<T>& origin, const T* d) const {
    return {hessian_.passes(), box_, origin, d};
  }

  bool search(const Evaluator<T>& f, const Path& path, T slope, W noise) {
    if (!is_finite(slope) || slope >= 0) return false;
    // The line search only risks a poor step by overestimating the noise, so it allows for
    // cancellation within f.
    constexpr T relative_noise = root_of_epsilon<T>(2) * root_of_epsilon<T>(4);
    const W value = path.origin.value;
    LineSearch<W> line(value, slope, (std::max)(noise, relative_noise * std::abs(value)));
    if (!line.run([&](Sample<W>& sample)
                      DESCENT_INLINE_LAMBDA { return evaluate(f, path, slope, sample); })) {
      return false;
    }
    hessian_.update({path.origin, trial_, box_, static_cast<T>(line.curvature_ratio())},
                    line.latest().step == 1);
    return true;
  }

  /// Fills in the sample for its step, or returns false if no evaluation is left.
  bool evaluate(const Evaluator<T>& f, const Path& path, T first_slope, Sample<W>& sample) {
    const auto placement = path.place(static_cast<T>(sample.step), f.x);
    sample.moved = !is_finite(placement.distance) || placement.distance > 0;
    if (!is_finite(placement.distance)) sample.value = not_a_number();
    if (!is_finite(placement.distance) || !sample.moved) return true;
    if (!f.can_evaluate()) return false;
    trial_ = f.evaluate();
    const auto [slope, norm] = path.slope_and_norm(trial_);
    trial_gradient_norm_ = norm;
    sample.value = trial_.value;
    sample.slope = slope;
    sample.bent = placement.deflection > 0;
    sample.predicted =
        sample.bent ? (std::max)(placement.predicted, T{0}) : -sample.step * first_slope;
    return true;
  }

  InverseHessian<T, Size>& hessian_;
  Box<T> box_;
  Direction<T, Size> direction_;
  T slope_ = 0;  // g'd
  PointView<T> trial_{};
  T trial_gradient_norm_ = 0;
};

}  // namespace descent::detail
