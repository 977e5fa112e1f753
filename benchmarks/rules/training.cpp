// How well the rules that need no tuning, and the rate finder, do against a sweep of rates.

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <descent/descent.hpp>

#include "rules/problems.hpp"
#include "support/race.hpp"

namespace {

using bench::Problem;
using V = Eigen::VectorXf;
using Any = descent::AnyOptimizer<V>;

struct Outcome {
  double error;
  double seconds;
  double rate;
};

descent::LearningRate cosine(const Problem& problem, double peak) {
  const auto batches = (problem.sample_count + problem.batch_size - 1) / problem.batch_size;
  return descent::schedule::cosine(peak, problem.epochs * batches);
}

Outcome run(const Problem& problem, descent::Optimizer auto optimizer) {
  const double rate = optimizer.learning_rate();
  const std::clock_t start = std::clock();
  const auto result = descent::train(optimizer, problem.loss, problem.start, problem.sample_count,
                                     {.epochs = problem.epochs, .batch_size = problem.batch_size});
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  return {result.failed ? HUGE_VAL : problem.error(result.x), seconds, rate};
}

Outcome run_with_cosine(const Problem& problem, Any optimizer, double peak) {
  optimizer.set_learning_rate(cosine(problem, peak));
  return run(problem, optimizer);
}

/// Of the rates from 1e-4 up, a factor of √10 apart.
Outcome best_of(const Problem& problem, const Any& optimizer, int rates) {
  Outcome best{HUGE_VAL, 0, 0};
  for (int k = 0; k < rates; ++k) {
    const Outcome outcome = run_with_cosine(problem, optimizer, 1e-4 * std::pow(10, k / 2.0));
    if (outcome.error < best.error) best = outcome;
  }
  return best;
}

const Outcome& best_adamw_on_fashion() {
  static const Outcome best = best_of(bench::fashion_network(), descent::AdamW<V>(), 5);
  return best;
}

std::string score(const Problem& problem, const Outcome& outcome) {
  return problem.counts_mistakes ? fmt::format("{:.2f}%", 100 - outcome.error)
                                 : fmt::format("{:.4f}", outcome.error);
}

std::string score_and_rate(const Problem& problem, const Outcome& outcome) {
  return fmt::format("{} at {:.2g}", score(problem, outcome), outcome.rate);
}

void untuned_row(const Problem& problem, const Outcome& best, const std::string& of_nine) {
  const Outcome prodigy = run_with_cosine(problem, descent::Prodigy<V>(), 1);
  const bool met =
      prodigy.error <= (problem.counts_mistakes ? best.error + 0.3 : 1.02 * best.error);
  bench::row({problem.name, score_and_rate(problem, best), of_nine,
              score(problem, run_with_cosine(problem, descent::AdamW<V>(), 1e-3)),
              score(problem, run(problem, Any(descent::ScheduleFreeAdamW<V>()))),
              score(problem, prodigy), met ? "met" : "MISSED"});
}

void untuned() {
  bench::table("Accuracy or loss on held-out samples, without tuning",
               {"Problem", "AdamW, best of 1e-4 to 1e-2", "of 1e-4 to 1", "AdamW at 1e-3",
                "ScheduleFreeAdamW", "Prodigy", "Within 0.3 points or 2% of the first"});
  untuned_row(bench::fashion_network(), best_adamw_on_fashion(), "");
  for (const Problem& problem : bench::reported_problems()) {
    untuned_row(problem, best_of(problem, descent::AdamW<V>(), 5),
                score_and_rate(problem, best_of(problem, descent::AdamW<V>(), 9)));
  }
}

void finder_row(const Problem& problem, const Any& optimizer, const Outcome& best) {
  const auto test =
      descent::find_learning_rate(optimizer, problem.loss, problem.start, problem.sample_count,
                                  {.batch_size = problem.batch_size});
  bench::row({problem.name, std::string(optimizer.name()), score_and_rate(problem, best),
              test.suggestion
                  ? score_and_rate(problem, run_with_cosine(problem, optimizer, *test.suggestion))
                  : "none"});
}

void finder_table(const std::string& title, const std::vector<Problem>& problems) {
  bench::table(title, {"Problem", "Rule", "Best of the sweep", "At the suggested rate"});
  for (const Problem& problem : problems) {
    for (const Any& optimizer : {Any(descent::AdamW<V>()), Any(descent::Nesterov<V>()),
                                 Any(descent::GradientDescent<V>())}) {
      finder_row(problem, optimizer, best_of(problem, optimizer, 11));
    }
  }
}

void finder() {
  finder_table("The rate finder, on the problems that it was tuned on", bench::tuning_problems());
  finder_table("The rate finder, on others", bench::reported_problems());
  finder_row(bench::fashion_network(), descent::AdamW<V>(), best_adamw_on_fashion());
}

void muon() {
  Problem problem = bench::fashion_network();
  bench::table(problem.name, {"Optimizer", "Epochs", "Accuracy", "CPU time"});
  const auto show = [&](const std::string& name, const Outcome& outcome) {
    bench::row({name, std::to_string(problem.epochs), score(problem, outcome),
                bench::duration(outcome.seconds)});
  };
  const double rate = best_adamw_on_fashion().rate;
  const std::string adamw = fmt::format("AdamW at {:.2g}", rate);
  show(adamw, best_adamw_on_fashion());
  problem.epochs = 15;
  show(adamw, run_with_cosine(problem, descent::AdamW<V>(), rate));

  problem.epochs = 3;
  const descent::Block hidden{"hidden", 0, 784, 256};
  const descent::Muon<V> muon({.learning_rate = cosine(problem, 0.02)});
  const descent::AdamW<V> rest({.learning_rate = cosine(problem, rate)});
  const Outcome outcome = run(problem, descent::Partition(rest, {{muon, {hidden}}}));
  show("Muon at 0.02 for the hidden matrix", outcome);
  fmt::print("\nTarget for Muon: 89.7%, {}\n", 100 - outcome.error >= 89.7 ? "met" : "MISSED");
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_sections(argc, argv,
                             {{"untuned", untuned}, {"finder", finder}, {"muon", muon}});
}
