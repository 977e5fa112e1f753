// Constraints that are degenerate, redundant, badly scaled or contradictory, and warm starts.

#include "fitting/constrained.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"

namespace hard_constraints_test {

using namespace fitting;
using namespace descent::constraint;
using descent::Stop;
using descent::subject_to;
using Eigen::Index;

namespace {

using Problem = descent::Constrained<Scalar, Residuals>;

Residuals rows(const MatrixXd& a) {
  return [=](const VectorXd& x, VectorXd& c, MatrixXd& jacobian) { c = (jacobian = a) * x; };
}

/// Constraints on (x, y), each as its value and its two slopes.
Residuals in_plane(const std::function<MatrixXd(double, double)>& table) {
  return [=](const VectorXd& x, VectorXd& c, MatrixXd& jacobian) {
    const MatrixXd all = table(x[0], x[1]);
    c = all.col(0);
    jacobian = all.rightCols(2);
  };
}

const VectorXd origin = vector({0, 0});
const Residuals unit_disc =
    in_plane([](double x, double y) { return MatrixXd{{1 - (x * x) - (y * y), -2 * x, -2 * y}}; });

}  // namespace

TEST_CASE("constraints that contradict each other are not met far away") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs, Method::rule);
  const MatrixXd a{{-0.2, -0.2, 0}, {0, -0.1, 0.1}, {0.2, 0.3, -0.1}};
  const Problem problem =
      subject_to(distance_from(VectorXd::Zero(3)), at_least(rows(a), vector({1, 0, 0})));
  CAPTURE(method);
  const auto result = solve(method, problem, vector({1, 1, 1}));
  CHECK((result.stop == Stop::infeasible && !result.feasible));
  // Here the first misses by 1 and the others hold.
  CHECK_FALSE(solve(method, problem, vector({2e13, -2e13, -2e13}), {.max_iterations = 0}).feasible);
}

TEST_CASE("a maximum of the violation is not infeasible") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs, Method::rule);
  const Residuals squares =
      in_plane([](double x, double y) { return MatrixXd{{x * x, 2 * x, 0}, {y * y, 0, 2 * y}}; });
  CAPTURE(method);
  const auto result =
      solve(method, subject_to(distance_from(origin), at_least(squares, 1)), vector({2, 0}));
  CHECK(result.converged());
  CHECK_THAT(result.value, WithinRel(2.0, 1e-7));
}

TEST_CASE("SQP finds a circle of any size from its centre, and from afar") {
  const Residuals square =
      in_plane([](double x, double y) { return MatrixXd{{(x * x) + (y * y), 2 * x, 2 * y}}; });
  for (const auto& [radius, start] : {std::pair{6.4e6, 0.0}, {1e-6, 0.0}, {1e-7, 1.0}}) {
    const Problem problem = subject_to(linear(vector({-3, -4})), equal_to(square, radius * radius));
    const auto result = solve(Method::sqp, problem, vector({start, start}));
    CAPTURE(radius, result);
    CHECK(result.converged());
    CHECK_THAT(result.x.norm(), WithinRel(radius, 1e-5));
  }
}

TEST_CASE("a linear program without a minimum does not converge") {
  const double infinity = std::numeric_limits<double>::infinity();
  const Problem problem = subject_to(linear(vector({0, -2})), at_most(rows(MatrixXd{{-3, 0}}), -2));
  const auto result = solve(Method::sqp, problem, origin,
                            {.bounds = {vector({-infinity, 0}), vector({infinity, infinity})}});
  CHECK_FALSE(result.converged());
  CHECK(result.diagnosis == descent::Diagnosis::unbounded);
}

TEST_CASE("SQP notices a wrong Jacobian") {
  for (const auto& slopes : {std::pair{1.0, 2.0}, {-1.0, -1.0}}) {
    const Residuals sum = in_plane(
        [&](double x, double y) { return MatrixXd{{x + y, slopes.first, slopes.second}}; });
    const auto result =
        solve(Method::sqp, subject_to(distance_from(origin), between(sum, 1, 2)), vector({3, 1}));
    CAPTURE(slopes.first, result);
    CHECK(result.diagnosis == descent::Diagnosis::wrong_gradient);
  }
}

TEST_CASE("constraints that are nearly parallel hold the run") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs, Method::rule);
  const Residuals strip = in_plane([](double x, double y) {
    return MatrixXd{{y - std::cos(x), std::sin(x), 1},
                    {std::cos(x) + (1e-4 * x) - y, 1e-4 - std::sin(x), -1}};
  });
  CAPTURE(method);
  const auto result =
      solve(method, subject_to(linear(vector({1, 0})), at_least(strip, 0)), vector({2, 4}));
  CHECK(result.converged());
  CHECK(std::abs(result.value) < 1e-4);  // which violates them by 1e-8
  CHECK((method != Method::sqp || result.evaluations <= 17));
}

TEST_CASE("offsets and degenerate constraints do not keep a run from converging") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs, Method::rule);
  CAPTURE(method);
  const auto far_off =
      solve(method,
            subject_to(distance_from(vector({1e8, 1e8 + 2})), at_least(rows(MatrixXd{{-1, 1}}), 5)),
            origin);
  CHECK(far_off.converged());
  CHECK_THAT(far_off.value, WithinRel(4.5, 1e-6));

  const Residuals squared = in_plane([](double x, double y) {
    const double miss = x + y - 1;
    return MatrixXd{{miss * miss, 2 * miss, 2 * miss}};
  });
  const auto no_multiplier =
      solve(method, subject_to(distance_from(origin), equal_to(squared, 0)), vector({2, 1}));
  CHECK(no_multiplier.converged());
  CHECK_THAT(no_multiplier.value, WithinRel(0.5, 1e-5));

  // The answer is planted: every row is active there, but only the first has a multiplier.
  support::Random random;
  const auto draw = [&] { return random.between(-1, 1); };
  for (int k = 0; k < 10; ++k) {
    const MatrixXd a = MatrixXd::NullaryExpr(3, 4, draw);
    const VectorXd answer = VectorXd::NullaryExpr(4, draw);
    const Scalar f = distance_from(answer - a.row(0).transpose());
    const auto result =
        solve(method, subject_to(f, at_least(rows(a), a * answer)), VectorXd::NullaryExpr(4, draw));
    CHECK(result.converged());
    CHECK((result.x - answer).norm() < 1e-5);
  }
}

TEST_CASE("SQP finds the nearest convex sequence in a few evaluations") {
  constexpr Index size = 100;
  const VectorXd wave = (VectorXd::LinSpaced(size, 0, size - 1) * 9 / size).array().sin();
  MatrixXd bends = MatrixXd::Zero(size - 2, size);
  for (Index i = 0; i < size - 2; ++i) bends.row(i).segment(i, 3) << 1, -2, 1;
  const auto result = solve(Method::sqp, subject_to(distance_from(wave), at_least(rows(bends), 0)),
                            VectorXd::Zero(size));
  CHECK(result.converged());
  CHECK_THAT(result.value, WithinRel(14.3895267, 1e-8));
  CHECK(result.evaluations <= 10);
}

TEST_CASE("f may be undefined beyond a constraint") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs, Method::rule);
  const Scalar inside = [](const VectorXd& x, VectorXd& g) {
    return x.squaredNorm() <= 1 ? distance_from(vector({3, 4}))(x, g) : support::nan();
  };
  const Problem problem = subject_to(inside, at_least(unit_disc, 0));
  CAPTURE(method);
  const auto result = solve(method, problem, vector({0.5, -0.5}));
  CHECK(result.converged());
  CHECK(error(result.x, {0.6, 0.8}) < 1e-5);
  if (method == Method::sqp)
    CHECK(error(solve(method, problem, vector({2, 0})).x, {0.6, 0.8}) < 1e-5);
}

TEST_CASE("a constrained run leaves saddles and inflections, and sees where f has no minimum") {
  const Method method = GENERATE(Method::sqp, Method::lbfgs, Method::rule);
  CAPTURE(method);
  const auto top =
      solve(method, subject_to(linear(vector({0, 1})), equal_to(unit_disc, 0)), vector({0, 1}));
  CHECK(top.converged());
  CHECK_THAT(top.value, WithinRel(-1.0, 1e-7));

  const auto diagonal = equal_to(rows(MatrixXd{{1, -1}}), 0);
  const Scalar shelf = [](const VectorXd& x, VectorXd& g) {
    g[0] = 12 * x[0] * x[0] * (x[0] - 1);
    return 1 + (x[0] * x[0] * x[0] * ((3 * x[0]) - 4));
  };
  const auto beyond = solve(method, subject_to(shelf, diagonal), vector({-0.1, -0.1}));
  CHECK(beyond.converged());
  CHECK(error(beyond.x, {1, 1}) < 1e-5);

  const Scalar tail = [](const VectorXd& x, VectorXd& g) { return 1 - (g[0] = -std::exp(-x[0])); };
  CHECK(solve(method, subject_to(tail, diagonal), origin).stop ==
        (method == Method::rule ? Stop::max_iterations : Stop::plateau));
  CHECK_FALSE(solve(method, subject_to(linear(vector({1, 1})), diagonal), origin).converged());

  const Scalar wrong = [](const VectorXd& x, VectorXd& g) {
    return distance_from(vector({3, 3}))(x, g) + x[0];
  };
  CHECK_FALSE(solve(method, subject_to(wrong, diagonal), origin).converged());
}

TEST_CASE("SQP leaves an inflection that only a curved constraint shows") {
  // Along y = x², f is x⁴ - x³, but the Lagrangian has no cubic term along the tangent.
  const Scalar f = [](const VectorXd& x, VectorXd& g) {
    g << -x[1], (2 * x[1]) - x[0];
    return x[1] * (x[1] - x[0]);
  };
  const Residuals parabola =
      in_plane([](double x, double y) { return MatrixXd{{y - (x * x), -2 * x, 1}}; });
  for (int k = 1; k <= 20; ++k) {
    CAPTURE(k);
    const auto result =
        solve(Method::sqp, subject_to(f, equal_to(parabola, 0)), vector({-0.05 * k, 0.1}));
    CHECK(result.converged());
    CHECK(error(result.x, {0.75, 0.5625}) < 1e-5);
  }
}

TEST_CASE("SQP passes a point where a constraint touches a bound") {
  // 0 ≤ y ≤ 16 (x - 1)² narrows to a point at x = 1, and widens again.
  const Residuals pinched = in_plane([](double x, double y) {
    return MatrixXd{{(16 * (x - 1) * (x - 1)) - y, 32 * (x - 1), -1}};
  });
  const auto result = solve(Method::sqp, subject_to(linear(vector({-1, -1})), at_least(pinched, 0)),
                            vector({0.99, 0}), {.bounds = {0, 2}});
  CHECK(result.converged());
  CHECK(error(result.x, {2, 2}) < 1e-6);
}

TEST_CASE("SQP stays at the answer, and a limit leaves it at its best point") {
  double least = support::infinity();
  const Scalar f = [&](const VectorXd& x, VectorXd& g) {
    const double value = linear(vector({3, 4}))(x, g);
    if (x.squaredNorm() <= 1) least = std::min(least, value);
    return value;
  };
  const Problem problem = subject_to(f, at_least(unit_disc, 0));
  for (const int limit : {2, 3, 4}) {
    least = support::infinity();
    const auto result = solve(Method::sqp, problem, vector({0.5, 0}), {.max_evaluations = limit});
    CHECK((result.stop == Stop::max_evaluations && result.feasible && result.value == least));
  }

  descent::SQP<VectorXd> sqp;
  const auto cold = descent::minimize(sqp, problem, vector({0.5, 0}));
  const auto warm = descent::minimize(sqp, problem, cold.x);
  CHECK((warm.converged() && warm.iterations == 0 && warm.evaluations == 2 && warm.x == cold.x));
  const VectorXd answer = vector({-0.6, -0.8});
  CHECK(solve(Method::sqp, problem, answer).x == answer);
}

TEST_CASE("a warm solve of a fixed size takes few evaluations and no heap") {
  using V = Eigen::Vector3f;
  const auto on_sphere = [](const V& x, V& g) { return (g = 2 * x).dot(x) / 2; };
  const auto first_two = [](const V& x, Eigen::Vector2f& c, Eigen::Matrix<float, 2, 3>& jacobian) {
    c = x.head<2>();
    jacobian.setIdentity();
  };
  descent::SQP<V> sqp;
  V x(1, 0, 0);
  for (int k = 0; k < 60; ++k) {
    const float angle = 0.05F * static_cast<float>(k);
    const V target(2 * std::cos(angle), 2 * std::sin(angle), 1);
    const auto f = [&](const V& at, V& g) { return (g = at - target).squaredNorm() / 2; };
    descent::ConstrainedResult<V, 3> result;
    const std::size_t allocations = support::count_allocations([&] {
      result = descent::minimize(
          sqp, subject_to(f, equal_to(on_sphere, 1), at_most(first_two, Eigen::Vector2f(2, 0.5))),
          x);
    });
    x = result.x;
    V nearest = target.normalized();
    if (nearest[1] > 0.5F)
      nearest = (V(target[0], 0, 1).normalized() * std::sqrt(0.75F)) + V(0, 0.5, 0);
    CAPTURE(k);
    CHECK((result.converged() && (x - nearest).norm() < 2e-3F));
    CHECK((k == 0 || (allocations == 0 && result.evaluations <= 12)));
    CHECK(descent::ConstrainedResult<V>(result).multipliers.size() == 3);
  }
}

TEST_CASE("standard errors keep to the constraints") {
  // Shares of a multinomial, whose variances are p (1 - p) / n.
  const VectorXd counts = vector({20, 50, 30});
  const Scalar nll = [&](const VectorXd& p, VectorXd& g) {
    g = -counts.cwiseQuotient(p);
    return -counts.dot(p.array().log().matrix());
  };
  const MatrixXd sums{{1, 1, 1}, {2, 2, 2}, {1, 0, 0}};
  const auto shares = [&](double least) -> Problem {
    return subject_to(nll, between(rows(sums), vector({1, 2, least}), vector({1, 2, 1})));
  };
  CHECK(error(descent::standard_errors(shares(0), counts / 100), {0.04, 0.05, std::sqrt(0.0021)}) <
        1e-6);
  CHECK_THAT(descent::covariance(shares(0), counts / 100)(0, 1), WithinRel(-0.001, 1e-6));
  // With the first held at 0.6, the others are 0.4 times the shares of 80.
  const VectorXd held = descent::standard_errors(shares(0.6), vector({0.6, 0.25, 0.15}));
  CHECK(held[0] == 0);
  CHECK_THAT(held[1], WithinRel(0.4 * std::sqrt(0.625 * 0.375 / 80), 1e-6));
  CHECK_REJECTED("misses the limit of constraint 0",
                 descent::standard_errors(shares(0), vector({0.2, 0.2, 0.2})));

  // f is linear, so all curvature is the circle's: -25 cos θ gives θ a variance of 1 / 25.
  const Problem direction = subject_to(linear(vector({-15, -20})), equal_to(unit_disc, 0));
  CHECK(error(descent::standard_errors(direction, vector({0.6, 0.8})), {0.16, 0.12}) < 1e-6);

  // f is 0 at the estimate and its slopes are not. Along the plane it is |x|² / 2.
  support::Random random;
  const auto draw = [&] { return random.between(-1, 1); };
  for (int k = 0; k < 40; ++k) {
    const VectorXd a = VectorXd::NullaryExpr(4, draw).normalized();
    const VectorXd estimate = VectorXd::NullaryExpr(4, draw);
    const Scalar f = [&](const VectorXd& x, VectorXd& g) {
      g = a + x - estimate;
      return a.dot(x - estimate) + ((x - estimate).squaredNorm() / 2);
    };
    const Problem plane = subject_to(f, equal_to(rows(a.transpose()), a.dot(estimate)));
    const VectorXd variances = descent::standard_errors(plane, estimate).cwiseAbs2();
    CHECK((variances + a.cwiseAbs2() - VectorXd::Ones(4)).norm() < 1e-6);
  }
}

}  // namespace hard_constraints_test
