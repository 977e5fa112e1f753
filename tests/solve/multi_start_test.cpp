#include <algorithm>
#include <cmath>
#include <descent/multi_start.hpp>
#include <descent/optimizers.hpp>
#include <numbers>
#include <stdexcept>
#include <vector>

#include "solve/problems.hpp"
#include "support/errors.hpp"

namespace solve {
namespace {

using Curve = std::function<double(double, double&)>;

/// x cos(pi x / 4), with minima at -1.0954107 and, deeper, at 4.3616329.
double wave(double x, double& slope) {
  const double angle = std::numbers::pi * x / 4;
  slope = std::cos(angle) - (angle * std::sin(angle));
  return x * std::cos(angle);
}

TEST_CASE("multi_start finds the deeper minimum, and ranks alike on any number of threads") {
  const auto starts = descent::starts_in_box(-4.5, 6.0, 24, 7);
  const auto search = [&](int threads) {
    // Its calls leak into its value, so any sharing between runs would show.
    const Curve f = [calls = 0](double x, double& slope) mutable {
      return wave(x, slope) - (1e-13 * ++calls);
    };
    return descent::multi_start(descent::LBFGS<double>(), f, starts,
                                {.each = {.bounds = {-4.5, 6}}, .threads = threads});
  };
  const auto alone = search(1);
  REQUIRE(alone.size() == starts.size());
  CHECK_THAT(alone.front().x, WithinAbs(4.3616329, 1e-6));
  CHECK_THAT(alone.back().x, WithinAbs(-1.0954107, 1e-6));

  const auto together = search(GENERATE(2, 5, 100));
  for (std::size_t i = 0; i < alone.size(); ++i) {
    CHECK(together[i].start_index == alone[i].start_index);
    CHECK(together[i].value == alone[i].value);
    CHECK(alone[i].start == starts.data()[alone[i].start_index]);
    if (i > 0) CHECK(alone[i - 1].value <= alone[i].value);
  }
}

TEST_CASE("multi_start resets any optimizer, and ranks failed runs last") {
  const Curve f = [](double x, double& slope) { return x > 50 ? support::nan() : wave(x, slope); };
  descent::Momentum<double> used({.learning_rate = 0.1});
  const auto fresh = descent::minimize(used, f, -2, {.max_iterations = 5});
  const auto results = descent::multi_start(used, f, {99, -2, 4}, {.each = {.max_iterations = 5}});
  CHECK(results[0].start == 4);
  CHECK(results[1].x == fresh.x);
  CHECK(results[2].stop == descent::Stop::non_finite);
}

TEST_CASE("multi_start passes on the exception of the earliest start") {
  const Curve f = [](double x, double& slope) {
    if (x > 50) throw std::runtime_error(x == 60 ? "earlier" : "later");
    return square(x, slope);
  };
  const descent::LBFGS<double> lbfgs;
  const int threads = GENERATE(1, 4);
  CHECK(support::error_from<std::runtime_error>([&] {
          descent::multi_start(lbfgs, f, {1, 60, 70, 80}, {.threads = threads});
        }) == "earlier");
  CHECK_REJECTED("threads is 0", descent::multi_start(lbfgs, f, {1}, {.threads = 0}));
  CHECK_REJECTED("starts is 0", descent::multi_start(lbfgs, f, {}));
}

TEST_CASE("starts_in_box puts one start in each part of each range") {
  const Eigen::Vector3d lower(0, -10, 4);
  const Eigen::Vector3d upper(10, 0, 4);
  const auto starts = descent::starts_in_box(lower, upper, 10, 1);
  Eigen::Matrix<int, 10, 2> counts = Eigen::Matrix<int, 10, 2>::Zero();
  int on_diagonal = 0;
  for (const Eigen::Vector3d& start : starts) {
    const Eigen::Vector3i part = (start - lower).cast<int>();
    ++counts(part[0], 0);
    ++counts(part[1], 1);
    on_diagonal += part[0] == part[1] ? 1 : 0;
    CHECK(start[2] == 4);
  }
  CHECK(counts.isOnes());
  CHECK(on_diagonal < 10);
  CHECK(starts == descent::starts_in_box(lower, upper, 10, 1));
  CHECK(starts != descent::starts_in_box(lower, upper, 10, 2));

  CHECK_REJECTED("must be finite", descent::starts_in_box(0.0, support::infinity(), 3));
  CHECK_REJECTED("at most upper", descent::starts_in_box(upper, lower, 3));
  CHECK_REJECTED("count is 0", descent::starts_in_box(lower, upper, 0));
}

}  // namespace
}  // namespace solve

TEST_CASE("multi_start keeps a rate that was set") {
  descent::GradientDescent<double> descent_rule;
  descent_rule.set_learning_rate(0.5);
  const auto square = [](double x, double& g) { return g = 2 * x, x * x; };
  CHECK(descent::multi_start(descent_rule, square, {3})[0].iterations == 1);
}
