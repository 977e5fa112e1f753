#pragma once

// All of descent but <descent/mpi.hpp>.

#include "descent/any_optimizer.hpp"
#include "descent/callbacks/early_stopping.hpp"
#include "descent/callbacks/keep_best.hpp"
#include "descent/callbacks/progress.hpp"
#include "descent/callbacks/reduce_on_plateau.hpp"
#include "descent/callbacks/time_limit.hpp"
#include "descent/callbacks/trace.hpp"
#include "descent/checkpoint.hpp"
#include "descent/derivatives.hpp"
#include "descent/find_learning_rate.hpp"
#include "descent/lbfgs.hpp"
#include "descent/minimize.hpp"
#include "descent/multi_start.hpp"
#include "descent/optimizers.hpp"
#include "descent/schedules.hpp"
#include "descent/train.hpp"
