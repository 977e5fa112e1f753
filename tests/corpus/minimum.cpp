// The check of an end point. It shares no code with the library's stopping test.

#include <algorithm>
#include <cmath>
#include <optional>

#include "corpus/corpus.hpp"

namespace corpus {
namespace {

using Real = long double;
using Vector = std::vector<Real>;
using Matrix = std::vector<Vector>;

/// Solves (A + shift I) p = b by Cholesky's method, unless that matrix is not positive definite.
std::optional<Vector> solve(Matrix a, Real shift, Vector b) {
  const std::size_t n = b.size();
  for (std::size_t i = 0; i < n; ++i) {
    a[i][i] += shift;
    for (std::size_t j = 0; j <= i; ++j) {
      Real rest = a[i][j];
      for (std::size_t k = 0; k < j; ++k) rest -= a[i][k] * a[j][k];
      if (j == i && !(rest > 0)) return std::nullopt;
      a[i][j] = j == i ? std::sqrt(rest) : rest / a[j][j];
    }
    for (std::size_t k = 0; k < i; ++k) b[i] -= a[i][k] * b[k];
    b[i] /= a[i][i];
  }
  for (std::size_t i = n; i-- > 0;) {
    for (std::size_t k = i + 1; k < n; ++k) b[i] -= a[k][i] * b[k];
    b[i] /= a[i][i];
  }
  return b;
}

/// Damped Newton iterations in the problem's own variables.
struct Newton {
  Newton(const Instance& instance, const Numbers& end) : formula(instance.problem->formula) {
    for (std::size_t i = 0; i < end.size(); ++i) {
      const auto own = [&](Real entry) { return (entry - instance.origin[i]) / instance.unit[i]; };
      x.push_back(own(end[i]));
      start.push_back(own(instance.start[i]));
      lower.push_back(instance.lower.empty() ? -HUGE_VALL : own(instance.lower[i]));
      upper.push_back(instance.lower.empty() ? HUGE_VALL : own(instance.upper[i]));
      size.push_back(std::max(std::abs(x[i]), start[i] == 0 ? 1 : std::abs(start[i])));
    }
  }

  Real value_at(const Vector& point) const {
    Vector unused(point.size());
    return formula.evaluate(point.data(), unused.data());
  }

  /// Sets the gradient and the Hessian of the free variables, scaled to a unit diagonal.
  void differentiate() {
    const std::size_t n = x.size();
    Vector g(n);
    Vector above(n);
    Vector below(n);
    formula.evaluate(x.data(), g.data());
    free.clear();
    for (std::size_t i = 0; i < n; ++i) {
      const bool held = (g[i] > 0 && x[i] <= lower[i]) || (g[i] < 0 && x[i] >= upper[i]);
      if (!held && lower[i] < upper[i]) free.push_back(i);
    }
    hessian.clear();
    scale.clear();
    descent.clear();
    for (const std::size_t i : free) {
      Vector point = x;
      const Real step = 1e-7L * std::max(std::abs(x[i]), size[i] / 1000);
      const Real high = point[i] = std::min(x[i] + step, upper[i]);
      formula.evaluate(point.data(), above.data());
      const Real low = point[i] = std::max(x[i] - step, lower[i]);
      formula.evaluate(point.data(), below.data());
      Vector& row = hessian.emplace_back();
      for (const std::size_t j : free) row.push_back((above[j] - below[j]) / (high - low));
      const Real diagonal = std::abs(row[scale.size()]);
      scale.push_back(diagonal > 0 ? 1 / std::sqrt(diagonal) : size[i]);
      descent.push_back(-g[i] * scale.back());
    }
    for (std::size_t i = 0; i < free.size(); ++i) {
      for (std::size_t j = 0; j < free.size(); ++j) hessian[i][j] *= scale[i] * scale[j];
    }
  }

  /// Takes the least damped step that lowers f, and returns the decrease.
  Real step() {
    const Real value = value_at(x);
    for (int k = 0; k < 65; ++k) {
      const Real shift = std::ldexp(1e-15L, 2 * k);
      const std::optional<Vector> move = solve(hessian, shift, descent);
      if (!move) continue;
      Vector point = x;
      for (std::size_t j = 0; j < free.size(); ++j) {
        const std::size_t i = free[j];
        point[i] = std::clamp(x[i] + (scale[j] * (*move)[j]), lower[i], upper[i]);
      }
      if (const Real there = value_at(point); there <= value) return x = point, value - there;
    }
    return 0;
  }

  /// Moves every free variable by up to `share` of its size, which breaks any symmetry.
  void perturb(Real share) {
    for (const std::size_t i : free) {
      const Real offset = share * size[i] * std::sin(static_cast<Real>((i * i) + 1));
      x[i] = std::clamp(x[i] + offset, lower[i], upper[i]);
    }
  }

  /// Whether f ignores a variable near x, though it does not at that variable's start.
  [[nodiscard]] bool is_plateau(Real noise) const {
    const Real value = value_at(x);
    return std::ranges::any_of(free, [&](std::size_t i) {
      const auto change = [&](Real entry) {
        Vector point = x;
        point[i] = std::clamp(entry, lower[i], upper[i]);
        return std::abs(value_at(point) - value);
      };
      return change(x[i] + (size[i] / 4)) + change(x[i] - (size[i] / 4)) <= noise &&
             change(start[i]) > 1e6L * noise;
    });
  }

  const Formula& formula;
  Vector x, start, lower, upper, size;
  std::vector<std::size_t> free;
  Matrix hessian;
  Vector scale, descent;
};

}  // namespace

// x is a minimum if it is on no plateau and Newton's method, started beside it where the Hessian is
// not clearly positive definite, either gains nothing that f could show, or gains little and stays.
bool Instance::is_minimum(const Numbers& x, double epsilon) const {
  Newton newton(*this, x);
  const Vector end = newton.x;
  const Real value = newton.value_at(end);
  if (!std::isfinite(value)) return false;
  newton.differentiate();
  const Real gain = std::clamp(newton.value_at(newton.start) - value, 0.0L, 1.0L);
  Real noise = 100 * epsilon * (std::abs(value) + (constant / factor));
  for (std::size_t k = 0; k < newton.free.size(); ++k) {
    const std::size_t i = newton.free[k];
    noise += std::pow(4 * epsilon * x[i] / unit[i] / newton.scale[k], 2);
  }
  if (value != 0 && newton.is_plateau(1e-15L * std::abs(value))) return false;

  const bool definite = solve(newton.hessian, -1e-9L, newton.descent).has_value();
  if (!definite) newton.perturb(1e-4L);
  for (int iteration = 0; iteration < 60; ++iteration) {
    if (iteration > 0 || !definite) newton.differentiate();
    if (newton.step() <= (noise + (epsilon * gain)) / 100 && (definite || iteration > 8)) break;
  }
  Real distance = 0;
  for (std::size_t i = 0; i < end.size(); ++i) {
    distance = std::max(distance, std::abs(newton.x[i] - end[i]) / newton.size[i]);
  }
  const Real decrease = value - newton.value_at(newton.x);
  if (decrease <= noise + (epsilon * gain)) return true;
  return distance <= 4 * std::pow(epsilon, 0.25) &&
         decrease <= noise + (std::pow(epsilon, 0.6) * (std::abs(value) + gain));
}

}  // namespace corpus
