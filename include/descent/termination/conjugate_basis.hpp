#pragma once

#include <algorithm>
#include <cmath>

#include "descent/linear/table.hpp"
#include "descent/linear/vectors.hpp"

namespace descent::detail {

/// The Hessian in its own basis: directions S with S'HS = I, and their products Y = HS. When it is
/// full, a new direction takes the place of the oldest.
template <Real T>
class ConjugateBasis {
  using W = Wide<T>;

 public:
  ConjugateBasis(Workspace& workspace, Index size, Index capacity)
      : size_(size), capacity_(capacity), table_(workspace, size, 2 * capacity) {}

  void clear() { added_ = 0; }
  [[nodiscard]] Index count() const { return (std::min)(added_, capacity_); }
  [[nodiscard]] T* s(Index k) const { return table_[2 * k]; }
  [[nodiscard]] T* y(Index k) const { return table_[(2 * k) + 1]; }
  [[nodiscard]] T* latest_y() const { return y((added_ - 1) % capacity_); }

  /// Takes in a direction that is conjugate to the others, with its product and its curvature.
  /// Returns its place.
  Index add(const T* direction, const T* change, W curvature) {
    const Index k = added_++ % capacity_;
    const W factor = 1 / std::sqrt(curvature);
    for (Index i = 0; i < size_; ++i) {
      s(k)[i] = static_cast<T>(direction[i] * factor);
      y(k)[i] = static_cast<T>(change[i] * factor);
    }
    return k;
  }

  /// Makes d conjugate to the basis: d - S Y'd.
  void conjugate(T* d) const {
    for (Index k = 0; k < count(); ++k) add_multiple(d, -dot(y(k), d, size_), s(k), size_);
  }

  /// Takes Newton's step within the basis for the gradient r: r - Y S'r, and d - S S'r unless d is
  /// null. Returns twice the decrease.
  W reduce(T* r, T* d) const {
    W total = 0;
    for (Index k = 0; k < count(); ++k) {
      const W slope = dot(s(k), r, size_);
      add_multiple(r, -slope, y(k), size_);
      if (d != nullptr) add_multiple(d, -slope, s(k), size_);
      total += product(slope, slope);
    }
    return total;
  }

 private:
  Index size_;
  Index capacity_;
  Table<T> table_;
  Index added_ = 0;
};

}  // namespace descent::detail
