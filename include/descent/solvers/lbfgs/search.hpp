#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "descent/solvers/lbfgs/direction.hpp"
#include "descent/solvers/lbfgs/initial_diagonal.hpp"
#include "descent/solvers/lbfgs/line_search.hpp"
#include "descent/solvers/lbfgs/projected_path.hpp"
#include "descent/termination/termination.hpp"

namespace descent::detail {

/// What L-BFGS keeps from one run to the next, but for the arrays that these borrow.
template <Real T, Index Size>
struct QuasiNewtonState {
  InverseHessian<T, Size> hessian;
  Subspace<T, Size> subspace;
  /// The value and the largest gradient entry at the last iterate. A run that starts with these
  /// very numbers continues the last one. Any other has another point or another objective.
  std::array<Wide<T>, 2> last{};
  bool keeps_curvature = false;  ///< for the next run, even so
};

/// L-BFGS. `Size` is negative but for the smallest fixed sizes, whose passes are unrolled.
template <Real T, Index Size = -1>
class QuasiNewtonSearch final : public Method<T> {
  using W = Wide<T>;

 public:
  /// The segments give the l1 penalty and the frozen entries.
  QuasiNewtonSearch(Evaluator<T>& f, QuasiNewtonState<T, Size>& state, const Segments<T>& segments);

  std::optional<Stop> advance();
  Diagnosis diagnose(Stop stop) { return termination_.diagnose(stop); }
  [[nodiscard]] bool converged() const { return termination_.converged(); }
  [[nodiscard]] bool has_rate() const { return false; }
  [[nodiscard]] Segments<T> segments() const { return segments_; }
  /// Each line search tries the whole quasi-Newton step first.
  [[nodiscard]] double learning_rate() const { return 1; }

  void prepare() override {
    const PointView<T> here = f_.here();
    if (!hessian_.is_started()) {
      hessian_.restart([&](T* d) { initial_diagonal(f_.box, here, f_.size, d); });
    }
    slope_ = direction_.find(here);
  }

  /// Whether the test would neglect the decrease and the move that are left.
  [[nodiscard]] bool seems_converged() const override {
    const RunProgress<T>& progress = termination_.progress;
    const PointView<T> here = f_.here();
    // The model sees only the next step, and the slower a run, the more of them are still to come.
    constexpr W steps_per_doubling = 32;
    const W steps_left = 1 + (static_cast<W>(progress.steps() + 1) / steps_per_doubling);
    const W negligible = termination_.noise() + rounding_error<T>(here.value) +
                         decrease_tolerance<T>(progress.start_value() - here.value, f_.x_tolerance);
    if (!(-slope_ / 2 * steps_left <= negligible)) return false;

    const T* const start = termination_.start();
    const T fallback = fallback_scale(here.x, start, f_.size);
    for (Index i = 0; i < f_.size; ++i) {
      const T allowed = wanted_step(f_.x_tolerance) * variable_scale(here.x[i], start[i], fallback);
      const T move = std::abs(direction_.d()[i]);
      if (move * steps_left > allowed && move > epsilon_of<T> * std::abs(here.x[i])) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_slow() const override {
    return !f_.has_tolerance && termination_.progress.is_overdue(f_.size);
  }

  bool step() override { return search(direction_.d(), slope_); }

  DESCENT_COLD bool search_along(const T* d) override {
    const PointView<T> here = f_.here();
    W slope = 0;
    for (Index i = 0; i < f_.size; ++i) {
      if (!f_.box.blocks(i, here.x[i], -d[i])) slope += product<W>(here.g[i], d[i]);
    }
    return search(d, static_cast<T>(slope));
  }

  void forget() override { hessian_.clear(); }

  DESCENT_COLD bool write_inverse_diagonal(T* diagonal) const override {
    if (!hessian_.is_started() || hessian_.pairs().count == 0) return false;
    for (Index i = 0; i < f_.size; ++i) diagonal[i] = hessian_.diagonal()[i];
    return true;
  }
  DESCENT_COLD void newton_step(const T* gradient, T* step) override {
    direction_.unconstrained(gradient, step);
  }

 private:
  using Path = ProjectedPath<T, Size>;

  bool search(const T* d, T slope) {
    if (!is_finite(slope) || slope >= 0) return false;
    const PointView<T> origin = f_.here();
    const Path path{hessian_.passes(), f_.box, origin, d};
    PointView<T> trial{};
    T gradient_norm = 0;
    const auto evaluate = [&](Sample<W>& sample) DESCENT_INLINE_LAMBDA {
      const auto placement = path.place(static_cast<T>(sample.step), f_.trial.x);
      sample.moved = !is_finite(placement.distance) || placement.distance > 0;
      if (!is_finite(placement.distance)) sample.value = not_a_number();
      if (!is_finite(placement.distance) || !sample.moved) return true;
      const std::optional<PointView<T>> evaluated = f_.evaluate();
      if (!evaluated) return false;
      trial = *evaluated;
      const auto [slope_there, norm] = path.slope_and_norm(trial);
      gradient_norm = norm;
      sample.value = trial.value;
      sample.slope = slope_there;
      sample.bent = placement.deflection > 0;
      sample.predicted = sample.bent ? (std::max)(placement.predicted, T{0}) : -sample.step * slope;
      return true;
    };
    // The line search only risks a poor step by overestimating the noise, so it allows for
    // cancellation within f.
    constexpr T relative_noise = root_of_epsilon<T>(2) * root_of_epsilon<T>(4);
    LineSearch<W> line(origin.value, slope,
                       (std::max)(termination_.noise(), relative_noise * std::abs(origin.value)));
    if (!line.run(evaluate)) return false;
    hessian_.update({origin, trial, f_.box, static_cast<T>(line.curvature_ratio())},
                    line.latest().step == 1);
    f_.accept(gradient_norm);
    return true;
  }

  Evaluator<T>& f_;
  QuasiNewtonState<T, Size>& state_;
  InverseHessian<T, Size>& hessian_;
  typename Evaluator<T>::Regularization regularization_;
  Segments<T> segments_;
  Direction<T, Size> direction_;
  Termination<T> termination_;
  T slope_ = 0;  // g'd
};

template <Real T, Index Size>
QuasiNewtonSearch<T, Size>::QuasiNewtonSearch(Evaluator<T>& f, QuasiNewtonState<T, Size>& state,
                                              const Segments<T>& segments)
    : f_(f),
      state_(state),
      hessian_(state.hessian),
      regularization_(f, segments),
      segments_(segments),
      direction_(f.workspace, state.hessian, state.subspace, f.box),
      termination_(f, {.uses_test_steps = true}) {
  const bool continues = std::exchange(state.keeps_curvature, false) ||
                         state.last == std::array{f.iterate.value, f.iterate.gradient_norm};
  if (is_nan(f.iterate.gradient_norm) || !continues) hessian_.clear();
}

template <Real T, Index Size>
std::optional<Stop> QuasiNewtonSearch<T, Size>::advance() {
  const std::optional<Stop> stop = termination_.advance(*this);
  if (!stop) state_.last = {f_.iterate.value, f_.iterate.gradient_norm};
  return stop;
}

DESCENT_COMPILED_CLASS(QuasiNewtonSearch);

/// The state of L-BFGS with its arrays. They are inside the object if `Inside`, the number of
/// variables, is positive.
template <Real T, Index Inside = -1>
class QuasiNewton {
  /// Larger sizes share one search, which descent::compiled holds.
  static constexpr Index largest_unrolled = 3;
  static constexpr Index size_of_search = Inside <= largest_unrolled ? Inside : -1;
  using Hessian = InverseHessian<T, size_of_search>;
  using Products = Subspace<T, size_of_search>;

 public:
  /// Forgets all.
  void resize(Index size, Index memory) {
    state_ = {};
    state_.hessian.resize(size, memory);
  }

  /// The next search keeps the curvature, though its objective has changed a little.
  void keep_curvature() { state_.keeps_curvature = true; }

  QuasiNewtonSearch<T, size_of_search> search(Evaluator<T>& f, const Segments<T>& segments) {
    const Index pairs = state_.hessian.capacity();
    state_.hessian.attach(history_.resize(Hessian::cells_for(f.size, pairs)));
    if (f.bounds || segments.penalize()) {
      state_.subspace.attach(products_.resize(Products::cells_for(f.size, pairs)), f.size, pairs);
    }
    return {f, state_, segments};
  }

 private:
  QuasiNewtonState<T, size_of_search> state_;
  Buffer<T, (Inside < 0 ? 0 : Hessian::cells_for(Inside, useful_pairs(Inside)))> history_;
  Buffer<T, (Inside < 0 ? 0 : Products::cells_for(Inside, useful_pairs(Inside)))> products_;
};

}  // namespace descent::detail
