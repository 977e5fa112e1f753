// The verdicts of LBFGS on the corpus, in float and double, with exact gradients and by
// differences.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <concepts>
#include <descent/derivatives/finite_difference.hpp>
#include <descent/lbfgs.hpp>
#include <limits>
#include <random>

#include "corpus/corpus.hpp"

namespace {

enum class Gradient : std::uint8_t { exact, differences };

constexpr std::size_t most_differenced_variables = 10;

template <std::floating_point T>
Eigen::VectorX<T> converted(const corpus::Numbers& numbers) {
  const auto highest = static_cast<double>(std::numeric_limits<T>::max());
  const auto all = Eigen::VectorXd::Map(numbers.data(), std::ssize(numbers));
  return all.cwiseMax(-highest).cwiseMin(highest).cast<T>();
}

template <std::floating_point T>
void print_row(const char* name, Gradient gradient, const std::vector<corpus::Instance>& instances,
               bool lists_failures) {
  using Vector = Eigen::VectorX<T>;
  const bool is_exact = gradient == Gradient::exact;
  // Differences cannot place a minimum as finely as an exact gradient: they get one digit less.
  const double epsilon =
      static_cast<double>(std::numeric_limits<T>::epsilon()) * (is_exact ? 1 : 10);
  int runs = 0;
  int minima = 0;
  int confirmed = 0;
  int falsely_converged = 0;
  for (const corpus::Instance& instance : instances) {
    if (!is_exact && instance.start.size() > most_differenced_variables) continue;
    const Vector start = converted<T>(instance.start);
    Vector unused = start;
    const auto value = [&](const Vector& x) { return instance.evaluate(x.data(), unused.data()); };
    const auto f = [&](const Vector& x, Vector& g) {
      return instance.evaluate(x.data(), g.data());
    };
    if (!std::isfinite(value(start)) || !unused.allFinite()) continue;
    descent::MinimizeOptions<Vector> options;
    if (!instance.lower.empty())
      options.bounds = {converted<T>(instance.lower), converted<T>(instance.upper)};
    descent::LBFGS<Vector> lbfgs;
    const auto result =
        is_exact ? descent::minimize(lbfgs, f, start, options)
                 : descent::minimize(lbfgs, descent::finite_difference(value), start, options);
    const bool is_minimum = instance.is_minimum({result.x.begin(), result.x.end()}, epsilon);
    ++runs;
    minima += is_minimum ? 1 : 0;
    confirmed += is_minimum && result.converged() ? 1 : 0;
    falsely_converged += !is_minimum && result.converged() ? 1 : 0;
    if (lists_failures && is_minimum != result.converged())
      fmt::print("  {}: {} at {}\n", instance.name, to_string(result.stop), result.value);
  }
  fmt::print("{:<24}{:>6}{:>8}{:>11}{:>7}\n", name, runs, minima, confirmed, falsely_converged);
}

/// Moves each start by up to half its size, or half its unit, within the bounds.
void scatter_starts(std::vector<corpus::Instance>& instances, unsigned seed) {
  std::mt19937 random(seed);
  for (corpus::Instance& instance : instances) {
    for (std::size_t i = 0; i < instance.start.size(); ++i) {
      double& x = instance.start[i];
      const double size = std::max(std::abs(x - instance.origin[i]), instance.unit[i]);
      x += size * (std::ldexp(static_cast<double>(random()), -32) - 0.5);
      if (!instance.lower.empty()) x = std::clamp(x, instance.lower[i], instance.upper[i]);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  bool is_tuning = false;
  bool lists_failures = false;
  unsigned seed = 0;
  CLI::App app("Counts the verdicts of LBFGS on the reported half of the corpus.");
  app.add_flag("--tuning", is_tuning, "Use the tuning half");
  app.add_flag("--failures", lists_failures, "Name each run whose verdict is wrong");
  app.add_option("--seed", seed, "Start from random points; 0 keeps the published starts");
  CLI11_PARSE(app, argc, argv);

  auto instances = corpus::instances(is_tuning ? corpus::Half::tuning : corpus::Half::reported);
  if (seed != 0) scatter_starts(instances, seed);
  fmt::print("{:<24}{:>6}{:>8}{:>11}{:>7}\n", "gradient", "runs", "minima", "confirmed", "false");
  print_row<double>("exact, double", Gradient::exact, instances, lists_failures);
  print_row<float>("exact, float", Gradient::exact, instances, lists_failures);
  print_row<double>("differences, double", Gradient::differences, instances, lists_failures);
  print_row<float>("differences, float", Gradient::differences, instances, lists_failures);
}
