#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "descent/solvers/constraints/multiplier_search.hpp"
#include "descent/solvers/rule_search.hpp"

// Joins the method of multipliers to the search of any optimizer.

namespace descent::detail {

/// What `minimize` is given in place of the optimizer.
template <Minimizer M>
struct MultiplierMethod {
  using Parameters = ParametersOf<M>;

  M& optimizer;

  void reset() { optimizer.reset(); }
  [[nodiscard]] bool follows_rate() const { return detail::follows_rate(optimizer); }
};

template <Minimizer M, Objective<ParametersOf<M>> L>
class InnerSearchOf final : public InnerSearch<ScalarOf<ParametersOf<M>>> {
  using V = ParametersOf<M>;
  using T = ScalarOf<V>;

 public:
  InnerSearchOf(M& optimizer, Problem<V, L>& problem) : optimizer_(optimizer), problem_(problem) {}

  void restart() override {
    round_.reset();
    round_ = std::make_unique<Round>(optimizer_, problem_);
  }
  std::optional<Stop> advance() override { return round_->search.advance(); }
  Diagnosis diagnose(Stop stop) override { return round_->search.diagnose(stop); }
  [[nodiscard]] bool has_rate() const override { return round_->search.has_rate(); }
  [[nodiscard]] double learning_rate() const override { return round_->search.learning_rate(); }
  [[nodiscard]] bool is_first_order() const override { return Optimizer<M>; }

  [[nodiscard]] Segments<T> segments() const override {
    if constexpr (Optimizer<M>) return round_->search.segments();
    return {&whole_, 1};
  }
  void reset_rule() override {
    if constexpr (Optimizer<M>) optimizer_.reset();
  }
  void keep_curvature() override {
    if constexpr (!Optimizer<M>) keep_curvature_of(optimizer_);
  }

 private:
  /// Builds the search in place, since it cannot be moved.
  struct Round {
    Round(M& optimizer, Problem<V, L>& problem) : search(start_search(optimizer, problem)) {}
    decltype(start_search(std::declval<M&>(), std::declval<Problem<V, L>&>())) search;
  };

  M& optimizer_;
  Problem<V, L>& problem_;
  std::unique_ptr<Round> round_;
  Segment<T> whole_{.end = problem_.size};
};

template <Minimizer M, Objective<ParametersOf<M>> L, Real T = ScalarOf<ParametersOf<M>>>
MultiplierSearch<T> start_search(MultiplierMethod<M>& method,
                                 Problem<ParametersOf<M>, L>& problem) {
  return {problem, problem.objective().state(),
          std::make_unique<InnerSearchOf<M, L>>(method.optimizer, problem)};
}

}  // namespace descent::detail
