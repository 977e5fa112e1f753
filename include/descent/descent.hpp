#pragma once

// All of descent but <descent/mpi.hpp>.

#include "descent/callbacks.hpp"
#include "descent/checkpoint.hpp"
#include "descent/constraints.hpp"
#include "descent/derivatives.hpp"
#include "descent/lbfgs.hpp"
#include "descent/least_squares.hpp"
#include "descent/minimize.hpp"
#include "descent/multi_start.hpp"
#include "descent/optimizers.hpp"
#include "descent/profile_interval.hpp"
#include "descent/schedules.hpp"
#include "descent/sqp.hpp"
#include "descent/standard_errors.hpp"
#include "descent/train.hpp"
