// The automatic rate against the default one. `corpus_tests "*automatic*" --success` shows the
// counts.

#include <descent/minimize.hpp>
#include <descent/optimizers.hpp>
#include <limits>

#include "corpus/corpus.hpp"
#include "support/catch.hpp"

namespace corpus::automatic_test {
namespace {

using Eigen::VectorXd;

struct Score {
  int solved = 0;
  int diverged = 0;  ///< ended above the start, or on NaN
  int falsely_converged = 0;
};

template <descent::Optimizer O>
Score score_of(const O& optimizer) {
  Score score;
  for (const Problem& problem : problems(Half::reported)) {
    const Instance instance(problem, Variant::plain);
    const auto view = [](const Numbers& v) { return VectorXd::Map(v.data(), std::ssize(v)); };
    descent::MinimizeOptions<VectorXd> options{.max_evaluations = 10'000};
    if (!instance.lower.empty()) options.bounds = {view(instance.lower), view(instance.upper)};
    const auto f = [&](const VectorXd& x, VectorXd& g) {
      return instance.evaluate(x.data(), g.data());
    };
    const auto result = descent::minimize(O(optimizer), f, view(instance.start), options);
    const bool minimum = instance.is_minimum(Numbers(result.x.begin(), result.x.end()),
                                             std::numeric_limits<double>::epsilon());
    Numbers gradient = instance.start;
    const bool rose = result.value > instance.evaluate(instance.start.data(), gradient.data());
    score.solved += minimum ? 1 : 0;
    score.diverged += rose || result.stop == descent::Stop::non_finite ? 1 : 0;
    score.falsely_converged += result.converged() && !minimum ? 1 : 0;
  }
  return score;
}

TEST_CASE("The automatic rate solves twice as many problems as the default, and never diverges") {
  const Score fixed = score_of(descent::GradientDescent<VectorXd>());
  CAPTURE(problems(Half::reported).size(), fixed.solved, fixed.diverged);
  const auto check = [&](const auto& optimizer) {
    const Score score = score_of(optimizer);
    CAPTURE(optimizer.name());
    CHECK(score.solved >= 2 * fixed.solved);
    CHECK(score.diverged == 0);
    CHECK(score.falsely_converged == 0);
  };
  check(descent::GradientDescent<VectorXd>({.learning_rate = descent::automatic}));
  check(descent::Nesterov<VectorXd>({.learning_rate = descent::automatic}));
}

}  // namespace
}  // namespace corpus::automatic_test
