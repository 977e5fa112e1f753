// Fits a Gaussian process by maximum likelihood, with autodiff through a Cholesky factorization.
#include <fmt/core.h>

#include <Eigen/Cholesky>
#include <cmath>
#include <descent/descent.hpp>
#include <random>

#include "support/figure.hpp"

using Eigen::ArrayXd;
using Eigen::MatrixX;
using Eigen::VectorX;
using Eigen::VectorXd;

namespace {

double truth(double t) { return std::sin(t) + (0.5 * std::sin(2.3 * t)); }

// The parameters p are the logarithms of the length scale, the amplitude and the noise.
template <class T>
MatrixX<T> covariance(const VectorX<T>& p, const ArrayXd& a, const ArrayXd& b) {
  using std::exp;
  const Eigen::ArrayXXd distances = a.replicate(1, b.size()).rowwise() - b.transpose();
  return exp(2 * p[1]) * (-0.5 * exp(-2 * p[0]) * distances.square()).exp();
}

template <class T>
Eigen::LLT<MatrixX<T>> factor(const VectorX<T>& p, const ArrayXd& t) {
  using std::exp;
  MatrixX<T> k = covariance(p, t, t);
  k.diagonal().array() += exp(2 * p[2]);
  return k.llt();
}

support::Points points(const ArrayXd& t, const ArrayXd& y) {
  support::Points pairs;
  for (Eigen::Index i = 0; i < t.size(); ++i) pairs.push_back({t[i], y[i]});
  return pairs;
}

void draw_posterior(const VectorXd& p, const ArrayXd& t, const VectorXd& y) {
  const ArrayXd fine = ArrayXd::LinSpaced(301, 0, 15);
  const Eigen::MatrixXd cross = covariance(p, t, fine);
  const Eigen::MatrixXd weights = factor(p, t).solve(cross);
  const ArrayXd mean = weights.transpose() * y;
  const ArrayXd explained = cross.cwiseProduct(weights).colwise().sum().transpose();
  const ArrayXd width = 2 * (std::exp(2 * p[1]) - explained).sqrt();

  support::Points outline = points(fine, mean + width);
  const support::Points below = points(fine, mean - width);
  outline.insert(outline.end(), below.rbegin(), below.rend());
  support::Panel panel{.title = "A Gaussian process is least certain where it has no data",
                       .x = {.label = "t", .range = support::Range{0, 15}},
                       .y = {.label = "signal", .range = support::Range{-2.5, 3.5}},
                       .legend = support::Legend::top_left};
  panel.add("2 standard deviations", outline, support::Style::band)
      .add("measured", points(t, y), support::Style::dots)
      .add("truth", points(fine, fine.unaryExpr(&truth)), support::Style::guide)
      .add("posterior mean", points(fine, mean));
  support::draw("gaussian_process", panel);
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Fits the length scale, amplitude and noise of a Gaussian process to 80 points "
                    "with a gap, and draws the band of its prediction.");
  constexpr double noise = 0.15;
  ArrayXd t(80);
  t << ArrayXd::LinSpaced(45, 0, 5.5), ArrayXd::LinSpaced(35, 8.5, 13);
  std::mt19937 random(1);
  std::normal_distribution<> error(0, noise);
  VectorXd y = t.unaryExpr(&truth);
  for (double& value : y) value += error(random);

  // The negative log likelihood is (y' K⁻¹ y + log det K) / 2, but for a constant.
  const auto objective = descent::autodiff([&](const auto& p) {
    const auto llt = factor(p, t);
    return y.dot(llt.solve(y)) / 2 + llt.matrixLLT().diagonal().array().log().sum();
  });
  const auto fit = descent::minimize(descent::LBFGS<VectorXd>(), objective, VectorXd::Zero(3));
  const ArrayXd found = fit.x.array().exp();
  fmt::print("{} after {} gradients.\n", fit.converged() ? "Converged" : "Not converged",
             fit.evaluations);
  fmt::print("The length scale is {:.2f}, the amplitude {:.2f}, and the noise {:.3f} (truly {}).\n",
             found[0], found[1], found[2], noise);
  draw_posterior(fit.x, t, y);
}
