// LBFGS at its defaults on the whole corpus: its verdicts, and what they cost.

#include <algorithm>
#include <cmath>
#include <descent/lbfgs.hpp>
#include <limits>

#include "corpus/corpus.hpp"
#include "support/catch.hpp"

namespace corpus::lbfgs_test {
namespace {

using Eigen::VectorXd;

TEST_CASE("On the corpus, converged means a minimum, and a minimum is called converged") {
  const Half half = GENERATE(Half::tuning, Half::reported);
  double runs = 0;
  double minima = 0;
  double confirmed = 0;
  double log_evaluations = 0;
  for (const Instance& instance : instances(half)) {
    const auto view = [](const Numbers& v) { return VectorXd::Map(v.data(), std::ssize(v)); };
    descent::MinimizeOptions<VectorXd> options;
    if (!instance.lower.empty()) options.bounds = {view(instance.lower), view(instance.upper)};
    const auto f = [&](const VectorXd& x, VectorXd& g) {
      return instance.evaluate(x.data(), g.data());
    };
    const auto result =
        descent::minimize(descent::LBFGS<VectorXd>(), f, view(instance.start), options);
    const bool minimum = instance.is_minimum(Numbers(result.x.begin(), result.x.end()),
                                             std::numeric_limits<double>::epsilon());
    CAPTURE(instance.name, result);
    CHECK((minimum || !result.converged()));
    ++runs;
    minima += minimum ? 1 : 0;
    confirmed += minimum && result.converged() ? 1 : 0;
    log_evaluations += std::log(static_cast<double>(result.evaluations));
  }
  CHECK(minima >= 0.97 * runs);
  CHECK(confirmed >= 0.97 * minima);
  // A run is deterministic, but its path depends on the last bit of the system's exp and sin.
  CHECK(std::exp(log_evaluations / runs) <= (half == Half::tuning ? 56 : 61));
}

TEST_CASE("A slow fall far from the minimum is no plateau") {
  struct Fit {
    const char* name;
    Numbers start;  // the far one of NIST's MGH09 and MGH17
    double certified;
  };
  const Fit fit = GENERATE(Fit{"Kowalik-Osborne (4) plain", {25, 39, 41.5, 39}, 3.0750560385e-4},
                           Fit{"Osborne 1 (5) plain", {50, 150, -100, 1, 2}, 5.4648946975e-5});
  const std::vector<Instance> all = instances(Half::tuning);
  const auto instance = std::ranges::find(all, fit.name, &Instance::name);
  REQUIRE(instance != all.end());
  const auto f = [&](const VectorXd& x, VectorXd& g) {
    return instance->evaluate(x.data(), g.data());
  };
  const auto result = descent::minimize(descent::LBFGS<VectorXd>(), f,
                                        VectorXd::Map(fit.start.data(), std::ssize(fit.start)));
  CAPTURE(fit.name, result);
  CHECK(result.converged());
  CHECK(std::abs((result.value / fit.certified) - 1) < 1e-8);
}

}  // namespace
}  // namespace corpus::lbfgs_test
