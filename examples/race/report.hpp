#pragma once

#include <vector>

#include "race/course.hpp"
#include "race/run.hpp"
#include "support/figure.hpp"

namespace race {

void print_table(const Course& course, const std::vector<Run>& runs);

// The paths on the contours of f, or with one variable on its graph.
support::Panel paths_panel(const Course& course, const std::vector<Run>& runs);

// f against the step.
support::Panel values_panel(const Course& course, const std::vector<Run>& runs);

}  // namespace race
