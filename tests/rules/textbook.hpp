// The rules that work entry by entry, at their default options, in long double and as the papers
// state them: nothing is folded, floored or flushed.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

namespace textbook {

using Real = long double;

struct Entry {
  Real x = 0;
  Real t = 0;  ///< the step being taken, from 1
  Real m = 0;
  Real v = 0;
  Real w = 0;
  Real product = 1;
  Real tie_margin = 1;  ///< how far from 0 the number was whose sign decided the last step
};

inline Real sign(Real value) { return Real(value > 0) - Real(value < 0); }

inline Real unbiased_mean(Entry& e, Real g) {
  e.m = (0.9L * e.m) + (0.1L * g);
  return e.m / (1 - std::pow(0.9L, e.t));
}

inline Real unbiased_root(const Entry& e, Real mean_square) {
  return std::sqrt(mean_square / (1 - std::pow(0.999L, e.t)));
}

inline Real mean_square(Entry& e, Real g) { return e.v = (0.999L * e.v) + (0.001L * g * g); }

inline Real adam(Entry& e, Real g) {
  return 1e-3L * unbiased_mean(e, g) / (unbiased_root(e, mean_square(e, g)) + 1e-8L);
}

inline Real amsgrad(Entry& e, Real g) {
  e.w = std::max(e.w, mean_square(e, g));
  return 1e-3L * unbiased_mean(e, g) / (unbiased_root(e, e.w) + 1e-8L);
}

inline Real adagrad(Entry& e, Real g) {
  e.v += g * g;
  return 0.01L * g / (std::sqrt(e.v) + 1e-10L);
}

inline Real rmsprop(Entry& e, Real g) {
  e.v = (0.99L * e.v) + (0.01L * g * g);
  return 0.01L * g / (std::sqrt(e.v) + 1e-8L);
}

inline Real adadelta(Entry& e, Real g) {
  e.v = (0.9L * e.v) + (0.1L * g * g);
  const Real step = std::sqrt(e.w + 1e-6L) / std::sqrt(e.v + 1e-6L) * g;
  e.w = (0.9L * e.w) + (0.1L * step * step);
  return step;
}

inline Real nadam(Entry& e, Real g) {
  const auto mu = [](Real t) { return 0.9L * (1 - (std::pow(0.96L, 0.004L * t) / 2)); };
  e.product *= mu(e.t);
  e.m = (0.9L * e.m) + (0.1L * g);
  const Real ahead =
      (mu(e.t + 1) * e.m / (1 - (e.product * mu(e.t + 1)))) + ((1 - mu(e.t)) * g / (1 - e.product));
  return 2e-3L * ahead / (unbiased_root(e, mean_square(e, g)) + 1e-8L);
}

inline Real adamax(Entry& e, Real g) {
  e.v = std::max(0.999L * e.v, std::abs(g) + 1e-8L);
  return 2e-3L * unbiased_mean(e, g) / e.v;
}

inline Real radam(Entry& e, Real g) {
  const Real mean = unbiased_mean(e, g);
  const Real root = std::sqrt(mean_square(e, g));
  const Real power = std::pow(0.999L, e.t);
  const Real rho = 1999 - (2 * e.t * power / (1 - power));
  if (rho <= 5) return 1e-3L * mean;
  const Real rectifier = std::sqrt((rho - 4) * (rho - 2) * 1999 / (1995 * 1997 * rho));
  return 1e-3L * mean * rectifier * std::sqrt(1 - power) / (root + 1e-8L);
}

inline Real rprop(Entry& e, Real g) {
  const Real agreement = sign(g) * sign(e.m);
  if (e.t == 1) e.v = 0.01L;
  if (agreement > 0) e.v = std::min(1.2L * e.v, 50.0L);
  if (agreement < 0) e.v = std::max(0.5L * e.v, 1e-6L);
  e.m = agreement < 0 ? 0 : g;
  return sign(e.m) * e.v;
}

inline Real lion(Entry& e, Real g) {
  const Real blend = (0.9L * e.m) + (0.1L * g);
  e.tie_margin = std::abs(blend);
  e.m = (0.99L * e.m) + (0.01L * g);
  return 1e-4L * sign(blend);
}

inline Real schedule_free_adamw(Entry& e, Real g) {
  Real& z = e.m;
  Real& average = e.w;
  z -= 0.0025L * g / (unbiased_root(e, mean_square(e, g)) + 1e-8L);
  average += (z - average) / e.t;
  return e.x - ((0.9L * average) + (0.1L * z));
}

/// By the name of the rule: a function that updates the state and returns what to subtract from x.
inline const std::map<std::string, Real (*)(Entry&, Real)> rules{
    {"GradientDescent", [](Entry&, Real g) { return 0.01L * g; }},
    {"DecayedGradientDescent", [](Entry& e, Real g) { return g / (100 + (e.t - 1)); }},
    {"Momentum", [](Entry& e, Real g) { return 0.01L * (e.m = (0.9L * e.m) + g); }},
    {"Nesterov", [](Entry& e, Real g) { return 0.01L * (g + (0.9L * (e.m = (0.9L * e.m) + g))); }},
    {"AdaGrad", adagrad},
    {"RMSProp", rmsprop},
    {"Adam", adam},
    {"AdamW", [](Entry& e, Real g) { return (1e-3L * 0.01L * e.x) + adam(e, g); }},
    {"AMSGrad", amsgrad},
    {"Adadelta", adadelta},
    {"Nadam", nadam},
    {"Adamax", adamax},
    {"RAdam", radam},
    {"Rprop", rprop},
    {"Lion", lion},
    {"ScheduleFreeAdamW", schedule_free_adamw}};

}  // namespace textbook
