// Points where the gradient vanishes, or seems to, and that are no minimum.

#include <cmath>
#include <numbers>
#include <sstream>

#include "solve/problems.hpp"
#include "support/catch.hpp"

namespace solve {
namespace {

using descent::Diagnosis;
using descent::Stop;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Least squares against the curve itself at `truth`. `curve(p, t, g)` writes its own gradient.
Function<double> fit(double (*curve)(const VectorXd&, double, VectorXd&), const VectorXd& truth,
                     const VectorXd& times) {
  return [=](const VectorXd& p, VectorXd& g) {
    VectorXd row(p.size());
    double value = 0;
    for (const double t : times) {
      const double datum = curve(truth, t, row);
      const double error = curve(p, t, row) - datum;
      value += error * error;
      g += 2 * error * row;
    }
    return value;
  };
}

TEMPLATE_TEST_CASE("LBFGS leaves a saddle, among few variables or many", "", float, double) {
  using T = TestType;
  Vector<T> start = Vector<T>::Ones(GENERATE(2, 24, 25, 500));
  start[1] = 0;
  const auto wells = run<T>(
      [](const Vector<T>& x, Vector<T>& g) {
        T value = 0;
        for (Eigen::Index i = 0; i < x.size(); ++i) {
          value += square(i == 1 ? (x[i] * x[i]) - 1 : x[i], g[i]);
        }
        g[1] *= 2 * x[1];
        return value;
      },
      start);
  CHECK(wells.converged());
  CHECK(wells.value < 1e-5);

  const auto top =
      run<T>(sum_of<T>([](T x, T& slope) { return slope = -std::sin(x), std::cos(x); }),
             Vector<T>::Zero(start.size()));
  CHECK(top.converged());
  CHECK_THAT(top.value, WithinRel(-static_cast<double>(start.size()), 1e-5));
}

TEST_CASE("LBFGS leaves a saddle that no single variable shows") {
  const Eigen::Index size = GENERATE(2, 3, 4);
  const double target = GENERATE(1.0, -1.0);
  const auto result = run(
      [&](const VectorXd& x, VectorXd& g) {
        for (Eigen::Index i = 0; i < size; ++i) {
          g[i] = 2 * (x.prod() - target) * x.head(i).prod() * x.tail(size - i - 1).prod();
        }
        return std::pow(x.prod() - target, 2);
      },
      VectorXd::Zero(size));
  CHECK(result.converged());
  CHECK(result.value < 1e-12);
}

TEST_CASE("An inflection is no minimum, but a quartic is, with an unused variable too") {
  const auto inflection = [](double x, double& slope) {
    return slope = x * x * (x + 1), 1 + (x * x * x * ((x / 4) + (1.0 / 3)));
  };
  CHECK_THAT(run(sum_of(inflection), point({0})).x[0], WithinAbs(-1, 1e-6));
  const auto quartic = [](const VectorXd& x, VectorXd& g) {
    return g[0] = 4 * std::pow(x[0], 3), 1 + std::pow(x[0], 4);
  };
  CHECK(run(quartic, point({GENERATE(0.0, 2.0), 5})).converged());
}

TEST_CASE("LBFGS separates two rates that start equal") {
  const auto curve = [](const VectorXd& p, double t, VectorXd& g) {
    g = -t * (-t * p).array().exp();
    return std::exp(-t * p[0]) + std::exp(-t * p[1]);
  };
  const auto result =
      run(fit(curve, point({0.2, 2}), VectorXd::LinSpaced(10, 0, 9)), point({1, 1}));
  CHECK(result.converged());
  CHECK_THAT(result.x.minCoeff(), WithinAbs(0.2, 1e-6));
  CHECK_THAT(result.x.maxCoeff(), WithinAbs(2, 1e-6));
}

TEST_CASE("LBFGS comes back from a plateau") {
  const auto isotherm = [](const VectorXd& p, double c, VectorXd& g) {
    const double share = p[1] * c / (1 + (p[1] * c));
    g << share, p[0] * c / std::pow(1 + (p[1] * c), 2);
    return p[0] * share;
  };
  const auto saturated =
      run(fit(isotherm, point({400, 0.1}), point({10, 20, 40, 80, 160})), point({1, 0.5}));
  CHECK(saturated.converged());
  CHECK(saturated.x.isApprox(point({400, 0.1}), 1e-6));

  const auto bell = [](const VectorXd& p, double t, VectorXd& g) {
    const double z = t / p[1];
    g << 1, p[0] * z * z / p[1];
    g *= std::exp(-z * z / 2);
    return p[0] * g[0];
  };
  const auto tall =
      run(fit(bell, point({1e12, 3}), VectorXd::LinSpaced(21, -10, 10)), point({1, 1}));
  CHECK(tall.converged());
  CHECK_THAT(std::abs(tall.x[1]), WithinAbs(3, 1e-6));
}

TEST_CASE("An infimum that no point attains is a plateau, and a penalty that is met is a minimum") {
  const auto tail = [](double x, double& slope) { return slope = -std::exp(-x), 1 + std::exp(-x); };
  CHECK(run(sum_of(tail), point({1})).stop == Stop::plateau);
  const auto hinge = [](double x, double& slope) { return square(std::fmax(x - 1, 0), slope); };
  CHECK(run(sum_of(hinge), point({4, 9})).converged());
  CHECK(run(sum_of(hinge), point({-4, 0.5})).converged());
}

TEST_CASE("A run leaves the saddle of a product for a minimum nearby") {
  const Function<double> f = [](const Vector<double>& x, Vector<double>& g) {
    const double error = (x[0] * x[1]) - 2;
    g = 2 * error * x.reverse();
    return error * error;
  };
  support::Random random;
  for (int round = 0; round < 50; ++round) {
    const auto result = run(f, point({random.between(-2, 0), random.between(0, 2)}));
    CAPTURE(round, result, result.x);
    CHECK(result.converged());
    CHECK(result.value < 1e-12);
    CHECK(result.x.norm() < 100);
  }
}

TEST_CASE("Squared hinges that are all met are a minimum") {
  support::Random random;
  for (int round = 0; round < 60; ++round) {
    const int size = 2 + (round % 6);
    auto samples = random.filled<Eigen::MatrixXd>(10 * Eigen::Index{size}, size);
    const Vector<double> labels = (samples * random.filled<Vector<double>>(size)).cwiseSign();
    samples = labels.asDiagonal() * samples;
    const Function<double> f = [&](const Vector<double>& x, Vector<double>& g) {
      const Vector<double> shortfall = (1 - (samples * x).array()).max(0);
      g = -2 * samples.transpose() * shortfall;
      return shortfall.squaredNorm();
    };
    const auto result = run(f, Vector<double>::Zero(size));
    CAPTURE(round, result);
    CHECK(result.converged());
    CHECK(result.value < 1e-12);
  }
}

TEST_CASE("The result names the variables that run away") {
  const auto text = [](const Function<double>& f) {
    std::ostringstream out;
    out << run(f, VectorXd::Ones(8));
    return out.str();
  };
  const auto second_is = [](double (*term)(double, double&)) {
    return [=](const VectorXd& x, VectorXd& g) {
      double value = 0;
      for (Eigen::Index i = 0; i < x.size(); ++i)
        value += i == 1 ? term(x[i], g[i]) : square(x[i], g[i]);
      return value;
    };
  };
  const auto tail = [](double x, double& slope) { return slope = -std::exp(-x), std::exp(-x); };
  const auto line = [](double x, double& slope) { return slope = -1, -x; };
  CHECK_THAT(text(second_is(tail)), ContainsSubstring(". x[1] runs away."));
  CHECK_THAT(text(second_is(line)), ContainsSubstring(". x[1] runs away."));
  CHECK_THAT(text(sum_of(tail)), ContainsSubstring("x[3], x[4] and 3 more run away."));
  CHECK_THAT(text(sum_of(square)), !ContainsSubstring("away"));
}

TEST_CASE("A run ends where f overflows among many variables") {
  const auto cubic = [](const VectorXd& x, VectorXd& g) {
    const VectorXd weights = VectorXd::LinSpaced(x.size(), 0, 10);
    g = 2 * weights.cwiseProduct(x);
    g[0] = 3 * x[0] * x[0];
    return (x[0] * x[0] * x[0]) + weights.dot(x.cwiseAbs2());
  };
  const auto start = support::Random(GENERATE(1U, 2U, 3U, 4U)).filled<VectorXd>(300);
  CHECK(run(cubic, start).diagnosis == Diagnosis::unbounded);
}

TEST_CASE("Rounding does not lead a softmax regression along its level directions") {
  constexpr Eigen::Index classes = 3;
  support::Random random(GENERATE(range(1U, 9U)));
  const auto data = random.filled<MatrixXd>(90, 4);
  const auto result = run(
      [&](const VectorXd& x, VectorXd& g) {
        double value = 0;
        for (Eigen::Index i = 0; i < data.rows(); ++i) {
          VectorXd odds(classes);
          for (Eigen::Index k = 0; k < classes; ++k)
            odds[k] = std::exp(x.segment(4 * k, 4).dot(data.row(i)));
          value -= std::log(odds[i % classes] / odds.sum());
          odds /= odds.sum();
          odds[i % classes] -= 1;
          for (Eigen::Index k = 0; k < classes; ++k)
            g.segment(4 * k, 4) += odds[k] * data.row(i).transpose();
        }
        return value;
      },
      VectorXd::Zero(4 * classes));
  CHECK(result.converged());
  CHECK(distance(result.x, 0) < 2);
}

TEST_CASE("A pole on a bound is not blamed on the scalar type") {
  const auto pole = [](double x, double& slope) { return slope = 1 / (x - 1), std::log(x - 1); };
  CHECK(run(sum_of(pole), point({2}), {.bounds = {1, 9}}).diagnosis == Diagnosis::unbounded);
}

TEST_CASE("A start where f has underflowed to 0 is not a minimum") {
  const auto well = [](double x, double& slope) {
    const double height = std::exp(-x * x);
    return slope = 2 * x * height, -height;
  };
  const auto result = run(sum_of(well), point({GENERATE(30.0, -100.0)}));
  CHECK(result.converged());
  CHECK_THAT(result.value, WithinAbs(-1, 1e-12));
}

TEST_CASE("Variables that run off together are on a plateau too") {
  const auto ratio = [](const VectorXd& x, VectorXd& g) {
    const double error = (x[0] / x[1]) - 2;
    g << 2 * error / x[1], ((-2 * error * x[0]) - 1) / (x[1] * x[1]);
    return 1 + (error * error) + (1 / x[1]);
  };
  CHECK_FALSE(run(ratio, point({1, 1}), {.bounds = {1, support::infinity()}}).converged());
}

TEST_CASE("The unit of x changes neither the answer nor the cost") {
  const auto curve = [](const VectorXd& p, double t, VectorXd& g) {
    g << 1, p[0] * t;
    g *= std::exp(p[1] * t);
    return p[0] * g[0];
  };
  const Function<double> f = fit(curve, point({0.01, 0.8}), VectorXd::LinSpaced(5, 1, 5));
  const double unit = GENERATE(1e-12, 1e-6, 1e6);
  const auto result = run(moved(f, 0.0, unit), point({unit, unit}));
  CHECK(result.converged());
  CHECK((result.x / unit).isApprox(point({0.01, 0.8}), 1e-6));
  CHECK(result.evaluations < 2 * run(f, point({1, 1})).evaluations);
}

TEST_CASE("LBFGS solves quadratics with a condition number of up to 1e12") {
  const Eigen::Index size = GENERATE(range(5, 41));
  const double least = GENERATE(1e-10, 1e-12);
  const auto n = static_cast<double>(size);
  MatrixXd factor(size, size);  // the cosine basis, times the roots of the eigenvalues
  for (Eigen::Index k = 0; k < size; ++k) {
    const auto row = static_cast<double>(k);
    factor.row(k) =
        (VectorXd::LinSpaced(size, 0.5, n - 0.5) * std::numbers::pi * row / n).array().cos();
    factor.row(k) *= std::pow(least, row / (n - 1) / 2) / factor.row(k).norm();
  }
  const MatrixXd hessian = factor.transpose().lazyProduct(factor);
  const auto solution = support::Random(GENERATE(1U, 2U)).filled<VectorXd>(size);
  const auto result = run(
      [&](const VectorXd& x, VectorXd& g) {
        g = hessian.lazyProduct(x - solution);
        return g.dot(x - solution) / 2;
      },
      VectorXd::Zero(size));
  CAPTURE(size, least, result);
  CHECK(result.converged());
  CHECK(distance<double>(result.x - solution, 0) < 1e-3);
}

TEST_CASE("A valley too narrow for the scalar type does not pass for a minimum") {
  const auto ring = run<float>(
      [](const Vector<float>& x, Vector<float>& g) {
        const float gap = x.squaredNorm() - 1;
        g = 4e8F * gap * x;
        g[0] += 1;
        return x[0] + (1e8F * gap * gap);
      },
      point<float>({0.6, 0.8}));
  CHECK((!ring.converged() || ring.value < -0.99));

  const auto valley =
      run<float>(moved<float>(rosenbrock, 1e5F), point<float>({1e5 + 70, 1e5 + 4900}));
  CHECK((!valley.converged() || valley.value < 0.1));

  const auto decay = [](const VectorXd& p, double t, VectorXd& g) {
    g << std::exp(-p[1] * t), -t * p[0] * std::exp(-p[1] * t), 1;
    return (p[0] * g[0]) + p[2];
  };
  const double a = GENERATE(1e5, 1e6, 1e7);
  const auto line = run(fit(decay, point({3, 0.7, 0.5}), VectorXd::LinSpaced(50, 0, 9.8)),
                        point({a, 0.2 / a, 2 - a}));
  CAPTURE(a, line);
  CHECK((!line.converged() || line.value < 1e-9));
}

TEST_CASE("A gradient that is never written is a wrong gradient") {
  const auto result = run([](const VectorXd& x, VectorXd&) { return x.squaredNorm(); },
                          VectorXd::Ones(GENERATE(2, 300)));
  CHECK(result.stop == Stop::line_search);
}

TEST_CASE("LBFGS's advice names no rate, nor check_gradient for a gradient that was computed") {
  const auto line = run(sum_of([](double x, double& slope) { return slope = -1, -x; }), point({1}));
  CHECK(line.diagnosis == Diagnosis::unbounded);
  for (const Stop stop : {Stop::stalled, Stop::max_iterations, Stop::max_evaluations,
                          Stop::non_finite, Stop::line_search, Stop::plateau}) {
    for (const auto diagnosis :
         {Diagnosis::none, Diagnosis::crawling, Diagnosis::noisy, Diagnosis::wrong_gradient}) {
      const std::string advice(descent::detail::advice_for(stop, diagnosis, {false, true}));
      CHECK_THAT(advice, !ContainsSubstring(" rate") && !ContainsSubstring("check_gradient"));
    }
  }
}

TEST_CASE("An infinite slope that a bound blocks is a minimum") {
  const auto root = [](double x, double& slope) {
    return slope = 1 + (0.5 / std::sqrt(x)), x + std::sqrt(x);
  };
  const auto result = run(sum_of(root), point({GENERATE(2.0, 0.0)}), {.bounds = {0, 4}});
  CHECK(result.converged());
  CHECK(result.x[0] == 0);
  CHECK(result.evaluations < 50);
}

}  // namespace
}  // namespace solve
