#pragma once

#include <cstdint>

#include "descent/support/real.hpp"

namespace descent::detail {

enum class Verdict : std::uint8_t {
  minimum,
  not_yet,  ///< the step leads further down
  saddle,   ///< the step leads to a lower point
  plateau,
  wrong_gradient,
  out_of_evaluations,
};

/// What the stopping test has found.
template <Real T>
struct Assessment {
  Verdict verdict = Verdict::not_yet;
  const T* step = nullptr;    ///< Newton's, or the move to a lower point; null if none was measured
  bool found_lower = false;   ///< f was evaluated at x + step, and is lower there
  bool at_precision = false;  ///< what is left to gain is near the noise, or x is too coarse for f
  Wide<T> noise = 0;          ///< in f, as measured
  Index variable = -1;        ///< the one on a plateau
  Wide<T> decrease = 0;       ///< what is left to gain
  bool within_tolerance = true;  ///< false for a minimum that only the noise in f makes one
};

/// The state of the run that asks for a test.
template <Real T>
struct RunState {
  const T* start;
  Wide<T> start_value;
  std::int64_t evaluations;  ///< so far; a long run can afford a thorough test
  bool stuck;                ///< the method can get no closer
  bool trusts_gradient;
};

}  // namespace descent::detail
