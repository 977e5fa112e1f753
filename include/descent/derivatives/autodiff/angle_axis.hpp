#pragma once

#include <Eigen/Core>
#include <cmath>

#include "descent/derivatives/autodiff/traits.hpp"
#include "descent/support/errors.hpp"

namespace descent::detail::ad {

/// Rodrigues' formula, c I + a K + b v vᵀ, where K u = v × u.
template <class T>
Eigen::Matrix<T, 3, 3> rodrigues(const Eigen::Matrix<T, 3, 1>& v, const T& c, const T& a,
                                 const T& b) {
  const Eigen::Matrix<T, 3, 1> k = a * v;
  Eigen::Matrix<T, 3, 3> rotation;
  rotation << c, -k[2], k[1], k[2], c, -k[0], -k[1], k[0], c;
  return rotation + ((b * v) * v.transpose());
}

}  // namespace descent::detail::ad

// NOLINTBEGIN(readability-identifier-naming): Eigen's names
namespace Eigen {

/// Eigen's class, without its special cases at the identity and at a half turn.
template <descent::detail::ad::ActiveNumber Number>
class AngleAxis<Number> : public RotationBase<AngleAxis<Number>, 3> {
 public:
  using RotationBase<AngleAxis, 3>::operator*;
  enum { Dim = 3 };
  using Scalar = Number;
  using Matrix3 = Matrix<Scalar, 3, 3>;
  using Vector3 = Matrix<Scalar, 3, 1>;
  using QuaternionType = Quaternion<Scalar>;

  AngleAxis() = default;
  template <class E>
  AngleAxis(const Scalar& angle, const MatrixBase<E>& axis) : axis_(axis), angle_(angle) {
    if (angle == 0 && descent::detail::ad::passes_through_zero(axis_)) {
      descent::detail::reject(
          {"AngleAxis(w.norm(), w.normalized()) has no derivative at w = 0: write "
           "descent::rotation_matrix(w)"});
    }
  }
  template <class E>
  explicit AngleAxis(const QuaternionBase<E>& q) {
    *this = q;
  }
  template <class E>
  explicit AngleAxis(const MatrixBase<E>& matrix) {
    *this = matrix;
  }
  template <descent::Real Plain>
  explicit AngleAxis(const AngleAxis<Plain>& other)
      : axis_(other.axis().template cast<Scalar>()), angle_(other.angle()) {}

  static AngleAxis Identity() { return {0, Vector3::UnitX()}; }

  template <class E>
  AngleAxis& operator=(const QuaternionBase<E>& q) {
    const int sign = q.w() < 0 ? -1 : 1;  // not abs, whose derivative at 0 is 0
    const Vector3 v = q.vec();
    // At the identity the axis is arbitrary. A tiny turn about it keeps the derivative of angle ×
    // axis.
    const bool at_identity = descent::detail::ad::passes_through_zero(v);
    const auto tiny = std::sqrt(descent::detail::smallest_normal<typename Scalar::Value>);
    const Scalar length = at_identity ? Scalar(tiny) : hypot(v[0], v[1], v[2]);
    if (length == 0) return *this = Identity();
    angle_ = 2 * atan2(length, sign * q.w());
    axis_ = v / (sign * length);
    if (at_identity) axis_[0] += 1;
    return *this;
  }
  template <class E>
  AngleAxis& operator=(const MatrixBase<E>& matrix) {
    return *this = QuaternionType(matrix);
  }
  template <class E>
  AngleAxis& fromRotationMatrix(const MatrixBase<E>& matrix) {
    return *this = matrix;
  }

  [[nodiscard]] Scalar angle() const { return angle_; }
  Scalar& angle() { return angle_; }
  [[nodiscard]] const Vector3& axis() const { return axis_; }
  Vector3& axis() { return axis_; }

  [[nodiscard]] AngleAxis inverse() const { return {-angle_, axis_}; }
  [[nodiscard]] Matrix3 toRotationMatrix() const {
    const Scalar cosine = cos(angle_);
    return descent::detail::ad::rodrigues(axis_, cosine, sin(angle_), 1 - cosine);
  }
  template <std::same_as<Scalar>>
  [[nodiscard]] const AngleAxis& cast() const {
    return *this;
  }
  [[nodiscard]] bool isApprox(
      const AngleAxis& other,
      const Scalar& precision = NumTraits<Scalar>::dummy_precision()) const {
    return axis_.isApprox(other.axis_, precision) &&
           internal::isApprox(angle_, other.angle_, precision);
  }

  QuaternionType operator*(const AngleAxis& other) const { return *this * QuaternionType(other); }
  QuaternionType operator*(const QuaternionType& q) const { return QuaternionType(*this) * q; }
  friend QuaternionType operator*(const QuaternionType& q, const AngleAxis& turn) {
    return q * QuaternionType(turn);
  }

 private:
  Vector3 axis_;
  Scalar angle_;
};

}  // namespace Eigen
// NOLINTEND(readability-identifier-naming)
