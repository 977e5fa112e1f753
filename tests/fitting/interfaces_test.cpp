// Fits from autodiff and finite_difference, in float, and at fixed sizes.
#include <descent/derivatives.hpp>
#include <descent/least_squares.hpp>

#include "fitting/decay.hpp"
#include "support/allocations.hpp"

namespace interfaces_test {

using namespace fitting;
using Eigen::Vector2d;

namespace {

/// Fits `model(p, t)` to its own values at `truth`, with exact derivatives.
using Model = descent::Dual<Vector2d> (*)(const descent::DualParameters<Vector2d>&, double);

descent::FitResult<Vector2d> recover(Model model, const VectorXd& t, const Vector2d& truth,
                                     const Vector2d& start) {
  using Dual = descent::Dual<Vector2d>;
  const auto residuals = [&](const descent::DualParameters<Vector2d>& p) {
    Eigen::VectorX<Dual> r(t.size());
    for (int i = 0; i < t.size(); ++i) r[i] = model(p, t[i]) - model(truth.cast<Dual>(), t[i]);
    return r;
  };
  return descent::least_squares(descent::autodiff(residuals), start);
}

}  // namespace

TEST_CASE("finite differences give the estimates and errors of an exact Jacobian") {
  const Decay data;
  const auto f = descent::finite_difference([&](const VectorXd& p) -> VectorXd {
    return (p[0] * (p.size() > 3 ? p[3] : 1) * (-p[1] * data.t).exp()) + p[2] - data.y;
  });
  const auto fit = descent::least_squares(f, decay_start);
  CHECK(fit.converged());
  CHECK(error(fit.x, decay_answer) < 1e-6);
  CHECK(error(fit.standard_errors, decay_errors) < 1e-5);

  const auto redundant = descent::least_squares(f, vector({1, 1, 0, 3}));
  CHECK(redundant.converged());
  CHECK((redundant.undetermined[0] && redundant.undetermined[3]));
  // Differences cannot tell these columns from two that differ by 1e-9, and would add to the rest.
  for (const int j : {1, 2}) {
    CHECK_FALSE(redundant.undetermined[j]);
    CHECK_FALSE(support::finite(redundant.standard_errors[j]));
  }
}

TEST_CASE("finite differences resolve the centre of a smooth peak") {
  const ArrayXd t = ArrayXd::LinSpaced(250, 1, 250);
  const auto shape = [&](double centre) -> ArrayXd {
    return (-((t - centre) / 20).square()).exp();
  };
  const auto f =
      descent::finite_difference([&](const VectorXd& p) -> VectorXd { return shape(p[0]); });
  VectorXd r;
  MatrixXd jacobian;
  f(vector({120}), r, jacobian);
  CHECK((jacobian.array() - (shape(120) * (t - 120) / 200)).abs().maxCoeff() < 1e-9);
}

TEST_CASE("a float fit of fixed size needs no heap") {
  using Samples = Eigen::Array<float, 20, 1>;
  const Samples t = Decay{}.t.cast<float>();
  const Samples y = Decay{}.y.cast<float>();
  const auto f = descent::autodiff(
      [&](const auto& p) { return (p[0] * (-p[1] * t).exp() + p[2] - y).eval(); });
  descent::FitResult<Eigen::Vector3f> fit;
  descent::FitResult<Eigen::Vector3f> bounded;
  CHECK(support::count_allocations([&] {
          const Eigen::Vector3f start(1, 1, 0);
          fit = descent::least_squares(f, start);
          bounded =
              descent::least_squares(f, start, {.bounds = {0, 2}, .loss = descent::loss::huber(1)});
        }) == 0);
  CHECK((fit.converged() && bounded.converged() && bounded.at_bound[0]));
  CHECK(error(fit.x, decay_answer) < 1e-3);
  CHECK(error(fit.standard_errors, decay_errors) < 1e-3);
}

TEST_CASE("a Jacobian may be stored by rows") {
  using ByRows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto by_rows = [](const VectorXd& p, VectorXd& r, ByRows& jacobian) {
    MatrixXd by_columns;
    Decay{}(p, r, by_columns);
    jacobian = by_columns;
  };
  const auto fit = descent::least_squares(by_rows, decay_start);
  CHECK(fit.converged());
  CHECK(error(fit.standard_errors, decay_errors) < 1e-6);
}

TEST_CASE("two equal rates part from a symmetric start") {
  const auto fit = recover([](const auto& p, double t) { return exp(-p[0] * t) + exp(-p[1] * t); },
                           VectorXd::LinSpaced(10, 0, 9), {0.2, 2}, {1, 1});
  CHECK(fit.converged());
  CHECK(error(vector({fit.x.minCoeff(), fit.x.maxCoeff()}), {0.2, 2}) < 1e-8);
}

TEST_CASE("a fit leaves a saddle at which a column of the Jacobian is 0") {
  const auto fit = recover([](const auto& p, double t) { return t == 0 ? p[0] : p[1] * p[1]; },
                           vector({0, 1}), {0, 1}, {1, 0});
  CHECK(fit.converged());
  CHECK(fit.value < 1e-20);
}

TEST_CASE("fits that start near a plateau reach their answers") {
  const auto langmuir =
      recover([](const auto& p, double c) { return p[0] * p[1] * c / (1 + p[1] * c); },
              vector({10, 20, 40, 80, 160}), {400, 0.1}, {1, 0.5});
  CHECK(langmuir.converged());
  CHECK(error(langmuir.x, {400, 0.1}) < 1e-8);

  const auto peak =
      recover([](const auto& p, double t) { return p[0] * exp(-t * t / (2 * p[1] * p[1])); },
              VectorXd::LinSpaced(41, -10, 10), {1e12, 3}, {1, GENERATE(1.0, 5.0)});
  CHECK(peak.converged());
  CHECK(error(peak.x.cwiseAbs(), {1e12, 3}) < 1e-8);
}

TEST_CASE("a fit follows a narrow curved valley in few steps") {
  const auto fit =
      recover([](const auto& p, double t) { return t == 0 ? p[0] : 1e4 * (p[1] - (p[0] * p[0])); },
              vector({0, 1}), {1, 1}, {-1.2, 1});
  CHECK(error(fit.x, {1, 1}) < 1e-9);
  CHECK(fit.evaluations < 40);
}

TEST_CASE("a peak that starts far from the data is on a plateau") {
  const auto fit =
      recover([](const auto& p, double t) { return p[0] * exp(-(t - p[1]) * (t - p[1])); },
              VectorXd::LinSpaced(9, 98, 102), {1, 100}, {1, GENERATE(10.0, 80.0)});
  CHECK((fit.stop == descent::Stop::plateau || (fit.converged() && fit.value < 1e-20)));
}

TEST_CASE("a fit in small units takes the same steps") {
  const VectorXd t = VectorXd::LinSpaced(5, 1, 5);
  const auto plain = recover([](const auto& p, double at) { return p[0] * exp(p[1] * at); }, t,
                             {0.01, 0.8}, {1, 1});
  const auto scaled =
      recover([](const auto& p, double at) { return p[0] / 1e-6 * exp(p[1] * at / 1e-6); }, t,
              {0.01e-6, 0.8e-6}, {1e-6, 1e-6});
  CHECK(scaled.converged());
  CHECK(error(scaled.x, {0.01e-6, 0.8e-6}) < 1e-8);
  CHECK(scaled.evaluations <= plain.evaluations + 2);
}

}  // namespace interfaces_test
