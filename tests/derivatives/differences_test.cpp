// finite_difference: its steps, its cost in a run, and noise.
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <descent/derivatives.hpp>
#include <descent/lbfgs.hpp>
#include <numbers>
#include <stdexcept>
#include <thread>

#include "derivatives/problems.hpp"
#include "pid.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"

namespace derivatives::differences_test {
namespace {

using Eigen::VectorXd;

template <class T>
using Value = std::function<double(const Vector<T>&)>;

/// LBFGS on differences, compiled once for each scalar type.
template <class T = double>
descent::Result<Vector<T>> run(
    const std::type_identity_t<Value<T>>& value, const std::type_identity_t<Vector<T>>& start,
    const descent::MinimizeOptions<Vector<std::type_identity_t<T>>>& options = {},
    const descent::FiniteDifferenceOptions& steps = {}) {
  const auto f = descent::finite_difference(value, steps);
  return descent::minimize(descent::LBFGS<Vector<T>>(), f, start, options);
}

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
  const auto unit = static_cast<T>(GENERATE(1e-24, 1e-8, 1e-4, 1.0, 1e8));
  CAPTURE(unit);
  CHECK_THAT(slope_of<T>([=](T x) { return std::sin(x / unit); }, unit),
             WithinRel(std::cos(1.0) / unit, accuracy));
  CHECK_THAT(
      slope_of<T>([](T x) { return x > 0 ? std::log(x) : static_cast<T>(support::nan()); }, unit),
      WithinRel(1.0 / unit, accuracy));
  if (std::same_as<T, float> && unit < 1e-20) return;  // the values would overflow from 0
  const auto parabola = [=](T x) { return ((x / unit) - 3) * ((x / unit) - 3); };
  CHECK_THAT(slope_of<T>(parabola, unit), WithinRel(-4.0 / unit, accuracy));
  if (unit <= 1) CHECK_THAT(slope_of<T>(parabola, 0), WithinRel(-6.0 / unit, accuracy));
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
  CHECK(descent::check_gradient(std::function<T(T, T&)>(exact), x).ok);
  CHECK_FALSE(descent::check_gradient(std::function<T(T, T&)>(skewed), x).ok);

  const auto result = run<T>([&](const Vector<T>& at) { return peak(at[0]); }, point<T>({x}));
  CHECK(result.converged());
  CHECK(std::abs(result.x[0] - centre) < width / 100);
}

TEMPLATE_TEST_CASE("A large variable that starts at 0 gets a step that shows", "", float, double) {
  using T = TestType;
  const T distant = std::same_as<T, float> ? 1e6F : 1e12F;
  const auto value = [=](const Vector<T>& x) { return (x[0] - distant) * (x[0] - distant); };
  const auto result = run<T>(value, point<T>({T{0}}));
  CHECK(result.converged());
  CHECK(std::abs((result.x[0] / distant) - 1) < 1e-5);
}

TEST_CASE("A variable that merely passes near 0 keeps a step that rounding cannot spoil") {
  const double x = GENERATE(0.0, 1e-300, 1e-12, -1e-7, 1e-4);
  CHECK_THAT(slope_of<double>([](double t) { return std::exp(t) - 1; }, x),
             WithinRel(std::exp(x), 1e-9));
  CHECK_THAT(slope_of<double>([](double t) { return std::cosh(t) - 1; }, x),
             WithinAbs(std::sinh(x), 1e-8));
}

TEST_CASE("A gradient alone takes two calls for each variable, and a few for the noise") {
  std::vector<VectorXd> seen;
  const Value<double> product = [&](const VectorXd& x) { return seen.push_back(x), x.prod(); };
  VectorXd g;
  descent::finite_difference(product)(point({2, 3, 4}), g);
  CHECK(seen.size() <= 7 + 3);
  CHECK(g.isApprox(point({12, 8, 6}), 1e-9));

  seen.clear();
  descent::finite_difference(product, {.step = 0.25})(point({2}), g);
  CHECK(seen == std::vector{point({2}), point({2.25}), point({1.75})});
  CHECK_REJECTED(
      "step", descent::finite_difference(product, {.step = GENERATE(0.0, -1.0, support::nan())}));
}

TEST_CASE("A smooth run takes about one call for each variable and gradient") {
  constexpr int size = 20;
  int calls = 0;
  const auto result =
      run([&](const VectorXd& x) { return ++calls, rosenbrock(x); }, VectorXd::Zero(size));
  CHECK(result.converged());
  CHECK((result.x.array() - 1).abs().maxCoeff() < 1e-7);
  CHECK(calls < result.evaluations * size * 3 / 2);
  CHECK(result.calls == calls);
}

TEST_CASE("Threads change neither the bits of a run nor its calls") {
  const bool is_rounded = GENERATE(false, true);
  std::atomic<int> calls = 0;
  const auto value = [&](const VectorXd& x) {
    return ++calls, is_rounded ? static_cast<float>(rosenbrock(x)) : rosenbrock(x);
  };
  const auto alone = run(value, VectorXd::Zero(5), {.bounds = {-1, 0.9}});
  calls = 0;
  const auto together =
      run(value, VectorXd::Zero(5), {.bounds = {-1, 0.9}}, {.threads = GENERATE(2, 64)});
  CHECK(together.x == alone.x);
  CHECK(together.calls == alone.calls);
  CHECK(together.calls == calls);
  CHECK_REJECTED("threads", descent::finite_difference(value, {.threads = GENERATE(0, -1)}));
}

TEST_CASE("Threads call the functor at once, and pass on the exception that one thread meets") {
  std::atomic<int> arrived = 0;
  const Value<double> value = [&](const VectorXd& x) {
    Eigen::Index moved = 0;
    if (x.cwiseAbs().maxCoeff(&moved) == 0) return 0.0;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    for (++arrived; arrived < 3 && std::chrono::steady_clock::now() < deadline;) {
      std::this_thread::yield();
    }
    throw std::runtime_error(std::to_string(moved));
  };
  VectorXd g;
  const auto f = descent::finite_difference(value, {.step = 1, .threads = 3});
  CHECK_THROWS_WITH(f(point({0, 0, 0, 0, 0}), g), "0");
  CHECK(arrived == 3);
}

TEST_CASE("A value that was rounded or printed leads to within a few roundings of its minimum") {
  const auto single =
      run([](const VectorXd& x) { return static_cast<float>(5000 + std::pow(x[0] - 2, 2)); },
          point({0}));
  CHECK(std::pow(single.x[0] - 2, 2) < 4.9e-4);  // the spacing of floats at 5000
  const auto printed = run(
      [](const VectorXd& x) {
        std::array<char, 32> text{};
        std::snprintf(text.data(), text.size(), "%g", std::pow(x[0] - 3, 2) + 100);
        return std::stod(text.data());
      },
      point({10}));
  CHECK(std::pow(printed.x[0] - 3, 2) < 1e-3);
}

TEST_CASE("A noisy value leads to within its noise of the minimum") {
  constexpr double noise = 1e-3;
  const Eigen::Index size = GENERATE(1, 5);
  double worst = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    support::Random random(seed);
    const auto bowl = [](const VectorXd& x) { return (x.array() - 3).square().sum(); };
    const auto noisy = [&](const VectorXd& x) { return bowl(x) + random.between(-noise, noise); };
    worst = (std::max)(worst, bowl(run(noisy, 10 * random.filled<VectorXd>(size)).x));
  }
  CHECK(worst < 2 * noise);
}

TEST_CASE("A PID loop is tuned through a simulation with sensor noise") {
  const auto exact = [](const VectorXd& gains) { return pid::simulate(gains, [] { return 0.0; }); };
  double best_on_grid = 1e9;
  for (int k = 0; k < 512; ++k) {
    const Eigen::Array3i cell(k % 8, k / 8 % 8, k / 64);
    best_on_grid =
        (std::min)(best_on_grid, exact(cell.cast<double>() * Eigen::Array3d(1, 0.25, 1)));
  }
  support::Random random(GENERATE(range(1U, 21U)));
  const double spread = std::numbers::sqrt3 * pid::sensor_noise;
  int simulations = 0;
  const auto noisy = [&](const VectorXd& gains) {
    return ++simulations, pid::simulate(gains, [&] { return random.between(-spread, spread); });
  };
  const VectorXd guess = point({0.5, 0.05, 0.05});
  const auto result = run(noisy, guess, {.bounds = {0, 20}});
  CAPTURE(result, result.x, simulations);
  CHECK(exact(guess) > 3 * best_on_grid);
  CHECK(exact(result.x) < 1.05 * best_on_grid);
  CHECK(result.converged());
}

TEST_CASE("The shape of f at a large offset is not taken for noise") {
  // A position from its distances to six beacons, in the metres of a map.
  const VectorXd origin = point({5e5, 4e6});
  support::Random random;
  for (int round = 0; round < 40; ++round) {
    const Eigen::ArrayXd east = 100 * random.filled<Eigen::ArrayXd>(6);
    const Eigen::ArrayXd north = 100 * random.filled<Eigen::ArrayXd>(6);
    const auto distances = [&](const VectorXd& p) -> Eigen::ArrayXd {
      return ((east - p[0]).square() + (north - p[1]).square()).sqrt();
    };
    const VectorXd truth = 5 * random.filled<VectorXd>(2);
    const Eigen::ArrayXd measured = distances(truth);
    const auto result = run(
        [&](const VectorXd& x) { return 1 + (distances(x - origin) - measured).square().sum(); },
        origin);
    CAPTURE(round, result);
    CHECK(result.converged());
    CHECK((result.x - origin - truth).norm() < 1e-3);
  }
}

TEST_CASE("Differences confirm a minimum in a valley that bends") {
  support::Random random;
  for (int round = 0; round < 8; ++round) {
    // Any ratio of the first two variables with the right product leaves the constant.
    const double target = random.between(1, 3);
    const auto f = [&](const VectorXd& x) {
      return 8 + std::pow((x[0] * x[1]) - target, 2) + std::pow(x[2] - 1, 2);
    };
    const auto result = run(f, 2 * random.filled<VectorXd>(3));
    CAPTURE(round, result);
    CHECK(result.converged());
    CHECK(result.value < 8 + 1e-10);
  }
}

TEST_CASE("Fine ripples count as noise") {
  const auto result =
      run([](const VectorXd& x) { return std::pow(x[0] - 3, 2) + (1e-3 * std::sin(1e8 * x[0])); },
          point({10}));
  CHECK(std::pow(result.x[0] - 3, 2) < 2e-3);
}

TEST_CASE("Finite differences stay in the box, however narrow, and keep their accuracy") {
  const VectorXd lower = point({0, 1, 2, -1, 1});
  const VectorXd upper = point({1, 1, 2 + 1e-7, 9, std::nextafter(1.0, 2.0)});
  const double noise = GENERATE(0.0, 1e-4);
  support::Random random;
  bool inside = true;
  const auto value = [&](const VectorXd& x) {
    inside = inside && (x.array() >= lower.array() && x.array() <= upper.array()).all();
    return (x.array() - 3).square().sum() + random.between(-noise, noise);
  };
  const auto result = run(value, lower, {.bounds = {lower, upper}});
  CHECK(inside);
  CHECK(result.converged());
  CHECK((result.x - point({1, 1, 2 + 1e-7, 3, 1})).norm() < 1e-8 + std::sqrt(noise));
}

TEST_CASE("Differences give a Jacobian, off the heap at fixed sizes") {
  const auto f = descent::finite_difference([](const Eigen::Vector2d& p) -> Eigen::Array3d {
    return {p[0] * p[1], std::sin(p[1] * 1e9), 1};
  });
  Eigen::Vector3d r;
  Eigen::Matrix<double, 3, 2> jacobian;
  CHECK(support::count_allocations([&] { f(Eigen::Vector2d(2, 1e-9), r, jacobian); }) == 0);
  CHECK(r.isApprox(Eigen::Vector3d(2e-9, std::sin(1.0), 1)));
  CHECK_THAT(jacobian(0, 0), WithinRel(1e-9, 1e-8));
  CHECK_THAT(jacobian(0, 1), WithinRel(2, 1e-8));
  CHECK_THAT(jacobian(1, 1), WithinRel(1e9 * std::cos(1.0), 1e-8));
  CHECK(jacobian.row(2).isZero(0));
}

}  // namespace
}  // namespace derivatives::differences_test
