#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include "descent/solvers/constraints/constraint.hpp"
#include "descent/solvers/constraints/state.hpp"

namespace descent::detail {

/// A slope that is not finite does no harm where a bound blocks it, or its constraint is inactive,
/// as for a norm at 0. It becomes 0.
template <Real T>
void drop_harmless_infinities(const ConstraintSet<T>& limits, const Box<T>& box,
                              Linearization<T>& at) {
  zero_blocked_infinities(box, at.x.data(), at.gradient.data(), at.x.size());
  Array<Wide<T>>& slopes = at.jacobian.values;
  if (is_finite(dot(slopes.data(), slopes.data(), slopes.size()))) return;
  for (Index i = 0; i < limits.count(); ++i) {
    if (at.constraints[i] <= limits.lower(i) || at.constraints[i] >= limits.upper(i)) continue;
    for (Index k = at.jacobian.starts[i]; k < at.jacobian.starts[i + 1]; ++k) {
      if (!is_finite(slopes[k])) slopes[k] = 0;
    }
  }
}

/// An objective with its constraints, as one objective. Each call records them all in the state,
/// which says what to return.
template <Parameter V, class F, class... Constraints>
class ConstrainedFunctions {
  using T = ScalarOf<V>;
  template <class C>
  using FunctionOf = Callable<decltype(C::function)>;
  template <class C>
  using EvaluatorOf = ConstraintEvaluator<FunctionOf<C>, V>;

 public:
  static constexpr bool computes_gradient =
      ComputesGradient<F> && (ComputesGradient<FunctionOf<Constraints>> && ...);
  static constexpr bool estimates_gradient =
      EstimatesGradient<F> || (EstimatesGradient<FunctionOf<Constraints>> || ...);
  static constexpr bool is_sparse = (EvaluatorOf<Constraints>::is_sparse || ...);
  /// The number of constraints, if it and that of the variables are fixed.
  static constexpr int count =
      fixed_size<V> == Eigen::Dynamic || ((EvaluatorOf<Constraints>::rows < 0) || ...)
          ? Eigen::Dynamic
          : (0 + ... + EvaluatorOf<Constraints>::rows);

  ConstrainedFunctions(F& f, std::tuple<Constraints...>& constraints, ConstrainedState<T>& state)
      : f_(f), constraints_(constraints), state_(state) {
    state.clear();
    // The number of entries that are 0 changes, and a warm solve is to need no more memory.
    if constexpr (count > 0 && !is_sparse)
      state.latest.jacobian.resize(Index{count} * fixed_size<V>);
  }

  [[nodiscard]] ConstrainedState<T>& state() { return state_; }

  Wide<T> evaluate_within(const Box<T>& box, const V& x, V& g) {
    Linearization<T>& at = state_.latest;
    at.x.assign(data_of(x), size_of(x));
    at.constraints.clear();
    at.jacobian.clear();
    for_each_constraint([&](auto& constraint, auto& evaluator, Index& first) {
      first = at.constraints.size();
      evaluator.append(unwrapped(constraint.function), box, x, g, at.constraints, at.jacobian);
      const Index rows = at.constraints.size() - first;
      for (Index i = 0; !has_limits_ && i < rows; ++i) {
        state_.limits.add(constraint.lower.at(i, rows), constraint.upper.at(i, rows));
      }
    });
    has_limits_ = true;
    at.value = with_fresh_gradient(x, g, [&] { return call_within(f_, box, x, g); });
    at.gradient.assign(data_of(g), size_of(x));
    drop_harmless_infinities(state_.limits, box, at);
    return state_.evaluate(data_of(g));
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
  void for_each_constraint([[maybe_unused]] const auto& visit) {
    [&]<std::size_t... K>(std::index_sequence<K...>) {
      (visit(std::get<K>(constraints_), std::get<K>(evaluators_), firsts_[K]), ...);
    }(std::index_sequence_for<Constraints...>());
  }

  void for_each_estimate([[maybe_unused]] const auto& visit) {
    if constexpr (EstimatesGradient<F>) visit(f_, state_.counts_f ? 1 : 0);
    for_each_constraint([&]<class C>([[maybe_unused]] C& constraint, auto& /*evaluator*/,
                                     [[maybe_unused]] Index& first) {
      if constexpr (EstimatesGradient<FunctionOf<C>>) {
        const Index known = state_.current.x.size() > 0 ? state_.multipliers.size() : 0;
        const Index end = &first == &firsts_.back() ? known : (std::min)(known, (&first)[1]);
        Wide<T> weight = 0;
        for (Index i = first; i < end; ++i) weight += std::abs(state_.multipliers[i]);
        visit(unwrapped(constraint.function), weight);
      }
    });
  }

  double weighted_sum(const auto& error_of) {
    double sum = 0;
    for_each_estimate([&](auto& f, Wide<T> weight) {
      if (weight > 0) sum += static_cast<double>(weight) * error_of(f);
    });
    return sum;
  }

  F& f_;
  std::tuple<Constraints...>& constraints_;
  std::tuple<EvaluatorOf<Constraints>...> evaluators_;
  std::array<Index, sizeof...(Constraints)> firsts_{};  // where each one's values begin
  ConstrainedState<T>& state_;
  bool has_limits_ = false;
};

}  // namespace descent::detail
