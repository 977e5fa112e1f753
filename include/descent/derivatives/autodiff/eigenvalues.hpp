#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <complex>
#include <limits>

#include "descent/derivatives/autodiff/spectra.hpp"

namespace Eigen {
template <class MatrixType>
class SelfAdjointEigenSolver;
template <class MatrixType>
class EigenSolver;
}  // namespace Eigen

namespace descent::detail::ad {

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
template <class M>
class SymmetricEigenvalues
    : public Spectral<SymmetricEigenvalues<M>, M, Eigen::SelfAdjointEigenSolver<ValuesOf<M>>> {
 public:
  using RealVectorType = Spectrum<M>;

  explicit SymmetricEigenvalues(Index /*size*/ = 0) {}
  template <class E>
  explicit SymmetricEigenvalues(const Eigen::EigenBase<E>& matrix, int /*options*/ = 0) {
    this->compute(matrix);
  }
  SymmetricEigenvalues& computeDirect(const M& matrix, int /*options*/ = 0) {
    return this->compute(matrix);
  }

  [[nodiscard]] const Spectrum<M>& eigenvalues() const { return values_; }
  [[nodiscard]] M eigenvectors() const { return refuse_vectors<M>(); }
  [[nodiscard]] M operatorSqrt() const { return eigenvectors(); }
  [[nodiscard]] M operatorInverseSqrt() const { return eigenvectors(); }

  void decompose(const M& lower) {
    const M matrix = lower.template selfadjointView<Eigen::Lower>();
    const auto& vectors = this->plain_.compute(value_of(matrix)).eigenvectors();
    values_ = with_derivatives(this->plain_.eigenvalues(), vectors, matrix, vectors);
    m_eivec.resizeLike(matrix);
  }

 protected:
  M m_eivec;  // GeneralizedSelfAdjointEigenSolver writes to it

 private:
  Spectrum<M> values_;
};

template <class M>
class Eigenvalues : public Spectral<Eigenvalues<M>, M, Eigen::EigenSolver<ValuesOf<M>>> {
 public:
  using ComplexScalar = std::complex<typename M::Scalar>;
  using EigenvalueType = Spectrum<M, ComplexScalar>;

  explicit Eigenvalues(Index /*size*/ = 0) {}
  template <class E>
  explicit Eigenvalues(const Eigen::EigenBase<E>& matrix, bool /*vectors*/ = true) {
    this->compute(matrix);
  }

  [[nodiscard]] const EigenvalueType& eigenvalues() const { return values_; }
  [[nodiscard]] M pseudoEigenvectors() const { return refuse_vectors<M>(); }
  [[nodiscard]] WithScalar<M, ComplexScalar> eigenvectors() const {
    return pseudoEigenvectors().template cast<ComplexScalar>();
  }

  /// With A V = V D in real numbers, a complex pair is a block [a b; -b a] of D. Its derivative
  /// comes from the same block of V⁻¹ dA V.
  void decompose(const M& matrix) {
    const auto& vectors = this->plain_.compute(value_of(matrix)).pseudoEigenvectors();
    const ValuesOf<M> inverse = vectors.inverse();
    M d = inverse * M(matrix * vectors);
    for (Index i = 0; i < d.rows(); ++i) d(i, i) += defect(i, inverse, matrix, vectors);
    values_.resize(matrix.rows());
    for (Index i = 0; i < values_.size(); ++i) {
      const auto value = this->plain_.eigenvalues()[i];
      const Index j = value.imag() == 0 ? i : i + 1;
      values_[i] = {(d(i, i) + d(j, j)).compose(value.real(), 0.5),
                    (d(i, j) - d(j, i)).compose(value.imag(), 0.5)};
      if (j != i) values_[j] = std::conj(values_[i]);
      i = j;
    }
  }

 private:
  /// A repeated eigenvalue that lacks an eigenvector has an infinite derivative by some entries,
  /// which Eigen's vectors show as a weight near 1 / epsilon. This is 0 with NaN for those.
  template <class Vectors>
  typename M::Scalar defect(Index i, const Vectors& inverse, const M& matrix,
                            const Vectors& vectors) const {
    using T = typename M::Scalar::Value;
    const auto& values = this->plain_.eigenvalues();
    typename M::Scalar sum = 0;
    if (std::count(values.begin(), values.end(), values[i]) == 1) return sum;
    const T largest_weight = 1 / std::sqrt(std::numeric_limits<T>::epsilon());
    for (Index k = 0; k < matrix.cols(); ++k) {
      for (Index j = 0; j < matrix.rows(); ++j) {
        if (std::abs(inverse(i, j) * vectors(k, i)) <= largest_weight) continue;
        sum += matrix(j, k).compose(0, static_cast<T>(not_a_number()));
      }
    }
    return sum;
  }

  EigenvalueType values_;
};

}  // namespace descent::detail::ad

namespace Eigen {

template <descent::detail::ad::ActiveExpression M>
class SelfAdjointEigenSolver<M> : public descent::detail::ad::SymmetricEigenvalues<M> {
 public:
  using descent::detail::ad::SymmetricEigenvalues<M>::SymmetricEigenvalues;
};

template <descent::detail::ad::ActiveExpression M>
class EigenSolver<M> : public descent::detail::ad::Eigenvalues<M> {
 public:
  using descent::detail::ad::Eigenvalues<M>::Eigenvalues;
};

}  // namespace Eigen
// NOLINTEND(readability-identifier-naming)
