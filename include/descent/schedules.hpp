#pragma once

// Learning rates that change with the step.

#include "descent/step/schedules.hpp"
