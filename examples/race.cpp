// The options of the race. The rest is in the folder race/.
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <descent/optimizers.hpp>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "race/report.hpp"
#include "support/command_line.hpp"
#include "support/entrants.hpp"

namespace {

constexpr const char* classic_rules = "gd,momentum,nesterov,adagrad,rmsprop,adadelta,adam";

constexpr const char* examples = R"help(Examples:
  race -f "x^2 + 10*y^2" -o gd -r 0.01,0.09,0.11
  race -f "x*cos(pi*x/4)" -o momentum:rate=0.4:momentum=0.5,adam:beta1=0.99
)help";

void add_range(CLI::App& app, const char* name, std::optional<support::Range>& range) {
  const auto set = [name, &range](const std::vector<double>& ends) {
    if (!(ends[0] < ends[1])) throw CLI::ValidationError(name, "give the lower end first");
    range = {ends[0], ends[1]};
  };
  app.add_option_function<std::vector<double>>(name, set, "What the picture shows, such as -5,5")
      ->delimiter(',')
      ->expected(2)
      ->check(CLI::Range(-1e12, 1e12));
}

}  // namespace

int main(int argc, char** argv) try {
  race::CourseOptions options;
  std::vector<std::string> entrants{classic_rules};
  std::vector<double> rates;
  int steps = 300;

  CLI::App app(
      "Races optimizers on a function of your choice. A rule that is given no rate gets the best\n"
      "of the rates 1, 2 and 5 times a power of ten.");
  app.add_option("-f,--function", options.function,
                 fmt::format("A formula in x, or in x and y, or one of {}",
                             fmt::join(race::course_names(), ", ")))
      ->capture_default_str();
  app.add_option(
      "-o,--optimizers", entrants,
      "Names, each with its options, as in adam:beta1=0.99; by default seven classic rules");
  support::add_rates_option(app, rates);
  app.add_option("--start", options.start, "The first point, such as -1.2,1")
      ->delimiter(',')
      ->expected(1, 2)
      ->check(CLI::Range(-1e6, 1e6));
  app.add_option("-n,--steps", steps, "The most steps to take")
      ->check(CLI::Range(1, 100000))
      ->capture_default_str();
  add_range(app, "--x-range", options.x);
  add_range(app, "--y-range", options.y);
  app.footer(fmt::format("Optimizers: {}, LBFGS\n\n{}", fmt::join(descent::optimizer_names, ", "),
                         examples));
  support::parse(argc, argv, app);

  const race::Course course = race::make_course(options);
  std::vector<race::Run> runs;
  for (const auto& entrant : support::with_rates(support::parse_entrants(entrants), rates)) {
    runs.push_back(race::enter(course, entrant, steps));
  }
  race::print_table(course, runs);
  const support::Panel paths = race::paths_panel(course, runs);
  const auto draw = [&](const char* name, support::Panel panel) {
    panel.title += fmt::format(", at most {} steps", steps);
    support::draw(name, panel);
  };
  draw("race", paths);
  draw("race_values", race::values_panel(course, runs));
  support::animate("race", paths);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
