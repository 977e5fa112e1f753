#include <LBFGS.h>
#include <ceres/gradient_problem.h>
#include <ceres/gradient_problem_solver.h>

#include <Eigen/Core>
#include <array>
#include <memory>
#include <stdexcept>

#include "race.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the Fortran routine of L-BFGS-B 3.0
extern "C" void setulb_(const int* n, const int* m, double* x, const double* lower,
                        const double* upper, const int* kinds, double* value, double* gradient,
                        const double* factr, const double* pgtol, double* work, int* indices,
                        char* task, const int* iprint, char* csave, int* lsave, int* isave,
                        double* dsave, std::size_t task_size, std::size_t csave_size);

namespace race {
namespace {

constexpr int most_iterations = 1000;

template <template <class> class LineSearch>
Solver lbfgspp_with(int memory) {
  return [memory](const Problem& problem, const Objective& objective) {
    LBFGSpp::LBFGSParam<double> options;
    options.m = memory;
    options.max_iterations = most_iterations;
    options.epsilon = options.epsilon_rel = 1e-300;
    options.linesearch = LBFGSpp::LBFGS_LINESEARCH_BACKTRACKING_STRONG_WOLFE;
    auto f = [&](const Eigen::VectorXd& x, Eigen::VectorXd& g) {
      return objective(x.data(), g.data());
    };
    Eigen::VectorXd x = Eigen::VectorXd::Map(problem.start.data(), std::ssize(problem.start));
    double value = 0;
    try {
      LBFGSpp::LBFGSSolver<double, LineSearch>(options).minimize(f, x, value);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller sees the miss
    }
  };
}

class CeresFunction : public ::ceres::FirstOrderFunction {
 public:
  CeresFunction(const Objective& objective, int size) : objective_(objective), size_(size) {}
  bool Evaluate(const double* x, double* value, double* gradient) const override {
    *value = objective_(x, gradient);
    return true;
  }
  [[nodiscard]] int NumParameters() const override { return size_; }

 private:
  const Objective& objective_;
  int size_;
};

Solver ceres_with(int memory) {
  return [memory](const Problem& problem, const Objective& objective) {
    ::ceres::GradientProblemSolver::Options options;
    options.max_lbfgs_rank = memory;
    options.use_approximate_eigenvalue_bfgs_scaling = true;
    options.max_num_iterations = most_iterations;
    options.function_tolerance = options.gradient_tolerance = options.parameter_tolerance = 0;
    options.logging_type = ::ceres::SILENT;
    std::vector<double> x = problem.start;
    const ::ceres::GradientProblem owner(new CeresFunction(objective, static_cast<int>(x.size())));
    ::ceres::GradientProblemSolver::Summary summary;
    ::ceres::Solve(options, owner, x.data(), &summary);
  };
}

Solver fortran_with(int m) {
  return [m](const Problem& problem, const Objective& objective) {
    std::vector<double> x = problem.start;
    const int n = static_cast<int>(x.size());
    const auto pairs = static_cast<std::size_t>(m);
    std::vector<double> gradient(x.size());
    const auto work = std::make_unique_for_overwrite<double[]>((((2 * pairs) + 5) * x.size()) +
                                                               (11 * pairs * pairs) + (8 * pairs));
    std::vector<int> indices(3 * x.size());
    const std::vector<int> two_sided(x.size(), 2);
    std::string task = "START";
    task.resize(60, ' ');
    std::array<char, 60> csave{};
    std::array<int, 4> lsave{};
    std::array<int, 44> isave{};
    std::array<double, 29> dsave{};
    const double no_tolerance = 0;
    const int silent = -1;
    double value = 0;
    do {
      if (task.starts_with("FG")) value = objective(x.data(), gradient.data());
      setulb_(&n, &m, x.data(), problem.lower.data(), problem.upper.data(), two_sided.data(),
              &value, gradient.data(), &no_tolerance, &no_tolerance, work.get(), indices.data(),
              task.data(), &silent, csave.data(), lsave.data(), isave.data(), dsave.data(),
              task.size(), csave.size());
    } while (task.starts_with("FG") || task.starts_with("NEW_X"));
  };
}

}  // namespace

std::vector<Solver> lbfgspp() {
  return {lbfgspp_with<LBFGSpp::LineSearchBacktracking>(6),
          lbfgspp_with<LBFGSpp::LineSearchBacktracking>(10),
          lbfgspp_with<LBFGSpp::LineSearchNocedalWright>(6),
          lbfgspp_with<LBFGSpp::LineSearchNocedalWright>(10)};
}
std::vector<Solver> ceres() { return {ceres_with(6), ceres_with(10)}; }
std::vector<Solver> fortran() { return {fortran_with(6), fortran_with(10)}; }

}  // namespace race
