#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "descent/core/evaluator.hpp"
#include "descent/solvers/constraints/rows.hpp"
#include "descent/termination/tolerance.hpp"

// The part of a constrained problem that does not depend on the types of its functions.

namespace descent::detail {

/// The objective and all constraints at one point, with their gradients.
template <Real T>
struct Linearization {
  using W = Wide<T>;

  Array<T> x;
  W value = 0;
  Array<T> gradient;
  Array<W> constraints;
  CompressedRows<W> jacobian;
};

/// The size of a variable is its magnitude, within these.
template <Real T>
struct SizeRange {
  T least = 0;                 ///< at most 1
  T most = largest_finite<T>;  ///< at least 1. Any more is an offset, unless the run has moved it.
};

/// The limits of the constraints, and how closely they must be met.
template <Real T>
class ConstraintSet {
  using W = Wide<T>;

 public:
  void clear() { rows_.clear(); }

  void add(double lower, double upper) {
    if (is_nan(lower) || is_nan(upper) || lower > upper || lower > largest_finite<double> ||
        upper < -largest_finite<double>) {
      reject({"subject_to: the limits of constraint ", count(), " are ", lower, " and ", upper,
              ", but lower must be at most upper, with a finite number in between"});
    }
    rows_.push_back({is_finite(lower) ? lower : -largest_finite<W>,
                     is_finite(upper) ? upper : largest_finite<W>});
  }

  [[nodiscard]] Index count() const { return rows_.size(); }
  /// A limit that does not exist is the largest finite number.
  [[nodiscard]] W lower(Index i) const { return rows_[i].lower; }
  [[nodiscard]] W upper(Index i) const { return rows_[i].upper; }
  [[nodiscard]] bool is_equality(Index i) const { return lower(i) == upper(i); }
  /// How much the constraint changes over the size of the start, or on its way to its limit.
  [[nodiscard]] W scale(Index i) const { return rows_[i].scale; }

  /// `known` is what earlier steps have shown.
  void choose_scales(const Linearization<T>& start, const SizeRange<T>& known) {
    start_ = start.x;
    sizes_ = {(std::max)(known.least, fallback_scale(start_.data(), start_.data(), start_.size())),
              known.most};
    const W length =
        std::clamp(largest_magnitude(start_.data(), start_.size()), sizes_.least, sizes_.most);
    for (Index i = 0; i < count(); ++i) {
      const W c = start.constraints[i];
      W size = (std::min)(std::abs(c - lower(i)), std::abs(c - upper(i)));
      if (!is_finite(c) || size >= largest_finite<W>) size = 0;
      start.jacobian.for_each(i, [&](Index /*j*/, W slope) {
        if (is_finite(slope)) size = (std::max)(size, std::abs(slope) * length);
      });
      rows_[i].scale = size > 0 ? size : 1;
    }
  }
  [[nodiscard]] const T* start() const { return start_.data(); }
  [[nodiscard]] const SizeRange<T>& sizes() const { return sizes_; }

  /// By how much constraint i is above its upper limit, or below its lower one if negative.
  [[nodiscard]] W excess(const Linearization<T>& at, Index i) const {
    const W c = at.constraints[i];
    return is_finite(c) ? c - std::clamp(c, lower(i), upper(i)) : c;
  }

  /// The sum of the violations, each relative to its scale.
  [[nodiscard]] W violation(const Linearization<T>& at) const {
    W sum = 0;
    for (Index i = 0; i < count(); ++i) sum += std::abs(excess(at, i)) / scale(i);
    return sum;
  }

  /// What rounding x and the result does to constraint i.
  [[nodiscard]] W rounding(const Linearization<T>& at, Index i) const {
    W sum = 2 * std::abs(at.constraints[i]);
    at.jacobian.for_each(i, [&](Index j, W slope) {
      if (is_finite(slope)) sum += std::abs(slope * at.x[j]);
    });
    return 2 * epsilon_of<T> * sum;
  }

  /// By how much constraint i may miss its limit: a share of its change over a unit of x, and its
  /// rounding. A run aims for the `strict` tolerance, which is also small as a plain number, and
  /// beside a limit other than 0. Neither exceeds a share of the scale at the start, however far x
  /// has run.
  [[nodiscard]] W tolerance(const Linearization<T>& at, Index i, bool strict) const {
    constexpr W margin = 16;
    constexpr W share = W{root_of_epsilon<T>(2)} / (sizeof(T) > 4 ? 16 : 64);  // 1e-9 or 4e-6
    // This first term is for a constraint whose gradient vanishes where it is met.
    W change = std::sqrt(share) * (std::min)(scale(i), W{1});
    at.jacobian.for_each(i, [&](Index /*j*/, W slope) {
      if (is_finite(slope)) change += std::abs(slope) * sizes_.least;
    });
    const W c = at.constraints[i];
    const W nearer = std::abs(c < (lower(i) / 2) + (upper(i) / 2) ? lower(i) : upper(i));
    W aim = share * (std::min)(change, margin);
    if (nearer > 0) aim = (std::min)(aim, root_of_epsilon<T>(3) * nearer);
    const W allowed =
        strict ? aim + rounding(at, i) : margin * ((share * change) + rounding(at, i));
    const W limit = std::abs(std::clamp(c, lower(i), upper(i)));
    return (std::min)(allowed, root_of_epsilon<T>(3) * (std::max)(scale(i), limit));
  }

  [[nodiscard]] bool is_met(const Linearization<T>& at, Index i, bool strict = false) const {
    const W miss = std::abs(excess(at, i));
    return is_finite(miss) && (miss == 0 || miss <= tolerance(at, i, strict));
  }
  [[nodiscard]] bool are_met(const Linearization<T>& at, bool strict = false) const {
    for (Index i = 0; i < count(); ++i) {
      if (!is_met(at, i, strict)) return false;
    }
    return true;
  }

 private:
  struct Row {
    W lower;
    W upper;
    W scale = 1;
  };

  Array<Row> rows_;
  Array<T> start_;
  SizeRange<T> sizes_;
};

/// What an evaluation of a constrained problem returns in place of the Lagrangian.
template <Real T>
class Merit {
 public:
  /// It writes its gradient to g.
  virtual Wide<T> evaluate(const Linearization<T>& at, T* g) = 0;

 protected:
  ~Merit() = default;
};

template <Real T>
struct ConstrainedState {
  using W = Wide<T>;

  ConstraintSet<T> limits;
  Linearization<T> latest;   ///< of the last evaluation
  Linearization<T> current;  ///< of the iterate
  Array<W> multipliers;      ///< at the iterate
  bool counts_f = true;      ///< false while the violation alone is minimized
  Merit<T>* merit = nullptr;
  Array<W> sums;

  /// For a new run.
  void clear() {
    limits.clear();
    current.x.clear();
    counts_f = true;
    merit = nullptr;
  }

  /// f - λ'(c - c at the iterate), with its gradient in g.
  W lagrangian(const Linearization<T>& at, T* g) {
    const Index size = at.x.size();
    counts_f ? sums.assign(at.gradient.data(), size) : sums.assign(size, 0);
    W value = counts_f ? at.value : 0;
    for (Index i = 0; i < limits.count() && current.x.size() > 0; ++i) {
      if (multipliers[i] == 0) continue;
      value -= multipliers[i] * (at.constraints[i] - current.constraints[i]);
      at.jacobian.add_to(i, -multipliers[i], sums.data());
    }
    for (Index j = 0; j < size; ++j) g[j] = static_cast<T>(sums[j]);
    for (const W c : at.constraints) {
      if (!is_finite(c)) return c;
    }
    return value;
  }

  /// What the evaluator is given for the latest point.
  W evaluate(T* g) { return merit != nullptr ? merit->evaluate(latest, g) : lagrangian(latest, g); }

  /// Evaluates the current point again, if differences can give better gradients there.
  bool refine_gradients(Evaluator<T>& f) {
    if (!f.can_evaluate() || !f.refine_gradient()) return false;
    const std::optional<PointView<T>> again = f.evaluate_again();
    if (!again || !is_finite(again->value + f.gradient_norm(*again))) return false;
    current = latest;
    return true;
  }

  /// Makes the Lagrangian at the current point the evaluator's iterate, without an evaluation.
  void load_iterate(Evaluator<T>& f) {
    f.bind();
    std::copy_n(current.x.data(), f.size, f.iterate.x);
    f.iterate.value = lagrangian(current, f.iterate.g);
    f.measure_iterate();
  }
};

}  // namespace descent::detail
