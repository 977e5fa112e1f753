#pragma once

#include "descent/linear/box.hpp"
#include "descent/support/function_ref.hpp"

// A problem as arrays of numbers. What is written against it compiles once for each scalar type,
// whatever the types of x and of the objective.

namespace descent::detail {

/// A point with the gradient and the value there, borrowed.
template <Real T>
struct PointView {
  const T* x;
  const T* g;
  Wide<T> value = 0;
};

/// Evaluates the objective at trial points.
template <Real T>
struct Evaluator {
  Index size;
  Box<T> box;
  T* x;                              ///< where the caller writes the trial point
  FunctionRef<bool()> can_evaluate;  ///< whether an evaluation is left
  FunctionRef<PointView<T>()> evaluate;

  [[nodiscard]] T lower(Index i) const { return box ? box.lower[i] : -largest_finite<T>; }
  [[nodiscard]] T upper(Index i) const { return box ? box.upper[i] : largest_finite<T>; }
};

/// What is known of one variable besides its bounds.
template <Real T>
struct VariableInfo {
  bool frozen = false;
  T gradient_error = 0;   ///< a bound on the error of an estimated gradient
  T difference_step = 0;  ///< the step of that estimate
};

}  // namespace descent::detail
