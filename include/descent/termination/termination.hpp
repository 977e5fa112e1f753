#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>

#include "descent/support/compiled.hpp"
#include "descent/termination/diagnosis.hpp"
#include "descent/termination/stopping_test.hpp"

// The stopping policy of every method: when to test, and what follows each verdict.

namespace descent::detail {

/// What the policy asks of a method. The defaults suit a rule at a given rate.
template <Real T>
class Method : public Preconditioner<T> {
 public:
  /// Works out the next step from the iterate. It comes before the three that follow.
  virtual void prepare() {}
  /// Whether that step is short enough for the stopping test to be worth its cost.
  [[nodiscard]] virtual bool seems_converged() const { return false; }
  /// Whether the test's Newton step may gain more than many of the method's own.
  [[nodiscard]] virtual bool is_slow() const { return false; }
  /// Moves the iterate, or leaves it and returns false.
  virtual bool step() { return false; }
  /// The same along another direction, whose whole length is tried first.
  virtual bool search_along(const T* /*direction*/) { return false; }

  /// The policy has made the latest evaluation the iterate. Returns whether the method can go on.
  virtual bool adopt_iterate() { return true; }
  /// Drops what earlier steps have shown of the curvature.
  virtual void forget() {}

  /// A method may know a quicker or a stricter test.
  virtual Assessment<T> assess(Evaluator<T>& f, const RunState<T>& run, T* step);

  /// What falls from step to step, given the value at the iterate.
  [[nodiscard]] virtual Wide<T> merit(Wide<T> value) const { return value; }

 protected:
  ~Method() = default;
};

template <Real T>
DESCENT_NOINLINE Assessment<T> Method<T>::assess(Evaluator<T>& f, const RunState<T>& run, T* step) {
  return StoppingTest<T>(f, run, step).apply(this);
}

DESCENT_COMPILED_CLASS(Method);

template <Real T>
class Termination {
  using W = Wide<T>;

 public:
  /// The workspace for `size` variables, with the test's.
  static constexpr std::size_t workspace_bytes(Index size) {
    constexpr Index tables = 8;
    return workspace_for<T>(size, 2 + Regularizer<T>::columns + StoppingTest<T>::columns(size),
                            tables);
  }

  /// The iterate must be bound and measured.
  Termination(Evaluator<T>& f, const MethodTraits<T>& traits);

  /// One iteration of a method that promises to descend: its step, or else the test and what
  /// follows. Returns why the run ends, unless the iterate has moved.
  template <std::derived_from<Method<T>> M>
  DESCENT_INLINE std::optional<Stop> advance(M& method) {
    if (f_.iterate.gradient_norm == 0 && f_.has_tolerance) return Stop::converged;
    if (const Attempt attempt = try_step(method); attempt != Attempt::moved) {
      if (const std::optional<Stop> stop = decide(method, attempt == Attempt::stuck)) return stop;
    }
    progress.record_descent(method.merit(f_.here().value), f_.iterate.gradient_norm);
    return std::nullopt;
  }

  /// For a rule at a given rate, which takes its steps itself: tests the iterate, and returns why
  /// the run ends, if it does. `stuck` if the rule can get no closer.
  std::optional<Stop> decide(bool stuck);

  /// What the run has shown, besides why it ended. It may evaluate f a few times.
  Diagnosis diagnose(Stop stop);

  [[nodiscard]] bool converged() const {
    return is_confirmed_ || (f_.tolerance > 0 && f_.iterate.gradient_norm <= f_.tolerance);
  }
  [[nodiscard]] bool has_rate() const { return traits_.has_rate; }
  [[nodiscard]] const T* start() const { return start_[0]; }

  /// Two values within this cannot be told apart (Berahas, Byrd and Nocedal, 2019).
  [[nodiscard]] W noise() const { return (std::max)(measured_noise_, 2 * f_.value_noise()); }

  RunProgress<T> progress;
  /// A method that does not use the test's steps is tested only below this gradient.
  W test_threshold = largest_finite<W>;

 private:
  enum class Attempt : std::uint8_t { moved, test_is_due, stuck };

  template <std::derived_from<Method<T>> M>
  DESCENT_INLINE Attempt try_step(M& method) {
    if (f_.iterate.gradient_norm == 0 || progress.is_stuck()) return Attempt::stuck;
    method.prepare();
    const bool may_be_there = !f_.has_tolerance && f_.iterate.gradient_norm <= test_threshold &&
                              progress.may_test() &&
                              (progress.is_level() || method.seems_converged());
    if (may_be_there || method.is_slow()) return Attempt::test_is_due;
    return method.step() ? Attempt::moved : Attempt::stuck;
  }

  /// A rule under the caller's tolerance is never tested, and saves a copy of x.
  [[nodiscard]] bool keeps_start() const { return !traits_.has_rate || !f_.has_tolerance; }

  std::optional<Stop> decide(Method<T>& method, bool stuck);

  DESCENT_COLD std::optional<Stop> test(Method<T>& method, bool stuck) {
    // A verdict rests on the best gradient. It is asked for once at each iterate, and may show that
    // the method can go on after all.
    if (f_.can_evaluate() && f_.refine_gradient()) {
      if (!accept_if_below(method, f_.evaluate_again(), largest_finite<W>)) return Stop::non_finite;
      if (!traits_.has_rate) {
        const Attempt attempt = try_step(method);
        if (attempt == Attempt::moved) return std::nullopt;
        stuck = attempt == Attempt::stuck;
      }
    }
    return assess(method, stuck);
  }

  /// Assesses the iterate, and once more as stuck if nothing leads on from it.
  DESCENT_COLD std::optional<Stop> assess(Method<T>& method, bool stuck) {
    const Table<T> step(f_.workspace, f_.size);
    for (;; stuck = true) {
      const std::int64_t before = f_.evaluations();
      const Assessment<T> found = method.assess(
          f_, {start(), progress.start_value(), before, stuck, f_.computes_gradient}, step[0]);
      measured_noise_ = found.noise;
      progress.record_test(found.at_precision, found.decrease, f_.evaluations() - before);
      is_gradient_wrong_ = found.verdict == Verdict::wrong_gradient;
      if (found.verdict == Verdict::out_of_evaluations) return f_.limit();
      if (is_gradient_wrong_) return traits_.has_rate ? Stop::stalled : Stop::line_search;
      if (found.verdict == Verdict::minimum ? goes_on_from_minimum(method, found)
                                            : moves_to_lower_point(method, found)) {
        return std::nullopt;
      }
      if (const std::optional<Stop> stop = stop_for(found.verdict, stuck)) return stop;
      if (goes_on(method, found.step, stuck)) return std::nullopt;
      if (stuck) return found.at_precision ? Stop::stalled : Stop::line_search;
    }
  }

  /// For a verdict from which the test's own steps have not led on.
  [[nodiscard]] std::optional<Stop> stop_for(Verdict verdict, bool stuck) const {
    if (verdict == Verdict::minimum && is_confirmed_) return Stop::converged;
    // A minimum that misses the caller's tolerance is as far as rounding lets the run go.
    if (verdict == Verdict::minimum && stuck) return Stop::stalled;
    if (verdict == Verdict::plateau) return Stop::plateau;
    if (verdict == Verdict::saddle && !traits_.uses_test_steps) return Stop::saddle;
    return std::nullopt;
  }

  DESCENT_COLD bool moves_to_lower_point(Method<T>& method, const Assessment<T>& found) {
    if (!found.found_lower || !traits_.uses_test_steps ||
        !accept_if_below(method, f_.evaluate_along(found.step, 1), largest_finite<W>)) {
      return false;
    }
    if (found.verdict != Verdict::not_yet) method.forget();
    return true;
  }

  DESCENT_COLD bool goes_on_from_minimum(Method<T>& method, const Assessment<T>& found) {
    // Slopes may lead on where values no longer do.
    if (!found.within_tolerance && !progress.is_stuck() && method.search_along(found.step)) {
      return true;
    }
    is_confirmed_ = !f_.has_tolerance;
    // The Newton step doubles the digits of x for one more evaluation.
    return traits_.uses_test_steps && found.step != nullptr && f_.moves_by(found.step) &&
           accept_if_below(method, f_.evaluate_along(found.step, 1), f_.here().value + noise(),
                           f_.iterate.gradient_norm);
  }

  /// Short of a minimum: tries the test's Newton step, and then the method's own.
  DESCENT_COLD bool goes_on(Method<T>& method, const T* newton_step, bool stuck) {
    if (!traits_.uses_test_steps) {
      constexpr W fall = 16;  // a test is costly, so the next one waits for a good deal of progress
      test_threshold = (std::min)(test_threshold, f_.iterate.gradient_norm / fall);
      if (traits_.has_rate || stuck) return traits_.has_rate;
    }
    if (progress.is_stuck()) return false;
    if (traits_.uses_test_steps && newton_step != nullptr) {
      if (method.search_along(newton_step)) return true;
      // Neither values nor slopes show the gain in a variable that hardly affects f.
      if (!stuck && f_.moves_by(newton_step) &&
          accept_if_below(method, f_.evaluate_along(newton_step, 1), f_.here().value + noise())) {
        return true;
      }
    }
    if (stuck) method.forget();
    if (f_.iterate.gradient_norm == 0) return false;
    method.prepare();
    return method.step();
  }

  /// Makes the trial the iterate if it is finite, at most `value`, and below `gradient_norm`.
  DESCENT_COLD bool accept_if_below(Method<T>& method, const std::optional<PointView<T>>& trial,
                                    W value, W gradient_norm = largest_finite<W>) {
    if (!trial || !is_finite(trial->value) || trial->value > value) return false;
    const W norm = f_.gradient_norm(*trial);
    if (is_nan(norm) || norm >= gradient_norm) return false;
    f_.accept(norm);
    return method.adopt_iterate();
  }

  Evaluator<T>& f_;
  MethodTraits<T> traits_;
  Table<T> start_;
  W measured_noise_ = 0;
  bool is_confirmed_ = false;
  bool is_gradient_wrong_ = false;
};

template <Real T>
DESCENT_NOINLINE Termination<T>::Termination(Evaluator<T>& f, const MethodTraits<T>& traits)
    : progress(f.here().value, f.iterate.gradient_norm),
      f_(f),
      traits_(traits),
      start_(f.workspace, keeps_start() ? f.size : 0) {
  if (keeps_start()) std::copy_n(f.iterate.x, f.size, start_[0]);
}

template <Real T>
DESCENT_COLD std::optional<Stop> Termination<T>::decide(bool stuck) {
  struct Rule final : Method<T> {
  } rule;
  return decide(rule, stuck);
}

template <Real T>
DESCENT_COLD std::optional<Stop> Termination<T>::decide(Method<T>& method, bool stuck) {
  std::optional<typename Evaluator<T>::Regularization> penalties;
  if (traits_.penalties) penalties.emplace(f_, *traits_.penalties);
  const std::optional<Stop> stop = test(method, stuck);
  const bool has_failed =
      stop == Stop::stalled || stop == Stop::line_search || stop == Stop::non_finite;
  return has_failed && !is_gradient_wrong_ && f_.is_at_limit() ? f_.limit() : stop;
}

template <Real T>
DESCENT_COLD Diagnosis Termination<T>::diagnose(Stop stop) {
  if (is_gradient_wrong_) return Diagnosis::wrong_gradient;
  return diagnose_run(f_, stop, progress, traits_, noise(), keeps_start() ? start() : nullptr);
}

DESCENT_COMPILED_CLASS(Termination);

}  // namespace descent::detail
