#include <descent/derivatives.hpp>
#include <descent/standard_errors.hpp>

#include "fitting/decay.hpp"
#include "support/errors.hpp"

namespace standard_errors_test {

using namespace fitting;

namespace {

using Likelihood = std::function<double(const VectorXd&, VectorXd&)>;

/// Of a normal sample of 50 with mean `centre` and deviation `spread`, in its mean and deviation.
/// The errors at the maximum are spread / √50 and spread / 10.
Likelihood normal(double centre, double spread) {
  return [=](const VectorXd& p, VectorXd& g) {
    const double shift = (p[0] - centre) / p[1];
    const double squares = (shift * shift) + ((spread / p[1]) * (spread / p[1]));
    g << 50 * shift / p[1], 50 * (1 - squares) / p[1];
    return 50 * (std::log(p[1]) + (squares / 2));
  };
}

VectorXd errors_of(const Likelihood& f, const VectorXd& x,
                   const descent::HessianOptions<VectorXd>& options = {}) {
  return descent::standard_errors(f, x, options);
}

}  // namespace

TEST_CASE("the Hessian of Rosenbrock's function is the textbook's") {
  const Likelihood f = [](const VectorXd& x, VectorXd& g) {
    const double bend = x[1] - (x[0] * x[0]);
    g << (-400 * x[0] * bend) - (2 * (1 - x[0])), 200 * bend;
    return (100 * bend * bend) + ((1 - x[0]) * (1 - x[0]));
  };
  CHECK(error(descent::hessian(f, vector({-1.2, 1})).reshaped(), {1330, 480, 480, 200}) < 1e-7);
  CHECK(error(errors_of(f, vector({1, 1})), {std::sqrt(0.5), std::sqrt(2.005)}) < 1e-5);
}

TEST_CASE("standard errors are right at any scale and offset") {
  const double spread = GENERATE(1e-12, 1e-3, 1.0, 1e9);
  const double centre = spread * GENERATE(0.0, 1e-9, 1.0, 1e9);
  CAPTURE(centre, spread);
  const VectorXd x = vector({centre, spread});
  const Likelihood f = normal(centre, spread);
  CHECK(error(errors_of(f, x), {spread / std::sqrt(50), spread / 10}) < 1e-6);

  // A Cauchy term is quadratic only within its own scale.
  const Likelihood cauchy = [&](const VectorXd& p, VectorXd& g) {
    const double z = (p[0] - centre) / spread;
    g << 2 * z / (1 + (z * z)) / spread;
    return std::log1p(z * z);
  };
  CHECK(error(errors_of(cauchy, vector({centre})), {spread / std::sqrt(2)}) < 1e-6);

  const auto values = descent::finite_difference([&](const VectorXd& p) {
    VectorXd unused(2);
    return f(p, unused);
  });
  CHECK(error(descent::standard_errors(values, x), {spread / std::sqrt(50), spread / 10}) < 1e-3);
}

TEST_CASE("standard errors hold for a regression on calendar years") {
  Eigen::MatrixX4d a(21, 4);
  for (int i = 0; i < 21; ++i) {
    const double t = 2000 + i;
    a.row(i) << 1, t, t * t, std::abs(t - 2010) < 5 ? 1 : 0;
  }
  const VectorXd x = vector({1, 0.1, 0.001, 1});
  const Likelihood f = [&](const VectorXd& p, VectorXd& g) {
    const VectorXd r = a.lazyProduct(p) - a.lazyProduct(x);
    g = a.transpose().lazyProduct(r);
    return r.squaredNorm() / 2;
  };
  CHECK(error(errors_of(f, x), {44459, 44.24, 0.011, 0.7268}) < 1e-3);
}

TEST_CASE("standard errors are not finite on the way to a minimum at infinity") {
  const Likelihood tail = [](const VectorXd& p, VectorXd& g) {
    g << -std::exp(-p[0]), p[1];
    return std::exp(-p[0]) + (p[1] * p[1] / 2);
  };
  const VectorXd errors = errors_of(tail, vector({GENERATE(5.0, 30.0), 0}));
  CHECK(errors[0] > 1e300);
  CHECK_THAT(errors[1], WithinRel(1, 1e-6));
}

TEST_CASE("a standard error that noise hides is unknown, and not infinite") {
  // The errors are 1 and √2, and the gradient errs by up to a quarter.
  const Likelihood f = [](const VectorXd& p, VectorXd& g) {
    const double miss = p[1] - p[0];
    g << p[0] - miss, miss;
    g *= 1 + (std::sin(1e9 * (p[0] + (3 * p[1]))) / 4);
    return ((p[0] * p[0]) + (miss * miss)) / 2;
  };
  const VectorXd errors = errors_of(f, vector({1e-3, 1e-3}));
  for (const int i : {0, 1})
    CHECK((descent::detail::is_nan(errors[i]) || std::abs(errors[i] - std::sqrt(1 + i)) < 0.01));
}

TEST_CASE("standard errors are not small where they do not exist") {
  const Likelihood sum = [](const VectorXd& p, VectorXd& g) {
    const double miss = p[0] + (3 * p[1]) - 1;
    g << std::sinh(miss), 3 * std::sinh(miss), 4 * p[2], 0;
    return std::cosh(miss) + (2 * p[2] * p[2]);
  };
  const VectorXd errors = errors_of(sum, vector({0.1, 0.3, 0, 5}));
  for (const int i : {0, 1, 3}) CHECK(errors[i] > 1e300);
  CHECK_THAT(errors[2], WithinRel(0.5, 1e-6));

  const Likelihood saddle = [](const VectorXd& p, VectorXd& g) {
    g << (2 * p[0]) + (3 * p[1]), (2 * p[1]) + (3 * p[0]);
    return p.squaredNorm() + (3 * p[0] * p[1]);
  };
  CHECK_FALSE(support::finite(errors_of(saddle, vector({0, 0}))[0]));

  const VectorXd bounded = errors_of(normal(1, 2), vector({1, 2}), {.bounds = {1, 3}});
  CHECK_FALSE(support::finite(bounded[0]));
  CHECK_THAT(bounded[1], WithinRel(0.2, 1e-6));
  CHECK_REJECTED("outside the bounds", errors_of(normal(1, 2), vector({1, 2}), {.bounds = {0, 1}}));
  CHECK_REJECTED("no Hessian", errors_of(normal(1, 2), vector({1, -2})));
}

}  // namespace standard_errors_test
