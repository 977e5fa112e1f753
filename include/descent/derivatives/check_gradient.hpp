#pragma once

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "descent/core/layout.hpp"
#include "descent/core/plain_type.hpp"
#include "descent/core/problem.hpp"
#include "descent/derivatives/differences/noise.hpp"
#include "descent/derivatives/differences/suspect_search.hpp"
#include "descent/derivatives/differences/wrong_slope.hpp"

namespace descent {

/// The entry at which a gradient and its finite-difference estimate disagree most.
template <Real T>
struct GradientCheck {
  bool ok = true;       ///< whether every entry agrees, as far as differences can tell
  Index index = -1;     ///< in the storage order of x; -1 if x is empty or wholly fixed by bounds
  T analytic = 0;       ///< what the objective says
  T numeric = 0;        ///< what differences of its values say
  std::string block{};  ///< the name of the block that holds the entry, given a Layout

  explicit operator bool() const { return ok; }

  friend std::ostream& operator<<(std::ostream& out, const GradientCheck& check) {
    if (check.index < 0) return out << "There is no gradient entry to check.";
    return out << detail::join(
               {check.ok ? "The gradient agrees with finite differences. The worst entry is at"
                         : "The gradient disagrees with finite differences, most at",
                " index ", check.index,
                check.block.empty() ? "" : " in block \"" + check.block + '"',
                ": the objective gives ", check.analytic, " and differences give ", check.numeric,
                "."});
  }
};

namespace detail {

/// Up to this many entries, every one is compared. That takes about as many calls as the search.
inline constexpr Index most_checked_singly = 256;

/// Compares one entry with differences. Returns the disagreement, in units of what the error of the
/// estimate could explain, and the estimate. Each sample of f leaves its gradient in `sampled`.
template <Real T>
std::pair<Wide<T>, T> compare_entry(const Samples<T>& f, Wide<T> noise, Index i, T analytic,
                                    const Point<T>& sampled) {
  return f.along(i, noise, [&](const Differences<T>& line) -> std::pair<Wide<T>, T> {
    const Parabola<T> p = line.estimate();
    const auto numeric = static_cast<T>(p.slope);
    if (!is_finite(analytic) || !is_finite(numeric)) return {largest_finite<Wide<T>>, numeric};
    const Wide<T> gap = std::abs(analytic - p.slope);
    Wide<T> allowed = (root_of_epsilon<T>(3) * std::abs(p.slope)) + (4 * line.slope_error(p)) +
                      smallest_normal<T>;
    const auto allow = [&](Wide<T> more) { allowed += is_finite(more) ? std::abs(more) : 0; };
    const auto misfit_at = [&](Wide<T> k) {
      return k * (line.parabola(k * p.step).slope - analytic);
    };
    if (gap > allowed && !is_slope_wrong<Wide<T>>(p.slope - analytic, {0.5}, misfit_at)) allow(gap);
    if (gap > allowed) {
      // Across a kink, any slope between those of its two sides is right. A kink shows as a change
      // of the gradient that is not linear. Two pairs of points, in case two kinks balance.
      const auto change = [&](T entry) {
        return void(line.f(std::clamp(entry, line.lower, line.upper))),
               Wide<T>{sampled.g[i]} - analytic;
      };
      Wide<T> jump = 0;
      Wide<T> spread = std::abs(p.curvature) * p.step / 2;
      for (const T part : {T{1}, T{0.5}}) {
        const Wide<T> at_a = change(line.x + (part * (p.a - line.x)));
        const Wide<T> at_b = change(line.x + (part * (p.b - line.x)));
        jump += std::abs(at_a - (at_b * (p.a - line.x) / (p.b - line.x)));
        spread += std::abs(at_b - at_a);
      }
      allow((std::min)(jump, spread));
    }
    return {gap / allowed, numeric};
  });
}

template <Real T>
GradientCheck<T> compare_gradient(Evaluator<T>& evaluator, const std::vector<Block>& blocks) {
  evaluator.bind();
  const Point<T>& point = evaluator.iterate;
  const Point<T>& trial = evaluator.trial;
  std::copy_n(point.x, evaluator.size, trial.x);
  const auto sample = [&] { return evaluator.evaluate(), trial.value; };
  const Samples<T> f{sample, point.x, trial.x, evaluator.size, evaluator.bounds, point.value};
  const T* const gradient = point.g;
  const Wide<T> noise = is_finite(f.value) ? NoiseEstimator<T>(f).fine() : 0;
  GradientCheck<T> check;
  Wide<T> worst = -1;
  const auto compare = [&](Index i) {
    if (f.box.lowest(i) == f.box.highest(i)) return;
    const auto [error, numeric] = compare_entry(f, noise, i, gradient[i], trial);
    if (error <= worst) return;
    worst = error;
    check = {error <= 1, i, gradient[i], numeric};
  };
  if (f.size <= most_checked_singly) {
    for (Index i = 0; i < f.size; ++i) compare(i);
  } else {
    std::vector<Index> ends;
    ends.reserve(blocks.size() + 1);
    for (const Block& block : blocks) ends.push_back(block.end());
    ends.push_back(f.size);
    for (const Index i : SuspectSearch<T>(f, noise, gradient, trial).suspects(ends)) compare(i);
  }
  for (const Block& block : blocks) {
    if (check.index >= block.offset && check.index < block.end()) check.block = block.name;
  }
  return check;
}

}  // namespace detail

/// Compares the gradient of `f` at `point` with finite differences of its value, and names the
/// block of the layout that holds the worst entry. Given bounds, the point is projected into them
/// and no evaluation leaves them.
template <class F, class X, Parameter V = detail::PlainOf<X>, std::same_as<Layout> L>
  requires Objective<F, V>
GradientCheck<ScalarOf<V>> check_gradient(F&& f, const X& point, const L& layout,
                                          const Bounds<std::type_identity_t<V>>& bounds = {}) {
  using T = ScalarOf<V>;
  const MinimizeOptions<V> options{.bounds = bounds};
  detail::Workspace none;
  detail::Problem<V, std::remove_reference_t<F>> problem(none, f, detail::checked_start<V>(point),
                                                         options);
  for (const Block& block : layout.blocks()) block.require_within(problem.size);
  detail::project(problem.bounds, problem.x);
  problem.iterate.value = problem.evaluate_iterate();
  return detail::compare_gradient<T>(problem, layout.blocks());
}

/// The same without a layout.
template <class F, class X, Parameter V = detail::PlainOf<X>>
  requires Objective<F, V>
GradientCheck<ScalarOf<V>> check_gradient(F&& f, const X& point,
                                          const Bounds<std::type_identity_t<V>>& bounds = {}) {
  return check_gradient<F&, X, V>(f, point, Layout(), bounds);
}

}  // namespace descent
