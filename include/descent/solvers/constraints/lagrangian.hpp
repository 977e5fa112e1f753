#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <utility>

#include "descent/solvers/constraints/penalty.hpp"

namespace descent::detail {

/// What an evaluation of a constrained problem returns.
enum class Merit : std::uint8_t {
  lagrangian,
  active_lagrangian,  ///< without the constraints that are inactive at the iterate
  infeasibility,
};

/// The part of a constrained problem that does not depend on the types of its functions.
template <Real T>
struct LagrangianState {
  Penalty<T> penalty;
  Linearization<T> latest;   ///< of the last evaluation
  Linearization<T> current;  ///< of the iterate
  Merit merit = Merit::lagrangian;
  Wide<T> infeasibility_factor = 1;
  Wide<T> infeasibility_limit = 0;  ///< unless it is 0, the Lagrangian is infinite beyond it
};

/// An objective with its constraints, as one objective.
template <Parameter V, class F, class... Constraints>
class Lagrangian {
  using T = ScalarOf<V>;
  template <class C>
  using FunctionOf = Callable<decltype(C::function)>;

 public:
  static constexpr bool computes_gradient =
      ComputesGradient<F> && (ComputesGradient<FunctionOf<Constraints>> && ...);
  static constexpr bool estimates_gradient =
      EstimatesGradient<F> || (EstimatesGradient<FunctionOf<Constraints>> || ...);

  Lagrangian(F& f, std::tuple<Constraints...>& constraints) : f_(f), constraints_(constraints) {}

  [[nodiscard]] LagrangianState<T>& state() { return state_; }

  Wide<T> evaluate_within(const Box<T>& box, const V& x, V& g) {
    Linearization<T>& at = state_.latest;
    const Index size = size_of(x);
    at.x.assign(data_of(x), data_of(x) + size);
    at.gradient.clear();
    at.constraints.clear();
    at.jacobian.clear();
    for_each_constraint([&](auto& constraint, auto& evaluator, Index& first) {
      first = std::ssize(at.constraints);
      evaluator.append(unwrapped(constraint.function), box, x, g, at);
      const Index count = std::ssize(at.constraints) - first;
      for (Index i = 0; !has_limits_ && i < count; ++i) {
        state_.penalty.add_constraint(constraint.lower.at(i, count), constraint.upper.at(i, count));
      }
    });
    has_limits_ = true;
    if (state_.merit == Merit::infeasibility) {
      std::fill_n(data_of(g), size, T{0});
      return state_.penalty.infeasibility(at, data_of(g), state_.infeasibility_factor);
    }
    at.value = with_fresh_gradient(x, g, [&] { return call_within(f_, box, x, g); });
    at.gradient.assign(data_of(g), data_of(g) + size);
    if (state_.infeasibility_limit > 0 &&
        state_.penalty.infeasibility(at) > state_.infeasibility_limit) {
      return hidden_infinity<Wide<T>>();
    }
    const bool is_masked = state_.merit == Merit::active_lagrangian;
    return state_.penalty.lagrangian(at, data_of(g), is_masked ? &state_.current : nullptr);
  }
  Wide<T> operator()(const V& x, V& g) { return evaluate_within({}, x, g); }

  // For the functions whose gradients are estimated. Each counts with its multiplier.

  /// One-sided differences would not notice that a sum of gradients is near 0.
  void start_run() {
    for_each_estimate([](auto& f, Wide<T> /*weight*/) { f.start_run(), f.refine_gradient(); });
  }
  void end_run() {
    for_each_estimate([](auto& f, Wide<T> /*weight*/) { f.end_run(); });
  }
  bool refine_gradient() {
    bool any = false;
    for_each_estimate([&](auto& f, Wide<T> /*weight*/) { any = f.refine_gradient() || any; });
    return any;
  }
  double value_noise() {
    return weighted_sum([](auto& f) { return f.value_noise(); });
  }
  double gradient_error(Index j) {
    return weighted_sum([j](auto& f) { return f.gradient_error(j); });
  }
  double difference_step(Index j) {
    double step = 0;
    for_each_estimate([&](auto& f, Wide<T> weight) {
      if (weight > 0) step = (std::max)(step, f.difference_step(j));
    });
    return step;
  }

 private:
  void for_each_constraint(const auto& visit) {
    [&]<std::size_t... K>(std::index_sequence<K...>) {
      (visit(std::get<K>(constraints_), std::get<K>(evaluators_), firsts_[K]), ...);
    }(std::index_sequence_for<Constraints...>());
  }

  void for_each_estimate([[maybe_unused]] const auto& visit) {
    if constexpr (EstimatesGradient<F>) visit(f_, 1);
    for_each_constraint([&]<class C>([[maybe_unused]] C& constraint, auto& /*evaluator*/,
                                     [[maybe_unused]] Index& first) {
      if constexpr (EstimatesGradient<FunctionOf<C>>) {
        const Index known = std::ssize(state_.current.constraints);
        const Index end = &first == &firsts_.back() ? known : (std::min)(known, (&first)[1]);
        Wide<T> weight = 0;
        for (Index i = first; i < end; ++i) {
          weight += std::abs(state_.penalty.multiplier(state_.current, i));
        }
        visit(unwrapped(constraint.function), weight);
      }
    });
  }

  double weighted_sum(const auto& error_of) {
    double sum = 0;
    if (state_.merit == Merit::infeasibility) return sum;  // that has no multipliers
    for_each_estimate(
        [&](auto& f, Wide<T> weight) { sum += static_cast<double>(weight) * error_of(f); });
    return sum;
  }

  F& f_;
  std::tuple<Constraints...>& constraints_;
  std::tuple<ConstraintEvaluator<FunctionOf<Constraints>, V>...> evaluators_;
  std::array<Index, sizeof...(Constraints)> firsts_{};  // where each one's values begin
  LagrangianState<T> state_;
  bool has_limits_ = false;
};

}  // namespace descent::detail
