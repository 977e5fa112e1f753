#include <cmath>
#include <descent/solvers/lbfgs/line_search.hpp>
#include <functional>
#include <numbers>

#include "support/catch.hpp"
#include "support/numbers.hpp"

namespace line_search_test {
namespace {

struct Value {
  double value;
  double slope;
};
using Line = std::function<Value(double)>;

struct Outcome {
  bool accepted = false;
  double step = 0;
  int trials = 0;
};

template <class T = double>
Outcome search(const Line& line, int budget = 1000, double noise = 0) {
  const Value origin = line(0);
  descent::detail::LineSearch<T> searcher(static_cast<T>(origin.value),
                                          static_cast<T>(origin.slope), static_cast<T>(noise));
  Outcome outcome;
  outcome.accepted = searcher.run([&](descent::detail::Sample<T>& trial) {
    if (++outcome.trials > budget) return false;
    const Value there = line(trial.step);
    trial.value = static_cast<T>(there.value);
    trial.slope = static_cast<T>(there.slope);
    trial.predicted = static_cast<T>(-origin.slope * trial.step);
    return true;
  });
  outcome.step = searcher.latest().step;
  return outcome;
}

bool decreases_enough(const Line& line, double step) {
  return step > 0 && line(step).value <= line(0).value + (1e-4 * step * line(0).slope);
}

bool is_flat_enough(const Line& line, double step) {
  return std::abs(line(step).slope) <= 0.9 * std::abs(line(0).slope);
}

// The six functions of Moré and Thuente, "Line search algorithms with guaranteed sufficient
// decrease" (1994), section 5.

Value rational(double a) {
  const double below = (a * a) + 2;
  return {-a / below, ((a * a) - 2) / (below * below)};
}

Value quintic(double a) {
  const double t = a + 0.004;
  return {std::pow(t, 4) * (t - 2), std::pow(t, 3) * ((5 * t) - 8)};
}

Value wavy(double a) {
  constexpr double beta = 0.01;
  constexpr double frequency = 39 * std::numbers::pi / 2;
  const double t = a - 1;
  const Value base = std::abs(t) >= beta ? Value{std::abs(t), std::copysign(1.0, t)}
                                         : Value{(t * t / (2 * beta)) + (beta / 2), t / beta};
  return {base.value + ((1 - beta) / frequency * std::sin(frequency * a)),
          base.slope + ((1 - beta) * std::cos(frequency * a))};
}

Line convex(double beta1, double beta2) {
  return [=](double a) {
    const double gamma1 = std::hypot(1, beta1) - beta1;
    const double gamma2 = std::hypot(1, beta2) - beta2;
    const double right = std::hypot(1 - a, beta2);
    const double left = std::hypot(a, beta1);
    return Value{(gamma1 * right) + (gamma2 * left),
                 (gamma1 * (a - 1) / right) + (gamma2 * a / left)};
  };
}

/// The first trial is at `first`, and values are in units of 1 / `height`.
Line scaled(const Line& line, double first, double height = 1) {
  return [=](double step) {
    const Value at = line(first * step);
    return Value{height * at.value, height * first * at.slope};
  };
}

Value parabola(double a) { return {(a - 1) * (a - 1), 2 * (a - 1)}; }

TEST_CASE("The line search meets the strong Wolfe conditions on More and Thuente's functions") {
  int function = 0;
  for (const Line& unscaled : {Line(rational), Line(quintic), Line(wavy), convex(0.001, 0.001),
                               convex(0.01, 0.001), convex(0.001, 0.01)}) {
    ++function;
    for (const double first : {1e-3, 1e-1, 1e1, 1e3}) {
      for (const double height : {1e-12, 1.0, 1e12}) {
        const Line line = scaled(unscaled, first, height);
        const Outcome outcome = search(line);
        CAPTURE(function, first, height, outcome.step * first, outcome.trials);
        CHECK(outcome.accepted);
        CHECK(decreases_enough(line, outcome.step));
        CHECK(is_flat_enough(line, outcome.step));
      }
    }
  }
}

TEMPLATE_TEST_CASE("The line search finds the scale of a parabola", "", float, double) {
  for (const double first : {1e-6, 1e-2, 1.0, 1e2, 1e6}) {
    for (const double height : {1e-24, 1.0, 1e24}) {
      const Line line = scaled(parabola, first, height);
      const Outcome outcome = search<TestType>(line);
      CAPTURE(first, height, outcome.step, outcome.trials);
      CHECK(outcome.accepted);
      CHECK(decreases_enough(line, outcome.step));
      CHECK(is_flat_enough(line, outcome.step));
    }
  }
}

TEST_CASE("The line search takes a good first step at once") {
  const Outcome outcome = search(scaled(parabola, 0.8));
  CHECK(outcome.accepted);
  CHECK(outcome.step == 1);
  CHECK(outcome.trials == 1);
}

TEST_CASE("The line search stays short of where the objective is not finite") {
  for (const Value beyond : {Value{support::nan(), support::nan()}, Value{-1, support::nan()},
                             Value{support::infinity(), 1}, Value{-support::infinity(), 0}}) {
    for (const double edge : {1e-9, 0.05, 0.5, 3.0}) {
      const Line line = scaled([=](double a) { return a > edge ? beyond : parabola(a); }, 10);
      const Outcome outcome = search(line);
      CAPTURE(beyond.value, beyond.slope, edge);
      CHECK(outcome.accepted);
      CHECK(10 * outcome.step <= edge);
      CHECK(decreases_enough(line, outcome.step));
      // The slope has fallen enough from 0.1 on.
      if (edge > 0.1) CHECK(is_flat_enough(line, outcome.step));
    }
  }
}

TEST_CASE("The line search accepts nothing where nothing is lower, within its 50 trials") {
  const Line uphill = [](double a) { return parabola(a + 2); };
  const Line wrong_slope = [](double a) { return Value{a, -1}; };
  const Line level = [](double /*a*/) { return Value{1, -1}; };
  const Line undefined = [](double a) { return Value{a > 0 ? support::nan() : 0, -1}; };
  for (const Line& line : {uphill, wrong_slope, level, undefined}) {
    const Outcome outcome = search(line);
    CHECK_FALSE(outcome.accepted);
    CHECK(outcome.trials <= 50);
  }
}

TEST_CASE("The line search settles for a decrease where no slope is flat enough") {
  const Line endless = [](double a) { return Value{-a, -1}; };
  const Line kink = [](double a) { return Value{std::abs(a - 0.3), a < 0.3 ? -1.0 : 1.0}; };
  for (const Line& line : {endless, kink}) {
    const Outcome outcome = search(line);
    CHECK(outcome.accepted);
    CHECK(decreases_enough(line, outcome.step));
    CHECK(outcome.trials <= 51);  // one more goes back to the best step
  }
  CHECK(search(kink).trials <= 10);
}

TEST_CASE("The line search goes by slopes where values are lost in noise") {
  const Line line = [](double a) { return Value{1, 1e-20 * (a - 0.25)}; };
  const Outcome outcome = search(line, 1000, 1e-15);
  CHECK(outcome.accepted);
  CHECK(is_flat_enough(line, outcome.step));
}

TEST_CASE("The line search fails as soon as its sampler runs out") {
  const Line line = scaled(parabola, 1e-6);
  const int needed = search(line).trials;
  REQUIRE(needed > 1);
  for (int budget = 0; budget < needed; ++budget) {
    const Outcome outcome = search(line, budget);
    CHECK_FALSE(outcome.accepted);
    CHECK(outcome.trials == budget + 1);
  }
}

}  // namespace
}  // namespace line_search_test
