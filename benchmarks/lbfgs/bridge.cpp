// LBFGS at its defaults behind a C function, for evaluations.py.

#include <descent/descent.hpp>

extern "C" void descent_minimize(int size, const double* start, const double* lower,
                                 const double* upper, double (*objective)(const double*, double*)) {
  using Vector = Eigen::VectorXd;
  descent::MinimizeOptions<Vector> options;
  if (lower != nullptr) options.bounds = {Vector::Map(lower, size), Vector::Map(upper, size)};
  const auto f = [objective](const Vector& x, Vector& g) { return objective(x.data(), g.data()); };
  descent::minimize(descent::LBFGS<Vector>(), f, Vector::Map(start, size), options);
}
