#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <ostream>
#include <type_traits>

#include "descent/derivatives/finite_difference.hpp"
#include "descent/detail/minimize/problem.hpp"
#include "descent/detail/support/plain_type.hpp"

namespace descent {

/// The entry at which a gradient and its finite-difference estimate disagree most.
template <Real T>
struct GradientCheck {
  bool ok = true;    ///< whether every entry agrees, as far as differences can tell
  Index index = -1;  ///< in the storage order of x; -1 if x is empty or wholly fixed by bounds
  T analytic = 0;    ///< what the objective says
  T numeric = 0;     ///< what differences of its values say

  explicit operator bool() const { return ok; }

  friend std::ostream& operator<<(std::ostream& out, const GradientCheck& check) {
    if (check.index < 0) return out << "There is no gradient entry to check.";
    return out << detail::join(
               {check.ok ? "The gradient agrees with finite differences. The worst entry is at"
                         : "The gradient disagrees with finite differences, most at",
                " index ", check.index, ": the objective gives ", check.analytic,
                " and differences give ", check.numeric, "."});
  }
};

namespace detail {

/// A disagreement in units of what the estimate's own error could explain. `rough` is a second
/// estimate with a longer step, and `noise` what rounding of the value does to either.
template <Real T>
Wide<T> disagreement(T analytic, T numeric, T rough, Wide<T> noise) {
  if (!is_finite(analytic) || !is_finite(numeric)) return largest_finite<Wide<T>>;
  const Wide<T> uncertainty = is_finite(rough) ? 4 * std::abs(rough - numeric) : 0;
  return std::abs(Wide<T>{analytic} - numeric) /
         ((root_of_epsilon<T>(3) * std::abs(numeric)) + uncertainty + noise + smallest_normal<T>);
}

}  // namespace detail

/// Compares the gradient of `f` at `point` with finite differences of its value. Given bounds, the
/// point is projected into them and no evaluation leaves them.
template <class F, class X, Parameter V = detail::PlainOf<X>>
  requires Objective<F, V>
GradientCheck<ScalarOf<V>> check_gradient(F&& f, const X& point,
                                          const Bounds<std::type_identity_t<V>>& bounds = {}) {
  using T = ScalarOf<V>;
  using detail::data_of;
  V x = detail::checked_start<V>(point);
  const MinimizeOptions<V> options{.bounds = bounds};
  detail::Problem<V, std::remove_reference_t<F>> problem(f, options, x);
  const detail::Box<T>& box = problem.box();
  detail::project(box, x);

  V analytic = x;
  const Wide<T> at_x = problem.evaluate(x, analytic);
  V unused = x;
  const auto value = [&](V probe) { return problem.evaluate(probe, unused); };

  GradientCheck<T> check;
  Wide<T> worst = -1;
  detail::for_each_entry(value, x, at_x, box, [&](Index i, const detail::Differences<T>& along) {
    if (along.lower == along.upper) return;
    const detail::Parabola<Wide<T>> estimate = along.estimate();
    const auto numeric = static_cast<T>(estimate.slope);
    const auto rough = static_cast<T>(along.estimate(3).slope);
    const Wide<T> noise = 8 * std::numeric_limits<T>::epsilon() * std::abs(at_x) / estimate.step;
    const Wide<T> error = detail::disagreement(data_of(analytic)[i], numeric, rough, noise);
    if (error <= worst) return;
    worst = error;
    check = {error <= 1, i, data_of(analytic)[i], numeric};
  });
  return check;
}

}  // namespace descent
