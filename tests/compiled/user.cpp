// Compiled only for its symbols.

#include <descent/lbfgs.hpp>
#include <descent/least_squares.hpp>

using Eigen::VectorXd;

VectorXd minimum(double (&f)(const VectorXd&, VectorXd&), const VectorXd& start) {
  return descent::minimize(descent::LBFGS<VectorXd>(), f, start).x;
}

VectorXd fit(void (&f)(const VectorXd&, VectorXd&, Eigen::MatrixXd&), const VectorXd& start) {
  return descent::least_squares(f, start).x;
}
