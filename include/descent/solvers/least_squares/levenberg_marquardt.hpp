#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <optional>

#include "descent/solvers/least_squares/curvature_check.hpp"
#include "descent/solvers/least_squares/runaway.hpp"
#include "descent/solvers/least_squares/steps.hpp"
#include "descent/solvers/least_squares/uncertainty.hpp"
#include "descent/termination/termination.hpp"

namespace descent::detail {

/// Levenberg-Marquardt under the loop of `minimize`, on a dense or a sparse linear model.
template <Real T, class Model = LinearModel<T>>
class LevenbergMarquardt final : public Method<T> {
  using W = Wide<T>;
  using At = typename Model::At;
  using Report = typename Model::Report;

 public:
  /// Beside that of the stopping test, which is not in use while a step is corrected or the
  /// covariance found: a block of rows, three copies of the residuals, two triangles and their
  /// vectors.
  static constexpr std::size_t workspace_bytes(Index size, Index rows) {
    constexpr Index vectors = 16;
    constexpr Index tables = 9;
    return workspace_for<T>(RowBlock<T>::capacity_for((std::max)(rows, size), size + 1), size + 1,
                            0) +
           workspace_for<T>(rows, 3, 0) +
           workspace_for<T>(size + 1, (2 * (size + 1)) + vectors, tables);
  }

  /// `latest` is what each evaluation fills in.
  LevenbergMarquardt(Evaluator<T>& f, At& latest, Report& report);

  std::optional<Stop> advance();
  /// Fills in the report.
  void finish();
  Diagnosis diagnose(Stop stop) {
    stop_ = stop;
    return report_.wrong_column >= 0 ? Diagnosis::wrong_gradient : termination_.diagnose(stop);
  }
  /// The caller's tolerance needs no test, but the errors still need a true Jacobian.
  bool converged() {
    if (!termination_.converged()) return false;
    if (f_.has_tolerance && !f_.computes_gradient) {
      prepare();
      report_.wrong_column = steps_.check_jacobian(true);
    }
    return report_.wrong_column < 0;
  }
  [[nodiscard]] bool has_rate() const { return false; }
  [[nodiscard]] double learning_rate() const { return 1; }

  void prepare() override {
    if (!steps_.examine(termination_.start())) return;
    if constexpr (Model::is_sparse) {
      // Steps do without the rank, but crawl if they need more precision, and end on the floor of a
      // valley too narrow to follow. So it is found at once, then now and again, and near the end.
      constexpr unsigned second_time = 8;
      singular_steps_ = steps_.region().is_regular() ? 0 : singular_steps_ + 1;
      const bool is_due = singular_steps_ >= second_time && std::has_single_bit(singular_steps_);
      if (singular_steps_ == 1 && !steps_.seems_converged()) steps_.preview_rank();
      if (is_due || steps_.seems_converged()) steps_.resolve_rank();
    }
    runaway_.record(steps_.model(), steps_.region(), f_.iterate.x);
  }

  [[nodiscard]] bool seems_converged() const override { return steps_.seems_converged(); }
  /// The Jacobian misses the curvature of large residuals, and the test's Newton step does not.
  [[nodiscard]] bool is_slow() const override { return steps_.is_slow(); }

  /// A step that fails on an old factorization is tried again on a new one.
  bool step() override {
    while (!steps_.search()) {
      if (!steps_.is_stale() || !steps_.relinearize()) return false;
      forget();
      prepare();
    }
    return true;
  }

  bool search_along(const T* d) override { return steps_.search_along(d); }

  bool adopt_iterate() override {
    forget();
    return steps_.linearize(f_.iterate);
  }

  void forget() override { steps_.region().forget(); }

  Assessment<T> assess(Evaluator<T>& f, const RunState<T>& run, T* step) override {
    return last_test_ = test(f, run, step);
  }

  /// A large sparse fit lends the stopping test its factorization.
  bool write_inverse_diagonal([[maybe_unused]] T* diagonal) const override {
    if constexpr (Model::is_sparse) {
      if (is_large()) return steps_.model().write_inverse_diagonal(steps_.scales(), diagonal);
    }
    return false;
  }
  void newton_step([[maybe_unused]] const T* gradient, [[maybe_unused]] T* step) override {
    if constexpr (Model::is_sparse) steps_.model().precondition(steps_.scales(), gradient, step);
  }

 private:
  /// Whether the stopping test costs much more than a step, and no longer examines every axis.
  [[nodiscard]] bool is_large() const { return f_.size > 200; }

  [[nodiscard]] W noise() const { return latest_.noise.least_decrease(); }

  Assessment<T> test(Evaluator<T>& f, const RunState<T>& run, T* step) {
    steps_.reset_slow_steps();
    if (!steps_.is_latest() && !steps_.relinearize()) return {};
    prepare();
    if constexpr (Model::is_sparse) steps_.resolve_rank();
    bool is_trusted = f.computes_gradient;
    const bool is_plain = is_plain_minimum(run.stuck, is_trusted);
    if ((!is_plain || !is_trusted) && latest_.slope_errors == nullptr) {
      report_.wrong_column = steps_.check_jacobian(!is_trusted);
      if (report_.wrong_column >= 0) return {Verdict::wrong_gradient};
      if (f.is_at_limit()) return {Verdict::out_of_evaluations};
    }
    if (is_plain) return {Verdict::minimum};
    // With as many evaluations as this, the test finds the whole Newton step where it can.
    Assessment<T> found =
        Method<T>::assess(f, {run.start, run.start_value, 4 * f.size, run.stuck, true}, step);
    if (found.verdict == Verdict::minimum) {
      Index j = runaway_.find(f.iterate.x);
      if (j < 0 && f.iterate.value > noise()) j = find_lost_parameter();
      if (j < 0) return has_lost_gradient() ? Assessment<T>{.at_precision = true} : found;
      found.verdict = Verdict::plateau;
      f.record_runaway([j](Index i) { return i == j; });
    }
    return found;
  }

  /// Whether the gradient, on which the test relies, has underflowed while J and r lead further.
  [[nodiscard]] bool has_lost_gradient() {
    return f_.iterate.gradient_norm < smallest_normal<T> &&
           steps_.region().predicted_decrease() > noise();
  }

  /// Whether x is a minimum by the Jacobian alone: every variable matters, and the model is true.
  /// It sets `is_trusted` if it has confirmed the Jacobian on the way.
  bool is_plain_minimum(bool stuck, bool& is_trusted) {
    const TrustRegion<T, Model>& region = steps_.region();
    const W value = f_.iterate.value;
    // No point is lower than an exact fit, but a model that saturates reaches one only at infinity.
    if (value <= noise())
      return !runaway_.has_saturated() && runaway_.find(f_.iterate.x) < 0 &&
             (value == 0 || !region.is_regular() || steps_.is_stationary(stuck));
    if (!region.is_regular() || !steps_.is_stationary(stuck)) return false;
    for (Index j = 0; j < f_.size; ++j) {
      if (region.is_free(j) && !steps_.matters(j)) return false;
    }
    CurvatureCheck<T, Model> check(f_, latest_, steps_);
    if (!check.passes()) return false;
    is_trusted = is_trusted || check.confirms_jacobian();
    if constexpr (Model::is_sparse) {
      if (steps_.model().has_redundancy())
        return is_large() && has_constant_rank(f_, latest_, steps_, termination_.start());
    }
    return true;
  }

  /// The test takes a variable for unused if the run began on its plateau, as with a peak far from
  /// the data. A column that is tiny but not 0, or was not 0 earlier in the run, shows otherwise.
  /// So does a Jacobian of 0 throughout.
  Index find_lost_parameter() {
    const Model& model = steps_.model();
    bool all_zero = true;
    for (Index j = 0; j < f_.size; ++j) all_zero = all_zero && model.norm(j) == 0;
    for (Index j = 0; j < f_.size; ++j) {
      if (steps_.matters(j) || (steps_.region().scaling(j) == 0 && !all_zero)) continue;
      const T x = f_.iterate.x[j];
      if (f_.bounds.touches(j, x)) continue;
      // A plateau goes on, to one side at least. Beside a flat minimum f rises on both.
      const T reach = Bracket<T>::reach * (std::max)({steps_.scales()[j], std::abs(x), T{1}});
      for (const T move : {reach, -reach}) {
        const std::optional<PointView<T>> there =
            f_.evaluate_with(j, std::clamp(x + move, f_.bounds.lowest(j), f_.bounds.highest(j)));
        if (there && std::abs(there->value - f_.iterate.value) <= noise()) return j;
      }
    }
    return -1;
  }

  Evaluator<T>& f_;
  At& latest_;
  Report& report_;
  FitSteps<T, Model> steps_;
  RunawayCheck<T> runaway_{f_.workspace, f_.size};
  Termination<T> termination_;
  Assessment<T> last_test_;
  Stop stop_ = Stop::converged;
  unsigned singular_steps_ = 0;  // in a row
};

template <Real T, class Model>
LevenbergMarquardt<T, Model>::LevenbergMarquardt(Evaluator<T>& f, At& latest, Report& report)
    : f_(f),
      latest_(latest),
      report_(report),
      steps_(f, latest),
      termination_(f, {.uses_test_steps = true}) {
  if (!steps_.has_model()) report.non_finite_residual = latest.first_non_finite();
}

template <Real T, class Model>
std::optional<Stop> LevenbergMarquardt<T, Model>::advance() {
  return report_.wrong_column >= 0 ? Stop::line_search : termination_.advance(*this);
}

template <Real T, class Model>
void LevenbergMarquardt<T, Model>::finish() {
  mark_as_unknown(report_, f_);
  if (!steps_.has_model() || report_.wrong_column >= 0) return;
  [[maybe_unused]] bool is_latest = steps_.is_latest();
  // The model of a robust fit has weights that suit the search. Known errors call for those of
  // reweighting, so that an outlier adds little, and Huber's variance for none.
  if (latest_.loss.is_robust() || steps_.is_stale()) {
    if (!steps_.evaluate_again()) return;
    is_latest = true;
    At at = latest_;
    if (!report_.absolute_sigma) at.loss = {};
    if (!steps_.model().factor(at, 1, f_.bounds, f_.iterate.x)) return;
  }
  // A run that was cut short gets the errors at x, unless it may be running away.
  const bool has_failed =
      stop_ == Stop::plateau || stop_ == Stop::stalled || stop_ == Stop::line_search;
  const bool has_minimum =
      stop_ == Stop::converged ||
      (has_failed ? last_test_.verdict == Verdict::minimum : !steps_.is_in_valley());
  if constexpr (Model::is_sparse) {
    if (steps_.model().needs_jacobian_to_hold(report_.at_bound)) {
      if (!is_latest && !steps_.evaluate_again()) return;
      steps_.model().resolve_rank(latest_);
    }
  }
  estimate_uncertainty(report_, f_, steps_.model(), latest_, has_minimum);
}

DESCENT_COMPILED_CLASS(LevenbergMarquardt);

}  // namespace descent::detail
