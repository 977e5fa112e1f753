#pragma once

// Gradients that need not be written by hand, and a check for those that are.

#include "descent/derivatives/autodiff.hpp"
#include "descent/derivatives/check_gradient.hpp"
#include "descent/derivatives/finite_difference.hpp"
#include "descent/derivatives/logistic.hpp"
#include "descent/derivatives/rotation.hpp"
