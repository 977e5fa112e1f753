// Makes an entrant's optimizer. Both functions respell the entrant's options as the library does,
// and throw std::invalid_argument for a name or a value that the optimizer does not take.
#pragma once

#include <descent/lbfgs.hpp>
#include <descent/optimizers.hpp>

#include "race/course.hpp"
#include "support/entrants.hpp"

namespace race {

descent::AnyOptimizer<Vector> make_rule(support::Entrant& entrant);
descent::LBFGS<Vector> make_lbfgs(support::Entrant& entrant);

}  // namespace race
