#pragma once

// `train`, `train_on` and `find_learning_rate`, beside `minimize` for any rule.

#include "descent/minimize.hpp"
#include "descent/training/find_learning_rate.hpp"
#include "descent/training/train.hpp"
