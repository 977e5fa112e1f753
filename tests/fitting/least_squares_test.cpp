#include <descent/least_squares.hpp>
#include <sstream>

#include "fitting/decay.hpp"
#include "support/errors.hpp"

namespace least_squares_test {

using namespace fitting;
using descent::Stop;

namespace {

using Options = descent::LeastSquaresOptions<VectorXd>;

descent::FitResult<VectorXd> fit_of(const Residuals& f, const VectorXd& start = decay_start,
                                    const Options& options = {}) {
  return descent::least_squares(f, start, options);
}

std::string printed(const descent::FitResult<VectorXd>& fit) {
  std::ostringstream out;
  out << fit;
  return out.str();
}

Residuals linear(const MatrixXd& a, const VectorXd& b) {
  return [=](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
    r = a.lazyProduct(p) - b;
    jacobian = a;
  };
}

}  // namespace

TEST_CASE("a fit has SciPy's estimates, errors and sum of squares") {
  const auto fit = fit_of(Decay{}, decay_start, {.names = {"height", "rate", "background"}});
  CHECK(fit.converged());
  CHECK(error(fit.x, decay_answer) < 1e-6);
  CHECK(error(fit.standard_errors, decay_errors) < 1e-6);
  CHECK_THAT(fit.covariance(1, 0), WithinRel(0.000346965468, 1e-5));
  CHECK_THAT(fit.value, WithinRel(0.022433975424, 1e-9));
  CHECK_THAT(printed(fit), ContainsSubstring("\nrate              1.32873        0.0359748\n"));
  CHECK_THAT(printed(fit), ContainsSubstring("17 degrees of freedom"));
}

TEST_CASE("weights are relative unless the errors are known") {
  const VectorXd weights = (0.02 * (1 + Decay{}.t)).square().inverse();
  const auto relative = fit_of(Decay{}, decay_start, {.weights = weights});
  CHECK(error(relative.x, {2.5012150592, 1.3060173649, 0.5086906969}) < 1e-6);
  CHECK(error(relative.standard_errors, {0.0199086279, 0.0267489861, 0.0179257712}) < 1e-6);
  const auto known = fit_of(Decay{}, decay_start, {.weights = weights, .absolute_sigma = true});
  CHECK(error(known.standard_errors, {0.0308433643, 0.0414407626, 0.0277714313}) < 1e-6);
}

TEST_CASE("robust losses reach SciPy's answers") {
  Decay spoiled;
  spoiled.y[3] += 2;
  spoiled.y[11] -= 1.5;
  const auto huber = fit_of(spoiled, decay_start, {.loss = descent::loss::huber(0.05)});
  const auto soft = fit_of(spoiled, decay_start, {.loss = descent::loss::soft_l1(0.05)});
  const auto cauchy = fit_of(spoiled, decay_start, {.loss = descent::loss::cauchy(0.05)});
  CHECK((huber.converged() && soft.converged() && cauchy.converged()));
  CHECK(error(huber.x, {2.5001928307, 1.3125436646, 0.516786323}) < 1e-6);
  CHECK(error(soft.x, {2.4989453047, 1.2962279832, 0.5145276488}) < 1e-6);
  CHECK(error(cauchy.x, {2.4846790505, 1.3300327562, 0.5292593104}) < 1e-6);
  CHECK(error(vector({huber.value, soft.value, cauchy.value}),
              {0.37030637046, 0.36280643198, 0.04969155613}) < 1e-9);
  // Huber's formula, computed with NumPy at SciPy's answer.
  CHECK(error(huber.standard_errors, {0.041549031, 0.0465611569, 0.0168591792}) < 1e-5);
}

TEST_CASE("a parameter on a bound has no error, and the others have those with it fixed") {
  const double upper = GENERATE(0.6, 10.0);
  const auto fit =
      fit_of(Decay{}, decay_start, {.bounds = {vector({0, 0, 0.6}), vector({10, 10, upper})}});
  CHECK(fit.converged());
  CHECK(fit.x[2] == 0.6);
  CHECK(error(fit.x.head(2), {2.4524514614, 1.4807534752}) < 1e-6);
  CHECK(error(fit.standard_errors.head(2), {0.0590002792, 0.0599754899}) < 1e-6);
  CHECK(fit.at_bound[2]);
  CHECK_FALSE(support::finite(fit.standard_errors[2]));
  CHECK_THAT(printed(fit), ContainsSubstring("on a bound"));
}

TEST_CASE("random linear fits in a box meet the optimality conditions") {
  support::Random random;
  for (const int size : {1, 2, 5, 13, 30, 110}) {
    const int rows = 3 * size + random.below(300);
    const auto a = random.filled<MatrixXd>(rows, size);
    const VectorXd b = a.lazyProduct(random.filled<VectorXd>(size)) + random.filled<VectorXd>(rows);
    const auto fit = fit_of(linear(a, b), VectorXd::Zero(size), {.bounds = {-0.4, 0.5}});
    CHECK(fit.converged());
    CHECK(fit.evaluations < 12);
    const VectorXd r = a.lazyProduct(fit.x) - b;
    const VectorXd moved = fit.x - a.transpose().lazyProduct(r);
    CHECK((moved.cwiseMax(-0.4).cwiseMin(0.5) - fit.x).norm() < 1e-9);
  }
}

TEST_CASE("parameters that the data does not determine are named, and the rest keep their errors") {
  // The height is a product, and the last parameter is unused.
  const Residuals redundant = [](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
    MatrixXd plain;
    Decay{}(vector({p[0] * p[3], p[1], p[2]}), r, plain);
    jacobian.resize(20, 5);
    jacobian << plain.col(0) * p[3], plain.rightCols(2), plain.col(0) * p[0], VectorXd::Zero(20);
  };
  const auto fit = fit_of(redundant, vector({1, 1, 0, 3, 7}));
  CHECK(fit.converged());
  CHECK(error(vector({fit.x[0] * fit.x[3], fit.x[1], fit.x[2]}), decay_answer) < 1e-5);
  CHECK(error(fit.standard_errors.segment(1, 2), {0.0359748078, 0.0127723154}) < 1e-5);
  for (const int j : {0, 3, 4}) CHECK((fit.undetermined[j] && fit.standard_errors[j] > 1e300));
  CHECK(fit.x[4] == 7);
  CHECK(fit.degrees_of_freedom == 17);
  CHECK_THAT(printed(fit), ContainsSubstring("undetermined"));
}

TEST_CASE("fewer residuals than parameters are fitted exactly") {
  const auto fit = fit_of(linear(MatrixXd::Ones(1, 3), vector({6})), VectorXd::Zero(3));
  CHECK(fit.converged());
  CHECK(error(fit.x, {2, 2, 2}) < 1e-9);
  CHECK(fit.undetermined.all());
}

TEST_CASE("QR resolves columns that the normal equations lose") {
  MatrixXd a(3, 2);  // Läuchli's matrix
  a << 1, 1, 1e-9, 0, 0, 1e-9;
  const auto fit = fit_of(linear(a, vector({3, 1e-9, 2e-9})), vector({5, 5}));
  CHECK(fit.converged());
  CHECK(error(fit.x, {1, 2}) < 1e-6);
}

TEST_CASE("estimates and errors follow the units of the parameters") {
  const double unit = GENERATE(1e-170, 1e-6, 1e12, 1e170);
  const Residuals scaled = [&](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
    Decay{}(vector({p[0] / unit, p[1], p[2]}), r, jacobian);
    jacobian.col(0) /= unit;
  };
  auto fit = fit_of(scaled, vector({unit, 1, 0}));
  CHECK(fit.converged());
  fit.x[0] /= unit;
  fit.standard_errors[0] /= unit;
  CHECK(error(fit.x, decay_answer) < 1e-6);
  CHECK(error(fit.standard_errors, decay_errors) < 1e-6);
}

TEST_CASE("a NaN in the data is named, and a weight of 0 leaves it out") {
  Decay data;
  data.t.conservativeResize(21);
  data.y.conservativeResize(21);
  data.t[20] = data.y[20] = support::nan();
  const auto failed = fit_of(data);
  CHECK(failed.stop == Stop::non_finite);
  CHECK_THAT(printed(failed), ContainsSubstring("residual 20."));
  CHECK_FALSE(support::finite(failed.standard_errors[0]));

  VectorXd weights = VectorXd::Ones(21);
  weights[20] = 0;
  const auto fit = fit_of(data, decay_start, {.weights = weights});
  CHECK(fit.converged());
  CHECK(error(fit.standard_errors, decay_errors) < 1e-6);
}

TEST_CASE("a wrong Jacobian is named, and gives no errors") {
  const double factor = GENERATE(-1.0, 0.0, 0.7, 0.8, 0.99, 1.01, 1.5, 2.0);
  const auto tolerance = GENERATE(std::optional<double>(), std::optional(1e-3));
  CAPTURE(factor);
  const auto fit = fit_of(
      [&](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
        Decay{}(p, r, jacobian);
        jacobian.col(1) *= factor;
      },
      decay_start, {.gradient_tolerance = tolerance});
  CHECK_FALSE(fit.converged());
  CHECK_THAT(printed(fit), ContainsSubstring("in column 1"));
  CHECK_FALSE(support::finite(fit.standard_errors[1]));
}

TEST_CASE("a fit leaves a saddle at which the Jacobian has full rank") {
  const auto fit = fit_of(
      [](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
        r = vector({p[0], (p[0] * p[0]) - 1});
        jacobian = vector({1, 2 * p[0]});
      },
      vector({0}));
  CHECK(fit.converged());
  CHECK_THAT(fit.value, WithinRel(0.75, 1e-9));
}

TEST_CASE("an infinite slope on a bound does no harm") {
  const auto fit = fit_of(
      [](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
        r = vector({1 + std::sqrt(p[0])});
        jacobian = vector({p[0] > 0 ? 0.5 / std::sqrt(p[0]) : support::infinity()});
      },
      vector({2}), {.bounds = {0, 4}});
  CHECK(fit.converged());
  CHECK(fit.x[0] == 0);
}

TEST_CASE("a fit has the limits and callbacks of minimize") {
  for (int limit = 1; limit < 6; ++limit) {
    int calls = 0;
    const auto counted = [&](auto&... arguments) { ++calls, Decay{}(arguments...); };
    const auto fit = fit_of(counted, decay_start,
                            {.max_evaluations = limit, .loss = descent::loss::huber(0.01)});
    CHECK((fit.stop == Stop::max_evaluations && calls == limit && fit.evaluations == limit));
  }
  CHECK(fit_of(Decay{}, decay_start, {.max_iterations = 1}).stop == Stop::max_iterations);
  const auto loose = fit_of(Decay{}, decay_start, {.gradient_tolerance = 0.1});
  CHECK((loose.converged() && loose.gradient_norm <= 0.1 && loose.gradient_norm > 1e-6));

  const auto stop = [](const descent::Iterate<VectorXd>& at) {
    VectorXd r;
    MatrixXd jacobian;
    Decay{}(at.x, r, jacobian);
    CHECK_THAT(at.value, WithinRel(r.squaredNorm(), 1e-12));
    CHECK_THAT(at.gradient[1], WithinRel(2 * jacobian.col(1).dot(r), 1e-10));
    return at.iteration == 2 ? descent::Control::stop : descent::Control::proceed;
  };
  const Residuals f = Decay{};
  CHECK(descent::least_squares(f, decay_start, {}, stop).stop == Stop::callback);
}

TEST_CASE("multi_start sorts fits, and keeps their errors") {
  const ArrayXd t = ArrayXd::LinSpaced(30, 0, 5);
  const Residuals wave = [&](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
    r = (p[0] * t).sin() - (7 * t).sin();
    jacobian = t * (p[0] * t).cos();
  };
  const auto fits =
      descent::multi_start(wave, descent::starts_in_box(vector({0}), vector({10}), 12),
                           {.each = {.bounds = {0, 10}}, .threads = 2});
  CHECK(error(fits.front().x, {7}) < 1e-9);
  CHECK(fits.front().standard_errors[0] < 1e-9);
  CHECK(fits.back().value > 1);
}

TEST_CASE("a fixed parameter takes no degree of freedom, and has no error") {
  // SciPy's curve_fit of a exp(-t) + c.
  const auto fit = fit_of(Decay{}, decay_start, {.names = {"a", "rate", "c"}, .fixed = {1}});
  CHECK(fit.converged());
  CHECK(fit.x[1] == 1);
  CHECK(error(fit.x, {2.4011279985, 1, 0.4202647767}) < 1e-6);
  CHECK(error(vector({fit.standard_errors[0], fit.standard_errors[2]}),
              {0.0754885549, 0.0269092012}) < 1e-6);
  CHECK(fit.degrees_of_freedom == 18);
  CHECK((fit.standard_errors[1] == 0 && fit.covariance.row(1).norm() == 0 && !fit.at_bound.any()));
  CHECK_THAT(printed(fit), ContainsSubstring(" fixed\nc "));

  const auto none_free = fit_of(Decay{}, decay_start, {.fixed = std::vector<int>{2, 0, 1, 0}});
  CHECK((none_free.converged() && none_free.x == decay_start));
  CHECK(none_free.degrees_of_freedom == 20);

  const auto bounded = fit_of(Decay{}, decay_start, {.bounds = {0, 2}, .fixed = {2}});
  CHECK((bounded.converged() && bounded.x[0] == 2 && bounded.x[2] == 0));
  CHECK((bounded.at_bound[0] && !bounded.at_bound[2]));
}

TEST_CASE("every instruction set gives the same fit") {
  const descent::InstructionSet before = descent::instruction_set();
  const VectorXd first = fit_of(Decay{}).x;
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set)) continue;
    descent::set_instruction_set(set);
#ifdef __FAST_MATH__
    CHECK((fit_of(Decay{}).x - first).norm() < 1e-12);
#else
    CHECK(support::same(fit_of(Decay{}).x, first));
#endif
  }
  descent::set_instruction_set(before);
}

TEST_CASE("mistakes in a fit are rejected by name") {
  const VectorXd& p = decay_start;
  CHECK_REJECTED("3 weights for 20", fit_of(Decay{}, p, {.weights = VectorXd::Ones(3)}));
  CHECK_REJECTED("weight 1 is -1", fit_of(Decay{}, p, {.weights = vector({1, -1})}));
  CHECK_REJECTED("1 names for 3", fit_of(Decay{}, p, {.names = {"a"}}));
  CHECK_REJECTED("fixed has 3, but x has 3", fit_of(Decay{}, p, {.fixed = {3}}));
  CHECK_REJECTED("fixed has -1", fit_of(Decay{}, p, {.fixed = {0, -1}}));
  CHECK_REJECTED("x[2] is fixed at 0", fit_of(Decay{}, p, {.bounds = {1, 2}, .fixed = {2}}));
  CHECK_REJECTED("scale is 0", descent::loss::huber(0));
  CHECK_REJECTED("no residuals", fit_of([](auto&...) {}));
  CHECK_REJECTED("must be 2 x 3", fit_of([](auto&, auto& r, auto&) { r.setOnes(2); }));
}

}  // namespace least_squares_test
