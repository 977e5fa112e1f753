#pragma once

#include <algorithm>
#include <cmath>

#include "descent/termination/probes.hpp"

namespace descent::detail {

/// The variables that the stopping test may move, with the scale of each and the step of its
/// differences. One that is frozen, or held by a bound, has a scale of 0.
template <Real T>
class Axes {
 public:
  static constexpr Index columns = 4;

  DESCENT_COLD Axes(Evaluator<T>& f, const T* start)
      : x_(f.iterate.x), size_(f.size), table_(f.workspace, f.size, columns) {
    std::fill_n(table_[0], table_.stride * columns, T{0});
    const PointView<T> point = f.here();
    const T fallback = fallback_scale(x_, start, size_);
    for (Index i = 0; i < size_; ++i) {
      if (f.is_frozen(i) || f.box.lowest(i) == f.box.highest(i)) continue;
      if (point.g[i] != 0 && f.box.blocks(i, x_[i], point.g[i])) continue;
      const auto [error, difference_step] = f.accuracy(i);
      table_[scales][i] = (std::max)(variable_scale(x_[i], start[i], fallback), difference_step);
      table_[gradient_errors][i] = error;
      table_[least_steps][i] = difference_step;
      any_free_ = true;
    }
  }

  [[nodiscard]] bool any_free() const { return any_free_; }
  [[nodiscard]] bool is_free(Index i) const { return scale(i) > 0; }
  [[nodiscard]] T scale(Index i) const { return table_[scales][i]; }
  /// The change of g's entry over its variable's scale.
  [[nodiscard]] T response(Index i) const { return table_[responses][i]; }
  /// These two are 0 unless the gradient is itself estimated.
  [[nodiscard]] T gradient_error(Index i) const { return table_[gradient_errors][i]; }
  [[nodiscard]] T least_step(Index i) const { return table_[least_steps][i]; }

  [[nodiscard]] T step(Index i) const {
    return (std::max)(Probes<T>::step_for(x_[i], scale(i)), least_step(i));
  }

  void set_scale(Index i, T scale) { table_[scales][i] = scale; }

  /// Keeps the largest response that a move of the variable has shown.
  void record_response(Index i, T change, T move) {
    table_[responses][i] = (std::max)(response(i), std::abs(change / move) * scale(i));
  }

  /// The largest entry of d, relative to the scale of its variable.
  [[nodiscard]] DESCENT_NOINLINE T relative_length(const T* d) const {
    T length = 0;
    for (Index i = 0; i < size_; ++i) {
      if (is_free(i)) length = (std::max)(length, std::abs(d[i]) / scale(i));
    }
    return length;
  }

  /// The same, relative to the step of a difference.
  [[nodiscard]] DESCENT_NOINLINE T length_in_steps(const T* d) const {
    T length = 0;
    for (Index i = 0; i < size_; ++i) {
      if (d[i] != 0) length = (std::max)(length, std::abs(d[i]) / step(i));
    }
    return length;
  }

 private:
  static constexpr Index scales = 0;
  static constexpr Index responses = 1;
  static constexpr Index gradient_errors = 2;
  static constexpr Index least_steps = 3;

  const T* x_;
  Index size_;
  Table<T> table_;
  bool any_free_ = false;
};

}  // namespace descent::detail
