// The classic experiments. The expected values were computed from the formulas with NumPy in
// double, and those of the saddle with PyTorch 2.10.
#include <array>
#include <cmath>
#include <cstddef>
#include <descent/descent.hpp>
#include <vector>

#include "functions.hpp"
#include "support/catch.hpp"

using Eigen::Vector2d;

namespace {

using Grid = std::array<std::array<double, 4>, 4>;

// The references have ten significant digits.
auto is_about(double expected) { return WithinRel(expected, 1e-9); }

std::vector<double> visit(auto optimizer, double (&f)(double, double&), double start, int steps) {
  descent::Trace<double> trace;
  descent::minimize(optimizer, f, start, {.max_iterations = steps, .gradient_tolerance = 0}, trace);
  std::vector<double> path;
  for (const auto& step : trace.points()) path.push_back(step.x);
  REQUIRE(std::ssize(path) == steps + 1);
  return path;
}

std::vector<double> on_parabola(const auto& optimizer, int steps) {
  return visit(optimizer, functions::parabola, -5.0, steps);
}

template <class V>
double value_at(auto& f, const V& x) {
  V g = x;
  return f(x, g);
}

void advance(auto& optimizer, auto& f, Vector2d& x) {
  Vector2d g;
  f(x, g);
  optimizer.step(x, g);
}

void check_wave(const auto& optimizer, std::array<double, 4> expected, double last_value) {
  const auto path = visit(optimizer, functions::wave, -4.0, 50);
  constexpr std::array<std::size_t, 4> steps{1, 2, 10, 50};
  for (std::size_t i = 0; i < steps.size(); ++i) {
    CAPTURE(steps[i]);
    CHECK_THAT(path[steps[i]], WithinAbs(expected[i], 1e-10));
  }
  CHECK_THAT(value_at(functions::wave, path.back()), WithinAbs(last_value, 5e-7));
}

constexpr auto x_itself = [](const auto& /*optimizer*/, const Vector2d& x) { return x; };
constexpr auto estimate = [](const auto& optimizer, const Vector2d& x) -> Vector2d {
  return optimizer.estimate(x);
};

auto steps_to_escape(auto optimizer, auto position) {
  Vector2d x(0.9, 1e-6);
  do {
    advance(optimizer, functions::saddle, x);
  } while (std::abs(position(optimizer, x).y()) <= 0.1 && optimizer.steps() < 1000);
  return optimizer.steps();
}

}  // namespace

TEST_CASE("a learning rate is too slow, about right, or zigzags") {
  const auto path = [](double rate) {
    return on_parabola(descent::GradientDescent<double>({.learning_rate = rate}), 5);
  };
  constexpr std::array expected{-5.0, -2.0, -0.8, -0.32, -0.128, -0.0512};
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK_THAT(path(0.3)[i], is_about(expected[i]));
  CHECK_THAT(path(0.1).back(), is_about(-1.6384));
  CHECK_THAT(path(0.9).back(), is_about(1.6384));
}

TEST_CASE("decayed descent ends where the formula says") {
  constexpr std::array rates{0.1, 0.3, 0.9, 0.99};
  constexpr std::array decays{0.0, 0.01, 0.5, 0.9};
  constexpr Grid expected{{{-0.536870912, -0.596354148, -2.121236316, -2.605055178},
                           {-0.000524288, -0.0009637590975, -0.2443992678, -0.5025243979},
                           {-0.536870912, -0.1930951591, -0.00061833216, 0.005360493165},
                           {-4.085364034, -1.642532175, -5.264536871e-05, -0.003058332112}}};
  const auto row = GENERATE(range(0U, 4U));
  const auto column = GENERATE(range(0U, 4U));
  CAPTURE(rates[row], decays[column]);
  const descent::DecayedGradientDescent<double> optimizer(
      {.learning_rate = rates[row], .decay = decays[column]});
  CHECK_THAT(on_parabola(optimizer, 10).back(), is_about(expected[row][column]));
}

TEST_CASE("decay 0.1 leaves a sixth of the rate after 50 steps") {
  descent::DecayedGradientDescent<double> optimizer({.learning_rate = 1.0, .decay = 0.1});
  double x = 0;
  while (optimizer.steps() < 50) optimizer.step(x, 0.0);
  CHECK_THAT(optimizer.learning_rate(), is_about(1.0 / 6));
  optimizer.step(x, 1.0);
  CHECK_THAT(x, is_about(-1.0 / 6));
}

TEST_CASE("momentum ends where the formula says") {
  constexpr std::array rates{0.01, 0.1, 0.6, 0.9};
  constexpr std::array momenta{0.0, 0.1, 0.5, 0.9};
  constexpr Grid expected{{{-4.429211904, -4.379147576, -4.057831864, -3.333331512},
                           {-1.31072, -1.09201, 0.25203, 3.54487},
                           {-0.00032, 0.00094, 0.48118, -0.59378},
                           {-1.31072, -0.15593, -0.38597, 4.48159}}};
  const auto row = GENERATE(range(0U, 4U));
  const auto column = GENERATE(range(0U, 4U));
  CAPTURE(rates[row], momenta[column]);
  const descent::Momentum<double> optimizer(
      {.learning_rate = rates[row], .momentum = momenta[column]});
  CHECK_THAT(on_parabola(optimizer, 6).back(), is_about(expected[row][column]));
}

TEST_CASE("Nesterov's estimates in the ravine are the textbook's iterates") {
  descent::Nesterov<Vector2d> nesterov({.learning_rate = 0.012, .momentum = 0.9});
  Vector2d x(150, 75);
  const auto check_at = [&](int step, double expected_x, double expected_y) {
    CAPTURE(step);
    while (nesterov.steps() < step) advance(nesterov, functions::ravine, x);
    CHECK_THAT(estimate(nesterov, x).x(), is_about(expected_x));
    CHECK_THAT(estimate(nesterov, x).y(), is_about(expected_y));
  };
  check_at(1, 146.4, -15);
  check_at(2, 139.72416, 19.2);
  check_at(3, 130.5067223, -9.996);
  check_at(50, 4.782186227, 2.459702139e-08);
  CHECK_THAT(value_at(functions::ravine, estimate(nesterov, x)), WithinAbs(22.8693, 5e-5));
}

TEST_CASE("momentum and plain descent stay far up the ravine") {
  const auto last_value = [](auto optimizer) {
    return descent::minimize(optimizer, functions::ravine, Vector2d(150, 75),
                             {.max_iterations = 50})
        .value;
  };
  CHECK_THAT(last_value(descent::Momentum<Vector2d>({.learning_rate = 0.012, .momentum = 0.9})),
             WithinAbs(1566.466, 5e-4));
  CHECK_THAT(last_value(descent::GradientDescent<Vector2d>({.learning_rate = 0.012})),
             WithinAbs(1982.277, 5e-4));
}

TEST_CASE("rules without momentum stop in the shallow minimum") {
  check_wave(descent::GradientDescent<double>({.learning_rate = 0.4}),
             {-3.6, -2.8700874065, -1.0957845599, -1.0954107472}, -0.714410);
  check_wave(
      descent::AdaGrad<double>({.learning_rate = 0.4, .epsilon = 1e-6, .average_squares = true}),
      {-3.6000004, -3.1039221020, -1.1338245370, -1.0954107472}, -0.714410);
  check_wave(
      descent::RMSProp<double>(
          {.learning_rate = 0.4, .rho = 0.9, .epsilon = 0, .start_from_first_gradient = true}),
      {-3.6, -2.9426565239, -1.0987329761, -1.0954107473}, -0.714410);
}

TEST_CASE("rules with momentum reach the deeper minimum") {
  check_wave(descent::Momentum<double>({.learning_rate = 0.4, .momentum = 0.9}),
             {-3.6, -2.5100874065, 2.9430424881, 4.1636056385}, -4.129280);
  check_wave(
      descent::Adam<double>({.learning_rate = 0.9, .beta1 = 0.99, .beta2 = 0.999, .epsilon = 1e-6}),
      {-3.1000009, -2.2632621921, 1.3921577189, 4.6783190603}, -4.029966);
}

TEST_CASE("descent from nearby finds each minimum of the wave") {
  const auto minimum_near = [](double start) {
    return descent::minimize(descent::GradientDescent<double>({.learning_rate = 0.2}),
                             functions::wave, start, {.gradient_tolerance = 1e-10})
        .x;
  };
  CHECK_THAT(minimum_near(-2), WithinAbs(-1.0954107, 5e-8));
  CHECK_THAT(minimum_near(3), WithinAbs(4.3616329, 5e-8));
}

TEST_CASE("each rule leaves the saddle after as many steps as in PyTorch") {
  CHECK(steps_to_escape(descent::GradientDescent<Vector2d>({.learning_rate = 0.01}), x_itself) ==
        582);
  CHECK(steps_to_escape(descent::Momentum<Vector2d>({.learning_rate = 0.01}), x_itself) == 117);
  CHECK(steps_to_escape(descent::Nesterov<Vector2d>({.learning_rate = 0.01}), x_itself) == 110);
  CHECK(steps_to_escape(descent::Nesterov<Vector2d>({.learning_rate = 0.01}), estimate) == 111);
  CHECK(steps_to_escape(descent::Adadelta<Vector2d>({.learning_rate = 1.0}), x_itself) == 18);
  CHECK(steps_to_escape(descent::Adam<Vector2d>({.learning_rate = 0.01}), x_itself) == 11);
  CHECK(steps_to_escape(descent::AdaGrad<Vector2d>({.learning_rate = 0.1}), x_itself) == 2);
  CHECK(steps_to_escape(descent::RMSProp<Vector2d>({.learning_rate = 0.01}), x_itself) == 2);
}
