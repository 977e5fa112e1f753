#pragma once

#include <array>
#include <optional>
#include <utility>

#include "descent/solvers/lbfgs/l1_penalty.hpp"
#include "descent/solvers/lbfgs/progress.hpp"
#include "descent/solvers/lbfgs/solver.hpp"
#include "descent/termination/assess.hpp"
#include "descent/termination/trend.hpp"

namespace descent::detail {

/// What L-BFGS keeps from one run to the next.
template <Real T, Index Size>
struct QuasiNewtonState {
  InverseHessian<T, Size> hessian;
  Subspace<T, Size> subspace;
  /// The value and the largest gradient entry at the last iterate. A run that starts with these
  /// very numbers continues the last one. Any other has another point or another objective.
  std::array<Wide<T>, 2> last{};
  bool keeps_curvature = false;  ///< for the next run, even so
};

/// L-BFGS under the loop of `minimize`: when to search, when to test, and what to do on a verdict.
template <Parameter V, Objective<V> F>
class QuasiNewtonSearch {
  using T = ScalarOf<V>;
  using W = Wide<T>;
  static constexpr Index size = fixed_size<V>;

 public:
  static constexpr bool has_learning_rate = false;

  QuasiNewtonSearch(QuasiNewtonState<T, size>& state, const Segment<T>& l1, Problem<V, F>& problem,
                    Point<V>& point)
      : state_(state),
        problem_(problem),
        point_(point),
        trial_x_(point.x),
        trial_gradient_(point.x),
        l1_(l1, problem.box(), unpenalized(), size_of(point.x)),
        solver_(state.hessian, state.subspace, l1_.box()),
        termination_(data_of(point.x), size_of(point.x), here().value) {
    measure_gradient();
    const bool continues = std::exchange(state.keeps_curvature, false) ||
                           state.last == std::array{point.value, point.gradient_norm};
    if (is_nan(point.gradient_norm) || !continues) state.hessian.clear();
  }

  [[nodiscard]] bool converged() const {
    const double tolerance = problem_.tolerance().value_or(0);
    return confirmed_ || (tolerance > 0 && point_.gradient_norm <= tolerance);
  }

  /// Each line search tries the whole quasi-Newton step first.
  [[nodiscard]] double learning_rate() const { return 1; }

  std::optional<Stop> advance() {
    const auto can_evaluate = [this] { return problem_.can_evaluate(); };
    const auto evaluate = [this] {
      trial_value_ = problem_.evaluate(trial_x_, trial_gradient_);
      if (problem_.box())
        solver_.mend_gradient(problem_.box(), data_of(trial_x_), data_of(trial_gradient_));
      const PointView<T> trial{data_of(trial_x_), data_of(trial_gradient_), trial_value_};
      return l1_ ? l1_.trial(trial) : trial;
    };
    const Evaluator<T> f{size_of(trial_x_), l1_.box(), data_of(trial_x_), can_evaluate, evaluate};
    if (const std::optional<Stop> stop = step(f)) {
      return *stop == Stop::converged || can_evaluate() ? *stop : Stop::max_evaluations;
    }
    std::swap(point_.x, trial_x_);
    std::swap(point_.gradient, trial_gradient_);
    point_.value = trial_value_;
    point_.gradient_norm = solver_.trial_gradient_norm();
    if (l1_) measure_gradient();
    state_.last = {point_.value, point_.gradient_norm};
    return std::nullopt;
  }

  [[nodiscard]] Diagnosis diagnose(Stop stop) const {
    const bool stuck = stop == Stop::stalled || stop == Stop::line_search;
    if (!stuck && stop != Stop::max_iterations && stop != Stop::max_evaluations)
      return Diagnosis::none;
    if (is_unbounded(here().value, termination_.start_value())) return Diagnosis::unbounded;
    if (wrong_gradient_) return Diagnosis::wrong_gradient;
    if (stuck)
      return noise() > cancellation_error<T>(here().value) +
                           cancellation_error<T>(termination_.start_value())
                 ? Diagnosis::noisy
                 : Diagnosis::none;
    return progress_.is_long(size_of(point_.x)) ? Diagnosis::crawling : Diagnosis::none;
  }

 private:
  /// The iterate, with the value and gradient of what is minimized.
  [[nodiscard]] PointView<T> here() const { return l1_ ? l1_.here() : unpenalized(); }
  [[nodiscard]] PointView<T> unpenalized() const {
    return {data_of(point_.x), data_of(point_.gradient), point_.value};
  }

  /// Two values within this cannot be told apart (Berahas, Byrd and Nocedal, 2019).
  [[nodiscard]] W noise() const {
    return (std::max<W>)(measured_noise_, 2 * value_noise(problem_));
  }

  void measure_gradient() {
    const bool finite =
        solver_.mend_gradient(problem_.box(), data_of(point_.x), data_of(point_.gradient));
    if (l1_) l1_.move_to(unpenalized());
    point_.gradient_norm = finite ? W{solver_.gradient_norm(here())} : not_a_number();
  }

  /// Leaves the next iterate as the trial point, or says why there is none.
  std::optional<Stop> step(const Evaluator<T>& f) {
    progress_.record(here().value, point_.gradient_norm);
    if (point_.gradient_norm == 0 && problem_.tolerance()) return Stop::converged;
    if (point_.gradient_norm == 0 || progress_.is_stuck()) return test(f, true);
    const W decrease = solver_.find_direction(here());
    if (!problem_.tolerance() &&
        (progress_.is_level() || progress_.is_overdue(f.size) || seems_converged(decrease))) {
      return test(f, false);
    }
    return solver_.search(f, here(), noise()) ? std::nullopt : test(f, true);
  }

  [[nodiscard]] bool seems_converged(W decrease) const {
    return progress_.is_negligible(decrease, here().value,
                                   noise() + rounding_error<T>(here().value)) &&
           solver_.is_direction_short(here(), termination_.start(), progress_.steps_to_come());
  }

  /// Applies the stopping test and acts on its verdict. `stuck` if L-BFGS's own step has failed.
  DESCENT_COLD std::optional<Stop> test(const Evaluator<T>& f, bool stuck) {
    if (refine_gradient(problem_)) {
      point_.value = problem_.evaluate(point_.x, point_.gradient);
      measure_gradient();
      if (is_nan(point_.gradient_norm)) return Stop::non_finite;
      if (stuck && !progress_.is_stuck() && search_again(f)) return std::nullopt;
    }
    const Assessment<T> found =
        assess(termination_, problem_, f, here(), stuck, [](Index) { return false; });
    measured_noise_ = found.noise;
    progress_.record_test(found.at_precision, found.decrease);
    if (found.verdict == Verdict::out_of_evaluations) return Stop::max_evaluations;
    wrong_gradient_ = found.verdict == Verdict::wrong_gradient;
    if (wrong_gradient_) return Stop::line_search;
    if (found.verdict == Verdict::minimum) {
      // Slopes may lead on where values no longer do.
      const bool may_go_on = !found.within_tolerance && !progress_.is_stuck();
      return may_go_on && solver_.search_along(found.step, f, here(), noise())
                 ? std::nullopt
                 : finish(f, found.step);
    }
    if (found.found_lower && solver_.move_by(found.step, f, here())) {
      state_.hessian.clear();
      return std::nullopt;
    }
    if (found.verdict == Verdict::plateau) return Stop::plateau;
    if (!progress_.is_stuck() && go_on(f, found.step, stuck)) return std::nullopt;
    if (!stuck) return test(f, true);
    return found.at_precision ? Stop::stalled : Stop::line_search;
  }

  /// Short of a minimum: tries the test's Newton step, and then a step of L-BFGS.
  bool go_on(const Evaluator<T>& f, const T* newton_step, bool stuck) {
    if (solver_.search_along(newton_step, f, here(), noise())) return true;
    // Neither values nor slopes show the gain in a variable that hardly affects f.
    if (!stuck && move_unless_higher(f, newton_step)) return true;
    if (stuck) state_.hessian.clear();
    return search_again(f);
  }

  bool search_again(const Evaluator<T>& f) {
    return point_.gradient_norm > 0 && solver_.find_direction(here()) > 0 &&
           solver_.search(f, here(), noise());
  }

  bool move_unless_higher(const Evaluator<T>& f, const T* step) {
    return solver_.move_by(step, f, here()) && solver_.trial().value <= here().value + noise();
  }

  /// At a minimum, the test's Newton step doubles the digits of x for one more evaluation.
  std::optional<Stop> finish(const Evaluator<T>& f, const T* newton_step) {
    confirmed_ = !problem_.tolerance();
    if (move_unless_higher(f, newton_step) &&
        solver_.trial_gradient_norm() < point_.gradient_norm) {
      return std::nullopt;
    }
    // A minimum that misses the caller's own tolerance is as far as rounding lets the run go.
    return confirmed_ ? Stop::converged : Stop::stalled;
  }

  QuasiNewtonState<T, size>& state_;
  Problem<V, F>& problem_;
  Point<V>& point_;
  V trial_x_;
  V trial_gradient_;
  W trial_value_ = 0;  // of f alone
  L1Penalty<T> l1_;
  Solver<T, size> solver_;
  Termination<T, size> termination_;
  ProgressMonitor<T> progress_;
  W measured_noise_ = 0;
  bool confirmed_ = false;
  bool wrong_gradient_ = false;
};

}  // namespace descent::detail
