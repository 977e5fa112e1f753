#pragma once

// `train`, `train_on` and `find_learning_rate`.

#include "descent/training/find_learning_rate.hpp"
#include "descent/training/train.hpp"
