// A model with its data, whose Jacobian is exact by the complex step.
#pragma once

#include <complex>
#include <descent/derivatives.hpp>
#include <descent/least_squares.hpp>

#include "fitting/decay.hpp"

namespace fitting {

using Complex = std::complex<double>;
using Values = std::function<ArrayXd(const VectorXd&)>;

struct Curve {
  Complex (*model)(const Complex* p, double t);
  ArrayXd t;
  ArrayXd y = ArrayXd::Zero(t.size());
  double (*rounded)(double) = [](double value) { return value; };

  /// The model's values, and its slopes in parameter j.
  [[nodiscard]] std::pair<ArrayXd, ArrayXd> along(const VectorXd& p, Eigen::Index j) const {
    constexpr double step = 1e-40;
    std::vector<Complex> at(p.begin(), p.end());
    at.data()[j] += Complex(0, step);
    std::pair found{t, t};
    for (Eigen::Index i = 0; i < t.size(); ++i) {
      const Complex value = model(at.data(), t[i]);
      found.first[i] = rounded(value.real());
      found.second[i] = value.imag() / step;
    }
    return found;
  }

  void operator()(const VectorXd& p, VectorXd& r, MatrixXd& jacobian) const {
    r = along(p, 0).first - y;
    jacobian.resize(t.size(), p.size());
    for (Eigen::Index j = 0; j < p.size(); ++j) jacobian.col(j) = along(p, j).second;
  }

  /// Makes the data the model at p, with uniform errors of up to `noise`.
  void simulate(const VectorXd& p, double noise, support::Random& random) {
    y = along(p, 0).first + (noise * random.filled<ArrayXd>(t.size()));
  }

  [[nodiscard]] descent::FitResult<VectorXd> fit(const VectorXd& start, bool by_differences) const {
    // A run that needs more than this is not going to end.
    const descent::LeastSquaresOptions<VectorXd> options{.max_evaluations = 2000};
    const Residuals exact = *this;
    const Values values = [&](const VectorXd& p) -> ArrayXd { return along(p, 0).first - y; };
    return by_differences
               ? descent::least_squares(descent::finite_difference(values), start, options)
               : descent::least_squares(exact, start, options);
  }
};

inline Complex exponential(const Complex* p, double t) { return p[0] + (p[1] * exp(p[2] * t)); }

}  // namespace fitting
