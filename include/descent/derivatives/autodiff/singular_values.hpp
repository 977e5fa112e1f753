#pragma once

#include <Eigen/Core>
#include <type_traits>

#include "descent/derivatives/autodiff/spectra.hpp"

namespace descent::detail::ad {

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
/// Eigen has thin vectors only for a dynamic size.
template <class M>
inline constexpr int svd_options =
    M::SizeAtCompileTime == Eigen::Dynamic ? Eigen::ComputeThinU | Eigen::ComputeThinV
                                           : Eigen::ComputeFullU | Eigen::ComputeFullV;
template <class M>
using SvdInput =
    std::conditional_t<M::SizeAtCompileTime == Eigen::Dynamic,
                       Eigen::Matrix<typename M::Scalar::Value, Eigen::Dynamic, Eigen::Dynamic>,
                       ValuesOf<M>>;

/// Eigen 5 takes the options in the type.
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
template <class M, bool Jacobi>
using PlainSvd = std::conditional_t<Jacobi, Eigen::JacobiSVD<SvdInput<M>, svd_options<M>>,
                                    Eigen::BDCSVD<SvdInput<M>, svd_options<M>>>;
#else
template <class M, bool Jacobi>
using PlainSvd =
    std::conditional_t<Jacobi, Eigen::JacobiSVD<SvdInput<M>>, Eigen::BDCSVD<SvdInput<M>>>;
#endif

template <class M, bool Jacobi>
class SingularValues : public Spectral<SingularValues<M, Jacobi>, M, PlainSvd<M, Jacobi>> {
  using Scalar = typename M::Scalar;
  template <int Size>
  using Square = Eigen::Matrix<Scalar, Size, Size>;
  static constexpr bool is_two_by_three = M::RowsAtCompileTime == 2 && M::ColsAtCompileTime == 3;

 public:
  using SingularValuesType = Spectrum<M>;

  explicit SingularValues(Index /*rows*/ = 0, Index /*cols*/ = 0, unsigned /*options*/ = 0) {}
  template <class E>
  explicit SingularValues(const Eigen::EigenBase<E>& matrix, unsigned /*options*/ = 0) {
    this->compute(matrix);
  }

  [[nodiscard]] const Spectrum<M>& singularValues() const { return values_; }
  [[nodiscard]] Index rank() const { return this->plain_.rank(); }
  [[nodiscard]] Square<M::RowsAtCompileTime> matrixU() const {
    refuse_vectors<M>();
    return {};
  }
  template <class Rhs>
  [[nodiscard]] auto solve(const Rhs& /*rhs*/) const {
    refuse_vectors<M>();
    return Eigen::Matrix<Scalar, M::ColsAtCompileTime, Rhs::ColsAtCompileTime>();
  }

  /// Quaternion::FromTwoVectors and Hyperplane::Through ask for the vectors of a 2 × 3 matrix,
  /// where their result has no derivative. They must compile, so these have NaN for one.
  [[nodiscard]] Square<M::ColsAtCompileTime> matrixV() const {
    if constexpr (is_two_by_three) {
      return this->plain_.matrixV().array() + undefined_;
    } else {
      refuse_vectors<M>();
      return {};
    }
  }

  void decompose(const M& matrix) {
    auto& svd = this->plain_;
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
    svd.compute(SvdInput<M>(value_of(matrix)));
#else
    svd.compute(value_of(matrix), svd_options<M>);
#endif
    values_ = with_derivatives(svd.singularValues(), svd.matrixU(), matrix, svd.matrixV());
    if constexpr (is_two_by_three) {
      const auto nan = static_cast<typename Scalar::Value>(not_a_number());
      undefined_ = matrix.unaryExpr([&](const Scalar& a) { return a.compose(0, nan); }).sum();
    }
  }

 private:
  Spectrum<M> values_;
  Scalar undefined_;
};

}  // namespace descent::detail::ad

namespace Eigen {

template <descent::detail::ad::ActiveExpression M, int Options>
class JacobiSVD<M, Options> : public descent::detail::ad::SingularValues<M, true> {
 public:
  using descent::detail::ad::SingularValues<M, true>::SingularValues;
};

#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
template <descent::detail::ad::ActiveExpression M, int Options>
class BDCSVD<M, Options> : public descent::detail::ad::SingularValues<M, false> {
 public:
  using descent::detail::ad::SingularValues<M, false>::SingularValues;
};
#else
template <descent::detail::ad::ActiveExpression M>
class BDCSVD<M> : public descent::detail::ad::SingularValues<M, false> {
 public:
  using descent::detail::ad::SingularValues<M, false>::SingularValues;
};
#endif

}  // namespace Eigen
// NOLINTEND(readability-identifier-naming)
