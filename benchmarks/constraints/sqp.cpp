#include <descent/sparse.hpp>
#include <descent/sqp.hpp>

#include "descent_solver.hpp"

const char* solve(constrained::Evaluations* at, double* x, double most_seconds) {
  using Sparse = Eigen::SparseMatrix<double, Eigen::RowMajor>;
  const descent::SQP<Eigen::VectorXd> sqp;
  return at->problem.start.size() <= constrained::most_dense
             ? solve_with<Eigen::MatrixXd>(sqp, *at, x, most_seconds)
             : solve_with<Sparse>(sqp, *at, x, most_seconds);
}
