// Tunes a PID controller through a simulation that gives another cost every time it runs.
#include "pid.hpp"

#include <descent/descent.hpp>
#include <iostream>
#include <random>

#include "support/figure.hpp"
#include "support/table.hpp"

using Eigen::Vector3d;

int main(int argc, char** argv) {
  support::describe(
      argc, argv,
      "A PID controller tuned through a simulation with sensor noise. "
      "finite_difference measures the noise in the cost and chooses its steps to suit.");
  std::mt19937 random(1);
  std::normal_distribution<> normal(0, pid::sensor_noise);
  const auto noise = [&] { return normal(random); };

  int simulations = 0;
  const auto cost = descent::finite_difference([&](const Vector3d& gains) {
    ++simulations;
    return pid::simulate(gains, noise);
  });
  const Vector3d guess(0.5, 0.05, 0.05);
  support::Points progress;
  const auto tuned = descent::minimize(descent::LBFGS<Vector3d>(), cost, guess, {.bounds = {0, 20}},
                                       [&](const descent::Iterate<Vector3d>& at) {
                                         progress.push_back({1.0 * simulations, at.value});
                                       });
  std::cout << tuned << '\n' << "That took " << simulations << " simulations.\n";

  support::Table table("PID gains", {"", "P", "I", "D", "cost"});
  support::Panel response{.title = "Step response",
                          .x = {.label = "time (s)"},
                          .y = {.label = "output"},
                          .legend = support::Legend::bottom_right};
  response.add("set point", {{0, 1}, {pid::duration, 1}}, support::Style::guide);
  const auto report = [&](const char* label, const Vector3d& gains, support::Style style) {
    support::Points outputs;
    const auto record = [&](double time, double output) { outputs.push_back({time, output}); };
    table.add_row(label, gains[0], gains[1], gains[2], pid::simulate(gains, noise, record));
    response.add(label, outputs, style);
  };
  report("first guess", guess, support::Style::backdrop);
  report("LBFGS", tuned.x, support::Style::line);
  table.print();

  support::Panel search{.title = "Tuning",
                        .x = {.label = "simulations"},
                        .y = {.label = "cost"},
                        .legend = support::Legend::none};
  search.add("LBFGS", progress, support::Style::steps);
  support::draw("pid", {.title = "A PID controller tuned through a noisy simulation",
                        .columns = 2,
                        .panels = {response, search}});
}
