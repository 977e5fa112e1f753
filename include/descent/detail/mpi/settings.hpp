#pragma once

#include <utility>

#include "descent/detail/io/snapshot.hpp"
#include "descent/detail/minimize/problem.hpp"
#include "descent/detail/train/bookmark.hpp"

// What all ranks must have in common before a run.

namespace descent::detail {

template <class M>
Description describe_optimizer(const M& optimizer) {
  Description description;
  if constexpr (Optimizer<M>) {
    description = Snapshot::describe(optimizer);
    description.add("check_finite", {optimizer.step_options().check_finite});
    description.add("steps taken", {optimizer.steps()});
    // As a float, since a schedule may differ in its last bits from one CPU to another.
    description.add("learning_rate", {static_cast<float>(optimizer.learning_rate())});
  } else {
    description.add("rule", {"LBFGS"});
    describe_type<ParametersOf<M>>(description);
    description.add("memory", {optimizer.options().memory});
  }
  return description;
}

template <Parameter V>
Description describe_run(const MinimizeOptions<V>& options, const V& x) {
  Description description;
  description.add("max_iterations", {options.max_iterations});
  description.add("max_evaluations", {options.max_evaluations});
  description.add("gradient_tolerance", options.gradient_tolerance);
  describe_bounds(description, options.bounds, x);
  return description;
}

template <Parameter V>
Description describe_run(const TrainOptions<V>& options, const V& x, Index sample_count) {
  Description description = describe_training(options, sample_count, x);
  description.add("epochs", {options.epochs});
  description.add("checkpoint", {options.checkpoint.empty() ? "unset" : "set"});
  description.add("checkpoint_every", {options.checkpoint_every});
  return description;
}

}  // namespace descent::detail
