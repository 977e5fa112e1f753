// A point is refused only for a witness: a point nearby that meets the constraints and is better.
// The KKT conditions give the directions in which to look for one.

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <array>
#include <cmath>

#include "constrained/statement.hpp"

namespace constrained {
namespace {

using Real = long double;
using Vector = Eigen::VectorX<Real>;
using Matrix = Eigen::SparseMatrix<Real>;
using Triplets = std::vector<Eigen::Triplet<Real>>;
using Cholesky = Eigen::SimplicialLLT<Matrix>;

/// The farthest that a witness may lie, relative to the size of each variable.
constexpr Real reach = 0.03;
/// The last weight of the quadratic penalty that stands for the constraints of a subproblem.
constexpr Real stiffness = 1e10;
/// A smaller multiplier counts as 0. It is relative to f and to the norm of its row.
constexpr Real least_multiplier = 1e-4;
/// A witness meets the constraints far better than a solution must, so it gains nothing by missing.
constexpr double witness_violation = 1e-3 * accuracy;

int index(std::size_t i) { return static_cast<int>(i); }

Matrix assemble(Eigen::Index rows, Eigen::Index columns, const Triplets& entries) {
  Matrix matrix(rows, columns);
  matrix.setFromTriplets(entries.begin(), entries.end());
  return matrix;
}

/// The problem to first order, in a step d that is relative to the size of each variable:
/// the least gᵀd with lower ≤ A d ≤ upper. The rows of A have the norm 1, and the bounds come last.
class Linearized {
 public:
  Linearized(const Problem& problem, const Limits& rows, const Numbers& x)
      : problem_(problem), x_(x), n_(std::ssize(x)), m_(index(rows.size())) {
    Evaluations at(problem);
    at.move_to(x.data());
    f = at.values[0];
    violation = std::max(problem.variables.violation(x.data()), rows.violation(at.values.data()));
    scale_.resize(n_);
    lower_.resize(m_ + n_);
    upper_.resize(m_ + n_);
    Triplets entries;
    for (std::size_t j = 0; j < x.size(); ++j) {
      scale_[index(j)] = std::max(std::abs(x[j]), problem.variables.unit[j]);
      entries.emplace_back(m_ + index(j), index(j), scale_[index(j)]);
      lower_[m_ + index(j)] = problem.variables.lower[j] - x[j];
      upper_[m_ + index(j)] = problem.variables.upper[j] - x[j];
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      lower_[index(i)] = rows.lower[i] - at.values[i];
      upper_[index(i)] = rows.upper[i] - at.values[i];
    }
    gradient = Vector::Zero(n_);
    for (std::size_t k = 0; k < at.slopes.size(); ++k) {
      const auto [i, j] = problem.model.pattern()[k];
      const Real slope = at.slopes[k] * scale_[index(j)];
      if (i == 0) gradient[index(j)] = slope / f_unit();
      if (i > 0) entries.emplace_back(index(i), index(j), slope);
    }
    norms_ = Vector::Zero(m_ + n_);
    for (const auto& entry : entries) norms_[entry.row()] += entry.value() * entry.value();
    for (Real& norm : norms_) norm = norm > 0 ? std::sqrt(norm) : 1;
    for (auto& entry : entries) {
      entry = {entry.row(), entry.col(), entry.value() / norms_[entry.row()]};
    }
    a_ = assemble(m_ + n_, n_, entries);
    lower_.array() /= norms_.array();
    upper_.array() /= norms_.array();
  }

  [[nodiscard]] Matrix identity() const {
    Matrix matrix(n_, n_);
    matrix.setIdentity();
    return matrix;
  }

  /// By how much each row misses its limits after the step d.
  [[nodiscard]] Vector excess(const Vector& d) const { return excess_of(a_ * d); }

  /// AᵀA over the rows whose entry in `marks` exceeds the threshold, and the equalities.
  [[nodiscard]] Matrix normal_matrix(const Vector& marks, Real threshold) const {
    Matrix held = a_;
    held.prune([&](Eigen::Index i, Eigen::Index /*j*/, Real /*value*/) {
      return std::abs(marks[i]) > threshold || lower_[i] == upper_[i];
    });
    return Matrix(held.transpose()) * held;
  }

  /// The least gᵀd + dᵀB d / 2 under the constraints, by Newton's method on a rising penalty.
  [[nodiscard]] Vector solve(const Matrix& b, const Vector& g) const {
    Vector d = Vector::Zero(n_);
    for (const Real weight : {stiffness / 1e8, stiffness / 1e4, stiffness}) {
      for (int iteration = 0; iteration < 50; ++iteration) {
        const Vector missed = excess(d);
        const Vector slope = g + b * d;
        const Vector pull = a_.transpose() * missed;
        const Cholesky factor(b + weight * normal_matrix(missed, 0));
        if (factor.info() != Eigen::Success) return d;
        const Vector p = factor.solve(Vector(-slope - weight * pull));
        d += step_length(d, p, slope.dot(p), p.dot(Vector(b * p)), weight) * p;
        if (((excess(d).array() == 0) == (missed.array() == 0)).all()) break;
      }
    }
    return d;
  }

  /// The Hessian of f + Σ multipliers[i] c[i], in the units of the step and the rows.
  [[nodiscard]] Matrix hessian(const Vector& multipliers) const {
    Numbers weights{1 / f_unit()};
    for (int i = 1; i < m_; ++i) weights.push_back(static_cast<double>(multipliers[i] / norms_[i]));
    Triplets entries;
    problem_.model.hessian(x_.data(), weights.data(), [&](Entry at, double value) {
      const int i = index(at.row);
      const int j = index(at.column);
      entries.emplace_back(i, j, value * scale_[i] * scale_[j]);
      if (i != j) entries.emplace_back(j, i, value * scale_[i] * scale_[j]);
    });
    return assemble(n_, n_, entries);
  }

  /// x after the step d, within its bounds.
  [[nodiscard]] Numbers moved(const Vector& d) const {
    Numbers to = x_;
    for (std::size_t j = 0; j < to.size(); ++j) {
      to[j] = std::clamp(to[j] + static_cast<double>(d[index(j)] * scale_[index(j)]),
                         problem_.variables.lower[j], problem_.variables.upper[j]);
    }
    return to;
  }

  [[nodiscard]] bool is_near(const Numbers& other) const {
    for (std::size_t j = 0; j < other.size(); ++j) {
      if (std::abs(other[j] - x_[j]) > 2 * reach * scale_[index(j)]) return false;
    }
    return true;
  }

  double f;
  double violation;
  Vector gradient;

 private:
  [[nodiscard]] double f_unit() const { return std::max(std::abs(f), problem_.rows.unit[0]); }

  [[nodiscard]] Vector excess_of(const Vector& rows) const {
    return rows - rows.cwiseMax(lower_).cwiseMin(upper_);
  }

  /// Where the penalized quadratic is least along p, by bisection on its slope.
  [[nodiscard]] Real step_length(const Vector& d, const Vector& p, Real slope, Real curvature,
                                 Real weight) const {
    const Vector rows = a_ * d;
    const Vector change = a_ * p;
    Real low = 0;
    Real high = 1;
    for (int k = 0; k < 40 && low < 1; ++k) {
      const Real t = k == 0 ? 1 : (low + high) / 2;
      const Real pull = excess_of(rows + t * change).dot(change);
      (slope + (t * curvature) + (weight * pull) <= 0 ? low : high) = t;
    }
    return high;
  }

  const Problem& problem_;
  Numbers x_;
  Eigen::Index n_;
  int m_;
  Vector scale_;
  Vector norms_;
  Matrix a_;
  Vector lower_;
  Vector upper_;
};

/// f at a point within the limits that Gauss-Newton steps find from the step d, if it is nearby.
std::optional<double> restored(const Problem& problem, const Limits& rows, const Linearized& origin,
                               const Vector& d) {
  Numbers x = origin.moved(d);
  for (int iteration = 0; iteration < 10 && origin.is_near(x); ++iteration) {
    const Linearized at(problem, rows, x);
    if (at.violation <= witness_violation) return at.f;
    if (!std::isfinite(at.violation)) break;
    x = at.moved(at.solve(at.identity(), Vector::Zero(d.size())));
  }
  return std::nullopt;
}

Vector random_vector(Eigen::Index size, Random& random) {
  Vector v(size);
  for (Real& entry : v) entry = random.between(-1, 1);
  return v;
}

/// Whether a step along the direction, brought back within the limits, lowers f.
bool leads_down(const Problem& problem, const Limits& rows, const Linearized& at,
                const Vector& direction) {
  const Real length = direction.lpNorm<Eigen::Infinity>();
  // Curvature cannot make up for a gain that is missing to first order in so short a step.
  if (length < std::sqrt(accuracy) && -at.gradient.dot(direction) < accuracy) return false;
  return std::ranges::any_of(std::array{1, 4, 16}, [&](int divisor) {
    const Real step = std::min(length, reach) / divisor;
    const auto f = restored(problem, rows, at, step / length * direction);
    return f && problem.gap(at.f, *f) > accuracy;
  });
}

/// The limits, with each constraint that has a multiplier as an equality.
Limits held_limits(Limits rows, const Vector& multipliers) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (multipliers[index(i)] > least_multiplier) rows.lower[i] = rows.upper[i];
    if (multipliers[index(i)] < -least_multiplier) rows.upper[i] = rows.lower[i];
  }
  return rows;
}

}  // namespace

bool is_local_minimum(const Problem& problem, const Numbers& x) {
  const Linearized at(problem, problem.rows, x);
  if (at.violation > accuracy) return false;

  // The projected gradient. Its step is short, so only nearly active constraints get multipliers.
  const Real damping = std::max<Real>(at.gradient.norm(), 1) / reach;
  const Vector projected = at.solve(damping * at.identity(), at.gradient);
  if (leads_down(problem, problem.rows, at, projected)) return false;

  // Newton's step along the constraints that have multipliers, with the least shift that is convex.
  const Vector multipliers = stiffness * at.excess(projected);
  const Matrix hessian = at.hessian(multipliers);
  Matrix shifted = hessian + stiffness / 1e4 * at.normal_matrix(multipliers, least_multiplier);
  Cholesky factor;
  for (int k = 0; k < 50; ++k) {
    shifted += std::ldexp(Real{accuracy}, k) * at.identity();
    if (factor.compute(shifted).info() == Eigen::Success) break;
  }
  if (factor.info() != Eigen::Success) return true;  // no Hessian, so no further witness
  if (leads_down(problem, problem.rows, at, at.solve(shifted, at.gradient))) return false;

  // Directions of least curvature, by inverse iteration. One that has not converged may lie in the
  // cone of the constraints without multipliers where the eigenvector does not.
  const Limits held = held_limits(problem.rows, multipliers);
  Random random(1);
  return std::ranges::none_of(std::array{2, 4, 20}, [&](int iterations) {
    Vector v = random_vector(at.gradient.size(), random);
    for (int k = 0; k < iterations; ++k) v = Vector(factor.solve(v)).normalized();
    v *= reach / v.lpNorm<Eigen::Infinity>();
    // A term of third order, with a coefficient of up to 1, may outweigh the curvature.
    return v.dot(Vector(hessian * v)) / 2 < reach * reach * reach &&
           (leads_down(problem, held, at, v) || leads_down(problem, held, at, -v));
  });
}

bool is_solution(const Problem& problem, const Numbers& x) {
  Evaluations at(problem);
  at.move_to(x.data());
  if (at.violation() > accuracy) return false;
  if (problem.least && problem.gap(at.values[0], *problem.least) <= accuracy) return true;
  return !(problem.least && problem.kind == Kind::convex) && is_local_minimum(problem, x);
}

bool is_locally_infeasible(const Problem& problem, const Numbers& x) {
  Evaluations at(problem);
  at.move_to(x.data());
  if (at.violation() <= accuracy || !std::isfinite(at.violation())) return false;
  constexpr double gain =
      1e-4;  // of each violation; a step within reach wins it, even at a maximum
  Limits closer = problem.rows;
  for (std::size_t i = 0; i < closer.size(); ++i) {
    const double value = at.values[i];
    const double nearest = std::clamp(value, closer.lower[i], closer.upper[i]);
    const double wanted = value + (gain * (nearest - value));
    closer.lower[i] = std::min(closer.lower[i], wanted);
    closer.upper[i] = std::max(closer.upper[i], wanted);
  }
  const Linearized origin(problem, closer, x);
  Random random(1);
  for (const Real step : {Real{0}, reach / 4, reach}) {
    const Vector d = step * random_vector(std::ssize(x), random);
    if (restored(problem, closer, origin, d)) return false;
  }
  return true;
}

}  // namespace constrained
