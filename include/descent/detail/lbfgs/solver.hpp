#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "descent/detail/lbfgs/judge.hpp"
#include "descent/detail/lbfgs/line_search.hpp"
#include "descent/result.hpp"

namespace descent::detail {

/// The iterations of one run. It knows neither the parameter type nor the objective's, so it is
/// compiled once for each scalar type and size.
template <Real T, Index Size>
class Solver {
 public:
  /// An `eager` run ends as soon as the minimum is is_near; any other only when it cannot move.
  Solver(Model<T, Size>& model, Box<T> box, bool eager)
      : model_(model),
        box_(box),
        direction_(model, box),
        survey_(model, direction_, box),
        eager_(eager) {}
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  ~Solver() = default;

  /// The largest entry of the projected gradient.
  [[nodiscard]] T gradient_norm(const Site<T>& site) const {
    return model_.passes().template reduce<1, 1>(
        [&](const auto& at) DESCENT_INLINE_LAMBDA { return std::array{pull(box_, at, site)}; })[0];
  }

  /// Leaves the next iterate as the trial point, with its value and norm in `here`, or says why it
  /// cannot.
  std::optional<Stop> step(Station<T>& here, const Trial<T>& trial) {
    if (here.gradient_norm == 0) return Stop::converged;
    if (!model_.is_started()) restart(here, false);
    judge_.note_iterate(here.value, here.gradient_norm);
    if (judge_.is_stuck()) return is_settled(here, trial) ? Stop::converged : Stop::stalled;

    Heading<T> heading = aim(here);
    if (eager_ && (judge_.is_short(heading) || judge_.is_idle())) {
      if (has_arrived(here, trial, heading)) return Stop::converged;
      heading = aim(here);
    }
    if (search(here, trial, heading)) return std::nullopt;
    return recover(here, trial);
  }

 private:
  using Test = typename Judge<T>::Test;

  DESCENT_INLINE Heading<T> aim(const Station<T>& here) {
    const Heading<T> heading = direction_.aim(here.site, judge_.tight().ruler);
    judge_.note_heading(heading);
    return heading;
  }

  /// Whether a survey passes the `test`, and again if an audit finds that it overlooked a variable.
  DESCENT_COLD bool confirms(const Station<T>& here, const Trial<T>& trial,
                             const Nearness<T>& nearness, Test test) {
    const auto passes = [&] {
      return judge_.passes(test, survey_.run(here, trial, nearness, test == Test::spent),
                           here.value);
    };
    if (!passes()) return false;
    return survey_.audit(here.site, trial, nearness) ? passes() : trial.is_possible();
  }

  /// The verdict on a run that can still move.
  bool has_arrived(const Station<T>& here, const Trial<T>& trial, const Heading<T>& heading) {
    if (judge_.is_short(heading))
      return confirms(here, trial, judge_.tight(), Test::near_and_level);
    return confirms(here, trial, judge_.loose(), Test::near_and_level) ||
           confirms(here, trial, judge_.broad(), Test::near_and_spent);
  }

  /// The verdict on one that cannot.
  bool is_settled(const Station<T>& here, const Trial<T>& trial) {
    return confirms(here, trial, judge_.last_resort(), Test::is_near) ||
           confirms(here, trial, judge_.broad(), Test::spent);
  }

  /// After a failed search: tries again with measured curvature, then after an audit, then afresh,
  /// then afresh with each variable scaled by its size.
  DESCENT_COLD std::optional<Stop> recover(Station<T>& here, const Trial<T>& trial) {
    if (confirms(here, trial, judge_.loose(), Test::is_near) && eager_) return Stop::converged;
    if (search(here, trial, aim(here))) return std::nullopt;
    if (survey_.audit(here.site, trial, judge_.loose()) && search(here, trial, aim(here)))
      return std::nullopt;
    if (is_settled(here, trial)) return Stop::converged;
    for (const bool by_size : {false, true}) {
      if (!trial.is_possible()) break;
      restart(here, by_size);
      if (search(here, trial, aim(here))) return std::nullopt;
    }
    // A gradient that has led this close to its own zero is hardly to blame.
    const bool close =
        judge_.has_moved() && survey_.run(here, trial, judge_.broad(), false).is_near;
    return close ? Stop::stalled : Stop::line_search;
  }

  /// Begins a model whose first step moves no variable by more than 1/4, or 1/4 of its size.
  void restart(const Station<T>& here, bool by_size) {
    const auto weight = [&](const auto& at) DESCENT_INLINE_LAMBDA {
      return by_size ? select(abs(at(here.site.x)) > 0, abs(at(here.site.x)), 1) : 1;
    };
    const auto [largest] =
        model_.passes().template reduce<1, 1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
          return std::array{pull(box_, at, here.site) * weight(at)};
        });
    const T scale = T{0.25} / largest;
    model_.restart([&](const auto& at)
                       DESCENT_INLINE_LAMBDA { return weight(at) * scale * weight(at); });
  }

  bool search(Station<T>& here, const Trial<T>& trial, const Heading<T>& heading) {
    using W = Wide<T>;
    if (!heading.is_downhill()) return false;
    const Path<T, Size> path = direction_.path_from(here.site);
    Site<T> reached{trial.x, nullptr};
    T norm = 0;
    LineSearch<W> line(here.value, heading.slope, noise_in<T>(here.value));
    const bool accepted = line.run([&](Sample<W>& sample) DESCENT_INLINE_LAMBDA {
      const auto placement = path.place(static_cast<T>(sample.step), trial.x);
      sample.moved = !is_finite(placement.distance) || placement.distance > 0;
      if (!is_finite(placement.distance)) sample.value = not_a_number();
      if (!is_finite(placement.distance) || !sample.moved) return true;
      if (!trial.is_possible()) return false;
      const Evaluation<T> there = trial.evaluate();
      reached.g = there.g;
      const auto [slope, largest] = path.slope_and_norm(reached);
      norm = largest;
      sample.value = there.value;
      sample.slope = slope;
      sample.bent = placement.deflection > 0;
      sample.promised =
          sample.bent ? (std::max)(placement.promised, T{0}) : -sample.step * heading.slope;
      return true;
    });
    if (!accepted) return false;
    judge_.note_step(heading, static_cast<T>(line.latest().step));
    model_.learn({here.site, reached, box_}, line.latest().step == 1);
    here.value = line.latest().value;
    here.gradient_norm = norm;
    return true;
  }

  Model<T, Size>& model_;
  Box<T> box_;
  Direction<T, Size> direction_;
  Survey<T, Size> survey_;
  Judge<T> judge_;
  bool eager_;
};

}  // namespace descent::detail
