// The verdicts of LBFGS on finite differences, on the small problems of the corpus.

#include <descent/derivatives/finite_difference.hpp>
#include <descent/lbfgs.hpp>
#include <limits>

#include "corpus/corpus.hpp"
#include "support/catch.hpp"

namespace corpus::differences_test {
namespace {

using Eigen::VectorXd;

TEST_CASE("On the corpus with finite differences, converged means a minimum") {
  // Differences cannot place a minimum as finely as an exact gradient: they get one digit less.
  constexpr double epsilon = 10 * std::numeric_limits<double>::epsilon();
  double runs = 0;
  double confirmed = 0;
  for (const Instance& instance : instances(GENERATE(Half::tuning, Half::reported))) {
    if (instance.start.size() > 10) continue;
    const auto view = [](const Numbers& v) { return VectorXd::Map(v.data(), std::ssize(v)); };
    descent::MinimizeOptions<VectorXd> options{.max_evaluations = 3000};
    if (!instance.lower.empty()) options.bounds = {view(instance.lower), view(instance.upper)};
    Numbers unused = instance.start;
    const auto f = descent::finite_difference(
        [&](const VectorXd& x) { return instance.evaluate(x.data(), unused.data()); });
    const auto result =
        descent::minimize(descent::LBFGS<VectorXd>(), f, view(instance.start), options);
    ++runs;
    if (!result.converged()) continue;
    ++confirmed;
    CAPTURE(instance.name, result);
    CHECK(instance.is_minimum(Numbers(result.x.begin(), result.x.end()), epsilon));
  }
  CHECK(confirmed >= 0.9 * runs);
}

}  // namespace
}  // namespace corpus::differences_test
