#pragma once

#include "descent/support/real.hpp"

namespace descent::detail {

/// Counts the latest steps of SQP that have done poorly, in each of three ways.
template <Real W>
class StepHistory {
 public:
  /// A step has taken a share of a direction of that length, which promised that fall. A fall
  /// within `allowance` is real, but too small to go on for.
  void record(W share, W length, W fall, W noise, W allowance) {
    // Whole steps that shrink lead on where values show nothing, as to the minimum of x⁴.
    const bool has_gained =
        share < 1 ? share * fall > noise + allowance : fall > noise || 2 * length < last_length_;
    if (has_gained) last_length_ = length;
    idle_ = has_gained ? 0 : idle_ + 1;
    level_ = share * fall > noise + allowance ? 0 : level_ + 1;
    shortened_ = 2 * share < 1 ? shortened_ + 1 : 0;
  }

  [[nodiscard]] bool is_stuck() const { return idle_ >= 6; }
  /// True now and then while f falls by too little to go on for.
  [[nodiscard]] bool is_level() const { return level_ > 0 && level_ % 8 == 0; }
  /// Whether the line search has cut step after step.
  [[nodiscard]] bool is_crawling() const { return shortened_ >= 4; }

 private:
  W last_length_ = largest_finite<W>;  // of the last step that gained
  int idle_ = 0;
  int level_ = 0;
  int shortened_ = 0;
};

}  // namespace descent::detail
