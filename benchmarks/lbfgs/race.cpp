// Times LBFGS against its peers, to the same accuracy.

#include "race.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <limits>

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Lap {
  double seconds = infinity;
  long evaluations = 0;
};

/// The value at which all but 1e-9 of the possible decrease has been made.
double target_of(const race::Problem& problem) {
  std::vector<double> values;
  race::descent(10)(problem, [&](const double* x, double* g) {
    return values.emplace_back(problem.objective(x, g));
  });
  const double least = std::ranges::min(values);
  return least + (1e-9 * (values.front() - least));
}

/// CPU time for one solve, infinite if it misses the target. Every solver stops the same way: at
/// the target the gradient reads 0.
Lap time_to(double target, const race::Solver& solver, const race::Problem& problem) {
  long evaluations = 0;
  long arrivals = 0;
  const race::Objective objective = [&](const double* x, double* g) {
    ++evaluations;
    const double value = problem.objective(x, g);
    if (value <= target) {
      std::fill_n(g, problem.start.size(), 0.0);
      ++arrivals;
    }
    return value;
  };
  const long runs = std::max(1L, 20000 / (std::ssize(problem.start) + 20));
  const std::clock_t start = std::clock();
  for (long run = 0; run < runs; ++run) solver(problem, objective);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  if (arrivals < runs) return {};
  return {seconds / static_cast<double>(runs), evaluations / runs};
}

void keep_quicker(Lap& best, const Lap& lap) {
  if (lap.seconds < best.seconds) best = lap;
}

void compare(const std::string& name, const std::vector<race::Solver>& peer, bool bounded,
             const std::vector<std::size_t>& sizes) {
  fmt::print("\n{:<12}{:>9}{:>22}{:>22}{:>8}\n", bounded ? "bounded" : "unbounded", "size",
             "descent, us (evals)", name + ", us (evals)", "ratio");
  double log_ratios = 0;
  int races = 0;
  for (const std::size_t size : sizes) {
    const double log_ratios_before = log_ratios;
    const int races_before = races;
    for (const race::Problem& problem : race::problems(size, bounded)) {
      const double target = target_of(problem);
      Lap ours;
      Lap theirs;
      for (int round = 0; round < (size > 100000 ? 2 : 7); ++round) {
        for (const int memory : {6, 10})
          keep_quicker(ours, time_to(target, race::descent(memory), problem));
        for (const race::Solver& setting : peer)
          keep_quicker(theirs, time_to(target, setting, problem));
      }
      const double ratio = theirs.seconds / ours.seconds;
      fmt::print("{:<12}{:>9}{:>16.2f} ({:>3}){:>16.2f} ({:>3}){:>8.2f}\n", problem.name, size,
                 1e6 * ours.seconds, ours.evaluations, 1e6 * theirs.seconds, theirs.evaluations,
                 ratio);
      (void)std::fflush(stdout);
      log_ratios += std::log(ratio);
      ++races;
    }
    fmt::print("geometric mean at {}: {:.2f}\n", size,
               std::exp((log_ratios - log_ratios_before) / (races - races_before)));
  }
  fmt::print("geometric mean against {}: {:.2f}\n", name, std::exp(log_ratios / races));
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::size_t> sizes{2, 100, 10000, 1000000};
  std::vector<std::string> peers{"lbfgspp", "ceres", "fortran"};
  CLI::App app("Times LBFGS against its peers, to the same accuracy.");
  app.add_option("--sizes", sizes, "Numbers of variables, rounded up to be even")
      ->delimiter(',')
      ->check(CLI::PositiveNumber);
  app.add_option("--peers", peers)
      ->delimiter(',')
      ->transform(CLI::IsMember(peers, CLI::ignore_case));
  CLI11_PARSE(app, argc, argv);
  for (std::size_t& size : sizes) size += size % 2;

  for (const std::string& peer : peers) {
    if (peer == "lbfgspp") compare("LBFGS++", race::lbfgspp(), false, sizes);
    if (peer == "ceres") compare("Ceres", race::ceres(), false, sizes);
    if (peer == "fortran") compare("Fortran", race::fortran(), true, sizes);
  }
}
