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
#include "descent/derivatives/differences/differences.hpp"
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

/// A step should change f by this many times its error, to show a slope that is 0.1% wrong.
inline constexpr double checked_effect = 16384;

/// Across a kink, any slope between those of its two sides is right. Returns how far that may be
/// from the slope of `d`. Each sample of f leaves its gradient in `sampled`.
template <Real T, class W = Wide<T>>
W kink_allowance(const Samples<T>& f, Index i, const Difference<T>& d, T analytic,
                 const Point<T>& sampled) {
  const auto change = [&](W shift) {
    W unused = 0;
    f.shifted(i, i + 1, [&](Index /*i*/) { return static_cast<T>(shift); }, &unused);
    return W{sampled.g[i]} - analytic;
  };
  // A kink shows as a change of the gradient that is not linear. Two pairs of points, in case two
  // kinks balance.
  W jump = 0;
  W spread = std::abs(d.curvature) * d.step / 2;
  for (const W part : {W{1}, W{0.5}}) {
    const W at_a = change(part * d.a);
    const W at_b = change(part * d.b);
    jump += std::abs(at_a - (at_b * d.a / d.b));
    spread += std::abs(at_b - at_a);
  }
  return (std::min)(jump, spread);
}

/// Compares one entry with differences. Returns the disagreement, in units of what the error of the
/// estimate could explain, and the estimate.
template <Real T, class W = Wide<T>>
std::pair<W, T> compare_entry(const Samples<T>& f, Differences<T>& differences, Index i, T analytic,
                              const Point<T>& sampled) {
  W slope = 0;
  const Difference<T> d = differences.choose(i, false, [&] { slope = *differences.slopes(); });
  const auto numeric = static_cast<T>(slope);
  if (!is_finite(analytic) || !is_finite(numeric)) return {largest_finite<W>, numeric};
  if (d.step == 0) return {0, numeric};
  const W gap = std::abs(analytic - slope);
  W allowed = (root_of_epsilon<T>(3) * d.slope) + (4 * d.error) + smallest_normal<T>;
  const auto allow = [&](W more) { allowed += is_finite(more) ? more : 0; };
  const auto misfit_at = [&](W k) {
    differences.parabola(i, k * d.step);
    return k * (*differences.slopes() - analytic);
  };
  if (gap > allowed && !is_slope_wrong<W>(slope - analytic, {0.5}, misfit_at)) allow(gap);
  if (gap > allowed) allow(kink_allowance(f, i, d, analytic, sampled));
  return {gap / allowed, numeric};
}

template <Real T>
GradientCheck<T> compare_gradient(Evaluator<T>& evaluator, const std::vector<Block>& blocks) {
  evaluator.bind();
  const Point<T>& point = evaluator.iterate;
  const Point<T>& trial = evaluator.trial;
  std::copy_n(point.x, evaluator.size, trial.x);
  const auto sample = [&](Wide<T>* value) { evaluator.evaluate(), *value = trial.value; };
  const Samples<T> f{sample,           point.x,      trial.x, evaluator.size,
                     evaluator.bounds, &point.value, 1,       evaluator.workspace};
  const T* const gradient = point.g;
  const Noise noise = is_finite(point.value) ? NoiseEstimator<T>(f).measure() : Noise{};
  Differences<T> differences(f, noise, checked_effect);
  GradientCheck<T> check;
  Wide<T> worst = -1;
  const auto compare = [&](Index i) {
    if (f.box.lowest(i) == f.box.highest(i)) return;
    const auto [error, numeric] = compare_entry(f, differences, i, gradient[i], trial);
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
    const auto search = [&](Wide<T> step) {
      SuspectSearch<T> along(f, differences.error(), static_cast<T>(step), gradient, trial);
      for (const Index i : along.suspects(ends)) compare(i);
    };
    // One entry has a small share in f, so where the usual step leaves it to the noise, the search
    // is repeated with the step that lifts the mean entry above that.
    const Wide<T> usual = 4 * differences.relative_step();
    Wide<T> sum = 0;
    for (Index i = 0; i < f.size; ++i) sum += std::abs(product<Wide<T>>(f.x[i], gradient[i]));
    const Wide<T> needed = checked_effect * differences.error() * static_cast<Wide<T>>(f.size);
    constexpr Wide<T> longest = 0.25;  // of each variable, where Simpson's rule still holds
    search(usual);
    if (check.ok && usual * sum < needed) search(needed / (std::max)(sum, needed / longest));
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
