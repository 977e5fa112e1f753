#include <algorithm>
#include <cmath>
#include <descent/derivatives/differences/step_choice.hpp>
#include <descent/derivatives/differences/wrong_slope.hpp>
#include <vector>

#include "support/catch.hpp"
#include "support/numbers.hpp"

namespace differences_test {
namespace {

namespace detail = descent::detail;

/// The step chosen for an error of `least` (step / best + best / step) / 2, which is good below
/// `good`. Steps change by a factor of 4, between 2⁻²⁰ and 2²⁰.
double chosen(double first, double best, double least, double good) {
  using Trial = detail::StepTrial<double>;
  std::vector<double> tried;
  const auto try_step = [&](double step) {
    CHECK((0x1p-20 <= step && step <= 0x1p20));
    CHECK(std::find(tried.begin(), tried.end(), step) == tried.end());
    tried.push_back(step);
    const double error = least * ((step / best) + (best / step)) / 2;
    if (error <= good) return Trial{Trial::Fit::good, error};
    return Trial{step > best ? Trial::Fit::too_long : Trial::Fit::too_short, error};
  };
  return detail::choose_step<double>(first, {0.25, 0x1p-20, 4, 0x1p20}, try_step);
}

TEST_CASE("choose_step takes the first good step on its way") {
  // The good steps are 1 / 4, 1 and 4.
  CHECK(chosen(4, 1, 1e-6, 3e-6) == 4);
  CHECK(chosen(0x1p12, 1, 1e-6, 3e-6) == 4);
  CHECK(chosen(0x1p-12, 1, 1e-6, 3e-6) == 0.25);
}

TEST_CASE("choose_step takes the least error within its range if no step is good") {
  for (const double best : {0x1p-30, 0x1p-8, 1.0, 0x1p8, 0x1p30}) {
    for (const double least : {1e-6, 0.5}) {
      CAPTURE(best, least);
      CHECK(chosen(1, best, least, 0) == std::clamp(best, 0x1p-20, 0x1p20));
    }
  }
}

TEST_CASE("is_slope_wrong blames only a misfit in proportion to the step") {
  const auto is_wrong = [](const auto& misfit) {
    return detail::is_slope_wrong<double>(misfit(1), {2, -4}, misfit);
  };
  CHECK(is_wrong([](double k) { return 1e-9 * k; }));
  CHECK(is_wrong([](double k) { return -k + (0.01 * k * k); }));
  CHECK_FALSE(is_wrong([](double /*k*/) { return 0.0; }));
  CHECK_FALSE(is_wrong([](double /*k*/) { return 1.0; }));      // noise
  CHECK_FALSE(is_wrong([](double k) { return k * k; }));        // curvature
  CHECK_FALSE(is_wrong([](double k) { return std::abs(k); }));  // a kink
  CHECK_FALSE(is_wrong([](double k) { return k < 0 ? support::nan() : k; }));
}

TEST_CASE("is_slope_wrong stops at the first multiple that disagrees") {
  int calls = 0;
  const auto misfit = [&](double k) { return ++calls == 1 ? k : 0; };
  CHECK_FALSE(detail::is_slope_wrong<double>(1, {2, 4, 8}, misfit));
  CHECK(calls == 2);
}

}  // namespace
}  // namespace differences_test
