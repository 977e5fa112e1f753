#pragma once

#include <algorithm>

#include "descent/optimizer.hpp"
#include "descent/rules/adadelta.hpp"
#include "descent/rules/adagrad.hpp"
#include "descent/rules/adam.hpp"
#include "descent/rules/adamax.hpp"
#include "descent/rules/adamw.hpp"
#include "descent/rules/amsgrad.hpp"
#include "descent/rules/decayed_gradient_descent.hpp"
#include "descent/rules/gradient_descent.hpp"
#include "descent/rules/lion.hpp"
#include "descent/rules/momentum.hpp"
#include "descent/rules/nadam.hpp"
#include "descent/rules/nesterov.hpp"
#include "descent/rules/radam.hpp"
#include "descent/rules/rmsprop.hpp"
#include "descent/rules/rprop.hpp"

// The built-in rules as optimizers.

namespace descent {

template <Parameter V>
using GradientDescent = RuleOptimizer<rules::GradientDescent, V>;
template <Parameter V>
using DecayedGradientDescent = RuleOptimizer<rules::DecayedGradientDescent, V>;
template <Parameter V>
using Momentum = RuleOptimizer<rules::Momentum, V>;
template <Parameter V>
using AdaGrad = RuleOptimizer<rules::AdaGrad, V>;
template <Parameter V>
using RMSProp = RuleOptimizer<rules::RMSProp, V>;
template <Parameter V>
using Adadelta = RuleOptimizer<rules::Adadelta, V>;
template <Parameter V>
using Adam = RuleOptimizer<rules::Adam, V>;
template <Parameter V>
using AdamW = RuleOptimizer<rules::AdamW, V>;
template <Parameter V>
using AMSGrad = RuleOptimizer<rules::AMSGrad, V>;
template <Parameter V>
using Nadam = RuleOptimizer<rules::Nadam, V>;
template <Parameter V>
using Adamax = RuleOptimizer<rules::Adamax, V>;
template <Parameter V>
using RAdam = RuleOptimizer<rules::RAdam, V>;
template <Parameter V>
using Rprop = RuleOptimizer<rules::Rprop, V>;
template <Parameter V>
using Lion = RuleOptimizer<rules::Lion, V>;

/// x holds the look-ahead point, where the gradient is taken.
template <Parameter V>
class Nesterov : public RuleOptimizer<rules::Nesterov, V> {
 public:
  using RuleOptimizer<rules::Nesterov, V>::RuleOptimizer;
  using BuiltIn = Nesterov;

  /// The textbook iterate, x + rate * momentum * velocity, with the rate of the last step.
  template <detail::Like<V> X>
  [[nodiscard]] V estimate(const X& x) const {
    V point = detail::evaluated<V>(x, "x");
    if (this->steps() == 0) return point;
    const Index size = detail::size_of(point);
    const auto& engine = detail::Access::engine(*this);
    const auto* velocity = engine.state_for(detail::shape_as<V>(point))[0];
    const auto lead = static_cast<ScalarOf<V>>(engine.rule.memory().lead);
    Index i = 0;
    for (const auto& segment : engine.plan.segments()) {
      for (; i < (std::min)(segment.end, size); ++i) {
        detail::data_of(point)[i] += segment.rate_scale * lead * velocity[i];
      }
    }
    return point;
  }
};

}  // namespace descent
