// Interleaved timing and the tables that report it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace bench {

using Work = std::function<void()>;

/// Seconds a call for each piece of work: the median of short repetitions that Google Benchmark
/// runs in random order. The time is this thread's CPU time unless `wall_clock` is set.
std::vector<double> race(const std::vector<Work>& contenders, bool wall_clock = false);

double geometric_mean(std::span<const double> ratios);

/// Starts a Markdown table.
void table(const std::string& title, const std::vector<std::string>& columns);
void row(const std::vector<std::string>& cells);

std::string times(double ratio);
std::string duration(double seconds);

/// Prints a ratio beside its target, and whether that is met.
void at_least(const std::string& what, double ratio, double target);
void at_most(const std::string& what, double ratio, double target);

/// Ends the program if two sides of a comparison did not compute the same thing.
void require(bool same, const std::string& what);

using Section = std::pair<std::string, Work>;

/// The main function of a benchmark: runs the sections named on the command line, or all.
int run_sections(int argc, char** argv, const std::vector<Section>& sections);

}  // namespace bench
