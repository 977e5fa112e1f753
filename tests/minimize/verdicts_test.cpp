// What a first-order rule says of the point where it ends, and of the way there.

#include <cmath>
#include <descent/minimize.hpp>
#include <descent/optimizers.hpp>
#include <descent/schedules.hpp>
#include <sstream>

#include "minimize/objectives.hpp"
#include "support/catch.hpp"
#include "support/numbers.hpp"

namespace verdicts_test {
namespace {

using descent::Diagnosis;
using descent::minimize;
using descent::Stop;
using Eigen::VectorXd;
using objectives::descent_at;
using objectives::Function;

/// The sum of `term(x, slope)` over the variables.
Function sum_of(const std::function<double(double, double&)>& term) {
  return [term](const VectorXd& x, VectorXd& g) {
    double value = 0;
    for (Eigen::Index i = 0; i < x.size(); ++i) value += term(x[i], g[i]);
    return value;
  };
}

const Function bowl =
    sum_of([](double x, double& slope) { return slope = 2 * (x - 3), (x - 3) * (x - 3); });
const Function flipped = sum_of([](double x, double& slope) { return slope = -2 * x, x * x; });

void check_says(const descent::Result<VectorXd>& result, Diagnosis diagnosis, const char* words) {
  std::ostringstream text;
  text << result;
  CHECK(result.diagnosis == diagnosis);
  CHECK_THAT(text.str(), ContainsSubstring(words));
}

TEST_CASE("a rule that ends at a saddle says so, unless the tolerance is the caller's") {
  const Function wells = sum_of([](double x, double& slope) {
    return slope = 4 * x * ((x * x) - 1), std::pow((x * x) - 1, 2);
  });
  VectorXd start = VectorXd::Constant(GENERATE(2, 300), 2);
  start[1] = 0;
  CHECK(minimize(descent_at(0.02), wells, start).stop == Stop::saddle);
  CHECK(minimize(descent_at(0.02), wells, start, {.gradient_tolerance = 1e-8}).converged());
  start[1] = 0.1;
  CHECK(minimize(descent_at(0.02), wells, start).converged());
}

TEST_CASE("a rule that is thrown out of a well ends on a plateau") {
  const Function well = sum_of([](double x, double& slope) {
    const double value = -100 * std::exp(-100 * x * x);
    return slope = -200 * x * value, value;
  });
  const auto result = minimize(descent_at(0.01), well, VectorXd{{0.05}});
  CHECK(result.stop == Stop::plateau);
  check_says(result, Diagnosis::above_start, "lower the learning rate");
}

TEST_CASE("a rule that starts at a minimum, or next to it, has converged") {
  const Function cubic =
      sum_of([](double x, double& slope) { return slope = (x * x) - 2, x * ((x * x / 3) - 2); });
  CHECK(minimize(descent_at(0.01), cubic, VectorXd{{std::numbers::sqrt2}}).converged());
  CHECK(minimize(descent_at(descent::schedule::warmup(100, 0.01)), bowl, VectorXd{{3 + 1e-10}})
            .converged());
}

TEST_CASE("a small gradient far from the minimum is not convergence") {
  const Function weak = [](const VectorXd& x, VectorXd& g) {
    g << 2 * x[0], 2e-10 * x[1];
    return g.dot(x) / 2;
  };
  CHECK_FALSE(minimize(descent_at(0.1), weak, VectorXd{{1, 1}}).converged());
}

TEST_CASE("a rule converges with an unused variable, and against an infinite slope") {
  const Function first_only = [](const VectorXd& x, VectorXd& g) {
    return g[0] = 2 * x[0], x[0] * x[0];
  };
  CHECK(minimize(descent_at(0.1), first_only, VectorXd{{1, 5}}).converged());
  const Function root = sum_of(
      [](double x, double& slope) { return slope = 1 + (0.5 / std::sqrt(x)), x + std::sqrt(x); });
  const auto result = minimize(descent_at(0.1), root, VectorXd{{2}}, {.bounds = {0, 4}});
  CHECK((result.converged() && result.x[0] == 0));
}

TEST_CASE("the stopping test keeps to the limit on evaluations") {
  const auto needed = minimize(descent_at(0.25), bowl, VectorXd::Zero(3)).evaluations;
  for (std::int64_t limit = needed - 8; limit <= needed; ++limit) {
    const auto result =
        minimize(descent_at(0.25), bowl, VectorXd::Zero(3), {.max_evaluations = limit});
    CHECK(result.evaluations == limit);
    CHECK(result.stop == (limit < needed ? Stop::max_evaluations : Stop::converged));
  }
}

TEST_CASE("the result says what went wrong with the rate, and which way to change it") {
  const VectorXd start{{10, -1}};
  check_says(minimize(descent_at(1.01), bowl, start), Diagnosis::diverging, "diverging: lower");
  check_says(minimize(descent_at(5), bowl, start), Diagnosis::diverging, "diverging: lower");
  check_says(minimize(descent::AdaGrad<VectorXd>(), bowl, start), Diagnosis::crawling,
             "crawling: raise");
  const Function ravine = [](const VectorXd& x, VectorXd& g) {
    g << (101 * x[0]) + (99 * x[1]), (99 * x[0]) + (101 * x[1]);
    return g.dot(x) / 2;
  };
  check_says(minimize(descent::RMSProp<VectorXd>(), ravine, start), Diagnosis::oscillating,
             "oscillating: lower");
  check_says(minimize(descent_at(0.05), bowl, start, {.max_iterations = 100}),
             Diagnosis::converging, "raise the limit");
  for (const double rate : {0.1, 0.01}) {
    for (const double decay : {0.01, 0.1, 1.0}) {
      descent::AdamW<VectorXd> adamw({.learning_rate = rate}, {.decoupled_decay = decay});
      CAPTURE(rate, decay);
      check_says(minimize(adamw, bowl, start), Diagnosis::held_by_decay, "decoupled_decay");
    }
  }
}

TEST_CASE("the result says if a penalty outweighs the clipped gradient") {
  const Function far_bowl = [](const VectorXd& x, VectorXd& g) {
    g = x.array() - 3;
    return g.squaredNorm() / 2;
  };
  for (const double l1 : {0.0, 0.2}) {
    descent::GradientDescent<VectorXd> clipped({.learning_rate = 0.1},
                                               {.l2 = 0.1, .clip_norm = 1, .l1 = l1});
    check_says(minimize(clipped, far_bowl, VectorXd::Zero(100)), Diagnosis::held_by_decay,
               "clipping");
  }
}

TEST_CASE("the result blames the objective where that is at fault") {
  const VectorXd start{{1, -2}};
  for (const double rate : {1e-4, 0.01, 0.5}) {
    check_says(minimize(descent_at(rate), flipped, start), Diagnosis::wrong_gradient,
               "check_gradient");
  }
  const auto cornered = minimize(descent_at(0.1), flipped, start, {.bounds = {-5, 5}});
  const Function unwritten = [](const VectorXd& x, VectorXd&) { return x.squaredNorm(); };
  for (const auto& result : {cornered, minimize(descent_at(0.1), unwritten, start)}) {
    CHECK(result.stop == Stop::stalled);
    check_says(result, Diagnosis::wrong_gradient, "by reference");
  }

  support::Random random;
  const Function sampled = sum_of([&](double x, double& slope) {
    const double error = x - random.between(-1, 1);
    return slope = 2 * error, error * error;
  });
  check_says(minimize(descent_at(0.1), sampled, start), Diagnosis::noisy, "larger batches");
  const Function cap = sum_of([](double x, double& slope) { return slope = -2 * x, -x * x; });
  check_says(minimize(descent_at(0.1), cap, start), Diagnosis::unbounded, "no minimum");
}

}  // namespace

}  // namespace verdicts_test
