#pragma once

#include <type_traits>

#include "descent/constraints.hpp"
#include "descent/solvers/constraints/sqp_search.hpp"

namespace descent {

namespace detail {

/// It is in <descent/sparse.hpp>.
template <Real T>
class SparseHessian;

}  // namespace detail

/// Sequential quadratic programming, for what `subject_to` returns. It needs no learning rate, and
/// runs through `minimize`. Passed by name, it keeps its multipliers, its curvature and its memory
/// for the next problem of the same size.
template <Parameter V>
class SQP {
  using T = ScalarOf<V>;

 public:
  using Parameters = V;

  /// As new.
  void reset() { memory_.direction.reset(); }

  // The rest is for `minimize`.

  static constexpr bool takes_constraints = true;

  friend detail::ConstrainedState<T>& state_of(SQP& self) { return self.memory_.state; }

  template <class F>
  friend detail::SqpSearch<T> start_search(SQP& self, detail::Problem<V, F>& f) {
    constexpr bool has_constraints = requires { f.objective().state(); };
    static_assert(has_constraints,
                  "descent: SQP minimizes what descent::subject_to(f, constraints...) returns; "
                  "without constraints use descent::LBFGS");
    if constexpr (requires { requires F::is_sparse; }) {
      using Hessian = detail::SparseHessian<std::conditional_t<F::is_sparse, T, F>>;
      static_assert(
          requires { &Hessian::make; },
          "descent: for a sparse Jacobian, include <descent/sparse.hpp>");
      return {f, self.memory_, &Hessian::make};
    } else {
      return {f, self.memory_, &detail::BfgsHessian<T>::make};
    }
  }

 private:
  detail::SqpMemory<T> memory_;
};

}  // namespace descent
