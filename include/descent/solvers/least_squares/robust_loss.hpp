#pragma once

#include <cmath>
#include <cstdint>

#include "descent/linear/passes.hpp"
#include "descent/support/setting.hpp"

namespace descent {

/// What `least_squares` sums in place of each squared residual. Every loss is r² for a small r.
class RobustLoss {
 public:
  enum class Kind : std::uint8_t { squared, huber, soft_l1, cauchy };

  /// The loss ρ at a residual r.
  template <Real T>
  struct Terms {
    T value;
    T weight;     ///< ρ'(r) / 2r
    T curvature;  ///< ρ''(r) / 2
  };

  RobustLoss() = default;
  RobustLoss(Kind kind, double scale)
      : kind_(kind), scale_(detail::checked("loss", {"scale", scale, range::positive})) {
    if (kind == Kind::cauchy) log1p_ = [](double x) { return std::log1p(x); };
  }

  [[nodiscard]] bool is_robust() const { return kind_ != Kind::squared; }

  template <Real T>
  [[nodiscard]] Terms<T> operator()(T r) const {
    const auto scale = static_cast<T>(scale_);
    const T z = std::abs(r) / scale;
    if (kind_ == Kind::huber && z > 1) return {scale * scale * ((2 * z) - 1), 1 / z, 0};
    if (kind_ == Kind::soft_l1) {
      const T root = std::sqrt(1 + detail::product(z, z));
      return {2 * r * (r / (1 + root)), 1 / root, 1 / (root * root * root)};
    }
    if (kind_ == Kind::cauchy) {
      const T weight = 1 / (1 + detail::product(z, z));
      return {scale * scale * log1p(z * z), weight, weight * ((2 * weight) - 1)};
    }
    return {r * r, 1, 1};
  }

 private:
  template <Real T>
  [[nodiscard]] T log1p(T x) const {
    if constexpr (std::same_as<T, double>) {
      return log1p_(x);
    } else {
      return std::log1p(x);
    }
  }

  Kind kind_ = Kind::squared;
  double scale_ = 1;
  double (*log1p_)(double) = nullptr;  // so that a program with another loss does not link it
};

/// `scale` is the size of residual at which a point begins to count as an outlier.
namespace loss {

inline RobustLoss squared() { return {}; }

/// r² up to the scale s, and 2 s |r| - s² beyond.
inline RobustLoss huber(double scale) { return {RobustLoss::Kind::huber, scale}; }

/// 2 s² (√(1 + r² / s²) - 1).
inline RobustLoss soft_l1(double scale) { return {RobustLoss::Kind::soft_l1, scale}; }

/// s² log(1 + r² / s²). It is not convex, so it needs a better start than the others.
inline RobustLoss cauchy(double scale) { return {RobustLoss::Kind::cauchy, scale}; }

}  // namespace loss
}  // namespace descent
