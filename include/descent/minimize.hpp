#pragma once

// `minimize`, for any rule.

#include "descent/solvers/minimize.hpp"
