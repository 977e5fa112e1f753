// minimize with first-order optimizers: how runs end, and what they return.

#include <descent/minimize.hpp>
#include <descent/optimizers.hpp>
#include <descent/schedules.hpp>
#include <sstream>

#include "minimize/objectives.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace minimize_test {

using descent::minimize;
using descent::Stop;
using Eigen::VectorXd;
using objectives::descent_at;
using objectives::Squares;

TEST_CASE("a run converges when the largest gradient entry is within the tolerance") {
  // Each step halves x, so the gradient is (2, -16) / 2^i.
  const auto result =
      minimize(descent_at(0.25), Squares(), VectorXd{{1, -8}}, {.gradient_tolerance = 1});
  CHECK(result.converged());
  CHECK(result.iterations == 4);
  CHECK(result.evaluations == 5);
  CHECK(result.gradient_norm == 1);
  CHECK(result.x == VectorXd{{0.0625, -0.5}});
  std::ostringstream text;
  text << result;
  CHECK_THAT(text.str(), ContainsSubstring("Converged after 4 iterations"));
}

TEST_CASE("a start at the minimum takes no step, unless the test is off") {
  const VectorXd zero = VectorXd::Zero(2);
  const auto result = minimize(descent_at(0.1), Squares(), zero);
  CHECK((result.converged() && result.iterations == 0));
  const auto untested =
      minimize(descent_at(0.1), Squares(), zero, {.max_iterations = 70, .gradient_tolerance = 0});
  CHECK((untested.stop == Stop::max_iterations && untested.iterations == 70));
}

TEMPLATE_TEST_CASE("the default tolerance suits the scalar type and the scale of f", "", float,
                   double) {
  using T = TestType;
  for (const T scale : {T(1e-12), T(1e-6), T(1), T(1e6)}) {
    INFO("scale " << scale);
    const auto f = [scale](T x, T& g) {
      g = scale * ((x * x) - 2);
      return scale * x * ((x * x / 3) - 2);
    };
    const auto result =
        minimize(descent::GradientDescent<T>({.learning_rate = 0.1 / scale}), f, T(3));
    CHECK(result.converged());  // even where rounding alone keeps the gradient near 0.1
    CHECK(std::abs(result.x - std::numbers::sqrt2) < (std::is_same_v<T, float> ? 1e-3 : 1e-7));
  }
}

TEST_CASE("a start near the minimum is not held to a tolerance below rounding") {
  const auto f = [](float x, float& g) {
    g = (x * x) - 2;
    return x * ((x * x / 3) - 2);
  };
  CHECK(minimize(descent::GradientDescent<float>({.learning_rate = 0.1}), f, 1.4143F).converged());
}

TEST_CASE("a NaN gradient on the way ends the run at the point before") {
  const objectives::Function f = [](const VectorXd& x, VectorXd& g) {
    g[0] = x[0] > 1 ? 1 : support::nan();
    return x[0];
  };
  const auto result = minimize(descent_at(1), f, VectorXd{{4}});
  CHECK(result.stop == Stop::non_finite);
  CHECK((result.x[0] == 2 && result.value == 2 && result.iterations == 2));
}

TEST_CASE("a NaN at the start is never convergence") {
  const VectorXd start{{1, 2}};
  const objectives::Function undefined = [](const VectorXd&, VectorXd&) { return support::nan(); };
  const objectives::Function bad_gradient = [](const VectorXd&, VectorXd& g) {
    g[1] = support::nan();
    return 0.0;
  };
  for (const auto& f : {undefined, bad_gradient}) {
    const auto result = minimize(descent_at(0.1), f, start);
    CHECK(result.stop == Stop::non_finite);
    CHECK(result.x == start);
    CHECK(result.iterations == 0);
  }
  CHECK_REJECTED("at index 1", minimize(descent_at(0.1), Squares(), VectorXd{{1, support::nan()}}));
}

TEST_CASE("a run that diverges returns a finite point with its value") {
  for (const bool check_finite : {true, false}) {
    const auto result =
        minimize(descent_at(1.1, {.check_finite = check_finite}), Squares(), VectorXd{{1}});
    CHECK(result.stop == Stop::non_finite);
    CHECK(support::finite(result.value));
    CHECK(result.value > 1e300);
    CHECK(result.value == result.x.squaredNorm());
  }
}

TEST_CASE("a step that would overflow ends the run where it is") {
  const objectives::Function steep = [](const VectorXd& x, VectorXd& g) {
    CHECK(support::all_finite(x));
    g[0] = 1e300;
    return 0.0;
  };
  for (const bool check_finite : {true, false}) {
    const auto result =
        minimize(descent_at(1e10, {.check_finite = check_finite}), steep, VectorXd{{1}});
    CHECK(result.stop == Stop::non_finite);
    CHECK(result.x[0] == 1);
  }
}

TEST_CASE("limits are kept exactly, and the value is that of x") {
  for (std::int64_t limit = 0; limit < 5; ++limit) {
    for (const Stop stop : {Stop::max_iterations, Stop::max_evaluations}) {
      descent::MinimizeOptions<VectorXd> options{.max_iterations = limit};
      if (stop == Stop::max_evaluations) options = {.max_evaluations = limit + 1};
      Squares f;
      const auto result = minimize(descent_at(0.25), f, VectorXd{{16}}, options);
      CHECK(result.stop == stop);
      CHECK(result.iterations == limit);
      CHECK(result.evaluations == limit + 1);
      CHECK(result.evaluations == f.calls);
      CHECK(result.x[0] == (16 >> limit));
      CHECK(result.value == result.x.squaredNorm());
    }
  }
}

TEST_CASE("a run that only stopped moving has stalled") {
  // The gradient, (5, -5), also sums to zero.
  const VectorXd start{{2.5, -2.5}};
  const auto result = minimize(descent_at(1e-30), Squares(), start);
  CHECK(result.stop == Stop::stalled);
  CHECK(result.gradient_norm == 5);
  CHECK(result.iterations < 1000);
  CHECK(minimize(descent_at(1e-30), Squares(), start, {.max_iterations = 3}).stop == Stop::stalled);
  const auto late_start = descent::schedule::piecewise(0, {{200, 0.25}});
  CHECK(minimize(descent_at(late_start), Squares(), start).converged());
  CHECK(minimize(descent_at(late_start), Squares(), start, {.max_iterations = 203}).stop ==
        Stop::max_iterations);
}

TEST_CASE("an optimizer passed by name continues from its state") {
  descent::Adam<VectorXd> adam({.learning_rate = 0.1});
  const VectorXd start{{1, -2}};
  const auto unbroken =
      minimize(descent::Adam<VectorXd>(adam), Squares(), start, {.max_iterations = 9});
  const auto first = minimize(adam, Squares(), start, {.max_iterations = 4});
  CHECK(minimize(adam, Squares(), first.x, {.max_iterations = 5}).x == unbroken.x);
  CHECK(adam.steps() == 9);
}

TEST_CASE("g arrives zeroed and shaped like x, and must keep that shape") {
  const auto accumulating = [](const Eigen::MatrixXd& x, Eigen::MatrixXd& g) {
    CHECK(support::same(g, Eigen::MatrixXd::Zero(2, 3)));
    g += 2 * x;
    return x.squaredNorm();
  };
  descent::GradientDescent<Eigen::MatrixXd> optimizer({.learning_rate = 0.5});
  CHECK(minimize(optimizer, accumulating, Eigen::MatrixXd::Ones(2, 3)).x.isZero(0));
  const objectives::Function resizing = [](const VectorXd&, VectorXd& g) {
    return g.setOnes(3).sum();
  };
  CHECK_REJECTED("size 3, but must have size 1",
                 minimize(descent_at(0.1), resizing, VectorXd{{1}}));
}

TEST_CASE("temporaries, an expression as the start, and an unevaluated gradient") {
  const auto result =
      minimize(descent_at(0.25),
               descent::objective([](const VectorXd& x) { return x.squaredNorm(); },
                                  [](const VectorXd& x) { return 2 * x; }),
               4 * VectorXd::Ones(3),
               {.max_iterations = 2, .bounds = {-VectorXd::Ones(3), 9 * VectorXd::Ones(3)}});
  CHECK(result.x == VectorXd::Ones(3));
}

TEST_CASE("convergence counts l2 in and frozen entries out") {
  // (x - 3)² + x² is least at 1.5.
  auto optimizer = descent_at(0.1, {.l2 = 2, .groups = {{.block = {"b", 1, 1}, .frozen = true}}});
  const auto result = minimize(optimizer, Squares{.centre = 3}, VectorXd{{3, 10}});
  CHECK(result.converged());
  CHECK(result.x.isApprox(VectorXd{{1.5, 10}}, 1e-8));
}

TEST_CASE("limits out of range are refused") {
  const auto run = [](const descent::MinimizeOptions<VectorXd>& options) {
    minimize(descent_at(0.1), Squares(), VectorXd{{1, 1}}, options);
  };
  CHECK_REJECTED("max_iterations is -1", run({.max_iterations = -1}));
  CHECK_REJECTED("max_evaluations is 0", run({.max_evaluations = 0}));
  CHECK_REJECTED("gradient_tolerance", run({.gradient_tolerance = -1}));
  CHECK_REJECTED("gradient_tolerance", run({.gradient_tolerance = support::nan()}));
  CHECK_REJECTED("index 1", run({.bounds = {VectorXd{{0, 3}}, 2}}));
  CHECK_REJECTED("index 0", run({.bounds = {support::nan(), 2}}));
  CHECK_REJECTED("index 0", run({.bounds = {support::infinity(), support::infinity()}}));
  CHECK_REJECTED("index 0", run({.bounds = {-support::infinity(), -support::infinity()}}));
  CHECK_REJECTED("size 1", run({.bounds = {0, VectorXd{{1}}}}));
}

TEMPLATE_TEST_CASE("bounds hold, and a minimum on them is convergence", "",
                   descent::GradientDescent<VectorXd>, descent::Nesterov<VectorXd>,
                   descent::Adam<VectorXd>) {
  const auto solve = [](const objectives::Function& f, const VectorXd& start, const VectorXd& lower,
                        const VectorXd& upper) {
    int outside = 0;
    const objectives::Function watched = [&](const VectorXd& x, VectorXd& g) {
      outside += (x.array() < lower.array() || x.array() > upper.array()).any() ? 1 : 0;
      return f(x, g);
    };
    const auto result =
        minimize(TestType({.learning_rate = 0.1}), watched, start, {.bounds = {lower, upper}});
    CHECK(result.converged());
    CHECK(outside == 0);
    return result.x;
  };
  const auto slope = [](const VectorXd& x, VectorXd& g) { return (g[0] = -3) * x[0]; };
  CHECK(solve(slope, VectorXd{{1, 1}}, VectorXd{{0, 0}}, VectorXd{{2, 2}}) == VectorXd{{2, 1}});
  const VectorXd five = VectorXd::Constant(3, 5);
  CHECK(solve(Squares(), VectorXd{{9, 6, 20}}, five, VectorXd::Constant(3, 9)) == five);
  // One entry is fixed, one is free, and one starts on a bound that it must leave.
  const double far = support::infinity();
  CHECK(solve(Squares(), VectorXd{{0, 1, -1}}, VectorXd{{4, -far, -1}}, VectorXd{{4, far, 1}})
            .isApprox(VectorXd{{4, 0, 0}}, 1e-7));
}

TEST_CASE("in many variables too, the gradient's norm leaves out just the blocked entries") {
  constexpr Eigen::Index size = 7001;
  for (const Eigen::Index steepest : {Eigen::Index{0}, size / 2, size - 1}) {
    VectorXd slope = VectorXd::Ones(size);
    slope[steepest] = 4;
    slope[(steepest + (size / 3)) % size] = -2;
    const objectives::Function f = [&](const VectorXd& x, VectorXd& g) {
      return (g = slope).dot(x);
    };
    const auto norm_after = [&](std::int64_t iterations) {
      const VectorXd zero = VectorXd::Zero(size);
      return minimize(descent::GradientDescent<VectorXd>({.learning_rate = 0.125}), f, zero,
                      {.max_iterations = iterations, .bounds = {-1, 1}})
          .gradient_norm;
    };
    CHECK(norm_after(1) == 4);
    CHECK(norm_after(2) == 2);  // the steepest entry has reached its bound
    CHECK(norm_after(4) == 1);
  }
}

TEST_CASE("the loop allocates nothing, nor does anything for a fixed size") {
  if (!support::allocations_are_counted()) return;
  const auto allocations_in = [](std::int64_t iterations) {
    return support::count_allocations([&] {
      minimize(descent::Adam<VectorXd>({}, {.l2 = 1, .clip_norm = 1}), Squares(),
               VectorXd::Ones(99), {.max_iterations = iterations, .bounds = {-2, 2}});
    });
  };
  CHECK(allocations_in(50) == allocations_in(1));
  CHECK(support::count_allocations([] {
          minimize(descent::Adam<Eigen::Vector2d>(), Squares(), Eigen::Vector2d(1, 2));
        }) == 0);
}

}  // namespace minimize_test
