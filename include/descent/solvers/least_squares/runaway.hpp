#pragma once

#include <algorithm>
#include <cmath>

#include "descent/solvers/least_squares/trust_region.hpp"

namespace descent::detail {

/// Far out in a valley that leads to infinity, f is level to rounding, so no test at one point can
/// tell it from a minimum with redundant parameters. The run can: its Jacobian has lost rank while
/// a parameter has grown.
template <Real T>
class RunawayCheck {
 public:
  RunawayCheck(Workspace& workspace, Index size) : size_(size), sizes_(workspace, size) {
    std::fill_n(sizes_[0], size, T{0});
  }

  /// At each iterate, with the region's Gauss-Newton step.
  void record(const TrustRegion<T>& region, const T* x) {
    constexpr T well_conditioned = root_of_epsilon<T>(4);
    T pivot = region.is_regular() ? 1 : 0;
    for (Index j = 0; j < size_; ++j)
      pivot = (std::min)(pivot, std::abs(region.scaled_triangle()[j][j]));
    has_lost_rank_ = pivot * factor < well_conditioned;
    for (Index j = 0; pivot >= well_conditioned && j < size_; ++j) {
      sizes_[0][j] = (std::max)(sizes_[0][j], std::abs(x[j]));
    }
  }

  /// The parameter that has run furthest, or -1.
  [[nodiscard]] Index find(const T* x) const {
    Index found = -1;
    T most = factor;
    for (Index j = 0; has_lost_rank_ && j < size_; ++j) {
      if (sizes_[0][j] > 0 && std::abs(x[j]) > most * sizes_[0][j]) {
        most = std::abs(x[j]) / sizes_[0][j];
        found = j;
      }
    }
    return found;
  }

 private:
  /// Of the growth and of the pivot's fall. Near a singular minimum, x changes far less.
  static constexpr T factor = 16;

  Index size_;
  Table<T> sizes_;  // the largest of each parameter where the Jacobian was well conditioned
  bool has_lost_rank_ = false;
};

}  // namespace descent::detail
