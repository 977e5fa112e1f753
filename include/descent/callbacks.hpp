#pragma once

// The ready-made callbacks.

#include "descent/callbacks/early_stopping.hpp"
#include "descent/callbacks/history.hpp"
#include "descent/callbacks/keep_best.hpp"
#include "descent/callbacks/progress.hpp"
#include "descent/callbacks/reduce_on_plateau.hpp"
#include "descent/callbacks/time_limit.hpp"
#include "descent/callbacks/trace.hpp"
