// The verdicts of LBFGS on the reported half of the random families, and the evaluations of a whole
// run over those that reach a gap of 1e-10.

#include "corpus/families.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <descent/lbfgs.hpp>

namespace {

using Eigen::VectorXd;

struct Score {
  int runs = 0;
  int confirmed = 0;  ///< converged at a minimum, or on a plateau where there is none
  int falsely_converged = 0;
  double log_ratios = 0;
};

void run(const corpus::Draw& drawn, Score& score) {
  const corpus::Problem& problem = drawn.problem;
  const auto view = [](const corpus::Numbers& v) { return VectorXd::Map(v.data(), std::ssize(v)); };
  descent::MinimizeOptions<VectorXd> options{.max_evaluations = 20'000};
  if (!problem.lower.empty()) options.bounds = {view(problem.lower), view(problem.upper)};
  corpus::Numbers values;
  const auto f = [&](const VectorXd& x, VectorXd& g) {
    return values.emplace_back(problem.formula.evaluate(x.data(), g.data()));
  };
  const auto result =
      descent::minimize(descent::LBFGS<VectorXd>(), f, view(problem.start), options);

  const bool is_minimum = drawn.ceiling && result.value < *drawn.ceiling;
  const bool is_right =
      drawn.ceiling ? is_minimum && result.converged() : result.stop == descent::Stop::plateau;
  const double gap =
      1e-10 * std::max(std::min(values[0] - result.value, 1.0), std::abs(result.value));
  const auto reached =
      std::ranges::find_if(values, [&](double value) { return value <= result.value + gap; });
  ++score.runs;
  score.confirmed += is_right ? 1 : 0;
  score.falsely_converged += result.converged() && !is_minimum ? 1 : 0;
  score.log_ratios += std::log(static_cast<double>(values.size()) /
                               static_cast<double>(reached - values.begin() + 1));
}

}  // namespace

int main() {
  fmt::print("{:<12}{:>10}{:>6}{:>7}{:>7}{:>7}\n", "family", "variables", "runs", "right", "false",
             "ratio");
  for (const corpus::Family family : corpus::families) {
    for (const int size : {10, 100, 1000, 10'000, 100'000}) {
      // Larger ones of these pass the limit on iterations.
      const bool is_slow = family == corpus::Family::buckling || family >= corpus::Family::valley;
      if (is_slow && size > 100) continue;
      Score score;
      std::string name;
      for (int k = 0; k < std::clamp(20'000 / size, 1, 20); ++k) {
        const corpus::Draw drawn = corpus::draw(family, size, static_cast<unsigned>((2 * k) + 1));
        name = drawn.problem.name;
        run(drawn, score);
      }
      fmt::print("{:<12}{:>10}{:>6}{:>7}{:>7}{:>7.2f}\n", name, size, score.runs, score.confirmed,
                 score.falsely_converged, std::exp(score.log_ratios / score.runs));
    }
  }
}
