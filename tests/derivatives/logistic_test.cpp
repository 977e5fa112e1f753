// softplus, sigmoid and log_sum_exp, against their definitions in long double.
#include <descent/derivatives/logistic.hpp>

#include "derivatives/reference.hpp"
#include "support/errors.hpp"

namespace derivatives::logistic_test {
namespace {

using Eigen::Vector2d;

TEST_CASE("softplus and sigmoid keep their digits, and those of their slopes, in both tails") {
  for (const double z : {-700.0, -40.0, -1.5, 0.0, 1e-9, 2.0, 40.0, 700.0}) {
    CAPTURE(z);
    const long double e = std::exp(static_cast<long double>(z));
    const auto close_to = [](long double exact) {
      return WithinRel(static_cast<double>(exact), 1e-15);
    };
    CHECK_THAT(descent::softplus(z), close_to(std::log1p(e)));
    CHECK_THAT(descent::sigmoid(z), close_to(e / (1 + e)));
    Vector2d g;
    descent::autodiff([](const auto& p) {
      return descent::softplus(p[0]) + descent::sigmoid(p[1]);
    })(Vector2d(z, z), g);
    CHECK_THAT(g[0], close_to(e / (1 + e)));
    CHECK_THAT(g[1], close_to(e / (1 + e) / (1 + e)));
  }
  CHECK(descent::softplus(1e30F) == 1e30F);
  CHECK(descent::sigmoid(-1e30F) == 0);
  CHECK(descent::sigmoid(0) == 0.5);
}

TEST_CASE("Cross-entropies of arrays have the right gradient, at ties too") {
  const auto f = [](const auto& x) {
    return descent::softplus(x.array() * 2).sum() + descent::sigmoid(x).dot(x) +
           descent::log_sum_exp(-x) + descent::log_sum_exp(x[0], 0, x[1]);
  };
  const auto exact = [](const Vector<long double>& x) {
    long double sum = std::log(std::exp(x[0]) + 1 + std::exp(x[1]));
    long double total = 0;
    for (const long double z : x) {
      sum += std::log(1 + std::exp(2 * z)) + (z / (1 + std::exp(-z)));
      total += std::exp(-z);
    }
    return sum + std::log(total);
  };
  support::Random random;
  for (const double share : {0.0, 0.5, 1.0}) {
    const VectorXd x = with_zeros(random, 5, share);
    check(f, x, exact);
    CHECK_THAT(f(x), WithinRel(static_cast<double>(exact(x.cast<long double>())), 1e-14));
  }
}

TEST_CASE("log_sum_exp reduces each row or each column") {
  const Eigen::Array<double, 2, 3> counts{{1, 2, 3}, {4, 9, 5}};
  CHECK(descent::log_sum_exp(counts.log().rowwise()).exp().isApprox(Eigen::Array2d(6, 18)));
  CHECK(descent::log_sum_exp(counts.log().colwise())
            .exp()
            .isApprox(Eigen::Array<double, 1, 3>(5, 11, 8)));
  const auto f = [](const auto& x) { return descent::log_sum_exp(x.reshaped(2, 2).colwise())[1]; };
  VectorXd g;
  descent::autodiff(f)(VectorXd{{5, 7, 1000, 1000 + std::log(3.0)}}, g);
  CHECK(g.isApprox(Eigen::Vector4d(0, 0, 0.25, 0.75)));
}

#if !defined(__FINITE_MATH_ONLY__) || !__FINITE_MATH_ONLY__
TEST_CASE("The logarithm of a weight of 0 gives NaN by that weight, unless it is data") {
  const Eigen::Array2d densities(3, 4);
  const auto mixture = descent::autodiff(
      [&](const auto& w) { return descent::log_sum_exp(w.array().log() + densities.log()); });
  Vector2d forward;
  VectorXd reverse;
  CHECK_THAT(mixture(Vector2d(0, 0.5), forward), WithinRel(std::log(2.0), 1e-15));
  mixture(VectorXd{{0, 0.5}}, reverse);
  CHECK((std::isnan(forward[0]) && forward[1] == 2));
  CHECK((std::isnan(reverse[0]) && reverse[1] == 2));

  const Eigen::Array2d mask(0, 1);
  descent::autodiff([&](const auto& v) { return descent::log_sum_exp(mask.log() + v.array()); })(
      VectorXd{{3, 4}}, reverse);
  CHECK(reverse == Vector2d(0, 1));
}
#endif

TEST_CASE("log_sum_exp with weights has its derivative by a weight of 0") {
  const auto f = [](const auto& x) { return descent::log_sum_exp(x.head(3), x.tail(3)); };
  const auto exact = [](const Vector<long double>& x) {
    return std::log((x.head(3).array().exp() * x.tail(3).array()).sum());
  };
  check(f, VectorXd{{1, -2, 0.5, 0.2, 0.3, 4}}, exact);
  check(f, VectorXd{{3, 1, 1, 0, 0.5, 0.5}}, exact);

  // The largest value has no weight, and the others would underflow beside it.
  const VectorXd far{{2000, 1000, 1000, 0, 1, 3}};
  VectorXd g;
  CHECK_THAT(f(far), WithinRel(1000 + std::log(4.0), 1e-15));
  const auto by_values = [&](const auto& v) { return descent::log_sum_exp(v, far.tail(3)); };
  CHECK(descent::autodiff(by_values)(VectorXd(far.head(3)), g) == f(far));
  CHECK(g == Eigen::Vector3d(0, 0.25, 0.75));
  CHECK_REJECTED("the weights are 2 x 1", descent::log_sum_exp(far, Vector2d(1, 1)));
}

TEST_CASE("log_sum_exp neither overflows nor loses a small term") {
  CHECK_THAT(descent::log_sum_exp(1000, 1000), WithinRel(1000 + std::log(2.0), 1e-15));
  CHECK_THAT(descent::log_sum_exp(0, -50), WithinRel(std::exp(-50.0), 1e-15));
  const Eigen::Matrix<double, 2, 3, Eigen::RowMajor> counts{{1, 2, 3}, {4, 9, 5}};
  CHECK_THAT(descent::log_sum_exp(counts.array().log()), WithinRel(std::log(24.0), 1e-15));
#if !defined(__FINITE_MATH_ONLY__) || !__FINITE_MATH_ONLY__
  const double infinity = support::infinity();
  CHECK(descent::log_sum_exp(-infinity, 3) == 3);
  CHECK(descent::log_sum_exp(-infinity, -infinity) == -infinity);
  CHECK(descent::log_sum_exp(infinity, infinity) == infinity);
  CHECK(descent::log_sum_exp(VectorXd()) == -infinity);
  CHECK(std::isnan(descent::log_sum_exp(infinity, std::nan(""), 1)));
#endif
}

}  // namespace
}  // namespace derivatives::logistic_test
