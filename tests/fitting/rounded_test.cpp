// Fits by differences on residuals that rounding makes coarse. Each must end by itself.

#include <descent/derivatives.hpp>
#include <descent/least_squares.hpp>

#include "fitting/decay.hpp"

namespace rounded_test {

using namespace fitting;

namespace {

using Values = std::function<ArrayXd(const VectorXd&)>;

/// A run that needs more than this is not going to end.
constexpr std::int64_t most_evaluations = 20'000;

descent::FitResult<VectorXd> fit_of(const Values& residuals, const VectorXd& start) {
  auto fit = descent::least_squares(descent::finite_difference(residuals), start,
                                    {.max_evaluations = most_evaluations});
  CHECK(fit.stop != descent::Stop::max_evaluations);
  return fit;
}

}  // namespace

TEST_CASE("a fit by differences ends on a model in float") {
  const ArrayXd t = ArrayXd::LinSpaced(5, 0, 4);
  const ArrayXd y = vector({5.02, 3.13, 1.79, 1.18, 0.71});
  const auto exact = [&](const VectorXd& p) -> ArrayXd { return p[0] * (-p[1] * t).exp(); };
  const auto fit = fit_of(
      [&](const VectorXd& p) -> ArrayXd { return exact(p).cast<float>().cast<double>() - y; },
      vector({1, 1}));
  // The normal equations hold for the model before rounding.
  const ArrayXd r = exact(fit.x) - y;
  CHECK(std::abs((r * exact(fit.x)).sum()) < 1e-3);
  CHECK(std::abs((r * t * exact(fit.x)).sum()) < 1e-3);
}

TEST_CASE("a fit by differences ends on data with a large offset") {
  const ArrayXd t = ArrayXd::LinSpaced(4, 0, 3);
  support::Random random;
  for (int trial = 0; trial < 20; ++trial) {
    ArrayXd y = 1e9 + vector({4.86, 2.95, 1.65, 1.15}).array();
    if (trial > 0) y += 0.1 * random.filled<VectorXd>(4).array();
    fit_of([&](const VectorXd& p) -> ArrayXd { return (p[0] * (-p[1] * t).exp()) + p[2] - y; },
           vector({1, 1, 1e9}));
  }
}

TEST_CASE("a fit by differences ends in a valley that leads to infinity") {
  const ArrayXd t = ArrayXd::LinSpaced(5, 1, 5);
  const ArrayXd y = vector({20, 11, 6, 4, 3});
  fit_of([&](const VectorXd& p) -> ArrayXd { return p[0] + (p[1] * (p[2] * t).exp()) - y; },
         vector({1, 1, 1}));
}

}  // namespace rounded_test
