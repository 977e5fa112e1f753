#include <chrono>
#include <cmath>
#include <descent/descent.hpp>
#include <functional>
#include <limits>

#include "internals/models.hpp"
#include "support/catch.hpp"

namespace interruption_test {
namespace {

using descent::Control;
using descent::Stop;
using Eigen::VectorXd;
using Result = descent::Result<VectorXd>;

/// A TimeLimit whose clock is the number of calls.
struct CallLimit {
  [[nodiscard]] Stop stop_reason() const { return reason; }
  [[nodiscard]] Control on_evaluation() const {
    return calls >= limit ? Control::stop : Control::proceed;
  }
  Control operator()(const descent::Iterate<VectorXd>& /*at*/) {
    calls_at_last_iterate = calls;
    return on_evaluation();
  }

  int limit = std::numeric_limits<int>::max();
  Stop reason = Stop::callback;
  int calls = 0;
  int calls_at_last_iterate = 0;
};

using Run = std::function<Result(CallLimit&)>;

/// Ends the run after each of its calls in turn, which reaches every line search and every test.
void interrupt_everywhere(const Run& run, const std::function<double(const VectorXd&)>& value_at) {
  CallLimit unlimited;
  REQUIRE(run(unlimited).converged());
  int inside_an_iteration = 0;
  for (int limit = 1; limit < unlimited.calls; ++limit) {
    for (const Stop reason : {Stop::callback, Stop::time_limit}) {
      CallLimit callback{limit, reason};
      const Result result = run(callback);
      CAPTURE(limit, unlimited.calls, reason, result.stop);
      CHECK(callback.calls <= limit + 1);
      CHECK(result.evaluations == callback.calls);
      // The last call of a robust fit is for its covariance, and comes after the verdict.
      CHECK((result.stop == reason || (result.converged() && limit + 1 == unlimited.calls)));
      CHECK_THAT(result.value, WithinRel(value_at(result.x), 1e-14));
      inside_an_iteration += callback.calls > callback.calls_at_last_iterate ? 1 : 0;
    }
  }
  CHECK(inside_an_iteration > 0);
}

double rosenbrock(const VectorXd& x, VectorXd& g) {
  const double across = x[1] - (x[0] * x[0]);
  g[0] = (-400 * across * x[0]) + (2 * (x[0] - 1));
  g[1] = 200 * across;
  return (100 * across * across) + ((x[0] - 1) * (x[0] - 1)) + 1;
}

double rosenbrock_at(const VectorXd& x) {
  VectorXd g = x;
  return rosenbrock(x, g);
}

models::Objective<double> counted_rosenbrock(int& calls) {
  return [&calls](const VectorXd& x, VectorXd& g) {
    ++calls;
    return rosenbrock(x, g);
  };
}

TEST_CASE("A callback ends LBFGS inside a line search or the stopping test") {
  for (const double upper : {0.5, 10.0}) {
    CAPTURE(upper);
    interrupt_everywhere(
        [&](CallLimit& limit) {
          return descent::minimize(descent::LBFGS<VectorXd>(), counted_rosenbrock(limit.calls),
                                   models::start<VectorXd>(2), {.bounds = {-10, upper}}, limit);
        },
        rosenbrock_at);
  }
}

TEST_CASE("A callback ends a rule inside its stopping test") {
  const auto bowl_at = [](const VectorXd& x) {
    VectorXd g = x;
    return models::bowl(x.data(), g.data(), x.size());
  };
  interrupt_everywhere(
      [](CallLimit& limit) {
        const models::Objective<double> counted = [&](const VectorXd& x, VectorXd& g) {
          ++limit.calls;
          return models::bowl(x.data(), g.data(), x.size());
        };
        return descent::minimize(descent::GradientDescent<VectorXd>({.learning_rate = 0.2}),
                                 counted, VectorXd(VectorXd::Constant(3, 0.5)), {}, limit);
      },
      bowl_at);
}

TEST_CASE("A callback ends a fit between any two evaluations") {
  const models::Residuals<double> valley =
      models::dynamic_residuals<double>(models::Fit::valley, 7);
  for (const double scale : {0.0, 0.05}) {
    CAPTURE(scale);
    const auto loss = scale > 0 ? descent::loss::huber(scale) : descent::loss::squared();
    interrupt_everywhere(
        [&](CallLimit& limit) -> Result {
          const models::Residuals<double> counted = [&](auto& x, auto& r, auto& jacobian) {
            ++limit.calls;
            valley(x, r, jacobian);
          };
          return descent::least_squares(counted, models::start<VectorXd>(3), {.loss = loss}, limit);
        },
        [&](const VectorXd& x) {
          VectorXd r;
          Eigen::MatrixXd jacobian;
          valley(x, r, jacobian);
          double sum = 0;
          for (const double residual : r) {
            const double size = std::abs(residual);
            sum += scale > 0 && size > scale ? scale * ((2 * size) - scale) : size * size;
          }
          return sum;
        });
  }
}

TEST_CASE("A callback ends a constrained run between any two evaluations") {
  const models::Objective<double> square = [](const VectorXd& x, VectorXd& g) {
    g[0] = 2 * x[0];
    g[1] = 2 * x[1];
    return (x[0] * x[0]) + (x[1] * x[1]);
  };
  interrupt_everywhere(
      [&](CallLimit& limit) -> Result {
        return descent::minimize(descent::LBFGS<VectorXd>(),
                                 descent::subject_to(counted_rosenbrock(limit.calls),
                                                     descent::constraint::at_most(square, 1)),
                                 models::start<VectorXd>(2), {}, limit);
      },
      rosenbrock_at);
}

TEST_CASE("With no time at all, a run returns its start") {
  int calls = 0;
  const auto start = models::start<VectorXd>(2);
  const Result result = descent::minimize(descent::LBFGS<VectorXd>(), counted_rosenbrock(calls),
                                          start, {}, descent::TimeLimit(std::chrono::seconds(0)));
  CHECK(result.stop == Stop::time_limit);
  CHECK(calls == 1);
  CHECK((result.x[0] == start[0] && result.x[1] == start[1]));
  CHECK_THAT(result.value, WithinRel(rosenbrock_at(start), 1e-14));
}

}  // namespace
}  // namespace interruption_test
