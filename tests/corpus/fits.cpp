// Standard curves and likelihoods, fitted to data generated here.

#include <cmath>

#include "corpus/definitions.hpp"

namespace corpus {
namespace {

using Parameters = std::function<Term(int)>;

/// Least squares at 24 times up to `last`. The data is the curve at `truth`, with relative noise.
void fit(Catalog& c, const char* name, const Numbers& start, const Numbers& truth, double last,
         double noise, Term (*curve)(const Parameters&, double)) {
  c.add(name, start, [&](X x) {
    return squares(1, 24, [&](int i) {
      const double t = last * i / 24;
      const Formula datum(1, [&](X) { return curve([&](int k) { return nth(truth, k); }, t); });
      double unused = 0;
      return curve(x, t) - datum.evaluate(&unused, &unused) * (1 + noise * scatter(i, 7));
    });
  });
}

Term tanh(Term a) { return 1 - 2 / (1 + exp(2 * a)); }

void add_curves(Catalog& c) {
  using P = const Parameters&;
  fit(c, "decay", {1, 1, 1}, {3, 0.7, 0.5}, 10, 0.02,
      [](P p, double t) { return p(1) * exp(-t * p(2)) + p(3); });
  fit(c, "growth", {1, 1}, {0.01, 0.8}, 5, 0, [](P p, double t) { return p(1) * exp(t * p(2)); });
  fit(c, "two rates", {1, 1}, {0.2, 2}, 9, 0,
      [](P p, double t) { return exp(-t * p(1)) + exp(-t * p(2)); });
  fit(c, "two decays", {1, 1, 1, 1}, {2, 0.3, 5, 3}, 6, 0.01,
      [](P p, double t) { return p(1) * exp(-t * p(2)) + p(3) * exp(-t * p(4)); });
  fit(c, "Langmuir", {1, 0.5}, {400, 0.1}, 160, 0.01,
      [](P p, double t) { return p(1) * p(2) * t / (1 + p(2) * t); });
  fit(c, "Michaelis-Menten", {1, 1}, {210, 0.06}, 1.1, 0.05,
      [](P p, double t) { return p(1) * t / (p(2) + t); });
  fit(c, "peak", {1, 4, 1}, {1000, 5, 1.5}, 10, 0.02,
      [](P p, double t) { return p(1) * exp(-square((t - p(2)) / p(3)) / 2); });
  fit(c, "Lorentzian", {1, 4, 1, 0}, {20, 5.5, 0.8, 2}, 10, 0.02,
      [](P p, double t) { return p(1) / (1 + square((t - p(2)) / p(3))) + p(4); });
  fit(c, "logistic curve", {50, 1, 0.1}, {72, 2.6, 0.067}, 80, 0.02,
      [](P p, double t) { return p(1) / (1 + exp(p(2) - t * p(3))); });
  fit(c, "Gompertz", {10, 1, 0.1}, {80, 5, 0.3}, 20, 0.02,
      [](P p, double t) { return p(1) * exp(-p(2) * exp(-t * p(3))); });
  fit(c, "Hill", {1, 1, 1}, {10, 3, 2.5}, 10, 0.03,
      [](P p, double t) { return p(1) / (1 + exp(p(3) * log(p(2) / t))); });
  fit(c, "power law", {1, 1}, {0.77, 3.86}, 2, 0.02,
      [](P p, double t) { return p(1) * exp(p(2) * std::log(t)); });
  fit(c, "damped wave", {1, 0.1, 1.8, 0}, {2, 0.3, 2, 0.5}, 8, 0.05,
      [](P p, double t) { return p(1) * exp(-t * p(2)) * cos(t * p(3) + p(4)); });
  fit(c, "quintic", repeated(6, {0}), {1, -2, 0.5, 0.3, -0.05, 0.002}, 10, 0.01,
      [](P p, double t) { return sum(1, 6, [&](int k) { return p(k) * std::pow(t, k - 1); }); });
  fit(c, "redundant amplitude", {1, 2, 1}, {2, 3, 0.4}, 5, 0.02,
      [](P p, double t) { return p(1) * p(2) * exp(-t * p(3)); });
  fit(c, "two tanh units", {0.5, 0.5, 0, 0.4, 1, -1}, {1, 2, -2, -0.7, 1.5, -4}, 4, 0.01,
      [](P p, double t) { return p(1) * tanh(t * p(2) + p(3)) + p(4) * tanh(t * p(5) + p(6)); });
}

void add_likelihoods(Catalog& c) {
  const auto score = [](X x, int i) {
    return sum(1, x.n, [&](int j) { return scatter(i, j) * x(j); });
  };
  c.add("logistic regression", repeated(12, {0}), [&](X x) {
    return sum(1, 60, [&](int i) {
      return log(1 + exp(std::copysign(1, scatter(i, 1) + scatter(i)) * score(x, i)));
    });
  });
  c.add("Poisson regression", repeated(8, {0}), [&](X x) {
    return sum(1, 40, [&](int i) {
      const Term rate = score(x, i);
      return exp(rate) - std::floor(std::exp(1 + 2 * scatter(i, 2))) * rate;
    });
  });
  c.add("Weibull likelihood", {1, 1}, [](X x) {
    return sum(1, 40, [&](int i) {
      const Term z = x(2) * log(30 * std::sqrt(-std::log((1 + scatter(i, 3)) / 2)) / x(1));
      return exp(z) - z - log(x(2));
    });
  });
  c.add("Cauchy regression", repeated(5, {0}), [&](X x) {
    return sum(1, 40, [&](int i) {
      return log(1 + square(score(x, i) - (3 * scatter(i, 1) + 0.1 / scatter(i))));
    });
  });
}

}  // namespace

void add_fits(Catalog& catalog) {
  add_curves(catalog);
  add_likelihoods(catalog);
}

}  // namespace corpus
