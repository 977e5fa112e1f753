// Fits from a start of all ones. A fit that ends below the sum of squares at the true parameters
// has found their minimum.

#include "fitting/curve.hpp"

namespace poor_starts_test {

using namespace fitting;

namespace {

void check_from_ones(Curve curve, const VectorXd& truth, support::Random& random) {
  curve.simulate(truth, 0.02, random);
  const double at_truth = (curve.along(truth, 0).first - curve.y).square().sum();
  for (const bool by_differences : {false, true}) {
    const auto fit = curve.fit(VectorXd::Ones(truth.size()), by_differences);
    CAPTURE(by_differences, truth, fit);
    CHECK(fit.converged());
    CHECK(fit.value <= at_truth);
  }
}

}  // namespace

TEST_CASE("a fit passes through infinity where an exponent must change sign") {
  support::Random random;
  for (int round = 0; round < 10; ++round) {
    const ArrayXd t = ArrayXd::LinSpaced(4 + round, 1, random.between(4, 10));
    const VectorXd truth =
        vector({random.between(0, 10), random.between(5, 50), random.between(-1, -0.3)});
    check_from_ones({exponential, t}, truth, random);
  }
}

TEST_CASE("an exact fit at infinity is no minimum, in any direction") {
  const double angle = 0.2 * GENERATE(range(1, 8));
  const double c = std::cos(angle);
  const double s = std::sin(angle);
  const Residuals valley = [&](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
    const double tail = std::exp(-((c * p[0]) + (s * p[1])));
    r = vector({tail, (c * p[1]) - (s * p[0])});
    jacobian = MatrixXd{{-c * tail, -s * tail}, {-s, c}};
  };
  const auto fit = descent::least_squares(valley, vector({1, 1}));
  CAPTURE(angle, fit);
  CHECK_FALSE(fit.converged());
}

TEST_CASE("a minimum like that of x⁴ is no plateau of a fit") {
  const Residuals quartic = [](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
    r = vector({p[0] * p[0], p[1] - 2, 30});
    jacobian = MatrixXd{{2 * p[0], 0}, {0, 1}, {0, 0}};
  };
  const auto fit = descent::least_squares(quartic, vector({GENERATE(0.01, 0.1, 1.0), 1}));
  CAPTURE(fit);
  CHECK(fit.converged());
}

TEST_CASE("a fit turns along the edge of its domain") {
  const auto model = [](const Complex* p, double t) {
    if (t == 0) return Complex(p[0].real() > 0 ? 0 : support::infinity());
    return exp((p[0] * std::log(t)) + (t / p[1]));
  };
  support::Random random;
  for (int round = 0; round < 10; ++round) {
    const VectorXd truth = vector({random.between(0.5, 2), random.between(2, 6)});
    check_from_ones({model, ArrayXd::LinSpaced(7, 0, 6)}, truth, random);
  }
}

TEST_CASE("a fit does not step across a pole") {
  const auto model = [](const Complex* p, double t) { return (p[0] * exp(-t / p[1])) + p[2]; };
  support::Random random;
  for (int round = 0; round < 10; ++round) {
    const VectorXd truth =
        vector({random.between(5, 50), random.between(2, 6), random.between(0, 20)});
    check_from_ones({model, ArrayXd::LinSpaced(12, 0, 11)}, truth, random);
  }
}

}  // namespace poor_starts_test
