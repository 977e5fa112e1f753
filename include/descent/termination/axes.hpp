#pragma once

#include <algorithm>
#include <cmath>

#include "descent/core/evaluator.hpp"
#include "descent/termination/tolerance.hpp"

namespace descent::detail {

/// The variables that a probe may move, with the scale of each and the step of its differences.
template <Real T>
class Axes {
  using W = Wide<T>;

 public:
  static constexpr Index columns = 2;
  /// A smaller entry of a direction, beside the largest, only keeps it to the floor of its valley.
  static constexpr T least_share = T{1} / 64;

  /// A bound holds a variable that it blocks, unless f changes by at most `negligible_slope` over
  /// the variable's scale. With `chosen`, the variables whose entries there are 0 are held too.
  DESCENT_COLD Axes(Evaluator<T>& f, const T* start, W negligible_slope, const T* chosen = nullptr)
      : size_(f.size), x_(f.iterate.x), start_(start), table_(f.workspace, f.size, columns) {
    const PointView<T> point = f.here();
    const T fallback = fallback_scale(point.x, start, size_);
    for (Index i = 0; i < size_; ++i) {
      const auto [error, least_step] = f.accuracy(i);
      const T scale = (std::max)(variable_scale(point.x[i], start[i], fallback), least_step);
      const bool is_held = (chosen != nullptr && chosen[i] == 0) || f.is_frozen(i) ||
                           f.box.lowest(i) == f.box.highest(i) ||
                           (f.box.blocks(i, point.x[i], point.g[i]) &&
                            (std::abs(point.g[i]) - error) * scale > negligible_slope);
      scales_[i] = scale;
      steps_[i] = is_held ? 0 : (std::max)(difference_step(point.x[i], scale), least_step);
      free_count_ += is_held ? 0 : 1;
    }
  }

  [[nodiscard]] Index free_count() const { return free_count_; }
  [[nodiscard]] bool is_free(Index i) const { return steps_[i] > 0; }
  [[nodiscard]] T scale(Index i) const { return scales_[i]; }
  /// 0 for a variable that is held.
  [[nodiscard]] T step(Index i) const { return steps_[i]; }

  /// The largest entry of d, relative to the scale of its variable.
  [[nodiscard]] T length_in_scales(const T* d) const { return length(d, scales_); }
  /// The same, relative to the step of a difference.
  [[nodiscard]] T length_in_steps(const T* d) const { return length(d, steps_); }

  /// The multiple of d that moves a variable by its size, which counts as at least `least`.
  [[nodiscard]] DESCENT_COLD T length_to_size(const T* d, T least = 0) const {
    T share = 0;
    for (Index i = 0; i < size_; ++i)
      share = (std::max)(share, std::abs(d[i]) / (std::max)({scales_[i], std::abs(x_[i]), least}));
    return 1 / share;
  }

  /// Whether variable i is a part of a direction whose length in scales is 1.
  [[nodiscard]] bool takes_part(Index i, T entry) const {
    return std::abs(entry) >= least_share * scales_[i];
  }

  /// Whether the run has come along d, from a start that is small beside that way. A run meets a
  /// valley of minima from its side.
  [[nodiscard]] DESCENT_COLD bool has_run_along(const T* d) const {
    constexpr W most_across = 1.0 / 16;  // of the squared way: an angle of 15 degrees
    constexpr W least_way = 32;          // starts; twice as far as a bracket reaches from there
    W way = 0;
    W along = 0;
    W largest_start = 1;  // a smaller start says nothing of the unit
    for (Index i = 0; i < size_; ++i) {
      const W move = W{x_[i]} - start_[i];
      way += product(move, move);
      along += product<W>(move, d[i]);
      largest_start = (std::max<W>)(largest_start, std::abs(start_[i]));
    }
    const W across = way - product(along, along / dot(d, d, size_));
    return across < most_across * way && std::sqrt(way) > least_way * largest_start;
  }

 private:
  [[nodiscard]] DESCENT_NOINLINE T length(const T* d, const T* units) const {
    T longest = 0;
    for (Index i = 0; i < size_; ++i) {
      if (is_free(i)) longest = (std::max)(longest, std::abs(d[i]) / units[i]);
    }
    return longest;
  }

  Index size_;
  const T* x_;
  const T* start_;
  Table<T> table_;
  T* scales_ = table_[0];
  T* steps_ = table_[1];
  Index free_count_ = 0;
};

/// Picks the variables that have moved about as far as any. `start` may be null for zeros.
template <Real T>
class LongMoves {
 public:
  LongMoves(const T* x, const T* start, Index size) : x_(x), start_(start) {
    for (Index i = 0; i < size; ++i) longest_ = (std::max)(longest_, half_move(i));
  }

  bool operator()(Index i) const { return half_move(i) >= Axes<T>::least_share * longest_; }

 private:
  [[nodiscard]] T half_move(Index i) const {
    return std::abs((x_[i] / 2) - (start_ != nullptr ? start_[i] / 2 : 0));
  }

  const T* x_;
  const T* start_;
  T longest_ = 0;
};

}  // namespace descent::detail
