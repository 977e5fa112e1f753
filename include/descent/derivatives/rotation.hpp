#pragma once

#include <Eigen/Core>
#include <cmath>

#include "descent/derivatives/autodiff/angle_axis.hpp"
#include "descent/support/errors.hpp"

namespace descent {

/// The rotation about w by the angle |w|. Unlike AngleAxis(w.norm(), w.normalized()), it has its
/// derivative at w = 0.
template <class E>
Eigen::Matrix<typename E::Scalar, 3, 3> rotation_matrix(const Eigen::MatrixBase<E>& w) {
  using T = typename E::Scalar;
  using std::sin, std::sqrt;
  if (w.size() != 3) detail::reject({"rotation_matrix needs 3 entries, but got ", w.size()});
  const Eigen::Matrix<T, 3, 1> v = w;
  const T square = v.squaredNorm();
  const auto sinc_of_root = [](const T& s) -> T {
    return s * s < Eigen::NumTraits<T>::epsilon() ? 1 - (s / 6) : sin(sqrt(s)) / sqrt(s);
  };
  const T half = sinc_of_root(square / 4);
  const T versine_ratio = half * half / 2;  // (1 - cos θ) / θ²
  return detail::ad::rodrigues<T>(v, 1 - (versine_ratio * square), sinc_of_root(square),
                                  versine_ratio);
}

}  // namespace descent
