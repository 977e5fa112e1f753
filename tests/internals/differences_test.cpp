#include <cmath>
#include <descent/derivatives/differences/wrong_slope.hpp>

#include "support/catch.hpp"
#include "support/numbers.hpp"

namespace differences_test {
namespace {

namespace detail = descent::detail;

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
