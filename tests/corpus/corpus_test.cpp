#include "corpus/corpus.hpp"

#include <algorithm>
#include <limits>

#include "support/catch.hpp"

namespace corpus::corpus_test {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

Instance named(std::string_view name) {
  const auto has_name = [&](const Problem& problem) { return problem.name == name; };
  const bool tuning = std::ranges::any_of(problems(Half::tuning), has_name);
  return {*std::ranges::find_if(problems(tuning ? Half::tuning : Half::reported), has_name),
          Variant::plain};
}

TEST_CASE("The check tells minima from slopes, saddles and plateaus") {
  CHECK(problems(Half::tuning).size() + problems(Half::reported).size() >= 100);
  CHECK(named("Rosenbrock").is_minimum({1, 1}, epsilon));
  CHECK(named("Powell singular").is_minimum({0, 0, 0, 0}, epsilon));
  CHECK(named("HS4").is_minimum({1, 0}, epsilon));
  CHECK_FALSE(named("Rosenbrock").is_minimum({1.001, 1.002}, epsilon));
  CHECK_FALSE(named("Beale").is_minimum({0, 1}, epsilon));
  CHECK_FALSE(named("peak").is_minimum({1, 400, 1}, epsilon));
}

}  // namespace
}  // namespace corpus::corpus_test
