#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "descent/solvers/constraints/lagrangian.hpp"
#include "descent/solvers/constraints/side_run.hpp"

namespace descent::detail {

/// The method of multipliers under the loop of `minimize`. An iteration is one of the optimizer's.
/// A round is its search on one augmented Lagrangian, and ends with new multipliers.
template <Minimizer M, class L>
class MultiplierSearch {
  using V = ParametersOf<M>;
  using T = ScalarOf<V>;
  using W = Wide<T>;
  using Inner = decltype(start_search(std::declval<M&>(), std::declval<Problem<V, L>&>(),
                                      std::declval<Point<V>&>()));

 public:
  bool has_learning_rate = false;

  MultiplierSearch(M& optimizer, Problem<V, L>& problem, Point<V>& point)
      : optimizer_(optimizer),
        problem_(problem),
        state_(problem.objective().state()),
        point_(point),
        inner_point_(point),
        start_(point.x),
        scratch_(point.x) {
    state_.current = state_.latest;
    penalty().choose_scales(state_.current);
    penalty().set_strength(first_strength);
    last_offset_ = penalty().largest_offset(state_.current);
    start_round();
    has_learning_rate = inner_->search.has_learning_rate;
    if (!is_finite(inner_point_.value)) point.gradient_norm = not_a_number();
  }

  [[nodiscard]] bool converged() { return is_met() && inner_->search.converged(); }
  [[nodiscard]] double learning_rate() const { return inner_->search.learning_rate(); }

  std::optional<Stop> advance() {
    while (problem_.can_evaluate()) {
      Inner& search = inner_->search;
      const std::optional<Stop> stop = search.converged() ? Stop::converged : search.advance();
      if (stop == Stop::max_evaluations) break;
      if (!stop) return follow_step();
      if (*stop == Stop::non_finite) return retreat(!is_first_order) ? std::nullopt : stop;
      // After a few rounds that gain nothing, rounding is what keeps a constraint from its limit.
      if (is_met(idle_rounds_ < 2)) return confirm(*stop);
      const std::int64_t moves = moves_;
      if (const std::optional<Stop> end = end_round(true)) return end;
      if (moves_ != moves) return std::nullopt;
    }
    return Stop::max_evaluations;
  }

  std::optional<Stop> stop_at_limit() {
    if constexpr (requires { inner_->search.stop_at_limit(); }) {
      if (is_met(false)) return inner_->search.stop_at_limit();
    }
    return std::nullopt;
  }

  /// That of the last round.
  Diagnosis diagnose(Stop stop) {
    const bool is_final = stop == Stop::converged || stop == Stop::infeasible;
    return is_final ? Diagnosis::none : inner_->search.diagnose(stop);
  }

 private:
  static constexpr bool is_first_order = Optimizer<M>;
  /// At 1 the penalty curves about as much as f, which a learning rate that suits f can bear.
  static constexpr W first_strength = is_first_order ? 1 : 100;
  static constexpr int most_retreats = 16;
  static constexpr W explosion = 100;  // a growth within one round that calls for a retreat

  /// Builds the search in place, since it cannot be moved.
  struct Round {
    Round(M& optimizer, Problem<V, L>& problem, Point<V>& point)
        : search(start_search(optimizer, problem, point)) {}
    Inner search;
  };

  [[nodiscard]] Penalty<T>& penalty() const { return state_.penalty; }
  [[nodiscard]] bool is_met(bool strict = true) const {
    return penalty().is_met(state_.current, data_of(start_), strict);
  }
  [[nodiscard]] bool is_feasible(const Linearization<T>& at) const {
    return penalty().is_feasible(at, data_of(start_));
  }

  [[nodiscard]] W most_infeasibility() const {
    return (explosion * penalty().infeasibility(round_start_)) + leeway_;
  }

  /// From the current point, which needs no evaluation.
  void start_round() {
    inner_.reset();
    std::copy(state_.current.x.begin(), state_.current.x.end(), data_of(inner_point_.x));
    inner_point_.value = penalty().lagrangian(state_.current, data_of(inner_point_.gradient));
    inner_ = std::make_unique<Round>(optimizer_, problem_, inner_point_);
    round_start_ = state_.current;
    // Once f has outrun the penalty, a line search must not leap to where it does so again.
    const bool is_fenced = !is_first_order && retreats_ > 0 && retreats_ < most_retreats;
    state_.fence = is_fenced ? 4 * most_infeasibility() : 0;
    first_value_ = least_value_ = inner_point_.value;
    first_norm_ = (std::max)(first_norm_, inner_point_.gradient_norm);
    idle_steps_ = 0;
    publish();
  }

  void publish() {
    point_ = inner_point_;
    point_.value = state_.current.value;
  }

  /// Makes x the current point.
  bool move_to(V& x) {
    const Linearization<T>& latest = state_.latest;
    if (latest.gradient.empty() || !std::equal(latest.x.begin(), latest.x.end(), data_of(x))) {
      if (!problem_.can_evaluate()) return false;
      problem_.evaluate(x, scratch_);
    }
    state_.current = state_.latest;
    ++moves_;
    return true;
  }

  std::optional<Stop> follow_step() {
    constexpr std::int64_t patience = 50;
    if (!move_to(inner_point_.x)) return Stop::max_evaluations;
    publish();
    // A weak penalty may leave the sum unbounded below, and a strong one is too steep for a rate.
    const bool has_fallen = inner_point_.value < first_value_;
    const bool explodes =
        has_fallen ? penalty().infeasibility(state_.current) > most_infeasibility()
                   : is_first_order && inner_point_.gradient_norm > explosion * first_norm_;
    if (explodes && retreat(has_fallen)) return std::nullopt;

    idle_steps_ = inner_point_.value < least_value_ ? 0 : idle_steps_ + 1;
    least_value_ = (std::min)(least_value_, inner_point_.value);
    if (is_met()) return std::nullopt;
    // More steps are wasted once the gradient is small beside what new multipliers will add to it.
    const W update = penalty().size_of_update(state_.current, data_of(scratch_));
    const bool has_settled = inner_point_.gradient_norm <= update / 10;
    return has_settled || idle_steps_ >= patience ? end_round(has_settled) : std::nullopt;
  }

  /// Goes back to where the round began, with a stronger penalty or a weaker one.
  bool retreat(bool strengthen) {
    if (++retreats_ > most_retreats) return false;
    state_.current = round_start_;
    penalty().set_strength(penalty().strength() * (strengthen ? 10 : 0.25));
    if (strengthen) {
      leeway_ /= 10;
    } else {
      most_strength_ = penalty().strength();
    }
    if constexpr (is_first_order) optimizer_.reset();
    start_round();
    return true;
  }

  /// A rule that has not settled, but hovers at its rate, would only be upset by a stronger
  /// penalty.
  std::optional<Stop> end_round(bool has_settled) {
    // A rule's penalty must grow gently, so it needs more rounds.
    constexpr int patience = is_first_order ? 4 : 2;
    constexpr int most_idle_rounds = is_first_order ? 256 : 32;
    constexpr W enough = is_first_order ? 0.5 : 0.25;
    const W offset = penalty().largest_offset(state_.current);
    if (is_first_order && !has_settled && feasible_.size() > 0) {
      penalty().update_multipliers(state_.current);
      start_round();
      return std::nullopt;
    }
    idle_rounds_ = offset < 0.9 * least_offset_ ? 0 : idle_rounds_ + 1;
    least_offset_ = (std::min)(least_offset_, offset);
    penalty().update_multipliers(state_.current);
    if (offset > enough * last_offset_ && rounds_ > 0) {
      const W factor = is_first_order ? 2 : 10;
      penalty().set_strength((std::min)(factor * penalty().strength(), most_strength_));
    } else if constexpr (!is_first_order) {
      keep_curvature(optimizer_);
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
    const auto reaches_lower = [&](const V& from, Stop& stop) {
      Result<V> least = side_run(optimizer_, problem_, from, Merit::infeasibility, 1 / before);
      stop = move_to(least.x) ? least.stop : Stop::max_evaluations;
      if (!is_finite(state_.current.value)) state_.current = round_start_;
      if (is_feasible(state_.current)) feasible_ = state_.current;
      return least.value < much_lower || is_feasible(state_.current);
    };
    Stop stop{};
    if (reaches_lower(point_.x, stop)) return std::nullopt;
    if (stop != Stop::converged && stop != Stop::plateau && stop != Stop::stalled)
      return std::nullopt;

    const Linearization<T> nearest = state_.current;
    if (feasible_.size() > 0) {
      state_.current = feasible_;
    } else if (std::exchange(has_restarted_, true) || !reaches_lower(start_, stop)) {
      state_.current = nearest;
      return stop == Stop::max_evaluations ? stop : Stop::infeasible;
    }
    penalty().clear_multipliers();
    return std::nullopt;
  }

  /// A variable that only inactive constraints depend on looks like one on a plateau.
  Stop confirm(Stop stop) {
    if (stop != Stop::plateau) return stop;
    const Result<V> again = side_run(optimizer_, problem_, point_.x, Merit::active_lagrangian, 1);
    const T fallback = fallback_scale(data_of(point_.x), data_of(start_), size_of(start_));
    for (Index j = 0; j < size_of(start_); ++j) {
      const T x = data_of(point_.x)[j];
      const T scale = variable_scale(x, data_of(start_)[j], fallback);
      if (std::abs(data_of(again.x)[j] - x) > distance_tolerance<T> * scale) return stop;
    }
    return again.converged() ? Stop::converged : stop;
  }

  M& optimizer_;
  Problem<V, L>& problem_;
  LagrangianState<T>& state_;
  Point<V>& point_;  // with the value of f
  Point<V> inner_point_;
  V start_;
  V scratch_;
  std::unique_ptr<Round> inner_;
  Linearization<T> round_start_;
  Linearization<T> feasible_;  // the last such point, if any
  W first_value_ = 0;          // of this round
  W least_value_ = 0;
  W first_norm_ = 0;      // the largest gradient at which a round began
  W leeway_ = explosion;  // the infeasibility that any round may reach
  W last_offset_ = 0;
  W least_offset_ = largest_finite<W>;
  W most_strength_ = 1 / W{epsilon_of<T>};
  std::int64_t moves_ = 0;
  std::int64_t idle_steps_ = 0;
  int rounds_ = 0;
  int idle_rounds_ = 0;
  int retreats_ = 0;
  bool has_restarted_ = false;
};

/// What `minimize` is given in place of the optimizer.
template <Minimizer M>
struct MultiplierMethod {
  using Parameters = ParametersOf<M>;

  M& optimizer;

  void reset() { optimizer.reset(); }
  [[nodiscard]] bool follows_rate() const { return detail::follows_rate(optimizer); }
};

template <Minimizer M, class L>
MultiplierSearch<M, L> start_search(MultiplierMethod<M>& method,
                                    Problem<ParametersOf<M>, L>& problem,
                                    Point<ParametersOf<M>>& point) {
  return {method.optimizer, problem, point};
}

}  // namespace descent::detail
