#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "descent/solvers/constraints/constraint.hpp"
#include "descent/termination/tolerance.hpp"

// The augmented Lagrangian of Powell, Hestenes and Rockafellar (Birgin and Martínez, "Practical
// Augmented Lagrangian Methods", 2014). For lower ≤ c(x) ≤ upper it adds ρ d² / 2 - λ d to f, where
//
//   d = c - clamp(c - λ / ρ, lower, upper).
//
// d is 0 where the constraint is met and, unless it is active, λ is 0. The next λ is λ - ρ d.

namespace descent::detail {

template <Real T>
class Penalty {
  using W = Wide<T>;

 public:
  /// How near a constraint must be to its limit, as a share of its change over the size of x: 1e-9
  /// in double and 4e-6 in float.
  static constexpr W tolerance = W{root_of_epsilon<T>(2)} / (sizeof(T) > 4 ? 16 : 64);

  void add_constraint(double lower, double upper) {
    if (is_nan(lower) || is_nan(upper) || lower > upper || lower > largest_finite<double> ||
        upper < -largest_finite<double>) {
      reject({"subject_to: the limits of constraint ", rows_.size(), " are ", lower, " and ", upper,
              ", but lower must be at most upper, with a finite number in between"});
    }
    rows_.push_back({lower, upper});
  }

  [[nodiscard]] Index count() const { return std::ssize(rows_); }
  [[nodiscard]] W strength() const { return strength_; }
  void set_strength(W strength) { strength_ = strength; }

  /// Gives each constraint a ρ that does not depend on its units, or on those of f.
  void choose_scales(const Linearization<T>& at) {
    const W length = nonzero(largest_entry(at.x.data(), at.size()));
    const W slope = largest_entry(at.gradient.data(), at.size());
    const W height = slope > 0 ? slope * length : nonzero(std::abs(at.value));
    for (Index i = 0; i < count(); ++i) {
      Row& row = rows_.data()[i];
      const W c = at.constraints.data()[i];
      W gap = (std::min)(std::abs(c - row.lower), std::abs(c - row.upper));
      if (gap >= largest_finite<double>) gap = 0;
      row.scale = nonzero((std::max)(largest_entry(at.gradient_of(i), at.size()) * length, gap));
      row.weight = height / row.scale / row.scale;
    }
  }

  /// The augmented Lagrangian, with its gradient in g. The constraints that are inactive at
  /// `active_at`, if that is given, are left out.
  W lagrangian(const Linearization<T>& at, T* g,
               const Linearization<T>* active_at = nullptr) const {
    std::copy_n(at.gradient.data(), at.size(), g);
    W value = at.value;
    for (Index i = 0; i < count(); ++i) {
      if (active_at != nullptr && multiplier(*active_at, i) == 0 && !is_equality(i)) continue;
      const W d = offset(at, i);
      value += d * ((rho(i) * d / 2) - row(i).multiplier);
      if (const W next = multiplier(at, i); next != 0) {
        add_multiple(g, -next, at.gradient_of(i), at.size());
      }
    }
    return value;
  }

  /// The sum of the squared violations, each relative to its scale, times a factor. Its gradient is
  /// added to g, unless that is null.
  W infeasibility(const Linearization<T>& at, T* g = nullptr, W factor = 1) const {
    W sum = 0;
    for (Index i = 0; i < count(); ++i) {
      const W relative = excess(at, i) / row(i).scale;
      sum += relative * relative;
      if (g != nullptr && relative != 0) {
        add_multiple(g, 2 * factor * relative / row(i).scale, at.gradient_of(i), at.size());
      }
    }
    return factor * sum;
  }

  /// By how much constraint i is above its upper limit, or below its lower one if negative.
  [[nodiscard]] W excess(const Linearization<T>& at, Index i) const {
    const W c = at.constraints.data()[i];
    return is_finite(c) ? c - std::clamp(c, row(i).lower, row(i).upper) : c;
  }

  /// The estimate at this point.
  [[nodiscard]] W multiplier(const Linearization<T>& at, Index i) const {
    const W shifted = at.constraints.data()[i] - shift(i);
    return rho(i) * (std::clamp(shifted, row(i).lower, row(i).upper) - shifted);
  }

  void update_multipliers(const Linearization<T>& at) {
    for (Index i = 0; i < count(); ++i) rows_.data()[i].multiplier = multiplier(at, i);
  }
  void clear_multipliers() {
    for (Row& each : rows_) each.multiplier = 0;
  }

  /// The largest entry of the change that this would make to the gradient.
  [[nodiscard]] W size_of_update(const Linearization<T>& at, T* scratch) const {
    std::fill_n(scratch, at.size(), T{0});
    for (Index i = 0; i < count(); ++i) {
      const W d = offset(at, i);
      if (d != 0) add_multiple(scratch, rho(i) * d, at.gradient_of(i), at.size());
    }
    return largest_entry(scratch, at.size());
  }

  /// The largest d, relative to its scale.
  [[nodiscard]] W largest_offset(const Linearization<T>& at) const {
    W largest = 0;
    for (Index i = 0; i < count(); ++i) {
      largest = (std::max)(largest, std::abs(offset(at, i)) / row(i).scale);
    }
    return largest;
  }

  /// Whether every d is within the tolerance. A `strict` test also wants it small as a plain
  /// number, which rounding in c may not allow.
  [[nodiscard]] bool is_met(const Linearization<T>& at, const T* start, bool strict) const {
    for (Index i = 0; i < count(); ++i) {
      if (!is_small(offset(at, i), at, i, start, strict)) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_feasible(const Linearization<T>& at, const T* start) const {
    for (Index i = 0; i < count(); ++i) {
      if (!is_small(excess(at, i), at, i, start, false)) return false;
    }
    return true;
  }

 private:
  struct Row {
    W lower;
    W upper;
    W multiplier = 0;
    W scale = 1;
    W weight = 0;
  };

  [[nodiscard]] const Row& row(Index i) const { return rows_.data()[i]; }
  [[nodiscard]] bool is_equality(Index i) const { return row(i).lower == row(i).upper; }
  [[nodiscard]] W rho(Index i) const { return strength_ * row(i).weight; }
  [[nodiscard]] W shift(Index i) const {
    return row(i).multiplier == 0 ? 0 : row(i).multiplier / rho(i);
  }
  [[nodiscard]] W offset(const Linearization<T>& at, Index i) const {
    const W c = at.constraints.data()[i];
    return is_finite(c) ? std::clamp(shift(i), c - row(i).upper, c - row(i).lower) : c;
  }

  [[nodiscard]] bool is_small(W miss, const Linearization<T>& at, Index i, const T* start,
                              bool strict) const {
    constexpr W margin = 16;
    if (!is_finite(miss)) return false;
    if (miss == 0) return true;
    const T fallback = fallback_scale(at.x.data(), start, at.size());
    // This first term is for a constraint whose gradient vanishes where it is met.
    W change = std::sqrt(tolerance) * (std::min)(row(i).scale, W{1});
    W rounding = 4 * epsilon_of<T> * std::abs(at.constraints.data()[i]);
    for (Index j = 0; j < at.size(); ++j) {
      const T x = at.x.data()[j];
      const W slope = std::abs(at.gradient_of(i)[j]);
      if (!is_finite(slope)) continue;
      change += slope * variable_scale(x, start[j], fallback);
      rounding += slope * 2 * epsilon_of<T> * std::abs(x);
    }
    return std::abs(miss) <= (strict ? (tolerance * (std::min)(change, margin)) + rounding
                                     : margin * ((tolerance * change) + rounding));
  }

  static W nonzero(W size) { return size > 0 ? size : 1; }

  /// Of those that are finite.
  static W largest_entry(const T* entries, Index size) {
    T largest = 0;
    for (Index j = 0; j < size; ++j) {
      if (is_finite(entries[j])) largest = (std::max)(largest, std::abs(entries[j]));
    }
    return largest;
  }

  std::vector<Row> rows_;
  W strength_ = 1;
};

}  // namespace descent::detail
