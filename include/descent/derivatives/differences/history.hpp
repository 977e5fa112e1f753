#pragma once

#include <cstddef>
#include <vector>

#include "descent/support/real.hpp"

namespace descent::detail {

/// What differences have found out about f during one run.
struct DifferenceHistory {
  struct Variable {
    double step = 0;       ///< for central differences
    double amplitude = 0;  ///< what that step did to f when it was chosen
    double chosen_at = 0;  ///< the variable then
    double curvature = 0;
    double anchor = 0;  ///< the variable when that curvature was measured
    double error = 0;   ///< of the last slope
  };

  double noise = 0;        ///< as measured
  double measured_at = 0;  ///< f there
  double lowest = 0;       ///< f since then
  double largest = 0;      ///< |f| wherever noise was measured
  double last_noise = 0;   ///< as estimated for the last point
  bool running = false;
  bool calibrated = false;  ///< the noise and the steps are known
  bool central = false;     ///< one-sided differences are no longer accurate enough
  bool refined = false;     ///< the run has asked for the best gradient
  bool advanced = false;    ///< since the calibration, it has found a lower point far from there

  /// Asks for a new calibration, unless the last one was asked for too and still holds.
  bool refine() {
    if (!running || (refined && !advanced)) return false;
    refined = central = true;
    calibrated = advanced = false;
    return true;
  }
};

/// The same with its variables.
struct DifferenceRun : DifferenceHistory {
  std::vector<Variable> variables;

  [[nodiscard]] Variable variable(Index i) const {
    const auto index = static_cast<std::size_t>(i);
    return index < variables.size() ? variables[index] : Variable{};
  }
};

}  // namespace descent::detail
