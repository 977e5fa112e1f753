#include <cmath>

#include "solve/problems.hpp"
#include "support/errors.hpp"
#include "support/logistic.hpp"

namespace solve {
namespace {

using Eigen::ArrayXd;
using Eigen::VectorXd;

descent::Result<VectorXd> run_with(const descent::LBFGSOptions& lasso, const Function<double>& f,
                                   const VectorXd& start,
                                   const descent::MinimizeOptions<VectorXd>& options = {}) {
  descent::LBFGS<VectorXd> lbfgs(lasso);
  return run(lbfgs, f, start, options);
}

TEST_CASE("LBFGS with l1 reaches the soft threshold, with and without bounds") {
  const Eigen::Index size = GENERATE(1, 9, 300);
  const double l1 = GENERATE(0.3, 20, 1e4);
  const double start = GENERATE(0, 1, -3);
  const auto [lower, upper] =
      GENERATE(table<double, double>({{-1e9, 1e9}, {-0.5, 1}, {0, 1}, {0.25, 1}}));
  const ArrayXd curvatures = ArrayXd::LinSpaced(size, 1, 100);
  const ArrayXd centre = 2 * ArrayXd::LinSpaced(size, 1, 200).sin();
  const auto f = [&](const VectorXd& x, VectorXd& g) {
    g = curvatures * (x.array() - centre);
    return (g.array() * (x.array() - centre)).sum() / 2;
  };
  descent::MinimizeOptions<VectorXd> options;
  if (upper == 1) options.bounds = {lower, upper};
  const auto result = run_with({.l1 = l1}, f, VectorXd::Constant(size, start), options);
  const ArrayXd expected =
      (centre.sign() * (centre.abs() - (l1 / curvatures)).max(0)).max(lower).min(upper);
  CAPTURE(size, l1, start, lower, result);
  CHECK(result.converged());
  CHECK((result.x.array() - expected).abs().maxCoeff() < 1e-6);
  CHECK(((result.x.array() == 0) == (expected == 0)).all());
  CHECK(result.gradient_norm < 1e-4);
  VectorXd g = result.x;
  CHECK(result.value == f(result.x, g));
}

TEST_CASE("LBFGS with l1 finds scikit-learn's zeros") {
  const VectorXd start = GENERATE(0, 1, -30) * logistic::start();
  const auto result = run_with({.l1 = 0.04, .unpenalized = 1}, logistic::full_loss, start);
  CHECK(result.converged());
  logistic::check_against_scikit_learn(result.x, 1e-6);
}

TEST_CASE("LBFGS refuses a bad l1") {
  CHECK_REJECTED("l1 is -1", descent::LBFGS<VectorXd>({.l1 = -1}));
  CHECK_REJECTED("unpenalized is -1", descent::LBFGS<VectorXd>({.unpenalized = -1}));
  CHECK_REJECTED("unpenalized is 18, but x has size 17",
                 run_with({.l1 = 1, .unpenalized = 18}, logistic::full_loss, logistic::start()));
}

}  // namespace
}  // namespace solve
