// Points that look like a minimum to a test on relative distance, or to a model that is wrong.

#include <cmath>
#include <limits>

#include "solve/problems.hpp"
#include "support/catch.hpp"

namespace solve {
namespace {

using descent::Stop;
using Eigen::VectorXd;

TEMPLATE_TEST_CASE("A large offset in x does not loosen the test", "", float, double) {
  using T = TestType;
  const double share = GENERATE(1e-3, 0.1, 1.0);
  const auto origin = static_cast<T>(share * (std::same_as<T, float> ? 1e4 : 1.7e9));
  const double ulp = origin * std::numeric_limits<T>::epsilon();
  const T away = GENERATE(T{1}, T{50});
  CAPTURE(origin, away);

  const auto bowl = run<T>(moved(sum_of<T>(square), 10 * origin), point<T>({(10 * origin) + away}));
  CHECK(bowl.converged());
  CHECK(distance(bowl.x, 10 * origin) <= 10 * ulp);

  const auto valley = run<T>(moved<T>(rosenbrock, origin), point<T>({origin - 1.2, origin + away}));
  CHECK(valley.converged());
  CHECK(distance(valley.x, origin + 1) <= 50 * ulp);
}

TEMPLATE_TEST_CASE("A valley that x is too coarse to follow stalls", "", float, double) {
  using T = TestType;
  const auto origin = static_cast<T>(std::same_as<T, float> ? 1e6 : 1e15);
  const auto result = run<T>(moved<T>(rosenbrock, origin), point<T>({origin - 1.2, origin + 1}));
  CAPTURE(result);
  CHECK((result.stop == Stop::stalled || result.value == 0));
}

TEST_CASE("A narrow valley at an ordinary x is followed to its end") {
  const double unit = GENERATE(1e-7, 1e-9, 1e-11);
  const auto result = run(moved<double>(rosenbrock, 1, unit), point({1 - (1.2 * unit), 1 + unit}));
  CAPTURE(unit);
  CHECK(result.converged());
  CHECK(result.value < 1e-4);
}

TEMPLATE_TEST_CASE("A wrong gradient at a large x is not convergence", "", float, double) {
  using T = TestType;
  const T origin = std::same_as<T, float> ? 1e3F : 1e9F;
  const auto flipped = [](T x, T& slope) { return slope = -2 * x, x * x; };
  const auto shifted = [](T x, T& slope) { return slope = 2 * (x - 1), x * x; };
  for (const Function<T>& f : {sum_of<T>(flipped), sum_of<T>(shifted)}) {
    CHECK(run<T>(moved(f, origin), point<T>({origin + 0.5})).stop == Stop::line_search);
  }
}

TEMPLATE_TEST_CASE("A variable beside a far stiffer one is solved too", "", float, double) {
  using T = TestType;
  const auto unit = static_cast<T>(GENERATE(1e-5, 1e-9, 1e-14));
  const auto result = run<T>(
      [=](const Vector<T>& x, Vector<T>& g) {
        const T value = square(x[0] - 1, g[0]) + square((x[1] / unit) - 1, g[1]);
        g[1] /= unit;
        return value;
      },
      point<T>({0, 0}));
  CAPTURE(unit);
  CHECK(result.converged());
  CHECK_THAT(result.x[0], WithinAbs(1, 1e-3));
  CHECK_THAT(result.x[1] / unit, WithinAbs(1, 1e-3));
}

TEMPLATE_TEST_CASE("One weak variable among many is solved too", "", float, double) {
  using T = TestType;
  const auto weight = static_cast<T>(GENERATE(1e-8, 1e-12, 1e-20));
  descent::MinimizeOptions<Vector<T>> options;
  if (GENERATE(false, true)) options.bounds = {0.5, 200};
  const auto result = run<T>(
      [=](const Vector<T>& x, Vector<T>& g) {
        T value = 0;
        for (Eigen::Index i = 0; i < x.size(); ++i) {
          const T stiffness = i == 0 ? weight : static_cast<T>(i);
          value += stiffness * square(x[i] - (i == 0 ? 100 : 1 + (static_cast<T>(i) / 7)), g[i]);
          g[i] *= stiffness;
        }
        return value;
      },
      Vector<T>::Ones(50), options);
  CAPTURE(weight);
  CHECK(result.converged());
  CHECK_THAT(result.x[0], WithinAbs(100, 1e-2));
}

TEMPLATE_TEST_CASE("A line over timestamps gets its slope", "", float, double) {
  using T = TestType;
  const auto result = run<T>(
      [](const Vector<T>& x, Vector<T>& g) {
        T value = 0;
        for (int hour = 0; hour <= 20; ++hour) {
          const auto time = static_cast<T>(1.7e9 + (3600 * hour));
          const T error = x[0] + (x[1] * time) - static_cast<T>(5 + (0.3 * hour));
          value += error * error;
          g += 2 * error * point<T>({1, time});
        }
        return value;
      },
      Vector<T>::Constant(2, GENERATE(T{0}, T{1})));
  CHECK(result.converged());
  CHECK_THAT(3600.0 * result.x[1], WithinRel(0.3, 1e-2));
}

/// The squared errors of a exp(-k t) + c against data with a = 3 scale, k = 0.7 and c = scale / 2.
template <class T = double>
Function<T> decay_fit(double scale) {
  return [=](const Vector<T>& x, Vector<T>& g) {
    T value = 0;
    for (int i = 0; i < 50; ++i) {
      const auto t = static_cast<T>(0.2 * i);
      const T decay = std::exp(-x[1] * t);
      const T error =
          (x[0] * decay) + x[2] - static_cast<T>(scale * ((3 * std::exp(-0.7 * t)) + 0.5));
      value += error * error;
      g += 2 * error * Eigen::Vector3<T>(decay, -t * x[0] * decay, 1);
    }
    return value;
  };
}

TEMPLATE_TEST_CASE("Noise in the gradient passes for neither curvature nor a level valley", "",
                   float, double) {
  using T = TestType;
  // With a = -c = 1 / k far above the data, the model is a line, and its terms cancel. That valley
  // falls all the way to the only minimum, where f is 0.
  descent::MinimizeOptions<Vector<T>> options;
  options.max_evaluations = 600;
  for (int k = 0; k < 300; ++k) {
    const double a = (std::same_as<T, float> ? 1e3 : 3e6) * (1 + (0.05 * k));
    const auto result = run<T>(decay_fit<T>(1), point<T>({a, 0.2 / a, 2 - a}), options);
    CAPTURE(a, result);
    CHECK((!result.converged() || result.value < 1e-4));
  }
}

TEMPLATE_TEST_CASE("A level valley that bends is a minimum in spite of that noise", "", float,
                   double) {
  using T = TestType;
  // Only the product of the first two variables counts.
  const auto f = [](const Vector<T>& x, Vector<T>& g) {
    Vector<T> inner = Vector<T>::Zero(3);
    const auto value = decay_fit<T>(1)(point<T>({x[0] * x[1], x[2], 0.5}), inner);
    g << inner[0] * x[1], inner[0] * x[0], inner[1];
    return value;
  };
  const auto result = run<T>(f, point<T>({GENERATE(0.5, 1.0, 4.0), 2, 1}));
  CHECK(result.converged());
  CHECK_THAT(result.x[0] * result.x[1], WithinAbs(3, 1e-3));
}

TEST_CASE("A valley to infinity is no minimum if it lies across the axes") {
  const int size = GENERATE(6, 12);
  const double offset = GENERATE(5.0, 600.0);
  // In z, which is x reflected, f falls along the first axis without end.
  const VectorXd normal = VectorXd::LinSpaced(size, 1, 2).normalized();
  const auto reflected = [&](const VectorXd& v) -> VectorXd {
    return v - (2 * normal.dot(v) * normal);
  };
  const auto f = [&](const VectorXd& x, VectorXd& g) {
    const VectorXd z = reflected(x);
    const double hump = 1 / (1 + (z[0] * z[0]));
    g = 2 * z;
    g[0] *= -hump * hump;
    g = reflected(g);
    return offset + hump + z.tail(size - 1).squaredNorm();
  };
  CHECK_FALSE(run(f, VectorXd::LinSpaced(size, GENERATE(-2, 3), 1)).converged());
}

TEST_CASE("The slope across a valley that bends is no curvature along it") {
  // (u v - 1)² + u² tends to 0 as v grows.
  const auto f = [](const VectorXd& x, VectorXd& g) {
    const double u = ((3 * x[0]) + (4 * x[1])) / 5;
    const double v = ((4 * x[0]) - (3 * x[1])) / 5;
    const double wall = (u * v) - 1;
    const double by_u = (2 * wall * v) + (2 * u);
    const double by_v = 2 * wall * u;
    g << ((3 * by_u) + (4 * by_v)) / 5, ((4 * by_u) - (3 * by_v)) / 5;
    return (wall * wall) + (u * u);
  };
  CHECK_FALSE(run(f, point({GENERATE(2.0, 5.0), 1})).converged());
}

TEST_CASE("An LBFGS that is reused for another fit starts afresh") {
  descent::LBFGS<VectorXd> lbfgs;
  const VectorXd end = run(lbfgs, decay_fit(1), VectorXd::Ones(3)).x;
  const VectorXd start = GENERATE(false, true) ? end : VectorXd::Ones(3);
  const auto result = run(lbfgs, decay_fit(1e-3), start);
  CHECK(result.x == run(decay_fit(1e-3), start).x);
  CHECK(result.converged());
  CHECK_THAT(result.x[1], WithinAbs(0.7, 1e-6));
}

}  // namespace
}  // namespace solve
