#pragma once

#include <Eigen/Core>

#include "descent/derivatives/autodiff/triangular_solves.hpp"
#include "descent/support/errors.hpp"

namespace descent::detail::ad {

template <class M>
using TranspositionsFor = Eigen::Transpositions<M::RowsAtCompileTime, M::MaxRowsAtCompileTime>;

// The names are Eigen's, and the constructors are inherited, so they are public.
// NOLINTBEGIN(*-identifier-naming,*-crtp-constructor-accessibility)

/// What LLT, LDLT and PartialPivLU of active matrices share. They replace Eigen's classes, which
/// would tape every multiplication, and have the same members. `Derived::factor(matrix, pivots)`
/// works in place and returns whether it succeeded.
template <class Derived, class M, class Pivots>
class Factorization : public Eigen::SolverBase<Derived> {
 public:
  using MatrixType = M;
  using PlainObject = typename M::PlainObject;
  using Scalar = typename M::Scalar;
  using RealScalar = RealPart<Scalar>;
  using StorageIndex = int;

  Factorization() = default;
  explicit Factorization(Eigen::Index size) { matrix_.resize(size, size); }
  template <class Input>
  explicit Factorization(const Eigen::EigenBase<Input>& input) : matrix_(input.derived()) {
    factor();
  }
  /// With an Eigen::Ref as M, the factors take the place of the input.
  template <class Input>
  explicit Factorization(Eigen::EigenBase<Input>& input) : matrix_(input.derived()) {
    factor();
  }

  template <class Input>
  Derived& compute(const Eigen::EigenBase<Input>& input) {
    matrix_ = input.derived();
    factor();
    return this->derived();
  }

  [[nodiscard]] Eigen::Index rows() const { return matrix_.rows(); }
  [[nodiscard]] Eigen::Index cols() const { return matrix_.cols(); }
  [[nodiscard]] Eigen::ComputationInfo info() const { return info_; }

  [[nodiscard]] RealScalar rcond() const {
    if (rows() == 0) return Eigen::NumTraits<RealScalar>::infinity();
    const RealScalar norm =
        this->derived().reconstructedMatrix().cwiseAbs().colwise().sum().maxCoeff();
    return Eigen::internal::rcond_estimate_helper(norm, this->derived());
  }

 protected:
  friend class Eigen::SolverBase<Derived>;

  M matrix_;
  Pivots pivots_;
  Eigen::ComputationInfo info_ = Eigen::InvalidInput;
  bool m_isInitialized = false;

 private:
  void factor() {
    if (rows() != cols()) {
      reject({"a matrix to factor must be square, but it is ", rows(), " by ", cols()});
    }
    info_ = Derived::factor(matrix_, pivots_) ? Eigen::Success : Eigen::NumericalIssue;
    m_isInitialized = true;
  }
};

// NOLINTEND(*-identifier-naming,*-crtp-constructor-accessibility)

}  // namespace descent::detail::ad
