// least_squares on finite differences behind a C function, for rounded_fits.py.

#include <descent/derivatives/finite_difference.hpp>
#include <descent/least_squares.hpp>

using Eigen::VectorXd;

using Evaluate = void (*)(const double* x, double* residuals);

/// Replaces x by the estimates, and writes their standard errors. Returns the name of the verdict.
extern "C" const char* fit(Evaluate evaluate, int size, int rows, double* x, double* errors) {
  const auto residuals = [&](const VectorXd& at) {
    VectorXd r(rows);
    evaluate(at.data(), r.data());
    return r;
  };
  const auto result = descent::least_squares(descent::finite_difference(residuals),
                                             VectorXd(VectorXd::Map(x, size)));
  VectorXd::Map(x, size) = result.x;
  VectorXd::Map(errors, size) = result.standard_errors;
  return to_string(result.stop).data();
}
