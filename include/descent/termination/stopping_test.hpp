#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "descent/termination/axis_lines.hpp"
#include "descent/termination/conjugate_gradients.hpp"
#include "descent/termination/corner.hpp"

// The stopping test of every method: the second-order conditions for a minimum (Nocedal and Wright,
// "Numerical Optimization", theorem 2.4), in the variables that no bound holds. It examines f along
// conjugate directions. x is a minimum if
//
//   1. along each, f is a parabola that opens upward, or its values bracket the minimum,
//   2. the Newton step is within the tolerance, and its decrease is negligible, and
//   3. no variable is on a plateau.
//
// The test only observes. What follows is for termination.hpp to decide.

namespace descent::detail {

enum class Verdict : std::uint8_t {
  minimum,
  not_yet,  ///< the step leads further down
  saddle,   ///< the step leads to a lower point
  plateau,
  wrong_gradient,
  out_of_evaluations,
};

/// What the stopping test has found.
template <Real T>
struct Assessment {
  Verdict verdict = Verdict::not_yet;
  const T* step = nullptr;    ///< Newton's, or the move to a lower point; null if none was measured
  bool found_lower = false;   ///< f was evaluated at x + step, and is lower there
  bool at_precision = false;  ///< what is left to gain is near the noise, or x is too coarse for f
  Wide<T> noise = 0;          ///< in f, as measured
  Wide<T> decrease = 0;       ///< what is left to gain
  bool within_tolerance = true;  ///< false for a minimum that only the noise in f makes one
};

/// The state of the run that asks for a test.
template <Real T>
struct RunState {
  const T* start;
  Wide<T> start_value;
  std::int64_t evaluations;  ///< so far; a long run can afford a thorough test
  bool stuck;                ///< the method can get no closer
  bool trusts_gradient;
};

/// One application of the test.
template <Real T>
class StoppingTest {
  using W = Wide<T>;

 public:
  /// The most columns like x that it takes from the workspace.
  static constexpr Index columns(Index size) {
    constexpr Index scratch = 3;
    return Axes<T>::columns + Probes<T>::columns + LocalModel<T>::columns(size) +
           LineTest<T>::columns + ConjugateGradients<T>::columns + scratch;
  }

  /// `step` receives the step of the assessment. With `chosen`, it moves only those variables.
  DESCENT_COLD StoppingTest(Evaluator<T>& f, const RunState<T>& run, T* step,
                            const T* chosen = nullptr)
      : f_(f),
        run_(run),
        step_(step),
        gain_(run.start_value - f.here().value),
        axes_(f, run.start, decrease_tolerance<T>(gain_) / distance_tolerance<T>, chosen),
        probes_(f, axes_),
        model_(f, axes_, step, gain_),
        test_(f, axes_, probes_, model_, run.trusts_gradient),
        runs_(f, axes_, probes_, model_, test_) {}

  DESCENT_COLD Assessment<T> apply(Preconditioner<T>* method = nullptr) {
    // Next to overflow, the probes and their sums mean nothing.
    if (std::abs(f_.here().value) > epsilon_of<T> * largest_finite<T>)
      return {.at_precision = true};
    if (gain_ <= 0 && !run_.trusts_gradient && falls_from_bounds())
      test_.record(LineShape::wrong_gradient);
    if (axes_.free_count() > 0 && !test_.is_decided()) measure(method);
    if (has_failed_in_part()) return part_;
    const bool found_lower = test_.worst() == LineShape::lower;
    if (found_lower) std::copy_n(probes_.lowest(), f_.size, step_);
    const W left = found_lower ? probes_.fall() : model_.decrease() + test_.unexplained();
    is_on_plateau_ = is_on_plateau_ || test_.worst() == LineShape::tail;
    if (is_on_plateau_) {
      const T length = axes_.length_in_scales(test_.d());
      f_.record_runaway([&](Index i) {
        return axes_.takes_part(i, test_.d()[i] / length) &&
               (gain_ <= 0 || f_.iterate.x[i] != run_.start[i]);
      });
    }
    const bool at_precision =
        is_coarse() || left <= model_.goal() + (margin<T> * model_.negligible());
    const Verdict found = verdict();
    return {
        found, step_, found_lower, at_precision, model_.noise(), left, is_step_within(tolerance_)};
  }

 private:
  /// The relative error of the Newton step, and the same where it is to be followed far.
  static constexpr W forcing = 1.0 / 16;
  static constexpr W strict_forcing = forcing * forcing;

  void measure(Preconditioner<T>* method) {
    runs_.precondition_by(method);
    if (!model_.is_dense()) runs_.equilibrate();
    runs_.solve_for_gradient(forcing, tolerance_);
    if (test_.is_decided()) return;
    // A long run can afford the whole Newton step.
    const bool is_long = model_.is_dense() && run_.evaluations >= 4 * f_.size;
    if (is_long || (test_.worst() == LineShape::curved ? may_be_minimum() : model_.is_near()))
      search_spectrum();
    if (has_failed_in_part()) return;
    const bool is_regular =
        test_.worst() == LineShape::curved && !runs_.has_unused() && is_step_within(tolerance_);
    const bool goes_back = !is_regular && model_.is_near();
    if ((goes_back || needs_axes()) && !test_.is_decided()) {
      const T* const response = runs_.responses();
      if (goes_back && response != nullptr) examine_ways_back(response);
      if (needs_axes() && !test_.is_decided()) examine_axes(response);
    }
    if (test_.is_blocked() && is_open()) search_corner();
  }

  [[nodiscard]] bool is_open() const { return !test_.is_decided() && may_be_minimum(); }

  /// Among more variables, a random line in the null space stands for all of it.
  [[nodiscard]] bool needs_axes() const {
    return model_.is_dense() &&
           test_.worst() > (model_.is_small() ? LineShape::curved : LineShape::flat);
  }

  /// Looks for curvature that the gradient has not met, and then completes the Newton step.
  void search_spectrum() {
    for (bool is_first = true; !needs_axes(); is_first = false) {
      const LineShape shape = runs_.solve_for_random_vector();
      if (shape == LineShape::curved || needs_axes() || test_.is_decided()) break;
      if (is_first) examine_part();
      if (has_failed_in_part()) return;
      // A few variables without curvature can dominate a line, and hide the others. They are left
      // out only at the second such line, since curvatures of both signs may cancel in one.
      if (runs_.has_passed_peak()) {
        runs_.leave_out_pivot();
      } else if (shape != LineShape::flat || !(is_first || runs_.leave_out_line())) {
        break;
      }
    }
    if (test_.is_decided() || needs_axes()) return;
    if (test_.worst() != LineShape::curved) {
      // On their way into the null space, the directions have added long moves within it.
      model_.clear();
      runs_.precondition_by(nullptr);
      runs_.equilibrate();
    }
    runs_.solve_for_gradient(run_.stuck ? strict_forcing : forcing, tolerance_);
    if (model_.is_small() || !is_open() || model_.decrease() == 0) return;
    // Only values can confirm the step, or show an inflection just beyond it.
    std::copy_n(step_, f_.size, test_.d());
    const W curvature = 2 * model_.decrease();
    model_.clear();
    test_.examine({curvature});
  }

  /// Among many variables, a line without curvature is too inexact to follow a valley. So the whole
  /// test is applied to the few that it moves most. A fault in those is one in all.
  void examine_part() {
    const Table<T> chosen(f_.workspace, f_.size);
    runs_.choose_in_line(LocalModel<T>::most_dense_part, chosen[0]);
    part_ = StoppingTest(f_, run_, step_, chosen[0]).apply();
    if (!has_failed_in_part()) model_.clear();
  }
  [[nodiscard]] bool has_failed_in_part() const { return part_.verdict != Verdict::minimum; }

  void examine_axes(const T* response) {
    model_.clear();
    test_.clear();
    AxisLines<T> lines(f_, axes_, test_);
    lines.examine(response);
    if (lines.count() > 0 && is_open())
      examine_way_back([&](Index i) { return lines.lacks_curvature(i); }, true);
  }

  void search_corner() {
    for (Index i = 0; i < f_.size && !test_.is_decided(); ++i) {
      if (!axes_.is_free(i) || !f_.box.touches(i, f_.iterate.x[i])) continue;
      if (!curves_down_from_edge(f_, axes_, probes_, i, test_.d())) continue;
      model_.clear();
      test_.examine();
    }
  }

  /// A direction that f has ceased to depend on shows that on the way back to the start: that of
  /// the variables whose slopes have vanished, or of those that have moved furthest.
  void examine_ways_back(const T* response) {
    const PointView<T> point = f_.here();
    examine_way_back([&](Index i) {
      return (std::abs(point.g[i]) + response[i]) * axes_.scale(i) <= model_.negligible();
    });
    if (!test_.is_decided() && gain_ > 0)
      examine_way_back(LongMoves<T>(point.x, run_.start, f_.size));
  }

  /// A variable that has not moved is tried towards 0. With `on_floor`, the directions of the model
  /// keep the probes to the floor of their valley, which the start need not lie on.
  void examine_way_back(FunctionRef<bool(Index)> is_chosen, bool on_floor = false) {
    const T* const x = f_.iterate.x;
    T* const d = test_.d();
    T least_gap = 1;  // a quarter of a variable's start, as a share of its way back
    for (Index i = 0; i < f_.size; ++i) {
      const T back = (run_.start[i] != x[i] ? run_.start[i] : 0) - x[i];
      d[i] = 0;
      if (!axes_.is_free(i) || f_.box.touches(i, x[i]) || !is_chosen(i)) continue;
      d[i] = back != 0 ? back : axes_.scale(i);
      least_gap = (std::min)(least_gap, std::abs((x[i] + d[i]) / d[i]) / 4);
    }
    if (axes_.length_in_scales(d) == 0) return;
    if (on_floor) model_.basis().conjugate(d);
    const auto probe = [&](T length) -> Probe<T> {
      return on_floor ? test_.line().at(length) : probes_.along(d, length);
    };
    constexpr T outward = -16;  // a plateau goes on
    probes_.forget_lowest(model_.negligible());
    const auto has_risen = [&](T length) {
      const Probe<T> outside = probe(length);
      return !outside.finite || outside.rise > model_.goal() + model_.clear_rise();
    };
    // A lower point that far away counts only if no ridge lies before it.
    if (has_risen(outward) || (probes_.fall() > model_.goal() && has_risen(-1))) return;
    TailTest<T> way_back(probe, model_.negligible());
    if (!way_back.rises_from_tail(1) && probes_.fall() <= model_.goal()) return;
    way_back.close_in_on_end(least_gap);
    is_on_plateau_ = true;
    test_.record(probes_.fall() > 0 ? LineShape::lower : LineShape::tail);
  }

  [[nodiscard]] bool may_be_minimum() const {
    if (test_.worst() >= LineShape::undecided) return false;
    if (!run_.stuck) return model_.is_near() && is_step_within(wanted_step(f_.x_tolerance));
    // Such noise passes for the curvature of a valley, and then gives a long step.
    if (model_.has_cancelled() && axes_.length_in_scales(step_) > 1) return false;
    // A run that started next to the minimum has no gain to compare the decrease with.
    const bool is_tiny =
        axes_.length_in_scales(step_) <= distance_tolerance<T> * std::sqrt(distance_tolerance<T>);
    return is_tiny || model_.decrease() <= model_.negligible() ||
           (model_.is_near() && is_step_within(tolerance_));
  }

  /// A gradient of the wrong sign drives a run up against the bounds. Then f falls away from them.
  bool falls_from_bounds() {
    T* const d = test_.d();
    const PointView<T> point = f_.here();
    for (Index i = 0; i < f_.size; ++i) {
      const bool is_held = !axes_.is_free(i) && !f_.is_frozen(i);
      d[i] = is_held ? std::copysign(difference_step(point.x[i], axes_.scale(i)), point.g[i]) : 0;
    }
    if (!f_.moves_by(d)) return false;
    const std::optional<PointView<T>> there = f_.evaluate_along(d, 1);
    return there && dot(d, there->g, f_.size) > 0 &&
           point.value - there->value > model_.noise() + (dot(d, point.g, f_.size) / 2);
  }

  [[nodiscard]] Verdict verdict() {
    if (probes_.exhausted()) return Verdict::out_of_evaluations;
    if (test_.worst() == LineShape::wrong_gradient) return Verdict::wrong_gradient;
    if (is_on_plateau_) return Verdict::plateau;
    if (test_.worst() == LineShape::lower) {
      // Unless the slope explains the fall, the curvature does.
      const bool is_saddle = -2 * dot(step_, f_.here().g, f_.size) < probes_.fall() &&
                             !is_random(f_, model_.least_noise());
      return is_saddle ? Verdict::saddle : Verdict::not_yet;
    }
    if (!may_be_minimum()) return Verdict::not_yet;
    const bool is_noisy = model_.noise() > model_.least_noise() +
                                               cancellation_error<T>(f_.here().value) +
                                               model_.allowance();
    return is_noisy && is_random(f_, model_.least_noise()) ? Verdict::not_yet : Verdict::minimum;
  }

  [[nodiscard]] DESCENT_NOINLINE bool is_step_within(T share) const {
    for (Index i = 0; i < f_.size; ++i) {
      const T spacing = 2 * epsilon_of<T> * std::abs(f_.iterate.x[i]);
      const T allowed =
          (std::max)({share * axes_.scale(i), spacing, f_.accuracy(i).difference_step});
      if (!(std::abs(step_[i]) <= allowed)) return false;
    }
    return true;
  }

  /// Whether the spacing of x leaves too few points within its scale to follow a valley.
  [[nodiscard]] bool is_coarse() const {
    for (Index i = 0; i < f_.size; ++i) {
      if (axes_.is_free(i) &&
          difference_step(f_.iterate.x[i], T{0}) > neighbourhood<T> * axes_.scale(i))
        return true;
    }
    return false;
  }

  Evaluator<T>& f_;
  RunState<T> run_;
  T* step_;
  T tolerance_ = (std::max)(f_.x_tolerance, distance_tolerance<T>);
  W gain_;  // of the run so far
  Axes<T> axes_;
  Probes<T> probes_;
  LocalModel<T> model_;
  LineTest<T> test_;
  ConjugateGradients<T> runs_;
  Assessment<T> part_{Verdict::minimum};
  bool is_on_plateau_ = false;
};

}  // namespace descent::detail
