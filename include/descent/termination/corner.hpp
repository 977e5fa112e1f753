#pragma once

#include <algorithm>
#include <cmath>

#include "descent/termination/probes.hpp"

// Where bounds touch x without holding it, f may curve down only in directions that they block, as
// x y does for positive x and y. To decide that is NP-hard (Murty and Kabadi, 1987), so this is a
// local search from each edge of the corner.

namespace descent::detail {

/// Minimizes s'Hs over the moves s within the bounds that take variable `edge` one step inward, by
/// the projected gradient method of Barzilai and Borwein. Returns whether it becomes negative.
template <Real T>
DESCENT_COLD bool curves_down_from_edge(Evaluator<T>& f, const Axes<T>& axes, Probes<T>& probes,
                                        Index edge, T* s) {
  using W = Wide<T>;
  constexpr int most_steps = 32;  // a corner then costs each edge no more than a short run
  constexpr W least_progress = 1.0 / most_steps / most_steps;  // all steps at that rate gain 3%
  const Table<T> vectors(f.workspace, f.size, 3);
  T* const y = vectors[0];
  T* const last_y = vectors[1];
  T* const move = vectors[2];
  const T* const x = f.iterate.x;
  std::fill_n(s, f.size, T{0});
  std::fill_n(last_y, f.size, T{0});
  s[edge] = x[edge] <= f.box.lowest(edge) ? axes.step(edge) : -axes.step(edge);
  std::copy_n(s, f.size, move);
  for (int k = 0; k < most_steps && probes.multiply(s, y).finite; ++k) {
    const W curvature = dot(s, y, f.size);
    if (curvature < 0) return true;
    W squares = 0;
    W change = 0;
    for (Index i = 0; i < f.size; ++i) {
      if (move[i] == 0) continue;
      squares += product<W>(move[i] / axes.step(i), move[i] / axes.step(i));
      change += product<W>(move[i], y[i] - last_y[i]);
    }
    // Without curvature along the last move, the next is as long as s.
    W slopes = 0;
    for (Index i = 0; i < f.size; ++i)
      slopes = (std::max<W>)(slopes, std::abs(y[i]) * axes.step(i));
    if (slopes == 0) return false;
    const W rate = change > 0 ? squares / change : axes.length_in_steps(s) / slopes;
    for (Index i = 0; i < f.size; ++i) {
      const T wanted = s[i] - static_cast<T>(product<W>(rate * axes.step(i), y[i] * axes.step(i)));
      move[i] = i == edge
                    ? 0
                    : std::clamp(wanted, f.box.lowest(i) - x[i], f.box.highest(i) - x[i]) - s[i];
      s[i] += move[i];
      last_y[i] = y[i];
    }
    if (-dot(move, y, f.size) <= least_progress * curvature) break;
  }
  return false;
}

}  // namespace descent::detail
