// The corpus and LBFGS behind C functions, for evaluations.py.

#include <descent/lbfgs.hpp>
#include <limits>

#include "corpus/corpus.hpp"

namespace {

const corpus::Instance& instance(int index) {
  static const auto all = [] {
    auto both = corpus::instances(corpus::Half::tuning);
    const auto reported = corpus::instances(corpus::Half::reported);
    both.insert(both.end(), reported.begin(), reported.end());
    return both;
  }();
  return all.at(static_cast<std::size_t>(index));
}

}  // namespace

extern "C" {

struct Description {
  const char* name;
  int size;
  const double* start;
  const double* lower;  ///< null without bounds
  const double* upper;
  double factor;
  double constant;
};

struct Outcome {
  bool converged;
  bool minimum;
  long before_test;  ///< evaluations before the last stopping test
};

/// The tuning half comes first.
int count(bool reported) {
  return static_cast<int>(
      corpus::instances(reported ? corpus::Half::reported : corpus::Half::tuning).size());
}

Description describe(int index) {
  const corpus::Instance& p = instance(index);
  return {p.name.c_str(), static_cast<int>(p.start.size()),
          p.start.data(), p.lower.empty() ? nullptr : p.lower.data(),
          p.upper.data(), p.factor,
          p.constant};
}

double evaluate(int index, const double* x, double* g) { return instance(index).evaluate(x, g); }

bool is_minimum(int index, const double* x) {
  const corpus::Instance& p = instance(index);
  return p.is_minimum({x, x + p.start.size()}, std::numeric_limits<double>::epsilon());
}

/// Runs LBFGS at its defaults, and passes each value to `record`.
Outcome minimize(int index, void (*record)(double)) {
  using Vector = Eigen::VectorXd;
  const corpus::Instance& p = instance(index);
  const auto view = [](const corpus::Numbers& v) { return Vector::Map(v.data(), std::ssize(v)); };
  descent::MinimizeOptions<Vector> options;
  if (!p.lower.empty()) options.bounds = {view(p.lower), view(p.upper)};
  long evaluations = 0;
  long latest = 0;
  long previous = 0;
  const auto f = [&](const Vector& x, Vector& g) {
    const double value = p.evaluate(x.data(), g.data());
    return ++evaluations, record(value), value;
  };
  const auto result = descent::minimize(
      descent::LBFGS<Vector>(), f, view(p.start), options,
      [&](const descent::Iterate<Vector>&) { previous = std::exchange(latest, evaluations); });
  // If the run ends on an iterate, that is the test's own Newton step.
  const bool polished = result.converged() && latest == evaluations;
  return {result.converged(), is_minimum(index, result.x.data()), polished ? previous : latest};
}

}  // extern "C"
