#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/traits.hpp"

// Eigenvalues and singular values of active matrices. Eigen finds them in plain numbers, and the
// derivative of each is uᵀ dA v, for its left and right vectors. The vectors themselves are
// refused: they have no derivative where values repeat, as at the identity.

namespace descent::detail::ad {

template <class M>
using ValuesOf = WithScalar<M, typename M::Scalar::Value>;

/// One entry for each on the diagonal of M.
template <class M, class Scalar = typename M::Scalar>
using Spectrum = WithScalar<typename Eigen::internal::plain_diag_type<M>::type, Scalar>;

/// `values`, with the derivatives of the diagonal of Uᵀ A V.
template <class Values, class U, class M, class V>
Spectrum<M> with_derivatives(const Values& values, const U& u, const M& a, const V& v) {
  const auto av = (a * v).eval();
  Spectrum<M> result;
  result.resize(values.size());
  for (Index i = 0; i < values.size(); ++i) {
    result[i] = {values[i], av.col(i).cwiseProduct(u.col(i)).sum().derivative()};
  }
  return result;
}

template <class M>
M refuse_vectors() {
  static_assert(!ActiveExpression<M>,
                "descent: autodiff has eigenvalues and singular values but not their vectors: "
                "solve by QR or LLT, take linear() for rotation(), or use "
                "descent::finite_difference");
  return {};
}

/// What the three solvers share. `Solver` has `decompose(matrix)`.
template <class Solver, class M, class Plain>
class Spectral {
 public:
  using MatrixType = M;
  using Scalar = typename M::Scalar;
  using RealScalar = Scalar;

  /// The options only choose vectors, which the derivatives always need.
  template <class E>
  Solver& compute(const Eigen::EigenBase<E>& matrix, unsigned /*options*/ = 0) {
    auto& solver = static_cast<Solver&>(*this);
    solver.decompose(M(matrix.derived()));
    return solver;
  }
  [[nodiscard]] Eigen::ComputationInfo info() const { return plain_.info(); }

 private:
  friend Solver;
  Spectral() = default;

  Plain plain_;
};

}  // namespace descent::detail::ad
