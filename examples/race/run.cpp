#include "race/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <descent/descent.hpp>
#include <optional>
#include <utility>

#include "race/optimizers.hpp"
#include "support/labels.hpp"
#include "support/number_text.hpp"

namespace race {
namespace {

Run run_with(auto optimizer, const Course& course, std::string label, std::int64_t steps) {
  Run run{.label = std::move(label)};
  Vector last_tried = course.start;
  const auto f = [&](const Vector& x, Vector& g) { return course.f(last_tried = x, g); };
  const auto record = [&](const descent::Iterate<Vector>& at) {
    run.path.push_back(at.x);
    run.values.push_back(at.value);
  };
  run.result = descent::minimize(optimizer, f, course.start, {.max_iterations = steps}, record);
  if (run.result.stop == descent::Stop::non_finite && last_tried != run.result.x) {
    run.path.push_back(last_tried);
  }
  return run;
}

std::string options_text(const support::Entrant& entrant) {
  std::string text;
  for (const auto& [name, value] : entrant.options)
    text += ", " + support::setting_text(name, value);
  return text;
}

Run run_rule(const Course& course, support::Entrant entrant, std::optional<double> rate,
             std::int64_t steps) {
  entrant.rate = rate;
  const descent::AnyOptimizer<Vector> rule = make_rule(entrant);
  const std::string rate_text =
      entrant.automatic ? "automatic" : support::number_text(rule.learning_rate());
  return run_with(rule, course,
                  fmt::format("{}, rate {}{}", rule.name(), rate_text, options_text(entrant)),
                  steps);
}

// Less is better: first to stay in the picture, then the area under the curve of log height.
std::pair<bool, double> penalty(const Course& course, const Run& run, std::int64_t steps) {
  const bool strayed = run.result.stop == descent::Stop::non_finite ||
                       !std::all_of(run.path.begin(), run.path.end(),
                                    [&](const Vector& x) { return course.shows(x); });
  const Heights height(course);
  double area =
      std::log(height(run.result.value)) * static_cast<double>(steps - run.result.iterations);
  for (const double value : run.values) area += std::log(height(value));
  return {strayed, area};
}

Run run_at_best_rate(const Course& course, const support::Entrant& entrant, std::int64_t steps) {
  Run best = run_rule(course, entrant, 1e-5, steps);
  for (const double decade : {1e-4, 1e-3, 1e-2, 1e-1, 1e0, 1e1, 1e2}) {
    for (const double rate : {0.2 * decade, 0.5 * decade, decade}) {
      Run trial = run_rule(course, entrant, rate, steps);
      if (penalty(course, trial, steps) < penalty(course, best, steps)) best = std::move(trial);
    }
  }
  // A steep function needs a smaller rate still.
  for (int exponent = -6; exponent >= -15 && penalty(course, best, steps).first; --exponent) {
    best = run_rule(course, entrant, std::pow(10.0, exponent), steps);
  }
  return best;
}

}  // namespace

Run enter(const Course& course, const support::Entrant& entrant, std::int64_t steps) {
  if (support::simplified(entrant.name) == "lbfgs") {
    support::Entrant spelled = entrant;
    const descent::LBFGS<Vector> lbfgs = make_lbfgs(spelled);
    return run_with(lbfgs, course, "LBFGS" + options_text(spelled), steps);
  }
  // With no minimum to measure from, no rate is the best, and the rule keeps its default.
  return entrant.has_rate() || course.minima.empty()
             ? run_rule(course, entrant, entrant.rate, steps)
             : run_at_best_rate(course, entrant, steps);
}

std::string mishap_of(const Course& course, const Run& run) {
  const Vector& end = run.path.back();
  const bool broke = run.result.stop == descent::Stop::non_finite;
  const bool grew = run.result.value > run.values.front();
  if (broke && !grew && end.allFinite() && std::isnan(course.value(end))) return "met NaN";
  if (!broke && course.shows(end)) return "";
  const bool is_far = (end - course.start).norm() > 100 * (course.x.to - course.x.from);
  return !run.result.converged() && (broke || grew || is_far) ? "diverged" : "left the frame";
}

}  // namespace race
