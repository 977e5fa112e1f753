// Scalar code under autodiff: random expressions, and the points where a partial is not finite.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "derivatives/reference.hpp"

namespace derivatives::functions_test {
namespace {

using Eigen::Vector2d;
using Eigen::Vector3d;

constexpr int operation_count = 57;

/// Each function on arguments between -1 and 1, shifted to where it is smooth.
template <class T>
T operate(int operation, const T& a, const T& b) {
  using std::abs, std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh;
  using std::cbrt, std::copysign, std::cos, std::cosh, std::erf, std::erfc, std::exp, std::exp2;
  using std::expm1, std::fdim, std::floor, std::fma, std::fmax, std::fmin, std::fmod, std::frexp;
  using std::hypot, std::ldexp, std::lerp, std::lgamma, std::log, std::log10, std::log1p, std::log2;
  using std::max, std::min, std::modf, std::pow, std::remainder, std::sin, std::sinh, std::sqrt;
  using std::tan, std::tanh, std::tgamma;
  T c = a;
  int exponent = 0;
  // clang-format off
  switch (operation) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return a / (b + 2);
    case 4: return 3 / (2 - a) - b / 4.0F;
    case 5: return c += b, c *= c, c -= 0.5, c /= 3 + b, c;
    case 6: return sqrt(a + 2);
    case 7: return cbrt(a - 2);
    case 8: return exp(a);
    case 9: return exp2(a);
    case 10: return expm1(a);
    case 11: return log(a + 2);
    case 12: return log2(a + 2);
    case 13: return log10(a + 2);
    case 14: return log1p(a / 2);
    case 15: return sin(a);
    case 16: return cos(a);
    case 17: return tan(a);
    case 18: return asin(a / 2);
    case 19: return acos(a / 2);
    case 20: return atan(a);
    case 21: return sinh(a);
    case 22: return cosh(a);
    case 23: return tanh(4 * a);
    case 24: return asinh(a);
    case 25: return acosh(a + 3);
    case 26: return atanh(a / 2);
    case 27: return erf(a);
    case 28: return erfc(a);
    case 29: return lgamma(20 * a + 22) / 100;
    case 30: return lgamma(a / 4 - 2.5);
    case 31: return tgamma(a + 2);
    case 32: return pow(a + 2, b);
    case 33: return pow(a, 2);
    case 34: return pow(a, 3);
    case 35: return pow(10.0, a);
    case 36: return pow(a - 2, T(-3));
    case 37: return hypot(a, b + 2);
    case 38: return hypot(a, b, T(2));
    case 39: return atan2(a, b + 2);
    case 40: return atan2(2.0, a);
    case 41: return fma(a, b, a);
    case 42: return lerp(a, b, a * b);
    case 43: return abs(a - 2) * abs(b + 2);
    case 44: return max(a, T(b + 3));
    case 45: return min(a, T(b + 3));
    case 46: return fmax(a, -2) * fmin(2, b);
    case 47: return fdim(a + 3, b);
    case 48: return std::clamp(a, T(-2), T(b + 3)) + std::clamp(a, T(b + 3), T(5));
    case 49: return copysign(a + 2, b - 2);
    case 50: return fmod(a + 25, b / 4 + 10);
    case 51: return remainder(a + 21, b / 4 + 10);
    case 52: return modf(T(a / 4 + 2.5), &c) * c;
    case 53: return ldexp(a, -2);
    case 54: return frexp(a + 12, &exponent);
    case 55: return floor(a / 4 + 2.5) * b;
    default: return a > 2 ? a * a : 2 * b - 1;
  }
  // clang-format on
}

TEST_CASE("Random expressions have the derivatives that differences give") {
  struct Instruction {
    int operation;
    std::size_t a;
    std::size_t b;
  };
  support::Random random;
  for (int trial = 0; trial < 10 * operation_count; ++trial) {
    std::vector<Instruction> program;
    for (int known = 4; known <= 4 + (trial / operation_count); ++known) {
      program.push_back({known == 4 ? trial % operation_count : random.below(operation_count),
                         static_cast<std::size_t>(random.below(known)),
                         static_cast<std::size_t>(random.below(known))});
    }
    const auto f = [&](const auto& x) {
      using std::sin;
      std::vector<ScalarIn<decltype(x)>> values{x[0], x[1], x[2], 0.25};
      auto sum = values.back();
      for (const auto [operation, a, b] : program) {
        values.push_back(sin(operate(operation, values[a], values[b])));
        sum += values.back();
      }
      return sum;
    };
    CAPTURE(trial);
    check_both_modes(f, Vector3d(with_zeros(random, 3, 0.3)));
  }
}

#ifdef __cpp_lib_math_special_functions
TEST_CASE("The special functions have the derivatives that differences give") {
  const unsigned n = GENERATE(0U, 1U, 4U);
  const auto f = [=](const auto& x) {
    using std::assoc_laguerre, std::beta, std::comp_ellint_1, std::comp_ellint_2, std::cyl_bessel_i;
    using std::cyl_bessel_j, std::cyl_bessel_k, std::cyl_neumann, std::ellint_1, std::ellint_2;
    using std::expint, std::hermite, std::laguerre, std::legendre, std::sph_bessel,
        std::sph_neumann;
    const auto a = x[0] + 2;
    const auto k = x[1] / 2;
    const double order = n / 2.0;
    return cyl_bessel_j(order, a) + cyl_neumann(order, a) + cyl_bessel_i(order, a) +
           cyl_bessel_k(order, a) + sph_bessel(n, a) + sph_neumann(n, a) + legendre(n, k) +
           hermite(n, k) + laguerre(n, a) + assoc_laguerre(n, 2, a) + expint(a) + beta(a, k + 1) +
           ellint_1(k, a) + ellint_2(k, a) + comp_ellint_1(k) + comp_ellint_2(k);
  };
  support::Random random(n);
  for (const double share : {0.0, 1.0}) check(f, with_zeros(random, 2, share));
}
#endif

/// The gradient at (a, b), which both modes must agree on.
template <class F>
Vector2d gradient(const F& f, double a, double b) {
  Vector2d forward;
  VectorXd reverse;
  descent::autodiff(f)(Vector2d(a, b), forward);
  descent::autodiff(f)(VectorXd(Vector2d(a, b)), reverse);
  REQUIRE((support::all_finite(forward) && support::all_finite(reverse)));
  CHECK((forward - reverse).norm() <= 1e-15 * forward.norm());
  return forward;
}

// Under -ffast-math the infinite values on the way are themselves undefined.
#if !defined(__FINITE_MATH_ONLY__) || !__FINITE_MATH_ONLY__
TEST_CASE("A zero seed or adjoint contributes nothing against an infinite partial") {
  const double t = 0;
  const auto x_only = Vector2d(1, 0);
  CHECK(gradient([=](const auto& p) { return p[0] + pow(t, p[1]); }, 1, 0.5) == x_only);
  CHECK(gradient([=](const auto& p) { return p[0] + sqrt(p[1] * t); }, 1, 2) == x_only);
  CHECK(gradient([=](const auto& p) { return p[0] + sqrt(p.prod() * t); }, 1, 2) == x_only);
  CHECK(gradient([](const auto& p) { return p[0] + pow(p[1], 0); }, 1, 0) == x_only);
  CHECK(gradient([](const auto& p) { return p[0] + pow(p.norm(), 3); }, 0, 0) == x_only);
  CHECK(gradient([](const auto& p) { return p[0] + p.norm(); }, 0, 0) == x_only);
  CHECK(gradient([](const auto& p) { return p[0] + p[1] * sqrt(p[1]); }, 0, 0) == x_only);
  CHECK(gradient([](const auto& p) { return p[0] + acos(ScalarIn<decltype(p)>(1)); }, 1, 1) ==
        x_only);
  CHECK(gradient([](const auto& p) { return p[0] + 1 / (1 + exp(-p.prod())); }, 1, -800) == x_only);
  const auto unused = [](const auto& p) {
    const auto invalid = log(p[0] * p[1]) * p[0];
    return p[1] > 0 ? invalid : p[0];
  };
  CHECK(gradient(unused, 1, -1) == x_only);

  const auto log_logistic = [](const auto& p) { return log(1 / (1 + exp(-p[0]))); };
  CHECK(gradient(log_logistic, -500, 0).isApprox(x_only));
}

TEST_CASE("An infinity from data or from overflow is a constant") {
  const double t = 0;
  const auto x_only = Vector2d(1, 0);
  CHECK(gradient([=](const auto& p) { return p[0] + exp(p[1] * std::log(t)); }, 1, 1) == x_only);
  CHECK(gradient([=](const auto& p) { return p[0] + 1 / (1 + pow(p[0] / t, p[1])); }, 1, 1) ==
        x_only);
  CHECK(gradient([](const auto& p) { return p[0] + p[0] / cosh(p.sum()); }, 1, 800) == x_only);
}

TEST_CASE("A root of a constant zero is not singular") {
  const double t = 0;
  const auto f = [=](const auto& p) {
    const auto residual = sqrt((p[0] * t) + (p[1] * t)) + p[0];
    return p[0] + (residual * residual) + cos(residual);
  };
  CHECK(gradient(f, 0, 1) == Vector2d(1, 0));
}

// Each has a slope by p[0] at (0, 1) that is not 0, and that the chain rule gives as 0 × ∞.
TEST_CASE("A zero slope after a pole or a branch point gives NaN, in that variable alone") {
  const auto check_indeterminate = [](const auto& term) {
    const auto f = descent::autodiff([&](const auto& p) { return term(p[0]) + (3 * p[1]); });
    Vector2d forward;
    VectorXd reverse;
    f(Vector2d(0, 1), forward);
    f(VectorXd(Vector2d(0, 1)), reverse);
    CHECK((std::isnan(forward[0]) && forward[1] == 3));
    CHECK((std::isnan(reverse[0]) && reverse[1] == 3));
  };
  check_indeterminate([](const auto& x) { return pow(sqrt(x), 2); });
  check_indeterminate([](const auto& x) { return sqrt(x) * sqrt(x); });
  check_indeterminate([](const auto& x) { return hypot(sqrt(x), 1); });
  check_indeterminate([](const auto& x) { return exp(log1p(x - 1)); });
  check_indeterminate([](const auto& x) { return (x + 1) / (1 + (1 / x)); });
}

TEST_CASE("An infinite derivative is reported as such") {
  VectorXd g;
  descent::autodiff([](const auto& p) { return sqrt(p[0]) + p[1]; })(VectorXd(Vector2d(0, 1)), g);
  CHECK(g == Vector2d(support::infinity(), 1));
}
#endif

TEST_CASE("Kinks that cancel leave the true derivative") {
  const auto softplus = [](const auto& p) {
    return max(p[0], 0) + log1p(exp(-abs(p[0]))) + fmax(0, -p[1]) + log1p(exp(-abs(p[1])));
  };
  CHECK(gradient(softplus, 0, 0) == Vector2d(0.5, -0.5));
  const auto qualified = []<class X>(const X& p) {
    using T = typename X::Scalar;
    using std::min;
    return std::max<T>(p[0], 0.0) + std::log1p(std::exp(-std::abs(p[0]))) - min<T>(p[1], 0.0) +
           std::log1p(std::exp(std::min(p[1], -p[1])));
  };
  CHECK(gradient(qualified, 0, 0) == Vector2d(0.5, -0.5));
}

TEST_CASE("Helper lambdas and auto hold values, not references") {
  const auto f = [](const auto& p) {
    const auto model = [&](double t) {
      const auto decay = exp(-t * p[1]);
      return p[0] * decay;
    };
    const auto difference = model(1) - model(2);
    return difference;
  };
  const double e = std::exp(-0.5);
  CHECK(gradient(f, 3, 0.5).isApprox(Vector2d(e - (e * e), 3 * ((2 * e * e) - e))));
}

TEST_CASE("A table is indexed by a variable") {
  const std::array table{1.0, 4.0, 9.0};
  const auto f = [&](const auto& p) {
    const auto i = static_cast<std::size_t>(p[0]);
    return lerp(table[i], table[i + 1], p[0] - i) * descent::value_of(p[1]);
  };
  CHECK(gradient(f, 1.5, 2) == Vector2d(10, 0));
}

TEST_CASE("value_of makes constants of arrays and complex numbers") {
  const auto f = [](const auto& p) {
    const Vector2d held = descent::value_of(2 * p);
    return p.dot(held) + (p[0] * descent::value_of(std::complex(p[0], p[1])).imag());
  };
  CHECK(gradient(f, 1, 3) == Vector2d(5, 6));
}

TEST_CASE("Users add a function with its derivatives") {
  const auto wave = descent::differentiable([](double a, double b) { return a * std::sin(b); },
                                            [](double, double b) { return std::sin(b); },
                                            [](double a, double b) { return a * std::cos(b); });
  CHECK(wave(2, 0.5) == 2 * std::sin(0.5));
  CHECK(gradient([&](const auto& p) { return wave(p[0], p[1]) + wave(3, p[1]); }, 2, 0.5)
            .isApprox(Vector2d(std::sin(0.5), 5 * std::cos(0.5))));
}

}  // namespace
}  // namespace derivatives::functions_test
