#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/constraints/rows.hpp"
#include "descent/support/precision.hpp"

namespace descent::detail {

/// The linear algebra of a quadratic program with the Hessian H and the Jacobian J:
///
///   (H + shift I + Dx) d - J'y = a,
///                   J d + Dc y = b,
///
/// where Dx and Dc are diagonal and at least 0. The entries of H and J are at most about 1. A
/// derived class holds H and factors the system, with a little regularization, which iterative
/// refinement removes.
template <Real W>
class KktSystem {
 public:
  /// As an entry of the diagonal, it drops that equation and keeps that unknown as it is.
  static constexpr W constant = largest_finite<W>;

  Array<W> diagonal;  ///< Dx and then Dc
  W shift = 0;

  [[nodiscard]] bool is_constant(Index k) const { return diagonal[k] == constant; }

  /// Writes (H + shift I) d.
  void multiply(const W* d, W* result, Index size) const {
    multiply_by_hessian(d, result);
    for (Index j = 0; j < size && shift != 0; ++j) result[j] += shift * d[j];
  }

  /// Raises the shift until the quadratic curves up along the constraints (Wächter and Biegler,
  /// 2006, algorithm IC). False if no shift does that, as for entries that are not finite.
  bool factor(const CompressedRows<W>& jacobian) {
    constexpr W least_shift = 1e-13;
    constexpr W most_shift = 1e12;
    constexpr W growth = 4;
    while (!try_factor(jacobian)) {
      if (shift > most_shift) return false;
      const W first = (std::max)(last_shift_ / (growth * growth), least_shift);
      shift = shift > 0 ? growth * shift : first;
      last_shift_ = shift;
    }
    return true;
  }

  /// Improves the unknowns (d, y) for the right side (a, b), until their relative residual is below
  /// `accuracy` or ceases to fall, and returns it. The multipliers of dependent rows stay as near
  /// to those given as they can.
  W solve(const CompressedRows<W>& jacobian, const W* right, W* unknowns, W accuracy) {
    constexpr int most_rounds = 12;
    residual_.resize(diagonal.size());
    W last_error = largest_finite<W>;
    W last_size = largest_finite<W>;
    for (int round = 0;; ++round) {
      const W error = measure_residual(jacobian, right, unknowns);
      // While a short step is mostly error, it shrinks with the residual, and their ratio stays.
      const W size = largest_magnitude(residual_.data(), residual_.size());
      const bool improves = 2 * error <= last_error || 2 * size < last_size;
      if (round > 0 && (error <= accuracy || !improves || round == most_rounds)) return error;
      if (round > 0) last_error = error, last_size = size;
      substitute(jacobian, residual_.data());
      for (Index k = 0; k < diagonal.size(); ++k) unknowns[k] += is_constant(k) ? 0 : residual_[k];
    }
  }

 protected:
  KktSystem() = default;
  KktSystem(const KktSystem&) = default;
  KktSystem& operator=(const KktSystem&) = default;
  ~KktSystem() = default;

  virtual void multiply_by_hessian(const W* d, W* result) const = 0;
  /// False unless the matrix has a positive eigenvalue for each variable.
  virtual bool try_factor(const CompressedRows<W>& jacobian) = 0;
  /// Replaces a right side with the solution. Both are 0 for the unknowns that are constant.
  virtual void substitute(const CompressedRows<W>& jacobian, W* right) = 0;

 private:
  /// Returns its largest entry, each relative to the terms of its equation.
  W measure_residual(const CompressedRows<W>& jacobian, const W* right, const W* unknowns) {
    const Index size = diagonal.size() - jacobian.rows();
    W* const r = residual_.data();
    multiply(unknowns, r, size);
    const W length = largest_magnitude(unknowns, size) + smallest_normal<W>;
    const W force = largest_magnitude(r, size) + smallest_normal<W> +
                    largest_magnitude(unknowns + size, jacobian.rows());
    for (Index i = 0; i < jacobian.rows(); ++i) {
      jacobian.add_to(i, -unknowns[size + i], r);
      if (!is_constant(size + i)) r[size + i] = jacobian.dot(i, unknowns);
    }
    W error = 0;
    for (Index k = 0; k < diagonal.size(); ++k) {
      r[k] = is_constant(k) ? 0 : right[k] - r[k] - (diagonal[k] * unknowns[k]);
      const W terms = std::abs(right[k]) + (k < size ? force : length);
      if (std::abs(r[k]) > error * terms) error = std::abs(r[k]) / terms;
    }
    return error;
  }

  Array<W> residual_;
  W last_shift_ = 0;
};

}  // namespace descent::detail
