#include <ceres/ceres.h>
#include <ceres/tiny_solver.h>

#include <unsupported/Eigen/NonLinearOptimization>

#include "race.hpp"

namespace fitting {
namespace {

class CeresCost : public ceres::CostFunction {
 public:
  explicit CeresCost(const Peaks& problem) : problem_(problem) {
    set_num_residuals(problem.rows);
    mutable_parameter_block_sizes()->push_back(problem.size);
  }

  bool Evaluate(const double* const* p, double* r, double** jacobians) const override {
    problem_.evaluate(p[0], r, jacobians == nullptr ? nullptr : jacobians[0], true);
    return true;
  }

 private:
  const Peaks& problem_;
};

Numbers fit_ceres(const Peaks& peaks, double tolerance, ceres::LinearSolverType solver) {
  Numbers x = peaks.start;
  ceres::Problem problem;
  problem.AddResidualBlock(new CeresCost(peaks), nullptr, x.data());  // NOLINT(*-owning-memory)
  ceres::Solver::Options options;
  options.linear_solver_type = solver;
  options.parameter_tolerance = tolerance;
  options.function_tolerance = options.gradient_tolerance = 0;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  return x;
}

// NOLINTBEGIN(readability-identifier-naming): TinySolver chooses these names.
template <int Size, int Rows>
struct TinyCost {
  using Scalar = double;
  static constexpr int NUM_RESIDUALS = Rows;
  static constexpr int NUM_PARAMETERS = Size;

  [[nodiscard]] int NumResiduals() const { return problem.rows; }
  [[nodiscard]] int NumParameters() const { return problem.size; }
  bool operator()(const double* p, double* r, double* jacobian) const {
    problem.evaluate(p, r, jacobian);
    return true;
  }

  const Peaks& problem;
};
// NOLINTEND(readability-identifier-naming)

template <int Size, int Rows>
Numbers fit_tiny(const Peaks& problem, double tolerance) {
  using V = Eigen::Vector<double, Size>;
  ceres::TinySolver<TinyCost<Size, Rows>> solver;
  solver.options.parameter_tolerance = tolerance;
  solver.options.function_tolerance = solver.options.gradient_tolerance = 0;
  V x = V::Map(problem.start.data(), problem.size);
  solver.Solve({problem}, &x);
  return {x.begin(), x.end()};
}

struct MinpackCost {
  [[nodiscard]] int values() const { return problem.rows; }
  int operator()(const Eigen::VectorXd& p, Eigen::VectorXd& r) const {
    problem.evaluate(p.data(), r.data(), nullptr);
    return 0;
  }
  int df(const Eigen::VectorXd& p, Eigen::MatrixXd& jacobian) const {
    problem.evaluate(p.data(), nullptr, jacobian.data());
    return 0;
  }

  const Peaks& problem;
};

}  // namespace

Numbers fit_ceres_qr(const Peaks& problem, double tolerance) {
  return fit_ceres(problem, tolerance, ceres::DENSE_QR);
}

Numbers fit_ceres_cholesky(const Peaks& problem, double tolerance) {
  return fit_ceres(problem, tolerance, ceres::DENSE_NORMAL_CHOLESKY);
}

Numbers fit_tiny_solver(const Peaks& problem, double tolerance) {
  return problem.rows == fixed_rows ? fit_tiny<fixed_size, fixed_rows>(problem, tolerance)
                                    : fit_tiny<Eigen::Dynamic, Eigen::Dynamic>(problem, tolerance);
}

Numbers fit_minpack(const Peaks& problem, double tolerance) {
  MinpackCost cost{problem};
  Eigen::LevenbergMarquardt<MinpackCost> solver(cost);
  solver.parameters.xtol = tolerance;
  solver.parameters.ftol = 0;
  Eigen::VectorXd x = Eigen::VectorXd::Map(problem.start.data(), problem.size);
  solver.minimize(x);
  return {x.begin(), x.end()};
}

}  // namespace fitting
