// Problems that invite a wrong verdict. The hard clauses hold on all of them. Whether a waived
// failure occurs can depend on the last bit, so it is not asserted.

#include <numbers>

#include "contract/clauses.hpp"

namespace contract::hard_cases_test {

namespace {

using enum Solver;
using enum Source;
using enum Failure;
using Case = Problem<VectorXd>;

VectorXd vector(std::initializer_list<double> entries) {
  return Eigen::Map<const VectorXd>(entries.begin(), std::ssize(entries));
}

/// The function whose entry i is `term(x, i)`.
template <class Term>
Function<VectorXd> each(Index count, const Term& term) {
  return [=]<class X>(const X& x) {
    Eigen::VectorX<typename X::Scalar> r(count);
    for (Index i = 0; i < count; ++i) r[i] = term(x, i);
    return r;
  };
}

template <class F>
Case objective(const F& f, const VectorXd& start) {
  return {each(1, [=](const auto& x, Index) { return f(x); }), start, false};
}

template <class Model>
Case fit(const Model& model, const VectorXd& t, const VectorXd& y, const VectorXd& start) {
  Case problem{each(t.size(), [=](const auto& p, Index i) { return model(p, t[i]) - y[i]; }),
               start};
  problem.resolution = support::rounding<double> * y.cwiseAbs().maxCoeff();
  return problem;
}

Case bounded(Case problem, const VectorXd& lower, const VectorXd& upper) {
  problem.is_bounded = true;
  problem.lower = lower;
  problem.upper = upper;
  return problem;
}

/// Where `no_answer` is waived, a true verdict short of the answer will do.
struct Expected {
  /// The highest f that counts as the minimum, to the digits known. Unset if there is no minimum.
  std::optional<double> value;
  Set<Failure> waived;
};

void check(Solver solver, Source source, const Case& problem, const Expected& expected) {
  const auto run = solve(solver, source, problem);
  INFO(name_of(solver) << ' ' << name_of(source) << ": " << run.result);
  check_hard_clauses(problem, source, run);
  if (solver == least_squares && source != differences)
    check(sparse_least_squares, source, problem, expected);
  if (!expected.value && !run.result.converged()) return;
  check_verdict(run.result.converged(), expected.value && run.result.value <= *expected.value,
                expected.waived);
}

constexpr double zero = 1e-9;

using std::cos;
using std::exp;
using std::log;
using std::log1p;
using std::pow;

const auto gaussian = [](const auto& p, double t) {
  const auto z = (t - p[1]) / p[2];
  return p[0] * exp(-z * z / 2);
};
const auto exponential = [](const auto& p, double t) { return p[0] + (p[1] * exp(p[2] * t)); };

Case gaussian_fit(const VectorXd& t, const VectorXd& truth, const VectorXd& start) {
  return fit(gaussian, t, t.unaryExpr([&](double at) { return gaussian(truth, at); }), start);
}

}  // namespace

TEST_CASE("inflections") {
  const Case quartic = objective(
      [](const auto& x) { return (((3 * x[0]) - 4) * x[0] * x[0] * x[0]) + 1; }, vector({-1}));
  check(lbfgs, autodiff, quartic, {zero, {}});
  check(automatic_descent, autodiff, quartic, {zero, no_answer});
  check(lbfgs, autodiff, objective([](const auto& x) { return x[0] * x[0] * x[0]; }, vector({1})),
        {});
}

TEST_CASE("saddles in many variables") {
  constexpr Index links = 201;  // one more than the stopping test keeps all directions for
  const auto energy = []<class X>(const X& u, Index i) {
    using S = typename X::Scalar;
    constexpr double h = 1.0 / (links + 1);
    const S here = i < links ? u[i] : S(0);
    const S slope = here - (i > 0 ? u[i - 1] : S(0));
    return (slope * slope / (2 * h)) +
           (20 * std::numbers::pi * std::numbers::pi * h * (cos(here) - 1));
  };
  Case chain{each(links + 1, energy), VectorXd::Zero(links), false};
  chain.resolution = support::rounding<double>;
  check(lbfgs, autodiff, chain, {-282.39, {}});

  // The Rayleigh quotient of diag(1, 2, ...), from the second eigenvector.
  constexpr Index size = 250;
  const VectorXd diagonal = VectorXd::LinSpaced(size, 1, size);
  const auto quadratic_form = [](const VectorXd& d) {
    Function<VectorXd> form;
    form.plain = [d](const VectorXd& x) { return vector({d.dot(x.cwiseAbs2())}); };
    form.jacobian = [d](const VectorXd& x) -> MatrixXd {
      return 2 * d.cwiseProduct(x).transpose();
    };
    return form;
  };
  Case sphere{quadratic_form(diagonal), VectorXd::Unit(size, 1), false};
  sphere.constraints = quadratic_form(VectorXd::Ones(size));
  sphere.constraint_lower = sphere.constraint_upper = vector({1});
  check(constrained_lbfgs, by_hand, sphere, {1 + 1e-6, {}});
}

TEST_CASE("a singular Hessian in many variables") {
  constexpr Index size = 301;
  const auto term = [](const auto& x, Index k) {
    const Index i = 2 * k;
    const auto r = x[i] + (2 * x[i + 1]) - x[i + 2] - std::sin(static_cast<double>(i));
    return (r * r) + 1;
  };
  constexpr Index count = size / 2;
  check(lbfgs, autodiff, {each(count, term), VectorXd::Zero(size), false}, {count + zero, {}});
}

TEST_CASE("a corner of the bounds with a way down") {
  const auto f = [](const auto& p) {
    return 1 + (2 * p[0] * p[0]) + (p[1] * p[1]) + (p[2] * p[2]) - (6 * p[0] * p[1]) +
           (2 * p[0] * p[2]);
  };
  const VectorXd corner = VectorXd::Zero(3);
  check(lbfgs, autodiff, bounded(objective(f, corner), corner, VectorXd::Ones(3)), {-2 + zero, {}});
}

TEST_CASE("plateaus") {
  check(lbfgs, autodiff,
        gaussian_fit(VectorXd::LinSpaced(11, 500, 600), vector({4, 550, 10}), vector({1, 600, 10})),
        {zero, {}});
  check(lbfgs, autodiff,
        gaussian_fit(VectorXd::LinSpaced(11, 0, 10), vector({1e12, 5, 2}), vector({1, 4, 3})),
        {zero * 1e24, no_answer});

  // Langmuir's isotherm, alone and behind variables that it does not use.
  for (const Index unused : {0, 32}) {
    const auto isotherm = [=](const auto& p, double c) {
      return p[unused] * p[unused + 1] * c / (1 + (p[unused + 1] * c));
    };
    VectorXd start = VectorXd::Ones(unused + 2);
    start[unused + 1] = 0.5;
    check(lbfgs, autodiff,
          fit(isotherm, vector({5, 20, 40, 80, 120}), vector({100, 210, 260, 290, 300}), start),
          {12.41, {}});
  }
}

TEST_CASE("a squared hinge, which is level beside its minimum but not noisy") {
  constexpr Index size = 10;
  constexpr Index samples = 34;
  support::Random random(7);
  for (int round = 0; round < 40; ++round) {
    const auto separator = random.filled<VectorXd>(size);
    MatrixXd data = 2 * random.filled<MatrixXd>(samples, size);
    data = (data * separator).cwiseSign().eval().asDiagonal() * data;
    Case hinge{{}, 3 * random.filled<VectorXd>(size), false};
    hinge.terms.plain = [&](const VectorXd& x) -> VectorXd {
      return (1 - (data * x).array()).max(0).square();
    };
    check(lbfgs, differences, hinge, {zero, false_alarm});
  }
}

TEST_CASE("no minimum") {
  const auto separable = [](const auto& p, Index i) {
    const auto z = p[0] + (p[1] * static_cast<double>(i + 1));
    return log1p(exp(i < 3 ? z : -z));
  };
  check(lbfgs, autodiff, {each(6, separable), VectorXd::Zero(2), false}, {});

  const Case pole =
      objective([](const auto& p) { return log(p[0] - 1) + (p[1] * p[1]); }, vector({2, 1}));
  const double far = support::infinity();
  check(lbfgs, autodiff, bounded(pole, vector({1, -far}), vector({far, far})), {});
}

TEST_CASE("valleys that lead to infinity") {
  const Case decay =
      fit(exponential, vector({1, 2, 3, 4}), vector({9, 5, 3, 2}), vector({1, 1, 1}));
  check(least_squares, differences, decay, {zero, {}});
  check(least_squares, autodiff, decay, {zero, {}});

  const auto rise = [](const auto& p, double t) { return (p[0] * (1 - exp(-t / p[1]))) + p[2]; };
  check(lbfgs, differences,
        fit(rise, vector({60, 63, 70, 80}), vector({0.5, 0.8, 0.95, 1}), vector({1, 75, -5})),
        {4.5e-4, no_answer});
}

TEST_CASE("a fit by differences on a rounded model") {
  const VectorXd t = VectorXd::LinSpaced(5, 0, 4);
  const VectorXd y = vector({5.02, 3.13, 1.79, 1.18, 0.71});
  for (const double resolution : {0x1p-21, 1e-7, 1e-9}) {  // float, 8 digits and 10 digits, near 5
    const auto model = [=](const auto& p, double at) {
      using std::round;
      return round(p[0] * exp(-p[1] * at) / resolution) * resolution;
    };
    check(least_squares, differences, fit(model, t, y, vector({1, 1})), {0.01216, {}});
  }
}

TEST_CASE("a power of zero, which jumps at the exponent 0") {
  const auto model = [](const auto& p, double t) { return pow(t, p[0]) * exp(t / p[1]); };
  const VectorXd t = VectorXd::LinSpaced(7, 0, 6);
  const VectorXd y = t.unaryExpr([&](double at) { return model(vector({1, 3}), at); });
  check(least_squares, autodiff, fit(model, t, y, vector({1, 1})), {zero, {}});
}

TEST_CASE("constraints whose gradients coincide at the answer") {
  constexpr Index count = 20;
  Case largest = objective([](const auto& x) { return x[count]; },
                           VectorXd::LinSpaced(count + 1, 1, count + 1));
  largest.constraints =
      each(count, [](const auto& x, Index i) { return x[count] - (x[i] * x[i]); });
  largest.constraint_lower = VectorXd::Zero(count);
  largest.constraint_upper = VectorXd::Constant(count, support::infinity());
  check(constrained_lbfgs, autodiff, largest, {1e-8, {}});
}

TEST_CASE("a gradient that is never written, under a gradient tolerance") {
  Case unwritten = objective([](const auto& x) { return x[0] * x[0]; }, vector({1}));
  unwritten.terms.jacobian = [](const VectorXd&) -> MatrixXd { return MatrixXd::Zero(1, 1); };
  unwritten.gradient_tolerance = 1e-6;
  check(lbfgs, by_hand, unwritten, {zero, no_answer});
}

}  // namespace contract::hard_cases_test
