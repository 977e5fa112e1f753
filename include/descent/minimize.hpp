#pragma once

// `minimize`, for any rule.

#include "descent/solvers/minimize.hpp"
#include "descent/solvers/rule_search.hpp"
