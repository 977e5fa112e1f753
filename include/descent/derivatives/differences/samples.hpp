#pragma once

#include <algorithm>
#include <cmath>

#include "descent/linear/box.hpp"
#include "descent/linear/table.hpp"
#include "descent/support/function_ref.hpp"
#include "descent/support/precision.hpp"

namespace descent::detail {

/// One thread's access to a function around x, whatever the type of its parameters. An objective
/// has one row, and residuals have one each.
template <Real T>
struct Samples {
  using W = Wide<T>;

  /// The most columns of that many rows that are taken from the workspace at once.
  static constexpr Index columns = 10;

  FunctionRef<void(W*)> f;  ///< writes the values at `probe`
  const T* x;
  T* probe;  ///< equals x between samples
  Index size;
  Box<T> box;
  const W* value;  ///< f(x)
  Index rows;
  Workspace& workspace;

  /// The root mean square of `entry(row)`. Every size of a vector of values is measured so.
  template <class Entry>
  [[nodiscard]] W norm(const Entry& entry) const {
    if (rows == 1) return std::abs(entry(0));
    W sum = 0;
    for (Index k = 0; k < rows; ++k) {
      const W term = entry(k);
      sum += product(term, term);
    }
    return std::sqrt(sum / static_cast<W>(rows));
  }
  [[nodiscard]] DESCENT_NOINLINE W norm_of(const W* values) const {
    if (rows == 1) return std::abs(*values);
    return std::sqrt(dot(values, values, rows) / static_cast<W>(rows));
  }
  [[nodiscard]] DESCENT_NOINLINE W distance(const W* a, const W* b) const {
    return norm([&](Index k) { return a[k] - b[k]; });
  }

  /// The values with the entries from `begin` to `end` moved by `shift(i)`, as far as the box
  /// allows.
  template <class Shift>
  void shifted(Index begin, Index end, const Shift& shift, W* values) const {
    for (Index i = begin; i < end; ++i) probe[i] = moved(i, shift(i));
    f(values);
    std::copy(x + begin, x + end, probe + begin);
  }

  /// It keeps its rounding, which -ffast-math would cancel out of a later difference.
  [[nodiscard]] T moved(Index i, T shift) const {
    const volatile T sum = x[i] + shift;
    return std::clamp(T{sum}, box.lowest(i), box.highest(i));
  }

  /// How far variable i can move, with the sign of the side that has more room.
  [[nodiscard]] T room(Index i) const {
    const T below = (x[i] / 2) - (box.lowest(i) / 2);
    const T above = (box.highest(i) / 2) - (x[i] / 2);
    return (below > above ? -2 : 2) * (std::min)((std::max)(below, above), largest_finite<T> / 2);
  }
};

}  // namespace descent::detail
