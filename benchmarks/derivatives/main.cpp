// The cost of a gradient: in values, and against CppAD, Adept and Eigen's AutoDiff module.
#include <fmt/format.h>

#include <array>
#include <descent/derivatives.hpp>
#include <unsupported/Eigen/AutoDiff>

#include "problems.hpp"
#include "support/race.hpp"

namespace bench {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

volatile double sink = 0;

void scalar_code() {
  table("A gradient of scalar code", {"problem", "variables", "value", "descent, in values",
                                      "CppAD / descent", "Adept / descent"});
  double most_values = 0;
  double least_lead = 1e9;
  constexpr std::array names{"trajectory", "likelihood", "network"};
  for (int kind = 0; kind < 3; ++kind) {
    for (const std::size_t size : {10U, 1'000U, 100'000U}) {
      const Problem problem = make_problem(kind, size);
      const std::vector<double> x = scattered(size, 0.5);
      const std::array gradients{descent_gradient(problem, x), cppad_gradient(problem, x),
                                 adept_gradient(problem, x)};
      std::vector<Work> work{
          [&] { sink = std::visit([&](const auto& f) { return f(x.data()); }, problem); }};
      const auto count = std::ssize(x);
      const VectorXd ours = VectorXd::Map(gradients[0](), count);
      for (const Gradient& gradient : gradients) {
        require(VectorXd::Map(gradient(), count).isApprox(ours, 1e-9), "the gradients");
        work.emplace_back([&gradient] { gradient(); });
      }
      const std::vector<double> t = race(work);
      row({names[static_cast<std::size_t>(kind)], fmt::format("{}", size), duration(t[0]),
           fmt::format("{:.1f}", t[1] / t[0]), times(t[2] / t[1]), times(t[3] / t[1])});
      most_values = std::max(most_values, t[1] / t[0]);
      least_lead = std::min(least_lead, t[2] / t[1]);
    }
  }
  at_most("The cost of a gradient in values", most_values, 5);
  at_least("The lead over CppAD with its tape reused", least_lead, 2);
}

void matrix_code() {
  table("A gradient of Eigen code", {"problem", "variables", "value", "descent, in values"});
  const auto report = [](const char* name, Eigen::Index size, const auto& f) {
    const VectorXd x = VectorXd::Random(size) / 10;
    VectorXd g;
    const auto objective = descent::autodiff(f);
    const std::vector<double> t = race({[&] { sink = f(x); }, [&] { objective(x, g); }});
    row({name, fmt::format("{}", size), duration(t[0]), fmt::format("{:.1f}", t[1] / t[0])});
  };
  for (const Eigen::Index size : {10, 1000}) {
    const MatrixXd data = MatrixXd::Random(2000, size);
    report("logistic regression, 2,000 rows", size,
           [&](const auto& x) { return (data * x).array().exp().log1p().sum(); });
  }
  for (const Eigen::Index units : {10, 1000}) {
    const MatrixXd data = MatrixXd::Random(99, 64);
    report("network, 64 samples", 100 * units, [&](const auto& x) {
      const auto hidden = (x.head(99 * units).reshaped(units, 99) * data).array().tanh().matrix();
      return (x.tail(units).transpose() * hidden).squaredNorm();
    });
  }
}

template <int Size, class F>
void against_eigen(const char* name, const F& f) {
  using V = Eigen::Matrix<double, Size, 1>;
  const V x = V::Random();
  V ours;
  V theirs;
  const auto objective = descent::autodiff([&](const auto& at) { return f(at.data()); });
  const auto eigen = [&] {
    std::array<Eigen::AutoDiffScalar<V>, Size> variables;
    for (int i = 0; i < Size; ++i) variables.data()[i] = {x[i], Size, i};
    const auto result = f(variables.data());
    sink = result.value();
    theirs = result.derivatives();
  };
  const std::vector<double> t = race({[&] { sink = objective(x, ours); }, eigen});
  require(ours.isApprox(theirs, 1e-9), "the gradients");
  row({name, fmt::format("{}", Size), duration(t[0]), times(t[1] / t[0])});
}

template <int Size>
void small_size() {
  against_eigen<Size>("Rosenbrock", []<class T>(const T* x) {
    T sum = 0.0;
    for (int i = 1; i < Size; ++i) {
      const T wall = x[i] - x[i - 1] * x[i - 1];
      sum += 100.0 * wall * wall + (1.0 - x[i - 1]) * (1.0 - x[i - 1]);
    }
    return sum;
  });
  against_eigen<Size>("exponential fit", [data = scattered(50)]<class T>(const T* p) {
    T sum = 0.0;
    for (const double t : data) {
      T error = -t;
      for (int i = 0; i < Size; i += 2) error += p[i] * exp(-t * p[i + 1]);
      sum += error * error;
    }
    return sum;
  });
}

void small_sizes() {
  table("Small fixed sizes", {"problem", "variables", "descent", "Eigen's AutoDiff / descent"});
  small_size<2>();
  small_size<4>();
  small_size<16>();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_sections(argc, argv,
                             {{"scalar", bench::scalar_code},
                              {"matrix", bench::matrix_code},
                              {"small", bench::small_sizes}});
}
