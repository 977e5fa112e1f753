#include "descent_solver.hpp"

const char* solve(constrained::Evaluations* at, double* x, double most_seconds) {
  return solve_with<Eigen::MatrixXd>(descent::LBFGS<Eigen::VectorXd>(), *at, x, most_seconds);
}
