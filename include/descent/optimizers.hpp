#pragma once

// The first-order rules, each with `step`.

#include "descent/rules/adadelta.hpp"
#include "descent/rules/adagrad.hpp"
#include "descent/rules/adam.hpp"
#include "descent/rules/adamax.hpp"
#include "descent/rules/adamw.hpp"
#include "descent/rules/amsgrad.hpp"
#include "descent/rules/any_optimizer.hpp"
#include "descent/rules/decayed_gradient_descent.hpp"
#include "descent/rules/gradient_descent.hpp"
#include "descent/rules/lion.hpp"
#include "descent/rules/momentum.hpp"
#include "descent/rules/muon.hpp"
#include "descent/rules/nadam.hpp"
#include "descent/rules/nesterov.hpp"
#include "descent/rules/partition.hpp"
#include "descent/rules/prodigy.hpp"
#include "descent/rules/radam.hpp"
#include "descent/rules/rmsprop.hpp"
#include "descent/rules/rprop.hpp"
#include "descent/rules/schedule_free_adamw.hpp"
