#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/constraints/state.hpp"

// The augmented Lagrangian of Powell, Hestenes and Rockafellar (Birgin and Martínez, "Practical
// Augmented Lagrangian Methods", 2014). For lower ≤ c(x) ≤ upper it adds ρ d² / 2 - λ d to f, where
//
//   d = c - clamp(c - λ / ρ, lower, upper).
//
// d is 0 where the constraint is met and, unless it is active, λ is 0. The next λ is λ - ρ d.

namespace descent::detail {

/// The sum of the squared violations, each relative to its scale, times a factor.
template <Real T>
class SquaredViolation final : public Merit<T> {
  using W = Wide<T>;

 public:
  explicit SquaredViolation(const ConstraintSet<T>& limits, W factor = 1)
      : limits_(limits), factor_(factor) {}

  /// g may be null.
  W evaluate(const Linearization<T>& at, T* g = nullptr) override {
    if (g != nullptr) std::fill_n(g, at.x.size(), T{0});
    W sum = 0;
    for (Index i = 0; i < limits_.count(); ++i) {
      const W relative = limits_.excess(at, i) / limits_.scale(i);
      sum += relative * relative;
      if (g != nullptr) at.jacobian.add_to(i, 2 * factor_ * relative / limits_.scale(i), g);
    }
    return factor_ * sum;
  }

 private:
  const ConstraintSet<T>& limits_;
  W factor_;
};

template <Real T>
class AugmentedLagrangian final : public Merit<T> {
  using W = Wide<T>;

 public:
  Array<W> multipliers;
  W strength = 1;  ///< at 1, the penalty curves about as much as f
  /// Unless it is 0, the value is infinite where the squared violation is greater.
  W most_violation = 0;

  /// Gives each constraint a ρ that does not depend on its units, or on those of f.
  AugmentedLagrangian(const ConstraintSet<T>& limits, const Linearization<T>& start)
      : limits_(limits) {
    multipliers.assign(limits.count(), 0);
    const W length = largest_magnitude(start.x.data(), start.x.size());
    const W slope = largest_magnitude(start.gradient.data(), start.x.size());
    height_ = slope > 0 ? slope * (length > 0 ? length : 1) : std::abs(start.value);
    if (!is_finite(height_) || height_ == 0) height_ = 1;
  }

  W evaluate(const Linearization<T>& at, T* g) override {
    std::copy_n(at.gradient.data(), at.x.size(), g);
    if (most_violation > 0 && SquaredViolation<T>(limits_).evaluate(at) > most_violation) {
      return hidden_infinity<W>();
    }
    W value = at.value;
    for (Index i = 0; i < limits_.count(); ++i) {
      const W d = offset(at, i);
      value += d * ((rho(i) * d / 2) - multipliers[i]);
      at.jacobian.add_to(i, -estimate(at, i), g);
    }
    return value;
  }

  /// Of multiplier i, at this point.
  [[nodiscard]] W estimate(const Linearization<T>& at, Index i) const {
    const W shifted = at.constraints[i] - (multipliers[i] / rho(i));
    return rho(i) * (std::clamp(shifted, limits_.lower(i), limits_.upper(i)) - shifted);
  }

  /// The largest entry of the change that those estimates would make to the gradient.
  [[nodiscard]] W size_of_update(const Linearization<T>& at) {
    update_.assign(at.x.size(), 0);
    for (Index i = 0; i < limits_.count(); ++i) {
      at.jacobian.add_to(i, rho(i) * offset(at, i), update_.data());
    }
    return largest_magnitude(update_.data(), update_.size());
  }

  /// The largest d, relative to its scale.
  [[nodiscard]] W largest_offset(const Linearization<T>& at) const {
    W largest = 0;
    for (Index i = 0; i < limits_.count(); ++i) {
      largest = (std::max)(largest, std::abs(offset(at, i)) / limits_.scale(i));
    }
    return largest;
  }

  /// Whether every d is within the tolerance.
  [[nodiscard]] bool is_met(const Linearization<T>& at) const {
    for (Index i = 0; i < limits_.count(); ++i) {
      const W miss = std::abs(offset(at, i));
      if (!is_finite(miss) || (miss > 0 && miss > limits_.tolerance(at, i, true))) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] W rho(Index i) const {
    return strength * height_ / limits_.scale(i) / limits_.scale(i);
  }
  [[nodiscard]] W offset(const Linearization<T>& at, Index i) const {
    const W c = at.constraints[i];
    if (!is_finite(c)) return c;
    return std::clamp(multipliers[i] / rho(i), c - limits_.upper(i), c - limits_.lower(i));
  }

  const ConstraintSet<T>& limits_;
  W height_ = 1;  // the change of f over the size of the start
  Array<W> update_;
};

}  // namespace descent::detail
