#pragma once

#include <algorithm>
#include <utility>

#include "descent/solvers/constraints/active_set.hpp"
#include "descent/solvers/constraints/dense_factor.hpp"
#include "descent/solvers/constraints/kkt_test.hpp"
#include "descent/solvers/constraints/merit_search.hpp"
#include "descent/solvers/constraints/step_history.hpp"

namespace descent::detail {

/// The system whose Hessian is the identity, which projects onto the active limits.
template <Real W>
class ProjectionSystem final : public KktSystem<W> {
 public:
  explicit ProjectionSystem(Index size) : size_(size) {}

 private:
  void multiply_by_hessian(const W* d, W* result) const override { std::copy_n(d, size_, result); }
  bool try_factor(const CompressedRows<W>& jacobian) override {
    this->shift = 0;  // it would not change a projection
    return factor_.factor(*this, jacobian, nullptr);
  }
  void substitute(const CompressedRows<W>& jacobian, W* right) override {
    factor_.substitute(*this, jacobian, right);
  }

  Index size_;
  DenseFactor<W> factor_;
};

/// The stopping test for a method that has no subproblem of its own, and the steps that it finds.
template <Real T>
class NewtonFinish {
  using W = Wide<T>;

 public:
  NewtonFinish(Evaluator<T>& f, ConstrainedState<T>& state) : system_(f.size) {
    at_.f = &f;
    at_.state = &state;
    at_.system = &system_;
  }

  /// Tests the state's current point, with better multipliers than it has. The evaluator must give
  /// the Lagrangian. On `lower`, the latest evaluation is the next point.
  KktVerdict apply(TestCause cause, W gain) {
    find_multipliers(gain);
    const KktVerdict verdict = test_.apply(at_, cause, gain);
    is_converging_ = false;
    if (verdict != KktVerdict::not_yet) return verdict;
    weights_.assign(at_.state->limits.count(), 0);
    const W* const step = test_.newton_step();
    MeritSearch<T>::update_weights(at_, step, 0, weights_);
    const W share = line_.search(at_, step, weights_);
    history_.record(share, at_.length(step), line_.expected_fall(), line_.noise(), 0);
    if (share == 0 || history_.is_stuck() || history_.is_crawling()) {
      history_ = {};
      return verdict;
    }
    is_converging_ = true;
    return KktVerdict::lower;
  }

  /// Whether the last test has taken a Newton step, so that another is due.
  [[nodiscard]] bool is_converging() const { return is_converging_; }

 private:
  /// Those of the projected gradient. The given ones are the guess of which limits are active.
  void find_multipliers(W gain) {
    ConstrainedState<T>& state = *at_.state;
    const Index size = at_.size();
    state.load_iterate(*at_.f);
    if (state.refine_gradients(*at_.f)) state.load_iterate(*at_.f);
    at_.linearize();
    // The gradient at an inner minimum is 0, and says nothing of the size of f.
    const W unit = (std::max)(at_.largest_slope(), (std::min)(std::abs(gain), W{1}));
    at_.set_unit(unit > 0 ? unit : 1);
    std::fill(at_.qp.prices.begin(), at_.qp.prices.end(), largest_finite<W> / 2);
    for (Index k = 0; k < at_.qp.limits(); ++k) {
      const W multiplier = k < size ? at_.f->here().g[k] : state.multipliers[k - size];
      const bool is_active =
          multiplier != 0 &&
          (k >= size || (multiplier > 0 ? at_.qp.lower[k] : at_.qp.upper[k]) == 0);
      at_.solution.activity[k] = !is_active       ? Activity::inactive
                                 : multiplier > 0 ? Activity::at_lower
                                                  : Activity::at_upper;
      at_.solution.unknowns[k] = k < size ? 0 : multiplier * at_.scales[k] / at_.unit;
    }
    const QpSolution<W> guess = at_.solution;
    if (!active_set_.solve(at_.qp, system_, at_.solution)) at_.solution = guess;
    at_.publish_multipliers();
    at_.linearize();  // under l1, they choose the orthant
    at_.set_unit(at_.unit);
    // A variable at 0 may now be on the other side of its bound.
    for (Index j = 0; j < size; ++j) {
      Activity& activity = at_.solution.activity[j];
      if (is_at_limit(activity) && at_.qp.lower[j] == 0) activity = Activity::at_lower;
      if (is_at_limit(activity) && at_.qp.upper[j] == 0) activity = Activity::at_upper;
    }
  }

  Subproblem<T> at_;
  ProjectionSystem<W> system_;
  ActiveSetMethod<W> active_set_;
  KktTest<T> test_;
  MeritSearch<T> line_;
  Array<W> weights_;
  StepHistory<W> history_;
  bool is_converging_ = false;
};

}  // namespace descent::detail
