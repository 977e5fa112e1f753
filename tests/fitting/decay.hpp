// A small fit that several tests share. Its expected figures are those of SciPy's curve_fit and
// least_squares with an exact Jacobian and tolerances of 1e-15.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <functional>

#include "support/catch.hpp"
#include "support/numbers.hpp"

namespace fitting {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// One type for most tests, so that the fit is compiled once.
using Residuals = std::function<void(const VectorXd&, VectorXd&, MatrixXd&)>;

inline VectorXd vector(std::initializer_list<double> entries) {
  return VectorXd::Map(entries.begin(), static_cast<Eigen::Index>(entries.size()));
}

/// The largest relative error, or 1 if an entry is not finite.
template <class Found>
double error(const Found& found, std::initializer_list<double> expected) {
  if (!support::all_finite(found)) return 1;
  return (found.template cast<double>().array() / vector(expected).array() - 1).abs().maxCoeff();
}

/// a exp(-b t) + c at 20 points.
struct Decay {
  ArrayXd t = ArrayXd::LinSpaced(20, 0, 4.75);
  ArrayXd y = (2.5 * (-1.3 * t).exp()) + 0.5 + (0.05 * (112 * t * t).sin());

  void operator()(const VectorXd& p, VectorXd& r, MatrixXd& jacobian) const {
    const ArrayXd fall = (-p[1] * t).exp();
    r = (p[0] * fall) + p[2] - y;
    jacobian.resize(t.size(), 3);
    jacobian << fall, -p[0] * t * fall, ArrayXd::Ones(t.size());
  }
};

inline const VectorXd decay_start = vector({1, 1, 0});
inline const std::initializer_list<double> decay_answer{2.5000107687, 1.3287317397, 0.5176815636};
inline const std::initializer_list<double> decay_errors{0.031812829, 0.0359748078, 0.0127723154};

}  // namespace fitting
