#pragma once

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
#include "descent/rules/muon.hpp"
#include "descent/rules/nadam.hpp"
#include "descent/rules/nesterov.hpp"
#include "descent/rules/prodigy.hpp"
#include "descent/rules/radam.hpp"
#include "descent/rules/rmsprop.hpp"
#include "descent/rules/rprop.hpp"
#include "descent/rules/schedule_free_adamw.hpp"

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
template <Parameter V>
using Prodigy = RuleOptimizer<rules::Prodigy, V>;
template <Parameter V>
using Muon = RuleOptimizer<rules::Muon, V>;

// Under these two, x is where the gradient is taken, and `estimate(x)` is the method's answer.
template <Parameter V>
using Nesterov = RuleOptimizer<rules::Nesterov, V>;
template <Parameter V>
using ScheduleFreeAdamW = RuleOptimizer<rules::ScheduleFreeAdamW, V>;

}  // namespace descent
