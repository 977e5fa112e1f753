#pragma once

#include <cstdint>
#include <descent/minimize.hpp>
#include <string>
#include <vector>

#include "race/course.hpp"
#include "support/entrants.hpp"

namespace race {

struct Run {
  std::string label{};  // the rule, its rate, and each option that was given
  descent::Result<Vector> result{};
  std::vector<Vector> path{};  // ends with the point at which f was not finite, if there was one
  std::vector<double> values{};
};

// Without a rate, the entrant gets the best of the rates 1, 2 and 5 times a power of ten.
Run enter(const Course& course, const support::Entrant& entrant, std::int64_t steps);

// "diverged", "left the frame" or "met NaN"; empty for a run that ends in view.
std::string mishap_of(const Course& course, const Run& run);

}  // namespace race
