// The objective that autodiff makes: its forms, its memory, and its threads.
#include <array>
#include <descent/minimize.hpp>
#include <mutex>
#include <span>
#include <stdexcept>
#include <thread>

#ifdef DESCENT_TEST_PLUGIN
#include <dlfcn.h>
#endif

#include "derivatives/reference.hpp"
#include "derivatives/shared_model.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"

namespace derivatives::autodiff_test {
namespace {

using Dual = descent::Dual<VectorXd>;
using Duals = descent::DualParameters<VectorXd>;

/// Its gradient is `neighbours`.
Dual chain_product(const Duals& x) {
  Dual sum = 0;
  for (Index i = 1; i < x.size(); ++i) sum += x[i - 1] * x[i];
  return sum;
}

VectorXd neighbours(const VectorXd& x) {
  VectorXd sums = VectorXd::Zero(x.size());
  for (Index i = 1; i < x.size(); ++i) sums[i] += x[i - 1], sums[i - 1] += x[i];
  return sums;
}

std::size_t nodes_so_far() { return descent::detail::ad::cursor<double>().size; }

TEST_CASE("A gradient takes one call at any size, and the tape is reused") {
  int calls = 0;
  const auto f = descent::autodiff([&](const Duals& x) { return ++calls, chain_product(x); });
  for (const Index size : {0, 1, 17, 5000, 3}) {
    const auto x = support::Random().filled<VectorXd>(size);
    VectorXd g;
    calls = 0;
    f(x, g);
    CHECK(calls == 1);
    CHECK(support::count_allocations([&] { f(x, g); }) == 0);
    CHECK(support::same(g, neighbours(x)));
  }
}

TEST_CASE("A small matrix stays off the heap and keeps its layout") {
  using Matrix = Eigen::Matrix<float, 2, 3, Eigen::RowMajor>;
  const Matrix target{{1, 2, 3}, {4, 5, 6}};
  const auto f = descent::autodiff([&](const auto& x) { return 0.5 * (x - target).squaredNorm(); });
  Matrix g;
  float value = 0;
  CHECK(support::count_allocations([&] { value = f(Matrix(Matrix::Zero()), g); }) == 0);
  CHECK(value == 45.5F);
  CHECK(g == -target);
}

TEST_CASE("A product with a data matrix takes one node for each entry of its result") {
  const auto data = support::Random().filled<MatrixXd>(30, 200);
  const auto f = descent::autodiff([&](const Duals& x) {
    const std::size_t before = nodes_so_far();
    const Duals product = data * x;
    CHECK(nodes_so_far() - before == 30);
    return product.sum();
  });
  VectorXd g;
  f(VectorXd(VectorXd::Ones(200)), g);
  CHECK(g.isApprox(data.colwise().sum().transpose()));
}

TEST_CASE("An exception or a nested gradient leaves the tape sound") {
  const auto x = support::Random().filled<VectorXd>(20);
  VectorXd g;
  std::function<void()> interruption;
  const auto f = descent::autodiff([&](const Duals& at) {
    const Dual first = chain_product(at);
    if (interruption) std::exchange(interruption, nullptr)();
    return first + chain_product(at);
  });
  interruption = [] { throw std::runtime_error("no value"); };
  CHECK_THROWS(f(x, g));
  interruption = [&] {
    VectorXd inner;
    f(VectorXd(-x), inner);
    CHECK(inner.isApprox(-2 * neighbours(x)));
  };
  f(x, g);
  CHECK(g.isApprox(2 * neighbours(x)));
}

TEMPLATE_TEST_CASE("A nested gradient refuses a variable of the enclosing one", "", VectorXd,
                   Eigen::Vector2d) {
  using X = descent::DualParameters<TestType>;
  const TestType x = Eigen::Vector2d(1, 2);
  TestType g;
  TestType slope;
  bool as_constant = false;
  const auto outer = descent::autodiff([&](const X& at) {
    const auto inner = descent::autodiff(
        [&](const X& y) { return y[1] * (as_constant ? descent::value_of(at[1]) : at[1]); });
    return at[0] * inner(x, slope);
  });
  CHECK_REJECTED("pass its value_of", outer(x, g));
  as_constant = true;
  outer(x, g);
  CHECK(slope == Eigen::Vector2d(0, 2));
  CHECK(g == Eigen::Vector2d(4, 0));
}

TEMPLATE_TEST_CASE("A Dual that is kept for another call is refused", "", VectorXd,
                   Eigen::Vector2d) {
  using X = descent::DualParameters<TestType>;
  typename X::Scalar root = 1;
  const auto f = descent::autodiff([&](const X& at) {
    while (abs((root * root) - at[0]) > 1e-12) root = (root + (at[0] / root)) / 2;
    return (root + (at[0] / root)) / 2;
  });
  TestType g;
  f(TestType(Eigen::Vector2d(4, 0)), g);
  CHECK(g.isApprox(Eigen::Vector2d(0.25, 0)));
  // More calls than a thread has stamps at a time.
  for (int call = 0; call < 300; ++call) {
    CHECK_REJECTED("kept from an earlier call", f(TestType(Eigen::Vector2d(4 + call, 0)), g));
  }
  root = descent::value_of(root);
  f(TestType(Eigen::Vector2d(1, 0)), g);
  CHECK(g.isApprox(Eigen::Vector2d(0.5, 0)));
}

TEST_CASE("A Dual from a larger objective, or from another thread's, is refused") {
  Dual kept;
  VectorXd g;
  std::thread([&] {
    descent::autodiff([&](const Duals& x) { return kept = chain_product(x); })(
        VectorXd(VectorXd::Ones(100'000)), g);
  }).join();
  const VectorXd x = VectorXd::Ones(8);
  const MatrixXd data = MatrixXd::Ones(8, 8);
  const std::array<std::function<Dual(const Duals&)>, 3> uses{
      [&](const Duals&) { return kept; }, [&](const Duals& at) { return (at[0] * kept) + at[1]; },
      [&](Duals at) { return at[0] = kept, Duals(data * at).sum(); }};
  for (const auto& use : uses) CHECK_REJECTED("value_of", descent::autodiff(use)(x, g));
}

TEST_CASE("A Jacobian refuses a kept Dual") {
  using X = descent::DualParameters<Eigen::Vector2d>;
  X last = X::Zero();
  const auto f = descent::autodiff([&](const X& at) { return last += at; });
  VectorXd r;
  MatrixXd jacobian;
  f(Eigen::Vector2d(1, 2), r, jacobian);
  CHECK_REJECTED("value_of", f(Eigen::Vector2d(1, 2), r, jacobian));
}

TEST_CASE("Threads share one objective") {
  const auto f = descent::autodiff(&chain_product);
  std::array<bool, 3> right{};
  std::vector<std::thread> threads;
  threads.reserve(right.size());
  for (std::size_t k = 0; k < right.size(); ++k) {
    threads.emplace_back([&, k] {
      const auto x = support::Random(k).filled<VectorXd>(1000);
      VectorXd g;
      right[k] = true;
      for (int call = 0; call < 200; ++call) f(x, g), right[k] &= g == neighbours(x);
    });
  }
  for (auto& thread : threads) thread.join();
  CHECK(right == std::array{true, true, true});
}

TEST_CASE("A functor may spread its work over threads, which pass numbers to one another") {
  const auto x = support::Random().filled<VectorXd>(3000);
  const auto data = support::Random().filled<MatrixXd>(4, x.size());
  constexpr int thread_count = 3;
  constexpr int rounds = 4;
  int calls = 0;
  const auto f = descent::autodiff([&](const Duals& at) {
    ++calls;
    Dual sum = chain_product(at);
    std::mutex mutex;
    const auto work = [&] {
      for (int round = 0; round < rounds; ++round) {
        const Dual part = chain_product(at) + Duals(data * at).sum();
        const std::scoped_lock lock(mutex);
        sum += part;
      }
    };
    std::array<std::thread, thread_count - 1> threads{std::thread(work), std::thread(work)};
    work();
    for (auto& thread : threads) thread.join();
    return 2 * sum - chain_product(at);
  });
  const VectorXd slope_of_part = neighbours(x) + data.colwise().sum().transpose();
  for (const int expected_calls : {3, 1, 1}) {
    VectorXd g;
    calls = 0;
    f(x, g);
    CHECK(g.isApprox(neighbours(x) + (2 * thread_count * rounds * slope_of_part)));
    CHECK(calls == expected_calls);
  }
}

TEST_CASE("A Dual that is kept from a call with threads is refused") {
  Duals kept;
  const auto f = descent::autodiff([&](const Duals& x) {
    Dual part;
    std::thread([&] { part = chain_product(x); }).join();
    const Dual sum = part + chain_product(kept.size() > 0 ? kept : x);
    kept = x;
    return sum;
  });
  VectorXd g;
  for (int call = 0; call < 3; ++call) CHECK_REJECTED("value_of", f(VectorXd{{1, 2, 3}}, g));
}

TEST_CASE("A loss gets its batch, and keeps its state in a checkpoint") {
  struct Loss {
    int calls = 0;
    Dual operator()(const Duals& x, std::span<const Index> batch) {
      return ++calls, x[batch[0]] * x[batch[1]];
    }
    void remember(const std::function<void(int&)>& keep) { keep(calls); }
  };
  auto loss = descent::autodiff(Loss{});
  STATIC_REQUIRE(
      descent::detail::is_sound_objective<decltype(loss), VectorXd, std::span<const Index>>());
  const std::array<Index, 2> batch{2, 0};
  VectorXd g;
  CHECK(loss(VectorXd(Eigen::Vector3d(2, 3, 4)), batch, g) == 8);
  CHECK(g == Eigen::Vector3d(4, 0, 2));
  int kept = 0;
  loss.remember([&](int& calls) { kept = calls; });
  CHECK(kept == 1);
}

TEST_CASE("A functor that returns a vector has a Jacobian") {
  const auto f = descent::autodiff([](const auto& p) { return p.array().square() * p[0]; });
  const auto x = support::Random().filled<VectorXd>(11);
  VectorXd r;
  VectorXd alone;
  MatrixXd jacobian;
  f(x, r, jacobian);
  f.residuals(x, alone);
  MatrixXd expected = (2 * x[0] * x).asDiagonal();
  expected.col(0) += x.cwiseAbs2();
  CHECK(jacobian.isApprox(expected));
  CHECK(r.isApprox(x.cwiseAbs2() * x[0]));
  CHECK(alone.isApprox(r));
}

TEST_CASE("A model in a shared library with hidden symbols records on the caller's tape") {
  int calls = 0;
  const auto f = descent::autodiff([&](const Duals& x) { return ++calls, shared_model(x); });
  VectorXd g;
  CHECK(f(VectorXd(Eigen::Vector3d(2, 3, 4)), g) == 24);
  CHECK(g == Eigen::Vector3d(12, 8, 6));
  CHECK(calls == 1);
}

#ifdef DESCENT_TEST_PLUGIN
TEST_CASE("A model in a plugin, which has its own cursor, records on the caller's tape") {
  using Floats = descent::DualParameters<Eigen::VectorXf>;
  void* const plugin = dlopen(DESCENT_TEST_PLUGIN, RTLD_NOW | RTLD_LOCAL);
  REQUIRE(plugin != nullptr);
  const auto model =
      reinterpret_cast<void (*)(const Floats&, Floats::Scalar&)>(dlsym(plugin, "plugin_model"));
  int calls = 0;
  const auto f = descent::autodiff([&](const Floats& x) {
    Floats::Scalar square;
    return ++calls, model(x, square), square * x[0];
  });
  const Eigen::VectorXf x = Eigen::VectorXf::Ones(200);
  Eigen::VectorXf expected = 2 * x;
  expected[0] += 200;
  Eigen::VectorXf g;
  for (const int expected_calls : {3, 1}) {
    calls = 0;
    f(x, g);
    CHECK(g == expected);
    CHECK(calls == expected_calls);
  }
  dlclose(plugin);
}
#endif

// A conversion would lose the derivative.
template <class N>
concept LosesDerivative = std::constructible_from<double, N> || std::constructible_from<float, N> ||
                          std::convertible_to<N, int>;
static_assert(!LosesDerivative<Dual> && !LosesDerivative<descent::Dual<double>>);

}  // namespace
}  // namespace derivatives::autodiff_test
