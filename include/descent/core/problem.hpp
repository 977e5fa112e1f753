#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "descent/core/bounds.hpp"
#include "descent/core/call_within.hpp"
#include "descent/core/minimize_options.hpp"
#include "descent/core/objective.hpp"
#include "descent/core/result.hpp"
#include "descent/core/serial.hpp"
#include "descent/support/setting.hpp"

// What `minimize` hands to a search, and what it asks of one.

namespace descent::detail {

/// The current iterate. Its members always belong together.
template <Parameter V>
struct Point {
  V x;
  V gradient;
  Wide<ScalarOf<V>> value = 0;
  Wide<ScalarOf<V>> gradient_norm = 0;
};

/// Tells an objective that keeps state from one evaluation to the next where a run starts and ends.
template <class F>
class ObjectiveRun {
 public:
  explicit ObjectiveRun(F& f) : f_(f) {
    if constexpr (requires { f.start_run(); }) f.start_run();
  }
  ObjectiveRun(const ObjectiveRun&) = delete;
  ObjectiveRun& operator=(const ObjectiveRun&) = delete;
  ~ObjectiveRun() {
    if constexpr (requires { f_.end_run(); }) f_.end_run();
  }

 private:
  F& f_;
};

/// The objective with its limits. It counts evaluations.
template <Parameter V, Objective<V> F>
class Problem {
 public:
  using Parameters = V;

  Problem(F& f, const MinimizeOptions<V>& options, const V& x)
      : f_(&f),
        box_(options.bounds.box_for(x)),
        has_tolerance_(options.gradient_tolerance.has_value()),
        tolerance_(options.gradient_tolerance.value_or(0)),
        max_evaluations_(at_least("minimize", "max_evaluations", options.max_evaluations, 1)) {
    at_least("minimize", "max_iterations", options.max_iterations, 0);
    checked("minimize", {"gradient_tolerance", tolerance_, range::non_negative});
  }

  /// The value at x, with the gradient in g, which must have the shape of x. g is zeroed
  /// first unless it `is_zero`. x changes only where MPI ranks disagree on it.
  DESCENT_INLINE Wide<ScalarOf<V>> evaluate(V& x, V& g, bool is_zero = false) {
    const Wide<ScalarOf<V>> value = processes_of(*f_).evaluate(x, [&]() DESCENT_INLINE_LAMBDA {
      return with_fresh_gradient(x, g, [&] { return call_within(*f_, box_, x, g); }, is_zero);
    });
    if (!processes_of(*f_).interrupted()) ++evaluations_;
    return value;
  }

  [[nodiscard]] bool can_evaluate() const {
    return evaluations_ < max_evaluations_ && !processes_of(*f_).interrupted();
  }
  [[nodiscard]] std::int64_t evaluations() const { return evaluations_; }
  [[nodiscard]] std::int64_t evaluations_left() const { return max_evaluations_ - evaluations_; }
  [[nodiscard]] F& objective() const { return *f_; }
  [[nodiscard]] const Box<ScalarOf<V>>& box() const { return box_; }
  [[nodiscard]] std::optional<double> tolerance() const {
    return has_tolerance_ ? std::optional(tolerance_) : std::nullopt;
  }

 private:
  F* f_;
  Box<ScalarOf<V>> box_;
  bool has_tolerance_;  // GCC warns that the copy of an empty optional may be uninitialized
  double tolerance_;
  std::int64_t max_evaluations_;
  std::int64_t evaluations_ = 0;
};

/// One method's way from point to point, made by `start_search(optimizer, problem, point)`, which
/// is found by argument-dependent lookup. The point arrives inside the box and evaluated, with a
/// finite value or not. The search sets its `gradient_norm`, to NaN if the gradient is not finite.
///
/// `advance` is called only while an evaluation is left. It either moves the point by one iteration
/// and returns nothing, or leaves it and returns why the run ends. An optional `stop_at_limit` may
/// give a better reason than a limit, and `diagnose` is called once, at the end.
template <class S>
concept Search = requires(S& search) {
  { search.converged() } -> std::same_as<bool>;
  { search.advance() } -> std::same_as<std::optional<Stop>>;
  { search.learning_rate() } -> std::same_as<double>;
  { search.diagnose(Stop{}) } -> std::same_as<Diagnosis>;
  { search.has_learning_rate } -> std::convertible_to<bool>;
};

}  // namespace descent::detail
