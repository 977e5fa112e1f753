#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "descent/solvers/constraints/least_violation.hpp"
#include "descent/solvers/constraints/newton_finish.hpp"

namespace descent::detail {

/// The optimizer, and its search on the present augmented Lagrangian.
template <Real T>
class InnerSearch {
 public:
  virtual ~InnerSearch() = default;

  /// Starts a new search from the iterate.
  virtual void restart() = 0;
  virtual std::optional<Stop> advance() = 0;
  virtual Diagnosis diagnose(Stop stop) = 0;
  [[nodiscard]] virtual bool has_rate() const = 0;
  [[nodiscard]] virtual double learning_rate() const = 0;

  [[nodiscard]] virtual bool is_first_order() const = 0;
  [[nodiscard]] virtual Segments<T> segments() const = 0;
  /// A rule forgets its state before the next search.
  virtual void reset_rule() = 0;
  /// L-BFGS keeps its curvature for the next search.
  virtual void keep_curvature() = 0;
};

/// The method of multipliers under the loop of `minimize`. An iteration is one of the optimizer's,
/// or a step of the stopping test. A round is the optimizer's search on one augmented Lagrangian,
/// and ends with new multipliers.
template <Real T>
class MultiplierSearch {
  using W = Wide<T>;

 public:
  MultiplierSearch(Evaluator<T>& f, ConstrainedState<T>& state,
                   std::unique_ptr<InnerSearch<T>> inner)
      : f_(f), state_(state), inner_(std::move(inner)) {
    state.limits.choose_scales(fallback_, {});
    state.multipliers = merit_.multipliers;
    state.current = fallback_;
    state.merit = &merit_;
    // A learning rate that suits f can bear no more than 1.
    merit_.strength = is_first_order_ ? 1 : 100;
    start_round();
  }
  MultiplierSearch(const MultiplierSearch&) = delete;
  MultiplierSearch& operator=(const MultiplierSearch&) = delete;
  ~MultiplierSearch() { state_.merit = nullptr; }

  /// Under the caller's tolerance. Otherwise `advance` gives the verdict.
  [[nodiscard]] bool converged() const {
    return tolerance_ > 0 && gradient_norm_ <= tolerance_ && merit_.is_met(state_.current);
  }
  [[nodiscard]] bool has_rate() const { return inner_->has_rate(); }
  [[nodiscard]] double learning_rate() const { return inner_->learning_rate(); }
  [[nodiscard]] W value() const { return state_.current.value; }
  [[nodiscard]] Segments<T> segments() const { return inner_->segments(); }

  std::optional<Stop> advance() {
    const std::int64_t moves = moves_;
    std::optional<Stop> stop;
    while (!stop && moves_ == moves) {
      if (!f_.can_evaluate()) return f_.limit();
      if (!has_tolerance_ &&
          (finish_.is_converging() || error() <= test_threshold_ || moves_ >= test_due_at_)) {
        stop = test(TestCause::short_step);
        continue;
      }
      stop = inner_->advance();
      f_.bind();
      if (stop != f_.limit()) stop = stop ? follow_stop(*stop) : follow_step();
    }
    return stop;
  }

  /// That of the last round.
  Diagnosis diagnose(Stop stop) {
    const bool is_final = stop == Stop::converged || stop == Stop::infeasible;
    return is_final ? Diagnosis::none : inner_->diagnose(stop);
  }

  /// The result has the value of f, and the gradient of the Lagrangian.
  void finish() {
    state_.load_iterate(f_);
    f_.iterate.value = value();
    f_.iterate.gradient_norm = gradient_norm_;
  }

 private:
  static constexpr int most_rollbacks = 16;
  static constexpr W most_growth = 100;  // within one round, before that is rolled back

  [[nodiscard]] bool is_feasible() const { return state_.limits.are_met(state_.current); }
  [[nodiscard]] W violation(const Linearization<T>& at) const {
    return SquaredViolation<T>(state_.limits).evaluate(at);
  }
  [[nodiscard]] W most_violation() const {
    return (most_growth * violation(round_start_)) + allowed_violation_;
  }
  /// A run that takes more follows a narrow valley, which Newton's steps do much faster.
  [[nodiscard]] std::int64_t usual_steps() const { return 100 + (8 * f_.size); }
  /// In the KKT conditions, relative to the start.
  [[nodiscard]] W error() const {
    return (std::max)(gradient_norm_ > 0 ? gradient_norm_ / first_norm_ : 0,
                      merit_.largest_offset(state_.current));
  }

  void start_round() {
    f_.bind();
    // Once f has fallen faster than the penalty rose, a line search must not go that far again.
    round_start_ = state_.current;
    const bool is_limited = !is_first_order_ && rollbacks_ > 0 && rollbacks_ < most_rollbacks;
    merit_.most_violation = is_limited ? 4 * most_violation() : 0;
    std::copy_n(state_.current.x.data(), f_.size, f_.iterate.x);
    f_.iterate.value = merit_.evaluate(state_.current, f_.iterate.g);
    inner_->restart();
    first_value_ = least_value_ = f_.iterate.value;
    gradient_norm_ = f_.iterate.gradient_norm;
    if (first_norm_ == 0) first_norm_ = gradient_norm_;
    idle_steps_ = 0;
  }

  /// Makes the iterate the current point.
  bool follow_iterate() {
    const Array<T>& x = state_.latest.x;
    if (!std::equal(x.begin(), x.end(), f_.iterate.x) && !f_.evaluate_again()) return false;
    state_.current = state_.latest;
    for (Index i = 0; i < state_.limits.count(); ++i) {
      state_.multipliers[i] = merit_.estimate(state_.current, i);
    }
    gradient_norm_ = f_.iterate.gradient_norm;
    ++moves_;
    return true;
  }

  std::optional<Stop> follow_step() {
    constexpr std::int64_t patience = 50;
    const bool has_moved =
        !std::equal(f_.iterate.x, f_.iterate.x + f_.size, state_.current.x.data());
    if (!follow_iterate()) return f_.limit();
    // A weak penalty may leave the sum unbounded below, and a strong one is too steep for a rate.
    if (f_.iterate.value < first_value_
            ? violation(state_.current) > most_violation() && strengthen()
            : is_first_order_ && gradient_norm_ > most_growth * first_norm_ && weaken()) {
      return roll_back();
    }

    idle_steps_ = f_.iterate.value < least_value_ ? 0 : idle_steps_ + 1;
    least_value_ = (std::min)(least_value_, f_.iterate.value);
    if (merit_.is_met(state_.current)) {
      return !has_moved && idle_steps_ == patience && !has_tolerance_ ? test(TestCause::stuck)
                                                                      : std::nullopt;
    }
    // More steps are wasted once the gradient is small beside what new multipliers will add to it.
    const bool has_settled = gradient_norm_ <= merit_.size_of_update(state_.current) / 10;
    return has_settled || idle_steps_ >= patience ? end_round() : std::nullopt;
  }

  /// The optimizer can go no further in this round.
  std::optional<Stop> follow_stop(Stop stop) {
    const bool is_undefined =
        !is_finite(state_.latest.value) && is_finite(violation(state_.latest));
    // After a few rounds that gain nothing, rounding is what keeps a constraint from its limit.
    const bool is_last = merit_.is_met(state_.current) || (idle_rounds_ >= 2 && is_feasible());
    if ((is_last || is_undefined) && !has_tolerance_) {
      const std::int64_t moves = moves_;
      const std::optional<Stop> end =
          test(is_feasible() ? TestCause::stuck : TestCause::short_step);
      if (end || moves_ != moves) return end;
    }
    if (stop == Stop::non_finite) {
      return (is_first_order_ ? weaken() : strengthen()) ? roll_back() : stop;
    }
    if (!is_last) return end_round();
    return stop == Stop::converged && !has_tolerance_ ? Stop::stalled : stop;
  }

  /// Applies the stopping test, and takes its step if that leads on.
  std::optional<Stop> test(TestCause cause) {
    constexpr W fall = 16;  // a test is costly, so the next one waits for a good deal of progress
    const bool was_finishing = finish_.is_converging();
    if (!was_finishing)
      test_threshold_ = ((std::min)(test_threshold_, error()) / fall) - smallest_normal<W>;
    test_due_at_ = (2 * moves_) + usual_steps();
    const Array<W> estimates = state_.multipliers;
    KktVerdict verdict{};
    const W before = violation(state_.current);
    {
      std::optional<typename Evaluator<T>::Regularization> penalties;
      if (is_first_order_) penalties.emplace(f_, segments());
      state_.merit = nullptr;
      verdict = finish_.apply(cause, start_value_ - value());
      state_.merit = &merit_;
    }
    if (verdict == KktVerdict::minimum) {
      gradient_norm_ = f_.iterate.gradient_norm;
      return Stop::converged;
    }
    if (verdict == KktVerdict::plateau) return Stop::plateau;
    if (verdict == KktVerdict::lower) {
      state_.current = state_.latest;
      // Where the step does not meet the constraints, its multipliers may be of any size.
      if (is_feasible() || 2 * violation(state_.current) < before)
        merit_.multipliers = state_.multipliers;
      ++moves_;
    } else {
      state_.multipliers = estimates;
    }
    start_round();
    if (verdict == KktVerdict::lower) return std::nullopt;
    if (f_.is_at_limit()) return f_.limit();
    // Newton's steps have got as close as they can.
    return was_finishing && cause != TestCause::stuck && is_feasible() ? test(TestCause::stuck)
                                                                       : std::nullopt;
  }

  /// False if no penalty seems to hold f, or a stronger one has been too steep for the rate.
  bool strengthen() {
    if (merit_.strength == most_strength_ || ++rollbacks_ > most_rollbacks) return false;
    merit_.strength = (std::min)(10 * merit_.strength, most_strength_);
    allowed_violation_ /= 10;
    return true;
  }

  /// False if the rate is too high even without a penalty.
  bool weaken() {
    most_strength_ = merit_.strength /= 4;
    return merit_.strength > epsilon_of<T>;
  }

  /// Begins the round again.
  std::optional<Stop> roll_back() {
    state_.current = round_start_;
    inner_->reset_rule();
    start_round();
    return std::nullopt;
  }

  /// New multipliers, and a stronger penalty unless the violation has halved (Birgin and Martínez,
  /// algorithm 4.1).
  std::optional<Stop> end_round() {
    constexpr W growth = 4;
    constexpr int most_idle_rounds = 64;
    const W offset = merit_.largest_offset(state_.current);
    for (Index i = 0; i < state_.limits.count(); ++i) {
      merit_.multipliers[i] = merit_.estimate(state_.current, i);
    }
    if (2 * offset > std::exchange(last_offset_, offset)) {
      merit_.strength = (std::min)(growth * merit_.strength, most_strength_);
      // Without a multiplier at the minimum, the estimates grow and the gradient never settles.
      if (offset <= test_threshold_) test_due_at_ = moves_;
    } else {
      inner_->keep_curvature();
    }
    idle_rounds_ = offset < 0.9 * least_offset_ ? 0 : idle_rounds_ + 1;
    least_offset_ = (std::min)(least_offset_, offset);
    std::optional<Stop> stop;
    if (is_feasible()) {
      fallback_ = state_.current;
    } else if (idle_rounds_ > 0 && idle_rounds_ % 2 == 0) {
      stop = restore();
    }
    start_round();
    return !stop && idle_rounds_ > most_idle_rounds ? Stop::stalled : stop;
  }

  /// The violation has ceased to fall, so this minimizes it alone. A local minimum above 0 ends the
  /// run, unless the fallback leads to a much lower one.
  std::optional<Stop> restore() {
    constexpr W much_lower = 1e-4;
    const W before = violation(state_.current);
    const auto reaches_lower = [&](const Linearization<T>& from, Stop& stop) {
      stop = minimize_violation(f_, state_, segments(), from);
      if (stop == f_.limit() || !follow_iterate()) return stop = f_.limit(), false;
      const bool is_lower = violation(state_.current) < much_lower * before;
      if (!is_finite(value())) state_.current = round_start_;
      if (is_feasible()) fallback_ = state_.current;
      return is_lower || is_feasible();
    };
    Stop stop{};
    if (reaches_lower(state_.current, stop)) return std::nullopt;
    if (stop != Stop::converged && stop != Stop::plateau) return std::nullopt;

    const Linearization<T> nearest = state_.current;
    if (!reaches_lower(fallback_, stop)) {
      state_.current = nearest;
      return stop == f_.limit() ? stop : Stop::infeasible;
    }
    merit_.multipliers.assign(state_.limits.count(), 0);
    return std::nullopt;
  }

  Evaluator<T>& f_;
  ConstrainedState<T>& state_;
  std::unique_ptr<InnerSearch<T>> inner_;
  bool is_first_order_ = inner_->is_first_order();
  // The caller's. The optimizer is given a tolerance of 0, so that it leaves the test to this
  // class.
  bool has_tolerance_ = std::exchange(f_.has_tolerance, true);
  W tolerance_ = std::exchange(f_.tolerance, 0);
  Linearization<T> fallback_ = state_.latest;  // the last feasible point, or else the start
  Linearization<T> round_start_;
  AugmentedLagrangian<T> merit_{state_.limits, fallback_};
  NewtonFinish<T> finish_{f_, state_};
  W test_threshold_ = 4 * wanted_distance(f_.x_tolerance);
  W start_value_ = fallback_.value;
  W gradient_norm_ = 0;  // at the current point
  W first_value_ = 0;    // of this round
  W least_value_ = 0;
  W first_norm_ = 0;                   // of the first gradient that is not 0
  W allowed_violation_ = most_growth;  // that any round may reach
  W last_offset_ = largest_finite<W>;
  W least_offset_ = largest_finite<W>;
  W most_strength_ = 1 / W{epsilon_of<T>};
  std::int64_t moves_ = 0;
  std::int64_t test_due_at_ = usual_steps();
  std::int64_t idle_steps_ = 0;
  int idle_rounds_ = 0;
  int rollbacks_ = 0;
};

}  // namespace descent::detail
