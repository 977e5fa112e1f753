// Controllers of the pendulum, for the timing.
#pragma once

#include <functional>

#include "constrained/pendulum.hpp"

namespace pendulum {

struct Plan {
  double cost;
  State next;  ///< after one period
  long evaluations;
};

inline Plan plan_of(const Horizon& horizon, const double* x, long evaluations) {
  const double* end = x + (3L * (horizon.steps / 20));
  return {horizon.cost(x), {end[-2], end[-1]}, evaluations};
}

/// Solves the problem from a state. Each call but the first starts from the last plan, shifted.
using Controller = std::function<Plan(State)>;

/// With exact sparse derivatives, shifted multipliers, and this first barrier parameter.
Controller ipopt_controller(int steps, double barrier);

}  // namespace pendulum
