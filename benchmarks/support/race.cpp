#include "support/race.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <stdexcept>

namespace bench {
namespace {

class Medians : public benchmark::BenchmarkReporter {
 public:
  Medians(std::size_t count, bool wall_clock) : seconds(count), wall_clock_(wall_clock) {}

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name != "median") continue;
      seconds.at(std::stoul(run.run_name.function_name)) =
          1e-9 * (wall_clock_ ? run.GetAdjustedRealTime() : run.GetAdjustedCPUTime());
    }
  }

  std::vector<double> seconds;

 private:
  bool wall_clock_;
};

void verdict(const std::string& what, double ratio, const char* relation, double target, bool met) {
  fmt::print("\n{}: {} (target: {} {}x, {})\n", what, times(ratio), relation, target,
             met ? "met" : "MISSED");
}

}  // namespace

std::vector<double> race(const std::vector<Work>& contenders, bool wall_clock) {
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    const auto loop = [&work = contenders[i]](benchmark::State& state) {
      while (state.KeepRunning()) work();
    };
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it
    auto* registered = benchmark::RegisterBenchmark(std::to_string(i).c_str(), loop);
    registered->Repetitions(11)->MinTime(0.01);
    if (wall_clock) registered->UseRealTime();
  }
  Medians medians(contenders.size(), wall_clock);
  benchmark::RunSpecifiedBenchmarks(&medians);
  benchmark::ClearRegisteredBenchmarks();
  return medians.seconds;
}

double geometric_mean(std::span<const double> ratios) {
  double logs = 0;
  for (const double ratio : ratios) logs += std::log(ratio);
  return std::exp(logs / static_cast<double>(ratios.size()));
}

void table(const std::string& title, const std::vector<std::string>& columns) {
  fmt::print("\n### {}\n\n", title);
  row(columns);
  row(std::vector<std::string>(columns.size(), "---"));
}

void row(const std::vector<std::string>& cells) {
  fmt::print("| {} |\n", fmt::join(cells, " | "));
  static_cast<void>(std::fflush(stdout));
}

std::string times(double ratio) { return fmt::format("{:.{}f}x", ratio, ratio < 10 ? 2 : 0); }

std::string duration(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.3g} ns", seconds * 1e9);
  if (seconds < 1e-3) return fmt::format("{:.3g} µs", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.3g} s", seconds);
}

void at_least(const std::string& what, double ratio, double target) {
  verdict(what, ratio, "at least", target, ratio >= target);
}

void at_most(const std::string& what, double ratio, double target) {
  verdict(what, ratio, "at most", target, ratio <= target);
}

void require(bool same, const std::string& what) {
  if (!same) throw std::runtime_error("the two sides differ: " + what);
}

int run_sections(int argc, char** argv, const std::vector<Section>& sections) try {
  std::vector<std::string> known;
  known.reserve(sections.size());
  for (const auto& section : sections) known.push_back(section.first);
  std::vector<std::string> chosen;
  CLI::App app("Prints timings as Markdown tables.");
  app.add_option("sections", chosen, "What to run; all if none is named")
      ->transform(CLI::IsMember(known, CLI::ignore_case));
  CLI11_PARSE(app, argc, argv);

  std::string interleave = "--benchmark_enable_random_interleaving";
  std::array flags{argv[0], interleave.data()};
  int flag_count = flags.size();
  benchmark::Initialize(&flag_count, flags.data());
  for (const auto& [name, run] : sections) {
    if (chosen.empty() || std::ranges::count(chosen, name) > 0) run();
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

}  // namespace bench
