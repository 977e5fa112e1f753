#include "support/entrants.hpp"

#include <string>
#include <vector>

#include "race/run.hpp"
#include "support/errors.hpp"
#include "support/number_text.hpp"

namespace {

using Labels = std::vector<std::string>;

const race::Course parabola = race::make_course({.function = "x^2", .start = {1}});

race::Run run(const std::string& entrant, int steps, const race::Course& course = parabola) {
  return race::enter(course, support::parse_entrants({entrant}).at(0), steps);
}

Labels labels(const std::vector<std::string>& lists, const std::vector<double>& rates = {}) {
  Labels all;
  for (const auto& entrant : support::with_rates(support::parse_entrants(lists), rates)) {
    all.push_back(race::enter(parabola, entrant, 1).label);
  }
  return all;
}

}  // namespace

TEST_CASE("entrants may be written in any letter case, and with any of the separators") {
  const Labels expected{"Adam, rate 0.1, beta1 0.5, beta2 0.9", "Nesterov, rate 0.2",
                        "LBFGS, memory 3"};
  CHECK(labels({"adam:rate=0.1:beta1=0.5:beta2=0.9,nag:0.2,lbfgs:memory=3"}) == expected);
  CHECK(labels({"ADAM(Learning-Rate = 1e-1, Beta_1 = .5, beta2=0.9); NAG(lr=0.2)",
                "L-BFGS(MEMORY=3)"}) == expected);
}

TEST_CASE("a rate may be automatic") {
  CHECK(labels({"gd:rate=automatic,nag:Auto:momentum=0.5,adam"}, {0.1}) ==
        Labels{"GradientDescent, rate automatic", "Nesterov, rate automatic, momentum 0.5",
               "Adam, rate 0.1"});
}

TEST_CASE("a label names settings in words") {
  CHECK(labels({"adagrad:1e-5:average_squares=true:clip_norm=2e6"}) ==
        Labels{"AdaGrad, rate 1e-5, averaged squares, clip norm 2e6"});
  CHECK(labels({"muon:0.02:nesterov=false"}) == Labels{"Muon, rate 0.02, plain momentum"});
}

TEST_CASE("whole numbers are read as people type them") {
  for (const char* text : {"10", "010", "+10", "1e1", "10.0", "0.1E2", " 10 "}) {
    CHECK(support::whole_number_in(text) == "10");
  }
  CHECK(support::whole_number_in("-09") == "-9");
  CHECK(support::whole_number_in("18446744073709551615") == "18446744073709551615");
  for (const char* text : {"", "2.5", "1e-3", "1,000", "10x", "nan", "inf", "1e30"}) {
    CHECK_FALSE(support::whole_number_in(text));
  }
}

TEST_CASE("rates go to all entrants, to each, or all to one") {
  CHECK(labels({"gd"}, {0.1, 0.2}) ==
        Labels{"GradientDescent, rate 0.1", "GradientDescent, rate 0.2"});
  CHECK(labels({"adam,lion"}, {0.1, 0.2}) == Labels{"Adam, rate 0.1", "Lion, rate 0.2"});
  CHECK(labels({"adam:3,lion"}, {0.1}) == Labels{"Adam, rate 3", "Lion, rate 0.1"});
  CHECK_REJECTED("each of the 2", labels({"adam,lion"}, {1, 2, 3}));
  CHECK_REJECTED("no effect", labels({"adam:1"}, {1, 2}));
}

TEST_CASE("an entrant's options reach its rule") {
  // On x² from 1 the velocities are 2 and 0.5 * 2 + 1.6.
  CHECK_THAT(run("momentum:0.1:momentum=0.5", 2).result.x[0], WithinAbs(0.54, 1e-9));
  CHECK_THAT(run("gd:0.1:clip_value=1", 1).result.x[0], WithinAbs(0.9, 1e-9));
  // AdamW keeps its default decay of 0.01 beside another option.
  CHECK_THAT(run("adamw:0.1:epsilon=0", 1).result.x[0], WithinAbs(0.899, 1e-9));
  CHECK(run("gd", 50).label == "GradientDescent, rate 0.5");  // the rate that needs one step
}

TEST_CASE("a bad entrant is refused with the cause") {
  CHECK_REJECTED("its options are beta1", labels({"adam:momentum=0.5"}));
  CHECK_REJECTED("beta1 is 2", labels({"adam:beta1=2"}));
  CHECK_REJECTED("not a number", labels({"adam:beta1=0.5x"}));
  CHECK_REJECTED("twice", labels({"adam:beta1=0.5:Beta1=0.6"}));
  CHECK_REJECTED("0.5", labels({"adam:beta1=0,5"}));
  CHECK_REJECTED("whole number", labels({"lbfgs:memory=2.5"}));
  CHECK_REJECTED("must follow", labels({"beta1=0.5"}));
  CHECK_REJECTED("no optimizer", labels({"adan"}));
  CHECK_REJECTED("no optimizer", labels({" , "}));
}

TEST_CASE("a run that goes wrong is named") {
  const auto mishap = [](const char* formula, const char* entrant) {
    const race::Course course = race::make_course({.function = formula, .start = {2}});
    return race::mishap_of(course, run(entrant, 50, course));
  };
  CHECK(mishap("x^2", "gd:0.9").empty());
  CHECK(mishap("x^2", "gd:1.1") == "diverged");
  CHECK(mishap("x^2", "gd:1e200") == "diverged");
  CHECK(mishap("exp(x^2)", "gd:1") == "diverged");
  CHECK(mishap("x - sqrt(x)", "gd:10") == "met NaN");
}
