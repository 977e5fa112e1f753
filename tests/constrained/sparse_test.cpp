// SQP with sparse Jacobians: a controller's warm solves, and a Hessian whose pattern is not plain.

#include <descent/sparse.hpp>
#include <descent/sqp.hpp>
#include <functional>

#include "constrained/pendulum.hpp"
#include "support/catch.hpp"

namespace constrained::sparse_test {
namespace {

using descent::subject_to;
using descent::constraint::equal_to;
using Eigen::Index;
using Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;
using Scalar = std::function<double(const VectorXd&, VectorXd&)>;
using Rows = std::function<void(const VectorXd&, VectorXd&, Sparse&)>;
using Sqp = descent::SQP<VectorXd>;

/// The horizon outlives it.
auto planning_problem(const pendulum::Horizon& horizon) {
  const Scalar cost = [&](const VectorXd& x, VectorXd& g) {
    horizon.gradient(x.data(), g.data());
    return horizon.cost(x.data());
  };
  const Rows dynamics = descent::sparse_autodiff([&]<class X>(const X& x) {
    Eigen::VectorX<typename X::Scalar> defects(2 * horizon.steps);
    horizon.defects(x.data(), defects.data());
    return defects;
  });
  return subject_to(cost, equal_to(dynamics, 0));
}

descent::MinimizeOptions<VectorXd> limits_of(const pendulum::Horizon& horizon) {
  const Eigen::Vector3d each(pendulum::most_torque, 100, pendulum::most_speed);
  const VectorXd most = each.replicate(horizon.steps, 1);
  return {.bounds = {-most, most}};
}

/// The first half of x is to be 1.
Rows first_half() {
  return [](const VectorXd& x, VectorXd& c, Sparse& jacobian) {
    c = x.head(x.size() / 2);
    jacobian.resize(c.size(), x.size());
    for (Index i = 0; i < c.size(); ++i) jacobian.insert(i, i) = 1;
  };
}

TEST_CASE("A controller's warm solves take a few evaluations at any horizon") {
  // The least costs are Ipopt's.
  const auto [steps, least] = GENERATE(std::pair{20, 7.322171849}, std::pair{160, 8.160622367});
  CAPTURE(steps);
  pendulum::Horizon horizon{steps};
  const auto problem = planning_problem(horizon);
  const auto options = limits_of(horizon);
  Sqp sqp;
  auto result = descent::minimize(sqp, problem, VectorXd::Zero(Index{3} * steps), options);
  CHECK(result.converged());
  CHECK_THAT(result.value, WithinRel(least, 1e-6));

  // A copy is as warm, and a new one stays at the answer too.
  for (Sqp other : {sqp, Sqp()}) {
    const auto again = descent::minimize(other, problem, result.x, options);
    CHECK((again.converged() && again.x == result.x));
  }

  for (int period = 0; period < 4; ++period) {
    const Index next = Index{3} * (steps / 20);
    horizon.now = {result.x[next - 2], result.x[next - 1] + 0.05};
    VectorXd plan = result.x;
    pendulum::shift(plan.data(), plan.data() + plan.size());
    result = descent::minimize(sqp, problem, plan, options);
    CHECK(result.converged());
    CHECK(result.evaluations <= 12);
  }
}

TEST_CASE("A sparse Jacobian goes with an f whose gradient is estimated") {
  constexpr Index size = 24;
  const auto f = descent::finite_difference([](const VectorXd& x) {
    return (x.tail(size - 1) - x.head(size - 1)).squaredNorm() + (x[size - 1] * x[size - 1]);
  });
  const auto result =
      descent::minimize(Sqp(), subject_to(f, equal_to(first_half(), 1)), VectorXd::Zero(size));
  CHECK(result.converged());
  // The rest falls to 0 in 13 equal steps.
  CHECK_THAT(result.value, WithinRel(1.0 / 13, 1e-8));
}

TEST_CASE("A kept SQP follows a Hessian that gains entries, or is dense") {
  constexpr Index size = 80;
  Eigen::MatrixXd hessian = Eigen::MatrixXd::Identity(size, size);
  const VectorXd answer = VectorXd::LinSpaced(size, -2, 2).cwiseMax(1);
  const Scalar f = [&](const VectorXd& x, VectorXd& g) {
    g = hessian * (x - answer);
    return 1 + (g.dot(x - answer) / 2);
  };
  Sqp sqp;
  const auto evaluations = [&] {
    const auto result =
        descent::minimize(sqp, subject_to(f, equal_to(first_half(), 1)), VectorXd::Zero(size));
    CHECK(result.converged());
    CHECK((result.x - answer).norm() < 1e-5);
    return result.evaluations;
  };
  evaluations();
  // A chain of stiff springs, which a diagonal would take hundreds of steps to follow.
  for (Index j = 0; j + 1 < size; ++j)
    hessian.block<2, 2>(j, j) += 100 * Eigen::Matrix2d{{1, -1}, {-1, 1}};
  CHECK(evaluations() <= 80);
  CHECK(evaluations() <= 12);
  hessian.array() += 1;
  evaluations();
}

}  // namespace
}  // namespace constrained::sparse_test
