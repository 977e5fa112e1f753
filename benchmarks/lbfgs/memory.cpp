// What bounds add to an iteration of LBFGS, as its memory grows.

#include <descent/lbfgs.hpp>
#include <string>

#include "support/race.hpp"

namespace {

using Eigen::VectorXd;

constexpr int size = 1000;
constexpr int iterations = 100;

/// Smooths a rough signal, which takes more iterations than are timed.
void smooth(int memory, bool bounded) {
  static const VectorXd data = VectorXd::LinSpaced(size, 0, size - 1).array().square().sin() / 2;
  const auto f = [](const VectorXd& x, VectorXd& g) {
    const auto rise = x.tail(size - 1) - x.head(size - 1);
    g = 1e-3 * (x - data);
    g.tail(size - 1) += rise;
    g.head(size - 1) -= rise;
    return (rise.squaredNorm() + (1e-3 * (x - data).squaredNorm())) / 2;
  };
  descent::MinimizeOptions<VectorXd> options{.max_iterations = iterations, .gradient_tolerance = 0};
  if (bounded) options.bounds = {-0.005, 0.6};
  const auto result =
      descent::minimize(descent::LBFGS<VectorXd>({.memory = memory}), f, data, options);
  bench::require(result.iterations == iterations, "the number of iterations");
}

void compare() {
  bench::table("An iteration at 1,000 variables", {"Memory", "No bounds", "Bounds", "Ratio"});
  for (const int memory : {10, 32, 50}) {
    const auto seconds =
        bench::race({[=] { smooth(memory, false); }, [=] { smooth(memory, true); }});
    bench::row({std::to_string(memory), bench::duration(seconds[0] / iterations),
                bench::duration(seconds[1] / iterations), bench::times(seconds[1] / seconds[0])});
  }
}

}  // namespace

int main(int argc, char** argv) { return bench::run_sections(argc, argv, {{"bounds", compare}}); }
