// What finite_difference and check_gradient cost.
#include <fmt/format.h>

#include <descent/derivatives.hpp>
#include <descent/lbfgs.hpp>
#include <limits>

#include "corpus/corpus.hpp"
#include "support/race.hpp"

namespace bench {
namespace {

using Eigen::VectorXd;

struct Outcome {
  double calls = 0;
  bool solved = false;
};

Outcome solve(const corpus::Instance& problem) {
  const auto vector = [](const corpus::Numbers& v) -> VectorXd {
    return VectorXd::Map(v.data(), std::ssize(v));
  };
  Outcome outcome;
  VectorXd unused = vector(problem.start);
  const auto value = [&](const VectorXd& x) {
    ++outcome.calls;
    return problem.evaluate(x.data(), unused.data());
  };
  descent::MinimizeOptions<VectorXd> options{.max_evaluations = 3000};
  if (!problem.lower.empty()) options.bounds = {vector(problem.lower), vector(problem.upper)};
  const VectorXd x =
      descent::minimize(descent::LBFGS<VectorXd>(), descent::finite_difference(value),
                        vector(problem.start), options)
          .x;
  outcome.solved = problem.is_minimum({x.begin(), x.end()}, std::numeric_limits<double>::epsilon());
  return outcome;
}

void differences() {
  int problems = 0;
  int solved = 0;
  std::vector<double> calls;
  for (const corpus::Instance& problem : corpus::instances(corpus::Half::reported)) {
    if (problem.start.size() > 30) continue;
    const Outcome outcome = solve(problem);
    ++problems;
    solved += outcome.solved ? 1 : 0;
    if (outcome.solved) calls.push_back(outcome.calls);
  }
  table("LBFGS on finite differences", {"problems", "solved", "calls, geometric mean"});
  row({fmt::format("{}", problems), fmt::format("{}", solved),
       fmt::format("{:.0f}", geometric_mean(calls))});
}

/// A float ReLU network of 784, 128, 64 and 10 units, on a few samples.
void check() {
  using Eigen::MatrixXf, Eigen::VectorXf;
  descent::Layout layout;
  const std::vector<Eigen::Index> widths{784, 128, 64, 10};
  for (std::size_t k = 1; k < widths.size(); ++k) {
    layout.add(fmt::format("weights {}", k), widths[k], widths[k - 1]);
    layout.add(fmt::format("bias {}", k), widths[k]);
  }
  const auto& blocks = layout.blocks();
  const MatrixXf samples = MatrixXf::Random(widths[0], 8);
  const VectorXf start = VectorXf::Random(layout.size()) / 10;
  std::string wrong;
  const auto loss = [&](const VectorXf& x, VectorXf& g) {
    std::vector<MatrixXf> layers{samples};
    for (std::size_t k = 0; k < blocks.size(); k += 2) {
      if (k > 0) layers.back() = layers.back().cwiseMax(0);
      layers.emplace_back((blocks[k](x) * layers.back()).colwise() + blocks[k + 1].vector(x));
    }
    MatrixXf adjoint = 2 * layers.back();
    for (std::size_t k = blocks.size() / 2; k-- > 0;) {
      blocks[2 * k](g).noalias() = adjoint * layers[k].transpose();
      blocks[(2 * k) + 1].vector(g) = adjoint.rowwise().sum();
      if (k > 0)
        adjoint = (layers[k].array() > 0).select(blocks[2 * k](x).transpose() * adjoint, 0).eval();
    }
    if (!wrong.empty()) layout[wrong](g) *= 1.1F;
    return layers.back().squaredNorm();
  };
  require(descent::check_gradient(loss, start, layout).ok, "the gradient and its differences");
  const double seconds = race({[&] { descent::check_gradient(loss, start, layout); }})[0];
  for (const descent::Block& block : blocks) {
    wrong = block.name;
    const auto found = descent::check_gradient(loss, start, layout);
    require(!found.ok && found.block == wrong, "the search for the block that is 10% off");
  }
  table("check_gradient on a float ReLU network", {"weights", "time"});
  row({fmt::format("{}", layout.size()), duration(seconds)});
  at_most("The time over one second", seconds, 1);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_sections(argc, argv,
                             {{"differences", bench::differences}, {"check", bench::check}});
}
