// Jacobians by differences, in a fit.

#include <atomic>
#include <descent/derivatives.hpp>
#include <descent/least_squares.hpp>

#include "fitting/decay.hpp"

namespace differences_test {

using namespace fitting;
using Values = std::function<ArrayXd(const VectorXd&)>;

TEST_CASE("an estimate near 0 keeps its standard error by differences") {
  const ArrayXd t = ArrayXd::LinSpaced(5, 0, 4);
  const double intercept = GENERATE(0.0, 1e-13, -1e-9, 1e-5);
  const bool is_single = GENERATE(false, true);
  const Values line = [&](const VectorXd& p) -> ArrayXd {
    const ArrayXd model = p[0] + (p[1] * t);
    return (is_single ? model.cast<float>().cast<double>() : model) - (intercept + (3 * t));
  };
  const auto fit = descent::least_squares(descent::finite_difference(line), vector({1, 1}),
                                          {.absolute_sigma = true});
  CAPTURE(intercept, is_single, fit);
  CHECK(error(fit.standard_errors, {std::sqrt(0.6), std::sqrt(0.1)}) < 1e-2);
}

TEST_CASE("a parameter that is large for its scale is fitted at an inflection of every residual") {
  const ArrayXd t = ArrayXd::LinSpaced(5, -2, 2);
  const ArrayXd y = vector({0.1, -0.2, 0.2, -0.2, 0.1});
  const Values wave = [&](const VectorXd& p) -> ArrayXd { return (t * (p[0] - 1e6)).sin() - y; };
  const auto fit =
      descent::least_squares(descent::finite_difference(wave), vector({1e6 + GENERATE(0.0, 0.3)}),
                             {.absolute_sigma = true});
  CHECK(fit.converged());
  CHECK(std::abs(fit.x[0] - 1e6) < 1e-6);  // y is even in t, and the model is odd
  CHECK(error(fit.standard_errors, {1 / t.matrix().norm()}) < 1e-6);
}

TEST_CASE("the stairs of a model in float on a large baseline hide no parameter") {
  const ArrayXd t = ArrayXd::LinSpaced(50, 0, 6);
  for (int round = 0; round < 40; ++round) {
    const Eigen::ArrayXf y =
        (1e5 + (5 * (-0.7 * t).exp()) + (0.05 * (round + (40 * t)).sin())).cast<float>();
    const auto decay = [&](const Eigen::VectorXf& p) -> Eigen::ArrayXf {
      return p[0] + (p[1] * (-p[2] * t.cast<float>()).exp()) - y;
    };
    const auto fit =
        descent::least_squares(descent::finite_difference(decay), Eigen::VectorXf{{1e5F, 4, 1}});
    CAPTURE(round, fit);
    CHECK_FALSE(fit.undetermined.any());
    CHECK(std::abs(fit.x[2] - 0.7F) < 0.03F);
  }
}

TEST_CASE("a fit counts its calls, which threads change no more than its bits") {
  const Decay data;
  std::atomic<int> calls = 0;
  const Values decay = [&](const VectorXd& p) -> ArrayXd {
    return ++calls, (p[0] * (-p[1] * data.t).exp()) + p[2] - data.y;
  };
  const auto alone = descent::least_squares(descent::finite_difference(decay), decay_start);
  CHECK(alone.calls == calls.exchange(0));
  const auto together =
      descent::least_squares(descent::finite_difference(decay, {.threads = 3}), decay_start);
  CHECK(together.covariance == alone.covariance);
  CHECK(together.calls == alone.calls);
  CHECK(together.calls == calls);
  const auto by_hand = descent::least_squares(Residuals(data), decay_start);
  CHECK(by_hand.calls == by_hand.evaluations);
}

}  // namespace differences_test
