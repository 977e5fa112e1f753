// Estimates the shares of three known sources in a sample: a likelihood whose weights sum to one.
#include <cmath>
#include <descent/descent.hpp>
#include <iostream>
#include <numbers>
#include <random>

#include "support/figure.hpp"
#include "support/table.hpp"

using Eigen::Vector3d;

namespace {

constexpr int count = 2000;
const Vector3d centres(2, 5, 7);
const Vector3d widths(0.8, 1, 0.6);

// Of each source, at t.
Vector3d densities(double t) {
  const Eigen::Array3d z = (t - centres.array()) / widths.array();
  return (-z.square() / 2).exp() / (std::sqrt(2 * std::numbers::pi) * widths.array());
}

support::Points histogram(const Eigen::ArrayXd& sample) {
  constexpr double width = 0.25;
  const auto density = [&](double t) {
    return static_cast<double>(((sample - t).abs() < width / 2).count()) / (count * width);
  };
  return support::sample(density, {0, 10}, 41);
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Finds the shares of three sources by maximum likelihood, under the constraint "
                    "that they sum to one, and gives each its standard error.");
  const Vector3d truth(0.2, 0.5, 0.3);
  std::mt19937 random(1);
  std::discrete_distribution<> source(truth.begin(), truth.end());
  Eigen::ArrayXd sample(count);
  for (double& t : sample) {
    const int k = source(random);
    t = std::normal_distribution<>(centres[k], widths[k])(random);
  }

  // The negative log-likelihood.
  const auto nll = [&](const auto& w) {
    using std::log;
    auto sum = 0 * w[0];
    for (const double t : sample) sum -= log(w.dot(densities(t)));
    return sum;
  };
  const auto total = descent::autodiff([](const auto& w) { return w.sum(); });
  const auto result = descent::minimize(
      descent::LBFGS<Vector3d>(),
      descent::subject_to(descent::autodiff(nll), descent::constraint::equal_to(total, 1)),
      Vector3d::Constant(1.0 / 3), {.bounds = {0, 1}});
  std::cout << result << "\nThe multiplier is " << result.multipliers[0] << "; in theory it is "
            << -count << ".\n";

  // Errors belong to the free parameters: two weights, which fix the third.
  const auto in_two = descent::autodiff([&]<class W>(const W& w) {
    return nll(Eigen::Vector3<typename W::Scalar>(w[0], w[1], 1 - w[0] - w[1]));
  });
  const Eigen::Vector2d free = result.x.head<2>();
  Vector3d errors;
  errors << descent::standard_errors(in_two, free),
      std::sqrt(descent::covariance(in_two, free).sum());

  support::Table table("The share of each source",
                       {"source", "truth", "estimate", "standard error"});
  support::Panel panel{.title = "Three shares that sum to one, from a sample of 2,000",
                       .x = {.label = "t"},
                       .y = {.label = "density", .range = support::Range{0, 0.36}},
                       .legend = support::Legend::top_left};
  panel.add("histogram", histogram(sample), support::Style::dots);
  for (int k = 0; k < 3; ++k) {
    table.add_row(k + 1, truth[k], result.x[k], errors[k]);
    panel.add(fmt::format("source {}: {:.3f} ± {:.3f} (truth {})", k + 1, result.x[k], errors[k],
                          truth[k]),
              support::sample([&](double t) { return result.x[k] * densities(t)[k]; }, {0, 10}));
  }
  panel.add("their sum",
            support::sample([&](double t) { return result.x.dot(densities(t)); }, {0, 10}),
            support::Style::guide);
  table.print();
  support::draw("likelihood", panel);
}
