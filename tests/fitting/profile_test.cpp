// The expected ends come from profile_values.py: lmfit 1.3.4's conf_interval for fits, iminuit
// 2.32's MINOS for likelihoods and a fit on a bound, and SciPy 1.18 for robust fits and quantiles.
// Where lmfit gives infinity at a bound, we give the bound.

#include <descent/derivatives.hpp>
#include <descent/profile_interval.hpp>
#include <descent/sparse.hpp>
#include <sstream>

#include "fitting/curve.hpp"
#include "support/errors.hpp"

namespace profile_test {

using namespace fitting;
using descent::ProfileEnd;

namespace {

using Likelihood = std::function<double(const VectorXd&, VectorXd&)>;
using Interval = descent::ProfileInterval<VectorXd>;
using Options = descent::LeastSquaresOptions<VectorXd>;
using Ends = std::initializer_list<std::pair<double, double>>;

const double infinity = support::infinity();
constexpr double lmfit_accuracy = 1e-4;  // its root finder stops at 5e-5
constexpr double minos_accuracy = 1e-3;

bool agrees(double found, double expected, double accuracy) {
  if (support::finite(expected))
    return support::finite(found) && std::abs(found - expected) <= accuracy * std::abs(expected);
  return !support::finite(found) && !descent::detail::is_nan(found) &&
         (found > 0) == (expected > 0);
}

/// Checks the first parameters, and returns the most refits that one took.
template <class F, class Run>
std::int64_t check_ends(const F& f, const Run& run, Ends ends, double accuracy = lmfit_accuracy,
                        double level = 0.95) {
  std::int64_t refits = 0;
  int index = 0;
  for (const auto& expected : ends) {
    const auto interval = descent::profile_interval(f, run, index++, level);
    const auto [lower, upper] = interval;
    CAPTURE(index - 1, lower, upper, interval.advice);
    CHECK(agrees(lower, expected.first, accuracy));
    CHECK(agrees(upper, expected.second, accuracy));
    refits = std::max(refits, interval.refits);
  }
  return refits;
}

void check_fit(const Residuals& r, const VectorXd& start, const Options& options, Ends ends,
               double level = 0.95) {
  check_ends(r, descent::least_squares(r, start, options), ends, lmfit_accuracy, level);
}

descent::Result<VectorXd> minimum_of(const Likelihood& f, const VectorXd& start,
                                     const descent::MinimizeOptions<VectorXd>& options = {}) {
  return descent::minimize(descent::LBFGS<VectorXd>(), f, start, options);
}

/// Half the sum of squares.
Likelihood likelihood_of(const Residuals& residuals) {
  return [=](const VectorXd& p, VectorXd& g) {
    VectorXd r;
    MatrixXd jacobian;
    residuals(p, r, jacobian);
    g = jacobian.transpose() * r;
    return r.squaredNorm() / 2;
  };
}

const Ends decay_ends{{2.433028, 2.567248}, {1.254639, 1.406309}, {0.4904182, 0.5443054}};
const Ends fixed_ends{{2.442048, 2.5758}, {1.240502, 1.355344}, {0.5, 0.5}};

const ArrayXd dose{{0.5, 1, 2, 3, 4, 6}};
const ArrayXd bent{{0.9, 1.3, 2.9, 3.1, 4.4, 4.9}};
const ArrayXd unbent{{0.7, 0.9, 2.3, 2.7, 4.2, 5.4}};
const VectorXd saturation_start = vector({9, 5});
const Ends saturation_ends{{5.96782, 20.90189}, {2.100102, 16.76647}};
const Ends bounded_ends{{5.96782, 13.34916}, {2.100102, 8}};
const Ends open_ends{{9.997934, infinity}, {6.180888, infinity}};

Residuals saturation(const ArrayXd& y = bent) {
  return Curve{[](const Complex* p, double t) { return p[0] * t / (p[1] + t); }, dose, y};
}

/// Of a gamma distribution, in its shape and rate.
double gamma_value(const VectorXd& p) {
  const ArrayXd sample{{0.8, 1.1, 1.9, 2.4, 5.3}};
  return (std::lgamma(p[0]) - (p[0] * std::log(p[1])) - ((p[0] - 1) * sample.log()) +
          (p[1] * sample))
      .sum();
}

/// Of Poisson counts, in a signal and a background.
double counts_likelihood(const VectorXd& p, VectorXd& g) {
  const ArrayXd counts{{4, 6, 7, 5, 3}};
  const ArrayXd signal{{0.05, 0.2, 0.5, 0.2, 0.05}};
  const ArrayXd mean = (p[0] * signal) + p[1];
  g << ((1 - (counts / mean)) * signal).sum(), (1 - (counts / mean)).sum();
  return (mean - (counts * mean.log())).sum();
}

}  // namespace

TEST_CASE("the quantiles of a profile interval are SciPy's") {
  using descent::detail::student_quantile;
  CHECK(agrees(descent::detail::normal_quantile(0.95), 1.959963984540054, 1e-14));
  CHECK(agrees(student_quantile(0.95, 1), 12.706204736174694, 1e-12));
  CHECK(agrees(student_quantile(0.5, 2), 0.8164965809277261, 1e-12));
  CHECK(agrees(student_quantile(0.999999, 7), 15.767009437416196, 1e-9));
  CHECK(agrees(student_quantile(0.99, 1999), 2.5782910195219233, 1e-10));
  CHECK(agrees(student_quantile(0.99, 2000), 2.5782897875575186, 1e-8));
}

TEST_CASE("a profile interval is lmfit's, in few refits") {
  const Residuals r = Decay{};
  CHECK(check_ends(r, descent::least_squares(r, decay_start), decay_ends) <= 6);
  const Residuals lopsided = saturation();
  const auto fit = descent::least_squares(lopsided, saturation_start);
  CHECK(check_ends(lopsided, fit, saturation_ends) <= 12);
  check_ends(lopsided, fit, {{7.485961, 11.76127}, {3.416991, 7.511583}}, lmfit_accuracy, 0.6827);
}

TEST_CASE("a profile interval has the options of its fit") {
  const VectorXd weights = vector({4, 4, 0, 16, 9, 25});
  ArrayXd y = bent;
  y[2] = support::nan();
  check_fit(saturation(y), saturation_start, {.weights = weights},
            {{7.447602, 16.38452}, {3.386385, 13.232}}, 0.8);
  check_fit(saturation(y), saturation_start, {.weights = weights, .absolute_sigma = true},
            {{6.943133, 20.43135}, {2.864404, 17.79204}});
  check_fit(Decay{}, vector({1, 1, 0.5}), {.fixed = {2}}, fixed_ends);
  check_fit(Decay{}, decay_start, {.gradient_tolerance = 0.5}, decay_ends);
}

TEST_CASE("a profile interval keeps to the bounds") {
  check_fit(saturation(), saturation_start, {.bounds = {-infinity, {infinity, 8}}}, bounded_ends);
  const Residuals r = Decay{};
  const auto fit = descent::least_squares(r, decay_start, {.bounds = {-9, {9, 9, 0.51}}});
  REQUIRE(fit.at_bound[2]);
  check_ends(r, fit, {{2.437769, 2.570425}, {1.251039, 1.373798}, {0.4890435, 0.51}});
  std::ostringstream text;
  text.precision(3);
  text << descent::profile_interval(r, fit, 2);
  CHECK(text.str() == "[0.489, 0.51 (a bound)]");
}

TEST_CASE("a redundant parameter on a bound takes no degree of freedom") {
  const Residuals line = [](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
    jacobian = MatrixXd{{0, 1, 1}, {1, 1, 1}, {2, 1, 1}, {3, 1, 1}, {4, 1, 1}};
    r = (jacobian * p) - vector({1.1, 1.9, 3.2, 3.8, 5.1});
  };
  // The slope of a straight line, with Student's t for 3 degrees of freedom.
  check_fit(line, vector({1, 5, 0}), {.bounds = {vector({-9, -9, 0}), vector({9, 9, 9})}},
            {{0.799939, 1.180061}});
}

TEST_CASE("a sparse fit has the same profile intervals") {
  using Sparse = Eigen::SparseMatrix<double>;
  const auto check_sparse = [](const Residuals& dense, const VectorXd& start,
                               const Options& options, Ends ends) {
    const std::function<void(const VectorXd&, VectorXd&, Sparse&)> sparse =
        [&](const VectorXd& p, VectorXd& r, Sparse& jacobian) {
          MatrixXd entries;
          dense(p, r, entries);
          jacobian = entries.sparseView();
        };
    check_ends(sparse, descent::least_squares(sparse, start, options), ends);
  };
  check_sparse(saturation(), saturation_start, {}, saturation_ends);
  check_sparse(saturation(), saturation_start, {.bounds = {-infinity, {infinity, 8}}},
               bounded_ends);
  check_sparse(Decay{}, vector({1, 1, 0.5}), {.fixed = {2}}, fixed_ends);
  check_sparse(saturation(unbent), vector({30, 30}), {}, open_ends);
}

TEST_CASE("the profile interval of a robust fit has Huber's variance") {
  Decay data;
  data.y[3] += 1;
  data.y[12] += 1;
  const Residuals r = data;
  const bool is_absolute = GENERATE(false, true);
  const auto fit = descent::least_squares(r, decay_start,
                                          {.loss = descent::loss::huber(1.5),
                                           .weights = VectorXd::Constant(20, 400),
                                           .absolute_sigma = is_absolute});
  const auto [lower, upper] = descent::profile_interval(r, fit, 1);
  CHECK(agrees(lower, is_absolute ? 1.203922 : 1.197874, 1e-5));
  CHECK(agrees(upper, is_absolute ? 1.413811 : 1.420022, 1e-5));
}

TEST_CASE("a profile interval is open where the data set no limit") {
  const Residuals straight = saturation(unbent);
  check_fit(straight, vector({30, 30}), {}, open_ends);
  check_fit(straight, vector({30, 30}), {.bounds = {0, 1e300}}, {{9.997934, 1e300}});

  const Residuals redundant =
      Curve{[](const Complex* p, double t) { return (p[0] + p[1]) * t; }, dose, bent};
  check_fit(redundant, vector({1, 1, 1}), {},
            {{-infinity, infinity}, {-infinity, infinity}, {-infinity, infinity}});

  const Residuals r = saturation();
  const auto two_points =
      descent::least_squares(r, saturation_start, {.weights = vector({0, 0, 1, 0, 0, 1})});
  CHECK(descent::profile_interval(r, two_points, 0).upper_end == ProfileEnd::open);
}

TEST_CASE("data without noise have a profile interval") {
  Decay data;
  data.y = 2.5 * (-1.3 * data.t).exp();
  const Residuals r = data;
  check_ends(r, descent::least_squares(r, vector({1, 1, 1})), {{2.5, 2.5}, {1.3, 1.3}}, 1e-9);
  // With errors this small the profile is a parabola, also for the offset, which is 0.
  const auto fit = descent::least_squares(
      r, vector({1, 1, 1}), {.weights = VectorXd::Constant(20, 1e8), .absolute_sigma = true});
  const auto ends = [&](int j) {
    return std::pair(fit.x[j] - (1.959964 * fit.standard_errors[j]),
                     fit.x[j] + (1.959964 * fit.standard_errors[j]));
  };
  check_ends(r, fit, {ends(0), ends(1), ends(2)});
}

TEST_CASE("the profile interval of a likelihood is that of MINOS") {
  const Likelihood counts = counts_likelihood;
  const auto result = minimum_of(counts, vector({5, 4}), {.bounds = {{0, 1e-3}, infinity}});
  check_ends(counts, result, {{0, 23.11869}, {0.8554687, 6.630346}}, minos_accuracy);
  CHECK(descent::profile_interval(counts, result, 0).lower_end == ProfileEnd::bound);

  // Without bounds, so some trials are outside the domain.
  const auto gamma =
      descent::finite_difference(std::function<double(const VectorXd&)>(gamma_value));
  check_ends(gamma, descent::minimize(descent::LBFGS<VectorXd>(), gamma, vector({2, 1})),
             {{0.6077691, 6.471902}, {0.1874562, 3.014537}}, minos_accuracy);
}

TEST_CASE("a profile interval is right at any scale and offset") {
  const double spread = GENERATE(1e-9, 1.0, 1e9);
  const double centre = spread * GENERATE(0.0, 1.0, 1e7);
  CAPTURE(centre, spread);
  // The profile of x[0] is ((x[0] - centre) / spread)² / 2, and x[1] follows it closely.
  const Likelihood f = likelihood_of([=](const VectorXd& x, VectorXd& r, MatrixXd& jacobian) {
    const double z = (x[0] - centre) / spread;
    r = vector({z, 30 * (z + 2 - x[1])});
    jacobian = MatrixXd{{1 / spread, 0}, {30 / spread, -30}};
  });
  const auto [lower, upper] = descent::profile_interval(f, minimum_of(f, vector({centre, 2})), 0);
  CHECK(agrees((lower - centre) / spread, -1.959964, 1e-5));
  CHECK(agrees((upper - centre) / spread, 1.959964, 1e-5));
}

TEST_CASE("a profile interval takes differences, and autodiff in float at a fixed size") {
  const Values values = [](const VectorXd& p) -> ArrayXd {
    return (p[0] * dose / (p[1] + dose)) - bent;
  };
  const auto differences = descent::finite_difference(values);
  check_ends(differences, descent::least_squares(differences, saturation_start), saturation_ends);

  const Eigen::Array<float, 6, 1> t = dose.cast<float>();
  const Eigen::Array<float, 6, 1> y = bent.cast<float>();
  const auto r = descent::autodiff([&](const auto& p) { return (p[0] * t / (p[1] + t)) - y; });
  check_ends(r, descent::least_squares(r, Eigen::Vector2f(9, 5)), saturation_ends, 1e-3);
}

TEST_CASE("a profile that finds a lower minimum gives it, and no interval") {
  // The barrier between the wells is below the threshold.
  const Likelihood f = [](const VectorXd& x, VectorXd& g) {
    const double bend = (x[0] * x[0]) - 1;
    g << (4 * x[0] * bend) - 0.5;
    return (bend * bend) - (x[0] / 2);
  };
  const Interval interval = descent::profile_interval(f, minimum_of(f, vector({-1})), 0);
  CHECK(interval.lower_end == ProfileEnd::lower_minimum);
  CHECK(interval.upper_end == ProfileEnd::lower_minimum);
  CHECK((descent::detail::is_nan(interval.lower) && descent::detail::is_nan(interval.upper)));
  CHECK(minimum_of(f, interval.x).x[0] > 1);
}

TEST_CASE("an end that the refits cannot reach is NaN") {
  const bool is_undefined = GENERATE(false, true);
  const Likelihood f = [=](const VectorXd& x, VectorXd& g) {
    g = x - vector({0, 1});
    const double value = g.squaredNorm() / 2;
    if (x[0] <= 1) return value;
    g[1] += 1;  // a wrong gradient
    return is_undefined ? support::nan() : value + 5;
  };
  const Interval interval = descent::profile_interval(f, minimum_of(f, vector({0.5, 2})), 0);
  CHECK(agrees(interval.lower, -1.959964, 1e-5));
  CHECK(interval.upper_end == ProfileEnd::failed);
  CHECK(descent::detail::is_nan(interval.upper));
  CHECK_FALSE(interval.advice.empty());
}

TEST_CASE("profile_interval refuses what it cannot answer") {
  using descent::profile_interval;
  const Residuals r = saturation();
  const auto fit = descent::least_squares(r, saturation_start);
  CHECK_REJECTED("index 2 is not among the 2", profile_interval(r, fit, 2));
  CHECK_REJECTED("index -1 is not", profile_interval(r, fit, -1));
  for (const double level : {0.0, 1.0, 95.0, support::nan()})
    CHECK_REJECTED("level is", profile_interval(r, fit, 0, level));
  CHECK_REJECTED(
      "ended as max_iterations",
      profile_interval(r, descent::least_squares(r, vector({1, 1}), {.max_iterations = 1}), 0));
  CHECK_REJECTED("the data of that run", profile_interval(saturation(1.1 * bent), fit, 0));

  const Likelihood f = likelihood_of(r);
  const auto penalized =
      descent::minimize(descent::LBFGS<VectorXd>({.l1 = 0.1}), f, saturation_start);
  CHECK_REJECTED("penalty", profile_interval(f, penalized, 0));
  CHECK_REJECTED(
      "x is not its minimum",
      profile_interval(f, minimum_of(f, vector({5, 5}), {.gradient_tolerance = 100}), 0));
}

}  // namespace profile_test
