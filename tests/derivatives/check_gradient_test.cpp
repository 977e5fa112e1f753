#include <descent/derivatives.hpp>
#include <functional>
#include <sstream>

#include "derivatives/problems.hpp"
#include "support/errors.hpp"

namespace derivatives::check_gradient_test {
namespace {

using Eigen::VectorXd;

template <class T>
using Function = std::function<double(const Vector<T>&, Vector<T>&)>;

TEMPLATE_TEST_CASE("check_gradient passes a right gradient at any scale", "", float, double) {
  using V = Vector<TestType>;
  const auto scale = static_cast<TestType>(GENERATE(1e-6, 1.0, 1e6));
  const Function<TestType> f = [=](const V& x, V& g) {
    const auto value = descent::autodiff(rosenbrock)(x, g);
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
  const Function<double> f = [](const VectorXd& x, VectorXd& g) {
    CHECK(x.minCoeff() >= 1);
    return g = 2 * x, x.squaredNorm();
  };
  const auto check = descent::check_gradient(f, point({0, 5}), {1, point({2, 1})});
  CHECK(check.ok);
  CHECK(check.index == 0);
  CHECK(check.analytic == 2);
  CHECK_REJECTED("must be finite", descent::check_gradient(f, point({support::nan()})));
}

TEST_CASE("check_gradient finds one wrong entry in a long gradient, in few calls") {
  const auto x = support::Random().filled<VectorXd>(5000);
  const Eigen::Index wrong = GENERATE(-1, 0, 3141, 4999);
  const double factor = GENERATE(1.001, support::nan());
  int calls = 0;
  const Function<double> f = [&](const VectorXd& at, VectorXd& g) {
    g = 3 * (at.array() + 2).square();
    if (wrong >= 0) g[wrong] *= factor;
    return ++calls, (at.array() + 2).cube().sum();
  };
  const auto check = descent::check_gradient(f, x);
  CHECK(check.ok == (wrong < 0));
  if (wrong >= 0) CHECK(check.index == wrong);
  CHECK(calls < 600);
}

TEST_CASE("check_gradient finds a zeroed entry that has a small share in a float sum") {
  using Eigen::VectorXf;
  support::Random random(GENERATE(range(0U, 20U)));
  const auto centre = random.filled<VectorXf>(10'000);
  const auto x = random.filled<VectorXf>(10'000);
  auto wrong = static_cast<Eigen::Index>(random.between(0, 10'000));
  const Function<float> f = [&](const VectorXf& at, VectorXf& g) {
    g = 2 * (at - centre);
    if (wrong >= 0) g[wrong] = 0;
    return (at - centre).squaredNorm();
  };
  const auto check = descent::check_gradient(f, x);
  CAPTURE(check, x[wrong], centre[wrong]);
  CHECK_FALSE(check);
  CHECK(check.index == std::exchange(wrong, -1));
  CHECK(descent::check_gradient(f, x));
}

TEST_CASE("check_gradient passes a float ReLU network, and names a wrong block") {
  using Eigen::MatrixXf, Eigen::VectorXf;
  descent::Layout layout;
  const auto hidden = layout.add("hidden", 40, 30);
  const auto bias = layout.add("bias", 40);
  const auto output = layout.add("output", 40);
  support::Random random(GENERATE(1U, 2U, 3U));
  const auto inputs = random.filled<MatrixXf>(30, 16);
  const std::string wrong = GENERATE("", "hidden", "bias", "output");
  const Function<float> f = [&](const VectorXf& x, VectorXf& g) {
    float loss = 0;
    for (const auto input : inputs.colwise()) {
      const VectorXf units = (hidden(x) * input + bias.vector(x)).cwiseMax(0);
      const float error = output.vector(x).dot(units) - input[0];
      const VectorXf back = (units.array() > 0).select(2 * error * output.vector(x), 0);
      hidden(g).noalias() += back * input.transpose();
      bias.vector(g) += back;
      output.vector(g) += 2 * error * units;
      loss += error * error;
    }
    if (!wrong.empty()) layout[wrong](g) *= 1.1F;
    return loss;
  };
  const auto check = descent::check_gradient(f, random.filled<VectorXf>(layout.size()) / 4, layout);
  CAPTURE(check);
  CHECK(check.ok == wrong.empty());
  if (!check) CHECK(check.block == wrong);
}

}  // namespace
}  // namespace derivatives::check_gradient_test
