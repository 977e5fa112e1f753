// A fit's standard error is right to 1%, or is not finite.

#include "fitting/curve.hpp"

namespace accuracy_test {

using namespace fitting;

namespace {

constexpr int years = 21;

/// A polynomial in the years from `first`, and an indicator of the middle ones as the last column.
MatrixXd design(double first, int degree) {
  MatrixXd a(years, degree + 2);
  for (int i = 0; i < years; ++i) {
    for (int k = 0; k <= degree; ++k) a(i, k) = std::pow(first + i, k);
    a(i, degree + 1) = std::abs(i - 10) < 5 ? 1 : 0;
  }
  return a;
}

/// Counts the errors that are finite, and checks those.
template <class Errors>
int count_right(const Errors& found, const VectorXd& expected) {
  int count = 0;
  for (Eigen::Index j = 0; j < expected.size(); ++j) {
    const auto error = static_cast<double>(found[found.size() - expected.size() + j]);
    if (!support::finite(error)) continue;
    CHECK_THAT(error, WithinRel(expected[j], 0.01));
    ++count;
  }
  return count;
}

}  // namespace

TEST_CASE("a polynomial in calendar years does not shrink the error of another term") {
  // From mpmath at 80 digits. A shift of the years changes neither of the last two errors.
  const std::array expected{vector({0.0110045, 0.726791}), vector({1.26695e-3, 0.726791}),
                            vector({3.71841e-4, 1.10805})};
  for (const int degree : {2, 3, 4}) {
    for (const double first : {-10.0, 100.0, 2000.0, 1e5}) {
      CAPTURE(degree, first);
      const MatrixXd a = design(first, degree);
      const VectorXd& errors = expected.at(static_cast<std::size_t>(degree - 2));
      const VectorXd y = VectorXd::LinSpaced(years, 1, years).array().sin();
      const VectorXd zero = VectorXd::Zero(a.cols());
      const Residuals exact = [&](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
        r = a.lazyProduct(p) - y;
        jacobian = a;
      };
      const Values values = [&](const VectorXd& p) -> ArrayXd { return a.lazyProduct(p) - y; };
      const descent::LeastSquaresOptions<VectorXd> options{.max_evaluations = 200,
                                                           .absolute_sigma = true};
      const int in_double =
          count_right(descent::least_squares(exact, zero, options).standard_errors, errors);
      const int by_differences = count_right(
          descent::least_squares(descent::finite_difference(values), zero, options).standard_errors,
          errors);
      const auto in_float = [&](const Eigen::VectorXf& p, Eigen::VectorXf& r,
                                Eigen::MatrixXf& jacobian) {
        jacobian = a.cast<float>();
        r = jacobian.lazyProduct(p) - y.cast<float>();
      };
      const int in_floats =
          count_right(descent::least_squares(in_float, Eigen::VectorXf(zero.cast<float>()),
                                             {.max_evaluations = 200, .absolute_sigma = true})
                          .standard_errors,
                      errors);
      if (first <= 2000) CHECK(in_double == 2);
      if (first < 0) CHECK(by_differences + in_floats == 4);
    }
  }
}

TEST_CASE("a fit without a minimum has not converged, and has no finite error") {
  const ArrayXd t = ArrayXd::LinSpaced(6, 1, 6);
  const auto logistic = [](const Complex* p, double at) {
    return 1.0 / (1.0 + exp(-p[0] - (p[1] * at)));
  };
  const auto saturating = [](const Complex* p, double at) { return p[0] * at / (p[1] + at); };
  const std::array cases{std::pair{Curve{saturating, t, t}, vector({1, 1})},
                         std::pair{Curve{logistic, t, vector({0, 0, 0, 1, 1, 1})}, vector({0, 0})},
                         std::pair{Curve{exponential, t, t}, vector({1, 1, 1})}};
  for (const auto& [curve, start] : cases) {
    for (const bool by_differences : {false, true}) {
      const auto fit = curve.fit(start, by_differences);
      CAPTURE(by_differences, fit);
      CHECK_FALSE(fit.converged());
      for (const double error : fit.standard_errors) CHECK_FALSE(support::finite(error));
    }
  }
}

}  // namespace accuracy_test
