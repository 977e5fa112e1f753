#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "descent/solvers/constraints/auxiliary_run.hpp"

namespace descent::detail {

/// The optimizer, and its search on the present augmented Lagrangian.
template <Real T>
class InnerSearch {
 public:
  virtual ~InnerSearch() = default;

  /// Starts a new search from the iterate.
  virtual void restart() = 0;
  virtual bool converged() = 0;
  virtual std::optional<Stop> advance() = 0;
  virtual std::optional<Stop> stop_at_limit() = 0;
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

/// The method of multipliers under the loop of `minimize`. An iteration is one of the optimizer's.
/// A round is its search on one augmented Lagrangian, and ends with new multipliers.
template <Real T>
class MultiplierSearch {
  using W = Wide<T>;

 public:
  MultiplierSearch(Evaluator<T>& f, LagrangianState<T>& state,
                   std::unique_ptr<InnerSearch<T>> inner)
      : f_(f), state_(state), inner_(std::move(inner)), start_(state.latest.x), scratch_(start_) {
    state_.current = state_.latest;
    penalty().choose_scales(state_.current);
    // At 1 the penalty curves about as much as f, which a learning rate that suits f can bear.
    penalty().set_strength(is_first_order_ ? 1 : 100);
    last_offset_ = penalty().largest_offset(state_.current);
    start_round();
  }

  [[nodiscard]] bool converged() { return is_met() && inner_->converged(); }
  [[nodiscard]] bool has_rate() const { return inner_->has_rate(); }
  [[nodiscard]] double learning_rate() const { return inner_->learning_rate(); }
  [[nodiscard]] W value() const { return state_.current.value; }
  [[nodiscard]] Segments<T> segments() const { return inner_->segments(); }

  std::optional<Stop> advance() {
    while (f_.can_evaluate()) {
      const std::optional<Stop> stop = inner_->converged() ? Stop::converged : inner_->advance();
      f_.bind();
      if (stop == f_.limit()) break;
      if (!stop) return follow_step();
      if (*stop == Stop::non_finite) return roll_back(!is_first_order_) ? std::nullopt : stop;
      // After a few rounds that gain nothing, rounding is what keeps a constraint from its limit.
      if (is_met(idle_rounds_ < 2)) return confirm(*stop);
      const std::int64_t moves = moves_;
      if (const std::optional<Stop> end = end_round(true)) return end;
      if (moves_ != moves) return std::nullopt;
    }
    return f_.limit();
  }

  std::optional<Stop> stop_at_limit() {
    return is_met(false) ? inner_->stop_at_limit() : std::nullopt;
  }

  /// That of the last round.
  Diagnosis diagnose(Stop stop) {
    const bool is_final = stop == Stop::converged || stop == Stop::infeasible;
    return is_final ? Diagnosis::none : inner_->diagnose(stop);
  }

  /// The result has the value of f, and the gradient of the Lagrangian.
  void finish() {
    load_iterate();
    f_.iterate.value = value();
    f_.iterate.gradient_norm = gradient_norm_;
  }

 private:
  static constexpr int most_rollbacks = 16;
  static constexpr W most_growth = 100;  // within one round, before that is rolled back

  [[nodiscard]] Penalty<T>& penalty() const { return state_.penalty; }
  [[nodiscard]] bool is_met(bool strict = true) const {
    return penalty().is_met(state_.current, start_.data(), strict);
  }
  [[nodiscard]] bool is_feasible(const Linearization<T>& at) const {
    return penalty().is_feasible(at, start_.data());
  }

  [[nodiscard]] W most_infeasibility() const {
    return (most_growth * penalty().infeasibility(round_start_)) + allowed_infeasibility_;
  }

  /// Makes the current point the iterate, which needs no evaluation.
  void load_iterate() {
    f_.bind();
    std::copy_n(state_.current.x.data(), f_.size, f_.iterate.x);
    f_.iterate.value = penalty().lagrangian(state_.current, f_.iterate.g);
  }

  void start_round() {
    load_iterate();
    inner_->restart();
    round_start_ = state_.current;
    // Once f has fallen faster than the penalty rose, a line search must not go that far again.
    const bool is_limited = !is_first_order_ && rollbacks_ > 0 && rollbacks_ < most_rollbacks;
    state_.infeasibility_limit = is_limited ? 4 * most_infeasibility() : 0;
    first_value_ = least_value_ = f_.iterate.value;
    gradient_norm_ = f_.iterate.gradient_norm;
    first_norm_ = (std::max)(first_norm_, gradient_norm_);
    idle_steps_ = 0;
  }

  /// Makes the iterate the current point.
  bool follow_iterate() {
    const Linearization<T>& latest = state_.latest;
    const bool is_latest =
        !latest.gradient.empty() && std::equal(latest.x.begin(), latest.x.end(), f_.iterate.x);
    if (!is_latest && !f_.evaluate_again()) return false;
    state_.current = latest;
    gradient_norm_ = f_.iterate.gradient_norm;
    ++moves_;
    return true;
  }

  std::optional<Stop> follow_step() {
    constexpr std::int64_t patience = 50;
    if (!follow_iterate()) return f_.limit();
    // A weak penalty may leave the sum unbounded below, and a strong one is too steep for a rate.
    const bool has_fallen = f_.iterate.value < first_value_;
    const bool diverges =
        has_fallen ? penalty().infeasibility(state_.current) > most_infeasibility()
                   : is_first_order_ && f_.iterate.gradient_norm > most_growth * first_norm_;
    if (diverges && roll_back(has_fallen)) return std::nullopt;

    idle_steps_ = f_.iterate.value < least_value_ ? 0 : idle_steps_ + 1;
    least_value_ = (std::min)(least_value_, f_.iterate.value);
    if (is_met()) return std::nullopt;
    // More steps are wasted once the gradient is small beside what new multipliers will add to it.
    const W update = penalty().size_of_update(state_.current, scratch_.data());
    const bool has_settled = f_.iterate.gradient_norm <= update / 10;
    return has_settled || idle_steps_ >= patience ? end_round(has_settled) : std::nullopt;
  }

  /// Goes back to where the round began, with a stronger penalty or a weaker one.
  bool roll_back(bool strengthen) {
    if (++rollbacks_ > most_rollbacks) return false;
    state_.current = round_start_;
    penalty().set_strength(penalty().strength() * (strengthen ? 10 : 0.25));
    if (strengthen) {
      allowed_infeasibility_ /= 10;
    } else {
      most_strength_ = penalty().strength();
    }
    inner_->reset_rule();
    start_round();
    return true;
  }

  /// A rule that has not settled, but oscillates at its rate, would only diverge under a stronger
  /// penalty.
  std::optional<Stop> end_round(bool has_settled) {
    // A rule's penalty must grow gently, so it needs more rounds.
    const int patience = is_first_order_ ? 4 : 2;
    const int most_idle_rounds = is_first_order_ ? 256 : 32;
    const W enough = is_first_order_ ? 0.5 : 0.25;
    const W offset = penalty().largest_offset(state_.current);
    if (is_first_order_ && !has_settled && feasible_.size() > 0) {
      penalty().update_multipliers(state_.current);
      start_round();
      return std::nullopt;
    }
    idle_rounds_ = offset < 0.9 * least_offset_ ? 0 : idle_rounds_ + 1;
    least_offset_ = (std::min)(least_offset_, offset);
    penalty().update_multipliers(state_.current);
    if (offset > enough * last_offset_ && rounds_ > 0) {
      const W factor = is_first_order_ ? 2 : 10;
      penalty().set_strength((std::min)(factor * penalty().strength(), most_strength_));
    } else {
      inner_->keep_curvature();
    }
    ++rounds_;
    last_offset_ = offset;
    std::optional<Stop> stop;
    if (is_feasible(state_.current)) {
      feasible_ = state_.current;
    } else if (idle_rounds_ > 0 && idle_rounds_ % patience == 0) {
      stop = restore();
    }
    start_round();
    return !stop && idle_rounds_ > most_idle_rounds ? Stop::stalled : stop;
  }

  /// The violation has ceased to fall, so this minimizes it alone. A local minimum above 0 ends the
  /// run, unless an earlier point was feasible or the start leads to a much lower one.
  std::optional<Stop> restore() {
    constexpr W much_lower = 1e-4;
    const W before = penalty().infeasibility(state_.current);
    state_.infeasibility_factor = 1 / before;
    const auto reaches_lower = [&](const std::vector<T>& from, Stop& stop) {
      stop = auxiliary_run(f_, state_, inner_->segments(), from.data(), Merit::infeasibility);
      const bool is_lower = f_.iterate.value < much_lower;
      if (stop == f_.limit() || !follow_iterate()) return stop = f_.limit(), false;
      if (!is_finite(state_.current.value)) state_.current = round_start_;
      if (is_feasible(state_.current)) feasible_ = state_.current;
      return is_lower || is_feasible(state_.current);
    };
    Stop stop{};
    if (reaches_lower(state_.current.x, stop)) return std::nullopt;
    if (stop != Stop::converged && stop != Stop::plateau && stop != Stop::stalled)
      return std::nullopt;

    const Linearization<T> nearest = state_.current;
    if (feasible_.size() > 0) {
      state_.current = feasible_;
    } else if (std::exchange(has_restarted_, true) || !reaches_lower(start_, stop)) {
      state_.current = nearest;
      return stop == f_.limit() ? stop : Stop::infeasible;
    }
    penalty().clear_multipliers();
    return std::nullopt;
  }

  /// A variable that only inactive constraints depend on looks like one on a plateau.
  Stop confirm(Stop stop) {
    if (stop != Stop::plateau) return stop;
    const T* const x = state_.current.x.data();
    bool is_minimum = auxiliary_run(f_, state_, inner_->segments(), x, Merit::active_lagrangian) ==
                      Stop::converged;
    const T fallback = fallback_scale(x, start_.data(), f_.size);
    for (Index j = 0; j < f_.size; ++j) {
      const T scale = variable_scale(x[j], start_.data()[j], fallback);
      is_minimum =
          is_minimum && std::abs(f_.iterate.x[j] - x[j]) <= wanted_distance(f_.x_tolerance) * scale;
    }
    return is_minimum ? Stop::converged : stop;
  }

  Evaluator<T>& f_;
  LagrangianState<T>& state_;
  std::unique_ptr<InnerSearch<T>> inner_;
  bool is_first_order_ = inner_->is_first_order();
  std::vector<T> start_;
  std::vector<T> scratch_;
  Linearization<T> round_start_;
  Linearization<T> feasible_;  // the last such point, if any
  W gradient_norm_ = 0;        // at the current point
  W first_value_ = 0;          // of this round
  W least_value_ = 0;
  W first_norm_ = 0;                       // the largest gradient at which a round began
  W allowed_infeasibility_ = most_growth;  // the infeasibility that any round may reach
  W last_offset_ = 0;
  W least_offset_ = largest_finite<W>;
  W most_strength_ = 1 / W{epsilon_of<T>};
  std::int64_t moves_ = 0;
  std::int64_t idle_steps_ = 0;
  int rounds_ = 0;
  int idle_rounds_ = 0;
  int rollbacks_ = 0;
  bool has_restarted_ = false;
};

}  // namespace descent::detail
