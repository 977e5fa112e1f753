// subject_to around LBFGS behind a C function, for hock_schittkowski.py.

#include <descent/constraints.hpp>

using Eigen::VectorXd;

/// Writes f and then the constraints to `values`, and their gradients to `gradients`.
using Evaluate = void (*)(const double* x, double* values, double* gradients);

/// Each constraint lies from 0 to its entry of `most`. Returns the name of the verdict.
extern "C" const char* minimize(Evaluate evaluate, int size, double* x, const double* lower,
                                const double* upper, int count, const double* most) {
  VectorXd values(count + 1);
  Eigen::MatrixXd gradients(size, count + 1);
  const auto f = [&](const VectorXd& at, VectorXd& g) {
    evaluate(at.data(), values.data(), gradients.data());
    g = gradients.col(0);
    return values[0];
  };
  const auto c = [&](const VectorXd& at, VectorXd& r, Eigen::MatrixXd& jacobian) {
    evaluate(at.data(), values.data(), gradients.data());
    r = values.tail(count);
    jacobian = gradients.rightCols(count).transpose();
  };
  const auto result = descent::minimize(
      descent::LBFGS<VectorXd>(),
      descent::subject_to(f, descent::constraint::between(c, 0, VectorXd::Map(most, count))),
      VectorXd::Map(x, size), {.bounds = {VectorXd::Map(lower, size), VectorXd::Map(upper, size)}});
  VectorXd::Map(x, size) = result.x;
  return to_string(result.stop).data();
}
