// Fits on residuals that rounding makes coarse.

#include "fitting/curve.hpp"

namespace rounded_test {

using namespace fitting;

namespace {

template <int Decimals>
double rounded_to(double value) {
  const double unit = std::pow(10.0, -Decimals);
  return std::round(value / unit) * unit;
}

double rounded_to_float(double value) { return static_cast<float>(value); }

Curve random_decay(const VectorXd& truth, support::Random& random) {
  Curve curve{exponential, ArrayXd::LinSpaced(6 + random.below(20), 0, random.between(4, 8))};
  curve.simulate(truth, 0.05, random);
  return curve;
}

const VectorXd truth = vector({1, 5, -0.6});

}  // namespace

TEST_CASE("a fit on a rounded model converges quickly, to the fit on the exact model") {
  support::Random random;
  for (const auto rounding : {rounded_to_float, rounded_to<7>, rounded_to<9>}) {
    for (int round = 0; round < 8; ++round) {
      Curve curve = random_decay(truth, random);
      const auto exact = curve.fit(truth, false);
      curve.rounded = rounding;
      const bool by_differences = round % 2 == 0;
      const auto fit = curve.fit(vector({1.3, 4, -0.4}), by_differences);
      CAPTURE(round, fit, exact);
      CHECK(fit.converged());
      CHECK(fit.evaluations <= (by_differences ? 12 : 60));
      CHECK(((fit.x - exact.x).array().abs() <= exact.standard_errors.array() / 32).all());
      CHECK(fit.standard_errors.isApprox(exact.standard_errors, 0.01));
    }
  }
}

TEST_CASE("a fit converges on data with a large offset") {
  support::Random random;
  const VectorXd offset = vector({1e9, 0, 0});
  for (int round = 0; round < 10; ++round) {
    Curve curve = random_decay(truth, random);
    const auto exact = curve.fit(truth, false);
    curve.y += offset[0];
    const auto fit = curve.fit(offset + vector({0, 1, -1}), round % 2 == 0);
    CAPTURE(round, fit, exact);
    CHECK(fit.converged());
    CHECK(((fit.x - offset - exact.x).array().abs() <= exact.standard_errors.array() / 8).all());
  }
}

TEST_CASE("rounding does not hide a column that is 2% wrong") {
  support::Random random;
  for (int round = 0; round < 12; ++round) {
    // An offset makes the rounding coarse beside the change that a short step makes.
    const VectorXd start = truth + vector({round < 6 ? 0.0 : 2000.0, 0, 0});
    Curve curve = random_decay(start, random);
    curve.rounded = rounded_to_float;
    const Residuals wrong = [&](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
      curve(p, r, jacobian);
      jacobian.col(round % 3) *= round % 2 == 0 ? 1.02 : 0.98;
    };
    CHECK(descent::least_squares(wrong, start).wrong_column == round % 3);
  }
}

}  // namespace rounded_test
