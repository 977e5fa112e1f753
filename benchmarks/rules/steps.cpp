// The steps of Prodigy, ScheduleFreeAdamW, l1 and a Partition against Adam's, and Muon's step.

#include <fmt/format.h>

#include <algorithm>
#include <descent/optimizers.hpp>

#include "support/subjects.hpp"

namespace {

using bench::Index;

template <descent::Real T>
std::vector<double> ratios_to_adam(Index size) {
  using V = bench::Vector<T>;
  const V g = bench::some_gradient<T>(size);
  V x = V::Ones(size);
  const descent::Adam<V> adam;
  // On a constant gradient, Prodigy's distance would grow without end at its default factor.
  const std::vector<double> seconds = bench::race(
      {bench::stepping(adam, x, g),
       bench::stepping(descent::Prodigy<V>({.distance_factor = 1e-9}), x, g),
       bench::stepping(descent::ScheduleFreeAdamW<V>(), x, g),
       bench::stepping(descent::Adam<V>({}, {.l1 = 0.1}), x, g),
       bench::stepping(descent::Partition(adam, {{adam, {{"half", 0, size / 2}}}}), x, g)});
  std::vector<double> ratios;
  std::vector<std::string> cells{fmt::format("{} {}", size, bench::name_of<T>()),
                                 bench::duration(seconds[0])};
  for (std::size_t k = 1; k < seconds.size(); ++k) {
    cells.push_back(bench::times(ratios.emplace_back(seconds[k] / seconds[0])));
  }
  bench::row(cells);
  return ratios;
}

void against_adam() {
  bench::table("A step, over Adam's", {"x", "Adam", "Prodigy", "ScheduleFreeAdamW", "Adam with l1",
                                       "A Partition of two Adams"});
  std::vector<double> prodigy;
  std::vector<double> schedule_free;
  for (const Index size : {1'000, 20'000, 200'000, 4'000'000}) {
    for (const auto& ratios : {ratios_to_adam<float>(size), ratios_to_adam<double>(size)}) {
      prodigy.push_back(ratios[0]);
      schedule_free.push_back(ratios[1]);
    }
  }
  bench::at_most("Prodigy, geometric mean", bench::geometric_mean(prodigy), 2);
  bench::at_most("Prodigy, worst", std::ranges::max(prodigy), 2);
  bench::at_most("ScheduleFreeAdamW, geometric mean", bench::geometric_mean(schedule_free), 1.3);
  bench::at_most("ScheduleFreeAdamW, worst", std::ranges::max(schedule_free), 1.3);
}

/// muon.py reads this table.
void muon() {
  bench::table("Muon's step in float", {"Rows", "Columns", "Seconds"});
  for (const auto& [rows, cols] : {std::pair{128, 128}, {256, 784}, {512, 512}, {2048, 512}}) {
    const Eigen::MatrixXf g = Eigen::MatrixXf::Random(rows, cols);
    Eigen::MatrixXf x = g;
    const double seconds =
        bench::race({bench::stepping(descent::Muon<Eigen::MatrixXf>(), x, g)})[0];
    bench::row({std::to_string(rows), std::to_string(cols), fmt::format("{:.3g}", seconds)});
  }
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_sections(argc, argv, {{"adam", against_adam}, {"muon", muon}});
}
