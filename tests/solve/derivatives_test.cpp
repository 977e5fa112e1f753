#include <cmath>
#include <descent/derivatives.hpp>
#include <sstream>

#include "solve/problems.hpp"
#include "support/errors.hpp"

namespace solve {
namespace {

using Eigen::VectorXd;

/// The derivative that `finite_difference` gives for a function of one variable.
template <class T>
double slope_of(const std::function<T(T)>& f, T x) {
  T slope = 0;
  descent::finite_difference(f)(x, slope);
  return slope;
}

TEMPLATE_TEST_CASE("Finite differences suit the scale of a variable", "", float, double) {
  using T = TestType;
  const double accuracy = std::same_as<T, float> ? 2e-3 : 1e-7;
  const auto unit = static_cast<T>(GENERATE(1e-8, 1e-4, 1.0, 1e8));
  CAPTURE(unit);
  CHECK_THAT(slope_of<T>([=](T x) { return std::sin(x / unit); }, unit),
             WithinRel(std::cos(1.0) / unit, accuracy));
  CHECK_THAT(
      slope_of<T>([](T x) { return x > 0 ? std::log(x) : static_cast<T>(support::nan()); }, unit),
      WithinRel(1.0 / unit, accuracy));
}

TEMPLATE_TEST_CASE("Differences resolve a peak that is narrow for its place", "", float, double) {
  using T = TestType;
  constexpr bool single = std::same_as<T, float>;
  const auto centre = static_cast<T>(GENERATE(0.01, 0.1, 1.0) * (single ? 1550 : 1.7e9));
  const auto width = static_cast<T>(single ? 0.1 : 4);
  const T base = GENERATE(T{0}, T{10});
  const auto peak = [=](T x) {
    return base - std::exp(-(x - centre) * (x - centre) / (2 * width * width));
  };
  const auto exact = [=](T x, T& slope) {
    return slope = (base - peak(x)) * (x - centre) / (width * width), peak(x);
  };
  const auto skewed = [=](T x, T& slope) { return exact(x, slope), slope *= T{1.25}, peak(x); };
  const T x = centre - (GENERATE(T{0.75}, T{1}, T{2}) * width);
  CAPTURE(centre, base, x - centre);

  T slope = 0;
  exact(x, slope);
  CHECK_THAT(slope_of<T>(peak, x), WithinRel(double{slope}, single ? 1e-2 : 1e-6));
  CHECK(descent::check_gradient(sum_of<T>(exact), point<T>({x})).ok);
  CHECK_FALSE(descent::check_gradient(sum_of<T>(skewed), point<T>({x})).ok);

  const auto result = run<T>(
      descent::finite_difference([&](const Vector<T>& at) { return peak(at[0]); }), point<T>({x}));
  CHECK(result.converged());
  CHECK(distance(result.x, centre) < width / 100);
}

TEMPLATE_TEST_CASE("A large variable that starts at 0 gets a step that shows", "", float, double) {
  using T = TestType;
  const T far = std::same_as<T, float> ? 1e6F : 1e12F;
  const auto value = [=](const Vector<T>& x) { return (x[0] - far) * (x[0] - far); };
  const auto result = run<T>(descent::finite_difference(value), point<T>({0}));
  CHECK(result.converged());
  CHECK(distance<T>(result.x / far, 1) < 1e-5);
}

TEST_CASE("A variable that merely passes near 0 keeps a step that rounding cannot spoil") {
  const double x = GENERATE(0.0, 1e-300, 1e-12, -1e-7, 1e-4);
  CHECK_THAT(slope_of<double>([](double t) { return std::exp(t) - 1; }, x),
             WithinRel(std::exp(x), 1e-9));
  CHECK_THAT(slope_of<double>([](double t) { return std::cosh(t) - 1; }, x),
             WithinAbs(std::sinh(x), 1e-8));
}

TEST_CASE("Finite differences cost 2n + 1 calls") {
  int calls = 0;
  VectorXd g(3);
  descent::finite_difference([&](const VectorXd& x) { return ++calls, x.prod(); })(point({2, 3, 4}),
                                                                                   g);
  CHECK(calls == 7);
  CHECK(g.isApprox(point({12, 8, 6}), 1e-9));
}

TEST_CASE("Finite differences stay in the box, however narrow, and keep their accuracy") {
  const VectorXd lower = point({0, 1, 2, -1, 1});
  const VectorXd upper = point({1, 1, 2 + 1e-7, 9, std::nextafter(1.0, 2.0)});
  bool inside = true;
  const auto f = descent::finite_difference([&](const VectorXd& x) {
    inside = inside && (x.array() >= lower.array() && x.array() <= upper.array()).all();
    return (x.array() - 3).square().sum();
  });
  const auto result =
      descent::minimize(descent::LBFGS<VectorXd>(), f, lower, {.bounds = {lower, upper}},
                        [](const descent::Iterate<VectorXd>& at) {
                          CHECK_THAT(at.gradient[0], WithinAbs(2 * (at.x[0] - 3), 1e-7));
                        });
  CHECK(inside);
  CHECK(result.converged());
  CHECK(distance<double>(result.x - point({1, 1, 2 + 1e-7, 3, 1}), 0) < 1e-8);
}

TEMPLATE_TEST_CASE("check_gradient passes a right gradient at any scale", "", float, double) {
  using V = Vector<TestType>;
  const auto scale = static_cast<TestType>(GENERATE(1e-6, 1.0, 1e6));
  const Function<TestType> f = [=](const V& x, V& g) {
    const auto value = rosenbrock(x, g);
    g *= scale;
    return scale * value;
  };
  support::Random random;
  for (const double spread : {0.0, 1e-3, 1.0, 100.0}) {
    for (const int centre : {0, 1}) {
      const V x = (static_cast<TestType>(spread) * random.filled<V>(20)).array() +
                  static_cast<TestType>(centre);
      const auto check = descent::check_gradient(f, x);
      CAPTURE(check);
      CHECK(check.ok);
    }
  }
}

TEST_CASE("check_gradient names the wrong entry and both values") {
  const double scale = GENERATE(1e-9, 1.0);
  const double factor = GENERATE(1.001, -1.0, 0.0, support::nan());
  const Function<double> f = [=](const VectorXd& x, VectorXd& g) {
    g = 2 * scale * x;
    g[1] *= factor;
    return scale * x.squaredNorm();
  };
  const auto check = descent::check_gradient(f, point({100, 0.5, -3}));
  CHECK_FALSE(check);
  CHECK(check.index == 1);
  CHECK_THAT(check.numeric, WithinRel(scale, 1e-5));
  if (support::finite(factor)) CHECK(check.analytic == scale * factor);
  std::ostringstream text;
  text << check;
  CHECK_THAT(text.str(), ContainsSubstring("disagrees") && ContainsSubstring("index 1"));
}

TEST_CASE("check_gradient keeps to bounds, and skips what they fix") {
  const Function<double> f = sum_of([](double x, double& slope) {
    CHECK(x >= 1);
    return square(x, slope);
  });
  const auto check = descent::check_gradient(f, point({0, 5}), {1, point({2, 1})});
  CHECK(check.ok);
  CHECK(check.index == 0);
  CHECK(check.analytic == 2);
  CHECK_REJECTED("must be finite", descent::check_gradient(f, point({support::nan()})));
}

}  // namespace
}  // namespace solve
