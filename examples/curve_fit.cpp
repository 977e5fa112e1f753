// Fits a curve with LBFGS: no rate to choose, no gradient to derive, and bounds on the parameters.
#include <cmath>
#include <descent/descent.hpp>
#include <iostream>
#include <random>

#include "support/figure.hpp"
#include "support/table.hpp"

using Eigen::Vector4d;

namespace {

// A peak on a background. It is generic, so that autodiff can run it on its own numbers.
template <class X>
typename X::Scalar peak(const X& p, double t) {
  using std::exp;
  const typename X::Scalar distance = (t - p[1]) / p[2];
  return p[0] * exp(-0.5 * distance * distance) + p[3];
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Fits a peak on a background to noisy data, with bounds on the parameters and "
                    "automatic derivatives.");
  const Vector4d truth(4, 6, 0.8, 0);
  std::mt19937 random(1);
  std::normal_distribution<> noise(0, 0.2);
  const auto data =
      support::sample([&](double t) { return peak(truth, t) + noise(random); }, {0, 10}, 80);

  const auto squared_error = [&]<class X>(const X& p) -> typename X::Scalar {
    typename X::Scalar sum = 0;
    for (const auto [t, y] : data) sum += (peak(p, t) - y) * (peak(p, t) - y);
    return sum;
  };

  // The peak lies among the data and has some width. Noise must not make the background negative.
  const Vector4d lower(0, 0, 0.1, 0);
  const Vector4d upper(10, 10, 5, 10);
  const Vector4d guess(1, 4, 2, 0.5);
  const auto fit = descent::minimize(descent::LBFGS<Vector4d>(), descent::autodiff(squared_error),
                                     guess, {.bounds = {lower, upper}});
  std::cout << fit << '\n';

  support::Table table("A peak on a background", {"", "height", "centre", "width", "background"});
  support::Panel panel{.title = "A peak fitted by LBFGS, with bounds and autodiff",
                       .x = {.label = "t"},
                       .y = {.label = "signal"},
                       .legend = support::Legend::top_left};
  panel.add("measured", data, support::Style::dots);
  const auto report = [&](const char* label, const Vector4d& p, support::Style style) {
    table.add_row(label, p[0], p[1], p[2], p[3]);
    panel.add(label, support::sample([&](double t) { return peak(p, t); }, {0, 10}), style);
  };
  report("first guess", guess, support::Style::backdrop);
  report("truth", truth, support::Style::guide);
  report("LBFGS fit", fit.x, support::Style::line);
  table.print();
  support::draw("curve_fit", panel);
}
