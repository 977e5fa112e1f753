#include <descent/callbacks/keep_best.hpp>
#include <descent/callbacks/progress.hpp>
#include <descent/callbacks/time_limit.hpp>
#include <descent/callbacks/trace.hpp>
#include <descent/minimize.hpp>
#include <sstream>

#include "minimize/objectives.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace callbacks_test {
namespace {

using descent::Control;
using descent::Stop;
using Eigen::VectorXd;
using Iterate = descent::Iterate<VectorXd>;

/// Visits 1, -2, 4, -8.
template <class... Callbacks>
descent::Result<VectorXd> overshoot(Callbacks&&... callbacks) {
  return descent::minimize(objectives::descent_at(1.5), objectives::Squares(), VectorXd{{1}},
                           {.max_iterations = 3}, std::forward<Callbacks>(callbacks)...);
}

}  // namespace

TEST_CASE("a callback sees each point with its own value and gradient") {
  std::vector<double> visited;
  overshoot([&](const Iterate& at) {
    CHECK(at.iteration == std::ssize(visited));
    CHECK(at.value == at.x.squaredNorm());
    CHECK(at.gradient == 2 * at.x);
    CHECK(at.learning_rate == 1.5);
    visited.push_back(at.x[0]);
  });
  CHECK(visited == std::vector<double>{1, -2, 4, -8});
}

TEST_CASE("a callback that stops on its third call is called three times, as are the others") {
  int calls = 0;
  descent::Trace<VectorXd> trace;
  const auto result = overshoot(
      [&](const Iterate&) { return ++calls == 3 ? Control::stop : Control::proceed; }, trace);
  CHECK(calls == 3);
  CHECK(trace.points().size() == 3);
  CHECK(result.stop == Stop::callback);
  CHECK(result.x[0] == 4);
}

TEST_CASE("KeepBest holds the best point, not the one a step later") {
  descent::KeepBest<VectorXd> best;
  CHECK_FALSE(best.offer(VectorXd{{0}}, support::nan(), 0));
  CHECK_REJECTED("no best point", best.x());
  CHECK(overshoot(best).x[0] == -8);
  CHECK(best.x()[0] == 1);
  CHECK(best.value() == 1);
  CHECK(best.iteration() == 0);
  descent::minimize(objectives::descent_at(0.25), objectives::Squares(), VectorXd{{2}},
                    {.max_iterations = 2}, best);
  CHECK(best.x()[0] == 0.5);
}

TEST_CASE("Trace writes CSV, whatever the stream's locale") {
  struct DecimalComma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  descent::Trace<VectorXd> trace(2);
  overshoot(trace);
  std::ostringstream csv;
  csv.imbue(std::locale(csv.getloc(), new DecimalComma));
  trace.write_csv(csv);
  CHECK(csv.str() == "iteration,value,gradient_norm,learning_rate,x0\n0,1,2,1.5,1\n2,16,8,1.5,4\n");
  CHECK_THAT(
      support::error_from<std::system_error>([&] { trace.write_csv("no such folder/path.csv"); }),
      ContainsSubstring("no such folder/path.csv"));
}

TEST_CASE("Progress writes plain lines to a log and redraws a bar") {
  std::ostringstream log;
  overshoot(descent::Progress(log));
  CHECK_THAT(log.str(), ContainsSubstring("3/3  f 64") && ContainsSubstring("max_iterations"));
  CHECK_THAT(log.str(), !ContainsSubstring("\r"));
  std::ostringstream terminal;
  overshoot(descent::Progress(terminal, descent::Progress::Style::bar));
  CHECK_THAT(terminal.str(), ContainsSubstring("\r[##########] 3/3"));
  CHECK(std::ranges::count(terminal.str(), '\n') == 1);
}

TEST_CASE("TimeLimit ends a run with a reason of its own") {
  CHECK(overshoot(descent::TimeLimit(std::chrono::seconds(0))).stop == Stop::time_limit);
  CHECK(overshoot(descent::TimeLimit(std::chrono::hours(1))).stop == Stop::max_iterations);
  const auto stopping = [](const Iterate&) { return Control::stop; };
  CHECK(overshoot(stopping, descent::TimeLimit(std::chrono::seconds(0))).stop == Stop::callback);
  CHECK_REJECTED("limit", descent::TimeLimit(std::chrono::seconds(-1)));
}

}  // namespace callbacks_test
