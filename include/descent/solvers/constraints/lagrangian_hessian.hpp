#pragma once

#include <memory>

#include "descent/solvers/constraints/subproblem.hpp"

namespace descent::detail {

/// What SQP knows of the Hessian of the Lagrangian, in the units of its subproblem, with the linear
/// algebra that suits it.
template <Real T>
class LagrangianHessian : public KktSystem<Wide<T>> {
  using W = Wide<T>;

 public:
  LagrangianHessian() = default;
  LagrangianHessian(const LagrangianHessian&) = default;
  LagrangianHessian& operator=(const LagrangianHessian&) = delete;
  virtual ~LagrangianHessian() = default;
  [[nodiscard]] virtual std::unique_ptr<LagrangianHessian> clone() const = 0;

  /// Makes it this multiple of the identity.
  virtual void reset(Index size, Index rows, W curvature) = 0;
  /// Multiplies entry (i, j) by `factor` and by ratios i and j.
  virtual void rescale(const W* ratios, W factor) = 0;
  [[nodiscard]] virtual W mean_diagonal() const = 0;

  /// Takes in a step s and the change y of the gradient over it. The directions of the stopping
  /// test are conjugate. Returns false if it must start afresh.
  virtual bool learn(const W* /*s*/, const W* /*y*/, bool /*is_conjugate*/) { return true; }
  /// Measures it at the iterate, if that is how it is found. False if it has turned out too dense.
  virtual bool measure(Subproblem<T>& /*at*/, bool /*is_far*/) { return true; }
};

/// Owns one, and copies it.
template <Real T>
struct OwnedHessian : std::unique_ptr<LagrangianHessian<T>> {
  using Pointer = std::unique_ptr<LagrangianHessian<T>>;
  OwnedHessian() = default;
  OwnedHessian(Pointer made) : Pointer(std::move(made)) {}
  OwnedHessian(const OwnedHessian& other) : Pointer(other ? other->clone() : nullptr) {}
  OwnedHessian(OwnedHessian&&) noexcept = default;
  OwnedHessian& operator=(OwnedHessian other) noexcept {
    this->swap(other);
    return *this;
  }
  ~OwnedHessian() = default;
};

}  // namespace descent::detail
