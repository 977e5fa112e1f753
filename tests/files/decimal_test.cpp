// The text that bare metal gives a number is the host's, since checkpoints compare settings as
// text.
#include <charconv>
#include <cmath>
#include <descent/support/decimal.hpp>
#include <random>
#include <string>

#include "support/catch.hpp"

namespace decimal_test {

/// The first of the numbers whose texts differ, if any.
template <class N>
std::string first_difference(std::initializer_list<N> numbers) {
  for (const N number : numbers) {
    descent::detail::NumberBuffer buffer{};
    const std::string ours(buffer.data(), descent::detail::write_decimal(buffer.data(), number));
    const std::string standard(buffer.data(),
                               std::to_chars(buffer.data(), &buffer.back(), number).ptr);
    if (ours != standard) return std::string(ours).append(" for ").append(standard);
  }
  return "";
}

TEMPLATE_TEST_CASE("a real number has the text of std::to_chars", "", float, double) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  std::string difference = first_difference<T>({0, -T{0}, Limits::infinity(), Limits::quiet_NaN(),
                                                (Limits::max)(), Limits::denorm_min(), T(1e23)});
  const auto check_around = [&](T x) {
    difference += first_difference<T>({x, -std::nextafter(x, T{0}), std::nextafter(x, 2 * x)});
  };
  for (int e = Limits::min_exponent - Limits::digits; e < Limits::max_exponent; e += 7) {
    check_around(std::ldexp(T{1}, e));
  }
  std::mt19937_64 random(1);
  for (int e = -25; e <= 25; ++e) {
    for (const double digits : {1.0, 1.5, 9.99, 1.2345678}) {
      check_around(static_cast<T>(digits * std::pow(10.0, e)));
    }
    check_around(std::ldexp(static_cast<T>(random()), (3 * e) - 60));
  }
  CHECK_THAT(difference, Catch::Matchers::Equals(""));
}

TEST_CASE("an integer has the text of std::to_chars") {
  CHECK_THAT(first_difference<std::int64_t>({0, -1, 9, 10, 1000, 123456789, INT64_MIN, INT64_MAX}),
             Catch::Matchers::Equals(""));
  CHECK_THAT(first_difference<std::uint64_t>({UINT64_MAX}), Catch::Matchers::Equals(""));
}

}  // namespace decimal_test
