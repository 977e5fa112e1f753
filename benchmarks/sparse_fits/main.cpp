// Times sparse fits against the best of Ceres's linear solvers, to the same sum of squares.

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <ctime>
#include <string>
#include <utility>

#include "problems.hpp"
#include "support/memory.hpp"

namespace {

using namespace sparse_fits;

double seconds_of(const bench::Work& work) {
  const std::clock_t before = std::clock();
  work();
  return static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
}

/// In a heap that holds no free pages.
double megabytes_of(const bench::Work& work) {
  malloc_trim(0);
  return bench::peak_bytes(work) / 1e6;
}

/// The setup that reaches the goal soonest. A dense Schur complement would be too large for a
/// graph.
CeresSetup best_of_ceres(const Problem& problem, double goal, bool by_points, double our_seconds) {
  CeresSetup best;
  double least = (20 * our_seconds) + 0.1;
  for (const auto& [solver, library] : {std::pair{"DENSE_SCHUR", "SUITE_SPARSE"},
                                        {"SPARSE_NORMAL_CHOLESKY", "EIGEN_SPARSE"},
                                        {"SPARSE_NORMAL_CHOLESKY", "SUITE_SPARSE"},
                                        {"SPARSE_SCHUR", "EIGEN_SPARSE"},
                                        {"SPARSE_SCHUR", "SUITE_SPARSE"},
                                        {"ITERATIVE_SCHUR", "SUITE_SPARSE"},
                                        {"CGNR", "SUITE_SPARSE"}}) {
    const CeresSetup setup{solver, library, by_points};
    if (setup.solver == "DENSE_SCHUR" && std::holds_alternative<Graph>(problem)) continue;
    constexpr double enough = 0.2;  // seconds, for the least of several runs
    for (double spent = 0; spent < enough;) {
      Outcome outcome;
      const double seconds = seconds_of([&] { outcome = fit_ceres(problem, setup, goal, least); });
      spent += seconds;
      if (outcome.converged && seconds < least) least = seconds, best = setup;
    }
  }
  bench::require(!best.solver.empty(), "the sum of squares that Ceres reaches");
  return best;
}

struct Row {
  double seconds;
  double speed;   ///< Ceres's time over ours
  double memory;  ///< ours over Ceres's
};

void start_table(const std::string& title) {
  bench::table(title + ": to within 1e-6 of the least sum of squares",
               {"Problem", "descent", "Steps", "Ceres", "Steps", "Its solver", "Speed", "Memory",
                "Ceres's memory", "descent to its verdict"});
}

Row race(const std::string& name, const Problem& problem, bool by_points = false) {
  Outcome whole;
  const double seconds = seconds_of([&] { whole = fit_descent(problem, 0); });
  bench::require(whole.converged, "our verdict on " + name);
  const double goal = whole.value * (1 + 1e-6);
  const CeresSetup setup = best_of_ceres(problem, goal, by_points, seconds);
  Outcome ours;
  Outcome theirs;
  const std::array<bench::Work, 3> work{[&] { ours = fit_descent(problem, goal); },
                                        [&] { theirs = fit_ceres(problem, setup, goal, 1e3); },
                                        [&] { fit_descent(problem, 0); }};
  std::array least{1e9, 1e9, 1e9};
  for (int round = 0; round < 2 || (round < 30 && round * least[1] < 1); ++round) {
    for (std::size_t k = 0; k < work.size(); ++k)
      least.at(k) = std::min(least.at(k), seconds_of(work.at(k)));
  }
  const double our_memory = megabytes_of(work[0]);
  const double their_memory = megabytes_of(work[1]);
  bench::row({name, bench::duration(least[0]), std::to_string(ours.iterations),
              bench::duration(least[1]), std::to_string(theirs.iterations),
              setup.solver + (setup.library == "EIGEN_SPARSE" ? ", Eigen" : ""),
              bench::times(least[1] / least[0]), fmt::format("{:.1f} MB", our_memory),
              fmt::format("{:.1f} MB", their_memory),
              fmt::format("{}, {:.1f} MB", bench::duration(least[2]), megabytes_of(work[2]))});
  return {least[0], least[1] / least[0], our_memory / their_memory};
}

void judge(const std::vector<Row>& rows) {
  std::vector<double> speeds(rows.size());
  std::ranges::transform(rows, speeds.begin(), &Row::speed);
  bench::at_least("Geometric mean of the speeds", bench::geometric_mean(speeds), 2);
  bench::at_least("Least speed", std::ranges::min(speeds), 1);
  bench::at_most("Most memory", std::ranges::max(rows, {}, &Row::memory).memory, 2);
}

/// `folder` holds intel.g2o and manhattan.g2o. If it is empty, the graphs are simulated.
void graphs(const std::string& folder) {
  start_table("Pose graphs");
  std::vector<Row> rows;
  if (!folder.empty()) {
    for (const std::string name : {"intel", "manhattan"})
      rows.push_back(race(name, read_g2o(fmt::format("{}/{}.g2o", folder, name))));
  } else {
    for (const auto& [poses, streets] : {std::pair{300, 4}, {3000, 12}})
      rows.push_back(
          race(fmt::format("{} simulated poses", poses), pose_graph::simulate(poses, streets, 1)));
  }
  judge(rows);
}

void global_fits(bool by_points) {
  start_table(fmt::format("Global fits, for Ceres with a block for each {}",
                          by_points ? "point" : "data set"));
  std::vector<Row> rows;
  double growth = 0;
  for (const int size : {200, 2000, 20'000, 200'000}) {
    rows.push_back(race(fmt::format("{} parameters", size), GlobalFit(size, 1), by_points));
    if (rows.size() > 1)
      growth = std::max(growth, rows.back().seconds / rows[rows.size() - 2].seconds);
  }
  judge(rows);
  bench::at_most("Most growth of our time with ten times the data sets", growth, 15);
}

void bundle() {
  start_table("Bundle adjustment of 50 cameras and 10,000 points");
  const Row fixed = race("two cameras fixed", Bundle(50, 10'000, false, 1));
  const Row loose = race("none fixed", Bundle(50, 10'000, true, 1));
  bench::at_most("Our time", 1 / std::min(fixed.speed, loose.speed), 2);
  bench::at_most("Our memory", std::max(fixed.memory, loose.memory), 2);
}

}  // namespace

int main(int argc, char** argv) {
  const bool has_folder = argc == 3 && std::string(argv[1]) == "graphs";
  return bench::run_sections(has_folder ? 2 : argc, argv,
                             {{"graphs", [&] { graphs(has_folder ? argv[2] : ""); }},
                              {"sets", [] { global_fits(false); }},
                              {"points", [] { global_fits(true); }},
                              {"bundle", bundle}});
}
