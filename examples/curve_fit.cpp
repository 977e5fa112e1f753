// Fits a curve to data with outliers: a robust loss, standard errors, and an error band.
#include <cmath>
#include <descent/descent.hpp>
#include <iostream>
#include <random>

#include "support/figure.hpp"

using Eigen::ArrayXd;
using Eigen::Vector4d;

namespace {

// A peak on a background. It is generic, so that autodiff can run it on its own numbers.
auto peak(const auto& p, const ArrayXd& t) {
  return (p[0] * (-0.5 * ((t - p[1]) / p[2]).square()).exp() + p[3]).eval();
}

support::Points points(const ArrayXd& t, const ArrayXd& y) {
  support::Points pairs;
  for (Eigen::Index i = 0; i < t.size(); ++i) pairs.push_back({t[i], y[i]});
  return pairs;
}

// The outline of two standard errors of the curve. With its gradient j at t, its variance is j C
// j'.
support::Points error_band(const descent::FitResult<Vector4d>& fit, const ArrayXd& t) {
  Eigen::VectorXd curve;
  Eigen::MatrixXd jacobian;
  descent::autodiff([&](const auto& p) { return peak(p, t); })(fit.x, curve, jacobian);
  const ArrayXd width =
      2 * (jacobian * fit.covariance).cwiseProduct(jacobian).rowwise().sum().cwiseSqrt();
  support::Points outline = points(t, curve.array() + width);
  const support::Points below = points(t, curve.array() - width);
  outline.insert(outline.end(), below.rbegin(), below.rend());
  return outline;
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Fits a peak on a background to data with outliers. They pull plain least "
                    "squares away from the truth, while a robust loss stays near it.");
  const Vector4d truth(4, 6, 0.8, 0.5);
  const ArrayXd t = ArrayXd::LinSpaced(50, 0, 10);
  ArrayXd y = peak(truth, t);
  std::mt19937 random(1);
  std::normal_distribution<> noise(0, 0.3);
  for (double& value : y) value += noise(random);
  for (const int outlier : {4, 11, 19, 22, 38, 45}) y[outlier] += 4;

  const auto residuals = descent::autodiff([&](const auto& p) { return (peak(p, t) - y).eval(); });
  const Vector4d guess(2, 5, 1, 0);
  descent::LeastSquaresOptions<Vector4d> options{
      .names = {"height", "centre", "width", "background"}};
  const auto plain = descent::least_squares(residuals, guess, options);
  options.loss = descent::loss::cauchy(0.6);
  const auto robust = descent::least_squares(residuals, guess, options);
  std::cout << "The truth is " << truth.transpose() << ".\n\nPlain least squares:\n"
            << plain << "\n\nWith the Cauchy loss:\n"
            << robust << '\n';

  const ArrayXd fine = ArrayXd::LinSpaced(301, 0, 10);
  support::Panel panel{.title = "A peak fitted to 50 points, of which 6 are outliers",
                       .x = {.label = "t"},
                       .y = {.label = "signal", .range = support::Range{-0.5, 8.5}},
                       .legend = support::Legend::top_left};
  panel.add("2 standard errors of the robust fit", error_band(robust, fine), support::Style::band)
      .add("measured", points(t, y), support::Style::dots)
      .add("truth", points(fine, peak(truth, fine)), support::Style::guide)
      .add("robust fit: Cauchy loss, scale 0.6", points(fine, peak(robust.x, fine)))
      .add("plain least squares", points(fine, peak(plain.x, fine)));
  support::draw("curve_fit", panel);
}
