// Uses each part of the library once, and compares with answers worked out by hand. It is compiled
// after other libraries' headers, under Eigen's macros and by nvcc, so it does without Catch2.

#include <cmath>
#include <cstdio>
#include <span>
#include <sstream>
#include <vector>

#include "all_headers.hpp"
#include "custom_rule.hpp"
#include "support/scratch.hpp"

namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

int failures = 0;

void check(bool passed, const char* what) {
  if (!passed) std::printf("FAILED: %s\n", what);
  failures += passed ? 0 : 1;
}

bool is_about(const MatrixXd& a, const MatrixXd& b, double tolerance = 1e-12) {
  return a.rows() == b.rows() && a.cols() == b.cols() && (a - b).norm() <= tolerance;
}

// Adam's first step is the rate times the sign of g, when epsilon is 0.
template <class V>
void check_steps() {
  descent::Adam<V> adam({.learning_rate = 0.5, .epsilon = 0});
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set)) continue;
    descent::set_instruction_set(set);
    for (const int size : {38, 6}) {
      V x = V::Zero(size);
      const V g = V::LinSpaced(size, -1, 1);
      adam.reset();
      adam.step(x, g);
      check(is_about(x.template cast<double>(), -0.5 * g.cwiseSign().template cast<double>(), 1e-5),
            "a step of Adam");
    }
  }
}

void check_matrices() {
  const MatrixXd g{{1, 2}, {3, 4}};
  descent::GradientDescent<MatrixXd> dense({.learning_rate = 1});
  MatrixXd x = MatrixXd::Zero(2, 2);
  dense.step(x, g.transpose());
  check(is_about(x, MatrixXd{{-1, -3}, {-2, -4}}), "a step on a matrix");

  descent::GradientDescent<VectorXd> clipped({.learning_rate = 1}, {.clip_norm = 1});
  VectorXd y = VectorXd::Zero(2);
  clipped.step(y, VectorXd{{3, 4}});
  check(is_about(y, VectorXd{{-0.6, -0.8}}), "a clipped step");

  descent::GradientDescent<MatrixXd> lazy({.learning_rate = 1});
  MatrixXd table = MatrixXd::Zero(2, 3);
  lazy.lazy_step(table, std::vector{2, 0}, g);
  check(is_about(table, MatrixXd{{-2, 0, -1}, {-4, 0, -3}}), "lazy_step on columns");

  descent::Layout layout;
  const descent::Block block = layout.add("weights", 2, 3);
  const VectorXd flat{{1, 2, 3, 4, 5, 6}};
  check(is_about(block(flat), MatrixXd{{1, 3, 5}, {2, 4, 6}}), "a block is column-major");
}

void check_minimize() {
  const auto rosenbrock = [](const auto& x) -> typename std::decay_t<decltype(x)>::Scalar {
    return (100 * (x[1] - x[0] * x[0]) * (x[1] - x[0] * x[0])) + ((1 - x[0]) * (1 - x[0]));
  };
  const VectorXd start{{-1.2, 1}};
  const auto solves = [&](const auto& f) {
    const auto result = descent::minimize(descent::LBFGS<VectorXd>(), f, start);
    return result.converged() && is_about(result.x, VectorXd::Ones(2), 1e-4);
  };
  check(solves(descent::autodiff(rosenbrock)), "LBFGS with autodiff");
  check(solves(descent::finite_difference(rosenbrock)), "LBFGS with finite differences");

  // The sum of i (x_i - i)² over a box, at two sizes with one optimizer.
  const auto bowl = [](const VectorXd& x, VectorXd& g) {
    const VectorXd i = VectorXd::LinSpaced(x.size(), 1, static_cast<double>(x.size()));
    g = 2 * i.cwiseProduct(x - i);
    return g.dot(x - i) / 2;
  };
  descent::LBFGS<VectorXd> lbfgs;
  for (const int size : {30, 7}) {
    lbfgs.reset();
    const auto result = descent::minimize(lbfgs, bowl, VectorXd::Zero(size), {.bounds = {0, 5}});
    const VectorXd answer = VectorXd::LinSpaced(size, 1, size).cwiseMin(5);
    check(result.converged() && is_about(result.x, answer, 1e-5), "LBFGS with bounds");
  }

  descent::LBFGS<VectorXd> lasso({.l1 = 4});
  descent::Momentum<VectorXd> untuned({.learning_rate = descent::automatic}, {.l1 = 4});
  check(is_about(descent::minimize(lasso, bowl, start).x, VectorXd{{0, 1}}, 1e-5), "LBFGS with l1");
  check(is_about(descent::minimize(untuned, bowl, start).x, VectorXd{{0, 1}}, 1e-5),
        "an automatic rate");

  descent::RuleOptimizer<QuasiHyperbolic, VectorXd> own({.learning_rate = 0.1, .beta = 0.5});
  descent::Trace<VectorXd> trace;
  const auto result = descent::minimize(own, bowl, start, {}, trace);
  check(result.converged() && is_about(result.x, VectorXd{{1, 2}}, 1e-5), "a rule of one's own");
  std::ostringstream csv;
  trace.write_csv(csv);
  check(csv.str().find(",0.1,-1.2,1\n") != std::string::npos, "the first line of a trace");
}

// The line through (0, 1), (1, 2) and (2, 5) is 2/3 + 2t, with a residual variance of 2/3.
void check_fitting() {
  const auto residuals = [](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
    jacobian = MatrixXd{{1, 0}, {1, 1}, {1, 2}};
    r = (jacobian * p) - VectorXd{{1, 2, 5}};
  };
  const auto fit = descent::least_squares(residuals, VectorXd{{0, 0}});
  check(is_about(fit.x, VectorXd{{2.0 / 3, 2}}, 1e-7), "least_squares");
  check(is_about(fit.covariance, MatrixXd{{5, -3}, {-3, 3}} / 9, 1e-7), "a fit's covariance");

  const auto squares = [](const VectorXd& x, VectorXd& g) { return (g = 2 * x).dot(x) / 2; };
  const auto sum = [](const VectorXd& x, VectorXd& g) { return g.setOnes().dot(x); };
  check(is_about(descent::standard_errors(squares, VectorXd{{0, 0}}),
                 VectorXd::Constant(2, std::sqrt(0.5)), 1e-6),
        "standard_errors");
  const auto nearest = descent::minimize(
      descent::LBFGS<VectorXd>(),
      descent::subject_to(squares, descent::constraint::at_least(sum, 2)), VectorXd{{3, 0}});
  check(nearest.converged() && is_about(nearest.x, VectorXd{{1, 1}}, 1e-6), "subject_to");
}

void check_training() {
  const MatrixXd weights{{1, 2, 3}, {-4, 5, 6}};
  const auto loss = [&](const MatrixXd& x, std::span<const Eigen::Index> batch, MatrixXd& g) {
    const auto size = static_cast<double>(batch.size());
    double sum = 0;
    for (const Eigen::Index i : batch) {
      const VectorXd error = x.col(i % 3) - weights.col(i % 3);
      g.col(i % 3) += 2 * error / size;
      sum += error.squaredNorm();
    }
    return sum / size;
  };
  const auto train = [&](int epochs, const std::filesystem::path& checkpoint) {
    std::ostringstream log;
    return descent::train(descent::Momentum<MatrixXd>({.learning_rate = 0.3, .momentum = 0.5}),
                          loss, MatrixXd::Zero(2, 3), 12,
                          {.epochs = epochs, .batch_size = 4, .checkpoint = checkpoint},
                          descent::Progress(log));
  };
  const auto unbroken = train(30, {});
  check(is_about(unbroken.x, weights, 1e-5), "train");

  const support::Scratch folder;
  train(3, folder / "run");
  check(train(30, folder / "run").x == unbroken.x, "a resumed run");

  descent::Adam<MatrixXd> adam;
  descent::save(folder / "weights", adam, weights);
  MatrixXd loaded;
  descent::load(folder / "weights", adam, loaded);
  check(is_about(loaded, weights, 0), "save and load");
}

// Muon's five iterations take a singular value of 1 to 0.6964. The l1 holds the last entry at 0.
void check_partition() {
  const descent::Block matrix{"matrix", 0, 2, 2};
  descent::Partition<VectorXd> parts(descent::Prodigy<VectorXd>({}, {.l1 = 2}),
                                     {{descent::Muon<VectorXd>({.learning_rate = 1}), {matrix}}});
  VectorXd x = VectorXd::Zero(5);
  parts.step(x, VectorXd::Ones(5));
  check(std::abs(x[3] + 0.3482) < 1e-4 && x[4] == 0, "a partition");
}

}  // namespace

int main() {
  check_partition();
  check_steps<Eigen::VectorXf>();
  check_steps<VectorXd>();
  check_matrices();
  check_minimize();
  check_fitting();
  check_training();
  return failures;
}
