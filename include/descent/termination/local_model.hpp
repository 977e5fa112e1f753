#pragma once

#include <algorithm>
#include <cmath>

#include "descent/termination/axes.hpp"
#include "descent/termination/conjugate_basis.hpp"

namespace descent::detail {

/// The quadratic model of f at the iterate, in the directions that have been measured: its Newton
/// step, the decrease over that step, and the noise that hides a decrease.
template <Real T>
class LocalModel {
  using W = Wide<T>;

 public:
  /// Among up to this many variables it keeps every direction, for a few million operations.
  static constexpr Index most_dense = 200;
  /// So it does among more, if only this many are free, which triples the test's memory. Else it
  /// keeps the latest direction, as conjugate gradients do.
  static constexpr Index most_dense_part = 16;
  static constexpr Index columns(Index size) { return (2 * (size <= most_dense ? size : 1)) + 1; }

  /// `step` receives the Newton step. `gain` is how far f has fallen since the start.
  LocalModel(Evaluator<T>& f, const Axes<T>& axes, T* step, W gain)
      : f_(f),
        axes_(axes),
        point_(f.here()),
        basis_(f.workspace, f.size, is_dense() ? (std::max)(axes.free_count(), Index{1}) : 1),
        residual_(f.workspace, f.size),
        step_(step),
        allowance_(decrease_tolerance<T>(gain)),
        goal_(decrease_tolerance<T>(gain, f.x_tolerance)),
        least_noise_((std::max)(rounding_error<T>(point_.value), deviations * f.value_noise()) +
                     product<W>(distance_tolerance<T>, allowance_)) {
    clear();
  }

  /// Forgets every direction.
  DESCENT_COLD void clear() {
    basis_.clear();
    directions_ = 0;
    decrease_ = rounding_ = 0;
    for (Index i = 0; i < f_.size; ++i) step_[i] = 0, residual_[0][i] = gradient(i);
  }

  /// Takes in a direction s that is conjugate to the others, with y = H s and s'y.
  void add(const T* s, const T* y, W curvature) {
    const Index k = basis_.add(s, y, curvature);
    const W along = slope(basis_.s(k));
    add_multiple(step_, -along, basis_.s(k), f_.size);
    add_multiple(residual_[0], -along, basis_.y(k), f_.size);
    decrease_ += product(along, along) / 2;
    ++directions_;
    // H = YY', so these squares add up to the rise from an error of one spacing in each variable.
    for (Index i = 0; i < f_.size; ++i) {
      const W rise = basis_.y(k)[i] * W{epsilon_of<T> * point_.x[i]};
      rounding_ += product(rise, rise);
    }
  }

  /// Adds a move whose decrease does not count.
  void add_move(const T* d, W length) { add_multiple(step_, length, d, f_.size); }

  [[nodiscard]] const ConjugateBasis<T>& basis() const { return basis_; }
  [[nodiscard]] Index directions() const { return directions_; }
  [[nodiscard]] bool is_dense() const {
    return f_.size <= most_dense || axes_.free_count() <= most_dense_part;
  }
  /// Up to this many, a line along each axis costs little more than conjugate gradients do.
  [[nodiscard]] bool is_small() const {
    return is_dense() && axes_.free_count() <= parameters_inside;
  }
  [[nodiscard]] bool is_complete() const { return is_dense() && directions_ >= axes_.free_count(); }
  [[nodiscard]] const T* step() const { return step_; }
  [[nodiscard]] W decrease() const { return decrease_; }
  /// The gradient at the end of the step, and its slope along s.
  [[nodiscard]] T* residual() const { return residual_[0]; }
  [[nodiscard]] W slope(const T* s) const { return dot(s, residual_[0], f_.size); }

  /// How much the curvature along s changes over the step. It is 2 (step'y - s'H step), which is 0
  /// for a quadratic. Beside the floor of a valley that bends, it is all of the curvature.
  [[nodiscard]] W curvature_change(const T* s, const T* y) const {
    W sum = 0;
    for (Index i = 0; i < f_.size; ++i) {
      sum += product<W>(step_[i], y[i]) - product<W>(s[i], W{residual_[0][i]} - gradient(i));
    }
    return 2 * sum;
  }

  /// The noise in f that was known before any probe, and as they have measured it.
  [[nodiscard]] W least_noise() const { return least_noise_; }
  [[nodiscard]] W noise() const { return noise_; }
  void record_noise(W noise) { noise_ = (std::max)(noise_, noise); }
  /// Whether they have found far more, as where the terms of f cancel.
  [[nodiscard]] bool has_cancelled() const {
    return noise_ > margin<T> * (allowance_ + least_noise_);
  }
  /// What rounding x adds to f, if the other directions are like those that have been measured.
  [[nodiscard]] W rounding() const {
    return rounding_ * static_cast<W>(axes_.free_count()) /
           static_cast<W>((std::max)(directions_, Index{1}));
  }
  /// A change of f that shows nothing.
  [[nodiscard]] DESCENT_NOINLINE W negligible() const { return noise_ + rounding(); }
  /// A decrease that is real, but too small to go on for.
  [[nodiscard]] W allowance() const { return allowance_; }
  /// A decrease that leaves x at the minimum, as far as the caller cares.
  [[nodiscard]] W goal() const { return goal_ + negligible(); }
  /// A rise that noise cannot give, and beside which a curvature would show.
  [[nodiscard]] W clear_rise() const { return margin<T> * negligible(); }
  /// Whether the goal is all that is left, with `more`.
  [[nodiscard]] bool is_near(W more = 0) const { return decrease_ + more <= goal(); }

 private:
  /// The difference of two noisy values rarely exceeds this many standard deviations.
  static constexpr W deviations = 4;

  /// Without the entries that a bound blocks.
  [[nodiscard]] T gradient(Index i) const {
    return axes_.is_free(i) && !f_.box.blocks(i, point_.x[i], point_.g[i]) ? point_.g[i] : 0;
  }

  Evaluator<T>& f_;
  const Axes<T>& axes_;
  PointView<T> point_;
  ConjugateBasis<T> basis_;
  Table<T> residual_;
  T* step_;
  W allowance_;
  W goal_;
  W least_noise_;  // with a floor, for where f tends to 0
  W noise_ = least_noise_;
  W decrease_ = 0;
  W rounding_ = 0;
  Index directions_ = 0;
};

}  // namespace descent::detail
