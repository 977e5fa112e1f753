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
  RunawayCheck(Workspace& workspace, Index size) : size_(size), vectors_(workspace, size, 2) {
    std::fill_n(sizes_, size, T{0});
    std::fill_n(norms_, size, T{0});
  }

  /// At each iterate, with the region's Gauss-Newton step.
  template <class Model>
  void record(const Model& model, TrustRegion<T, Model>& region, const T* x) {
    constexpr T well_conditioned = root_of_epsilon<T>(4);
    T pivot = region.is_regular() ? 1 : 0;
    for (Index j = 0; j < size_; ++j) {
      const T norm = model.norm(j);
      norms_[j] = (std::max)(norms_[j], norm);
      has_saturated_ |= norm > 0 && norm < well_conditioned * norms_[j];
      pivot = (std::min)(pivot, region.system().pivot(j));
    }
    has_lost_rank_ = pivot * factor < well_conditioned;
    has_saturated_ |= has_lost_rank_ && pivot > 0 && was_well_conditioned_;
    was_well_conditioned_ |= pivot >= well_conditioned;
    for (Index j = 0; pivot >= well_conditioned && j < size_; ++j) {
      sizes_[j] = (std::max)(sizes_[j], std::abs(x[j]));
    }
  }

  /// Whether a column or a pivot has become tiny but not 0, as where a model saturates. A hinge's
  /// drops to 0.
  [[nodiscard]] bool has_saturated() const { return has_saturated_; }

  /// The parameter that has run furthest, or -1.
  [[nodiscard]] Index find(const T* x) const {
    Index found = -1;
    T most = factor;
    for (Index j = 0; has_lost_rank_ && j < size_; ++j) {
      if (sizes_[j] > 0 && std::abs(x[j]) > most * sizes_[j]) {
        most = std::abs(x[j]) / sizes_[j];
        found = j;
      }
    }
    return found;
  }

 private:
  /// Of the growth and of the pivot's fall. Near a singular minimum, x changes far less.
  static constexpr T factor = 16;

  Index size_;
  Table<T> vectors_;
  T* norms_ = vectors_[0];  // the largest of each column
  T* sizes_ = vectors_[1];  // the largest of each parameter where the Jacobian was well conditioned
  bool has_saturated_ = false;
  bool has_lost_rank_ = false;
  bool was_well_conditioned_ = false;
};

}  // namespace descent::detail
