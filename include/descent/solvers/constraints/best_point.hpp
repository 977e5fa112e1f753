#pragma once

#include <utility>

#include "descent/solvers/constraints/state.hpp"

namespace descent::detail {

/// Keeps the best point of all that a run evaluates: the feasible one with the least f, or else the
/// one with the least violation. As the state's merit, it leaves the Lagrangian as it is.
template <Real T>
class BestPoint final : public Merit<T> {
  using W = Wide<T>;

 public:
  BestPoint(ConstrainedState<T>& state, Linearization<T>& storage) : state_(state), best_(storage) {
    state.merit = this;
  }
  BestPoint(const BestPoint&) = delete;
  BestPoint& operator=(const BestPoint&) = delete;
  ~BestPoint() { state_.merit = nullptr; }

  W evaluate(const Linearization<T>& at, T* g) override {
    const W lagrangian = state_.lagrangian(at, g);
    if (is_finite(lagrangian)) consider(at);
    return lagrangian;
  }

  void consider(const Linearization<T>& at) {
    if (const Rank next = rank(at); next < rank_) {
      rank_ = next;
      best_ = at;
    }
  }

  [[nodiscard]] const Linearization<T>& point() const { return best_; }
  [[nodiscard]] bool is_feasible() const { return rank_.first == 0; }
  [[nodiscard]] bool is_better_than(const Linearization<T>& at) const { return rank_ < rank(at); }

 private:
  using Rank = std::pair<W, W>;
  static constexpr Rank worst{largest_finite<W>, 0};

  [[nodiscard]] Rank rank(const Linearization<T>& at) const {
    const W violation = state_.limits.violation(at);
    if (!is_finite(at.value + violation)) return worst;
    return {state_.limits.are_met(at) ? 0 : violation, at.value};
  }

  ConstrainedState<T>& state_;
  Linearization<T>& best_;
  Rank rank_ = worst;
};

}  // namespace descent::detail
