#include <string>

#include "race/course.hpp"
#include "race/formula.hpp"
#include "support/errors.hpp"

namespace {

double at_3_2(const std::string& text) { return race::Formula(text)(Eigen::Vector2d(3, 2)); }

// The column of the mark under the formula, which is indented by two spaces.
std::size_t place_of_mistake(const std::string& text) {
  const std::string message = support::error_from([&] { static_cast<void>(race::Formula(text)); });
  REQUIRE_THAT(message, ContainsSubstring("\n  " + text + "\n"));
  return message.rfind('^') - message.rfind('\n') - 3;
}

}  // namespace

TEST_CASE("a formula means what it does on paper, in any letter case") {
  CHECK(at_3_2("x^2 + 10*y^2") == 49);
  CHECK(at_3_2("-x^2") == -9);
  CHECK(at_3_2("y^x^y") == 512);
  CHECK(at_3_2("X**2\t+ MAX(x, Y)") == 12);
  CHECK(at_3_2("x >= 3 ? 1E1 : 0") == 10);
  CHECK_THAT(at_3_2("log(e^x) + Cos(Pi*y)"), WithinAbs(4, 1e-14));
  CHECK(race::Formula("exp(x)").variable_count() == 1);
  CHECK(race::Formula("y^2").variable_count() == 2);
}

TEST_CASE("a bad formula is refused at the place of its mistake") {
  CHECK(place_of_mistake("x^2 +") == 5);
  CHECK(place_of_mistake("x + 2y") == 5);
  CHECK(place_of_mistake("x + z") == 4);
  CHECK(place_of_mistake("x**2 + foo(y)") == 7);
  CHECK(place_of_mistake("sin(x + cos(y)") == 3);
  CHECK(place_of_mistake("x + y)") == 5);
  CHECK(place_of_mistake("x = 3") == 2);
  CHECK(place_of_mistake("0,5*x") == 1);
  CHECK(place_of_mistake("x`date`") == 1);
  CHECK(place_of_mistake("1 + 2") == 0);
  CHECK(place_of_mistake("") == 0);
}

TEST_CASE("a course from a formula has its gradient, and shows its start and its minimum") {
  const race::Course course = race::make_course({.function = "(x - 30)^2 + 10*(y + 1)^2"});
  race::Vector g(2);
  course.f(Eigen::Vector2d(31, 1), g);
  CHECK(g.isApprox(Eigen::Vector2d(2, 40), 1e-8));
  REQUIRE(course.minima.size() == 1);
  CHECK(course.minima[0].isApprox(Eigen::Vector2d(30, -1), 1e-6));
  CHECK(course.shows(course.start));
  CHECK(course.shows(course.minima[0]));
  CHECK(race::make_course({.function = "x^2 - y^2"}).minima.empty());
}

TEST_CASE("a function's name may be in any case, and a start must suit the function") {
  CHECK(race::make_course({.function = "RosenBrock"}).value(Eigen::Vector2d(0, 1)) == 101);
  CHECK_REJECTED("one of: beale", race::make_course({.function = "rosenbrok"}));
  CHECK_REJECTED("one number", race::make_course({.function = "x^2", .start = {1, 2}}));
  CHECK_REJECTED("two numbers", race::make_course({.function = "beale", .start = {1}}));
  CHECK_REJECTED("--start", race::make_course({.function = "sqrt(x)", .start = {-1}}));
}
