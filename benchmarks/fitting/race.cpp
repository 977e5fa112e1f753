// Times least_squares at its defaults against its peers, to the same accuracy.

#include "support/race.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "race.hpp"
#include "support/memory.hpp"

namespace {

using fitting::Numbers;
using fitting::Peaks;

struct Peer {
  const char* name;
  Numbers (*fit)(const Peaks&, double);
  double target;  ///< the least ratio of its time to ours
};

constexpr std::array peers{Peer{"Ceres, QR", fitting::fit_ceres_qr, 2},
                           Peer{"Ceres, Cholesky", fitting::fit_ceres_cholesky, 2},
                           Peer{"TinySolver", fitting::fit_tiny_solver, 1},
                           Peer{"Eigen's MINPACK", fitting::fit_minpack, 1}};

bool is_accurate(const Numbers& x, const Numbers& answer) {
  return std::ranges::equal(x, answer,
                            [](double a, double b) { return std::abs(a / b - 1) <= 1e-6; });
}

/// The loosest power of ten with which the peer is accurate.
double tolerance_for(const Peer& peer, const Peaks& problem, const Numbers& answer) {
  for (int digits = 3; digits <= 12; ++digits) {
    const double tolerance = std::pow(10.0, -digits);
    if (is_accurate(peer.fit(problem, tolerance), answer)) return tolerance;
  }
  bench::require(false, fmt::format("the answer of {}", peer.name));
  return 0;
}

void race(const std::vector<std::array<int, 2>>& sizes) {
  std::vector<std::string> columns{"Parameters", "Points", "descent"};
  for (const Peer& peer : peers) columns.emplace_back(peer.name);
  bench::table("Time to 6 digits in every parameter; the peers' as multiples of ours", columns);
  std::array<double, peers.size()> least{};
  least.fill(1e9);
  for (const auto [size, rows] : sizes) {
    const Peaks problem(size, rows);
    const Numbers answer = fitting::fit_descent(problem, true);
    bench::require(is_accurate(fitting::fit_descent(problem, false), answer), "our answer");
    std::vector<bench::Work> work{[&] { fitting::fit_descent(problem, false); }};
    for (const Peer& peer : peers) {
      work.emplace_back(
          [&, tolerance = tolerance_for(peer, problem, answer)] { peer.fit(problem, tolerance); });
    }
    const std::vector<double> seconds = bench::race(work);
    std::vector cells{std::to_string(size), std::to_string(rows), bench::duration(seconds[0])};
    for (std::size_t k = 0; k < peers.size(); ++k) {
      cells.push_back(bench::times(seconds[k + 1] / seconds[0]));
      least.at(k) = std::min(least.at(k), seconds[k + 1] / seconds[0]);
    }
    bench::row(cells);
  }
  for (std::size_t k = 0; k < peers.size(); ++k) {
    bench::at_least(fmt::format("Least ratio to {}", peers.at(k).name), least.at(k),
                    peers.at(k).target);
  }
}

void memory() {
  const Peaks problem(100, 100'000);
  const double jacobian = 8.0 * problem.size * problem.rows;
  const double ours = bench::peak_bytes([&] { fitting::fit_descent(problem, false); }) / jacobian;
  bench::table("Peak memory, in Jacobians of 100,000 by 100", {"Solver", "Memory"});
  bench::row({"descent", bench::times(ours)});
  for (const Peer& peer : peers) {
    bench::row(
        {peer.name, bench::times(bench::peak_bytes([&] { peer.fit(problem, 1); }) / jacobian)});
  }
  bench::at_most("Our memory", ours, 1.1);
}

}  // namespace

int main(int argc, char** argv) {
  const auto most = [] {
    race({{3, 20}, {3, 1000}, {3, 100'000}, {10, 100}, {10, 10'000}, {31, 10'000}, {100, 1000}});
  };
  const auto largest = [] { race({{100, 100'000}}); };
  return bench::run_sections(argc, argv,
                             {{"time", most}, {"largest", largest}, {"memory", memory}});
}
