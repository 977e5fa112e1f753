// Each solver is a library of its own, so that a change to one builds no other.
#pragma once

#include "constrained/problem.hpp"

/// Solves the problem of `at` from its start, and writes the end to x. The first word of the text
/// that it returns is "converged", "infeasible" or another verdict.
extern "C" const char* solve(constrained::Evaluations* at, double* x, double most_seconds);
